"""Each is refused with its cause and remedy, before anything launches."""

import json

import pytest


@pytest.fixture
def ready(place):
    """An engine that leaves a mark when it is launched, and an earlier run."""
    binary = place.write("bin/toy", f"#!/bin/sh\ntouch '{place.root}/launched'\n")
    binary.chmod(0o755)
    place.hbench(f"engines add toy --binary '{binary}' --launch '--port {{port}}'")
    place.echo_tasks("fine")
    place.write("runs/earlier/results.jsonl", "precious")
    return place


def refused(place, line):
    text = place.hbench(line, 2)
    assert "Traceback" not in text and not (place.root / "launched").exists()
    assert [path.name for path in place.root.glob("runs/*")] == ["earlier"]
    assert (place.root / "runs/earlier/results.jsonl").read_text() == "precious"
    return text


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--engines lightpnda", "Did you mean lightpanda?"),
        ("--engines toy,moli", "hbench engines add moli"),
        ("--engines toy --set nope", "unknown set 'nope'"),
        ("--engines toy --subset l1.rawcdp", "Did you mean l1.raw_cdp"),
        ("--engines toy --tag purpose.smok", "Did you mean purpose.smoke"),
        ("--engines toy --task 'no*such'", "hbench list"),
        ("--engines toy --run-id earlier", "exists. Choose another --run-id"),
        ("--engines toy --run-id ../earlier", "not a plain name"),
        ("--engines toy --run-id quick", "reserved"),
        ("--engines toy --k 0", "--k"),
        ("--engines toy --chrome-baseline required", "Add chrome to --engines"),
        ("--engines toy --resume", "nothing to resume"),
    ],
)
def test_a_bad_option_is_refused(ready, options, words):
    assert words in refused(ready, f"run --tag mine {options}")


def test_a_pin_mismatch_is_refused_and_its_remedy_works(ready):
    binary = ready.root / "bin/toy"
    binary.write_text(binary.read_text() + "# rebuilt\n")
    text = refused(ready, "run --tag mine --engines toy")
    assert "not the pinned build" in text and text.endswith("hbench engines add toy --binary bin/toy\n")
    (check,) = (each for each in json.loads(ready.hbench("doctor --engines toy --json", 1)) if each["state"] == "red")
    assert check["remedy"] == "hbench engines add toy --binary bin/toy"
    ready.hbench(f"engines add toy --binary '{binary}'")
    assert "exited with status 0 on start" in ready.hbench("run --tag mine --engines toy", 2)


def test_a_broken_task_file_is_refused(ready):
    ready.write("tasks/broken.toml", "[[task]\n")
    assert "tasks/broken.toml: not valid TOML" in refused(ready, "run --tag mine --engines toy")


def test_a_set_from_a_newer_release_is_refused_by_name(ready):
    ready.write("build_artifacts/sets/default/set.json", '{"format_version": 99, "name": "default", "novel": 1}')
    assert "sets/default/set.json: has format version 99" in refused(ready, "run --tag mine --engines toy")
