import shlex
import tomllib
from xml.etree import ElementTree

import pytest

from tests.reported import hostile_run, save, statuses


def check(place, run, options="", status=0):
    return place.hbench(f"check {run} --expected {shlex.quote(str(place.root / 'e.toml'))} {options}", status)


def junit(place, run, status):
    check(place, run, f"--junit {shlex.quote(str(place.root / 'j.xml'))}", status)
    return ElementTree.parse(place.root / "j.xml").getroot()


def sections(text):
    """The tasks' names under each heading."""
    blocks = (block.splitlines() for block in text.split("\n\n"))
    return {
        first.partition(":")[0]: [line.split()[0][-2:] for line in rest if line.startswith("  l")]
        for first, *rest in blocks
    }


def test_diff_gives_the_inputs_first_and_then_each_kind_of_change_apart(place):
    save(place, "a", statuses("pass pass", "fail fail", "pass pass", "fail fail", "pass pass", "fail fail"))
    after = statuses("crash crash", "pass pass", "pass fail", "timeout timeout", "infra pass", "fail fail", seed="s")
    after.manifest.engines["toy"].sha256, after.manifest.digests["harness"], after.tasks[0].digest = "1" * 64, "h", "t"
    save(place, "b", after)
    text = place.hbench("diff a b")
    inputs = [line.split("  ")[1] for line in text.partition("\n\n")[0].splitlines()[1:]]
    assert inputs == ["toy pin", "harness", "seed", "corpus tasks"]
    assert [names for names in sections(text).values() if names] == [["t0"], ["t1"], ["t2"], ["t3"], ["t4"]]
    assert (sections(text)["Regressions"], sections(text)["Fixes"]) == (["t0"], ["t1"])
    assert "pass → crash at step 1  (the task changed)" in text
    assert "The inputs are the same" in place.hbench("diff a a")


def test_diff_pairs_two_lone_engines_and_says_when_a_run_is_incomplete(place):
    save(place, "a", statuses("pass", "pass", engine="release"))
    stopped = statuses("fail", "fail", engine="build")
    stopped.rows.pop()
    save(place, "b", stopped)
    text = place.hbench("diff a b")
    assert "release → build" in text and "The run b is incomplete" in text
    assert sections(text)["Regressions"] == ["t0"]


@pytest.mark.parametrize(
    ("now", "status", "words", "tags"),
    [
        (["pass", "fail"], 0, "as expected", [None, "skipped"]),
        (["pass", "timeout", "pass"], 0, "new pass 1", [None, "skipped", None]),
        (["crash", "fail"], 1, "new failure  toy  l1.raw_cdp.family.t0", ["failure", "skipped"]),
        (["pass fail", "fail fail"], 1, "flaky at step 1", ["failure", "skipped"]),
        (["pass", "fail", "fail"], 1, "new failure  toy  l1.raw_cdp.family.t2", [None, "skipped", "failure"]),
        (["pass", "pass"], 1, "unexpected pass  toy  l1.playwright.family.t1", [None, "failure"]),
        (["pass"], 1, "did not run  toy  l1.playwright.family.t1", [None, "error"]),
        (["pass", "infra"], 1, "did not run  toy  l1.playwright.family.t1", [None, "error"]),
    ],
)
def test_the_gate_and_its_junit_agree(place, now, status, words, tags):
    save(place, "a", statuses("pass", "fail"))
    save(place, "b", statuses(*now))
    check(place, "a", "--update")
    assert words in check(place, "b", status=status)
    root = junit(place, "b", status)
    cases = sorted(root.iter("testcase"), key=lambda case: case.get("name"))
    assert [case[0].tag if len(case) else None for case in cases] == tags
    assert (int(root.get("failures")), int(root.get("errors"))) == (tags.count("failure"), tags.count("error"))


def test_an_expected_engine_that_did_not_run_is_red(place):
    save(place, "a", statuses("pass"))
    save(place, "b", statuses("pass", engine="other"))
    check(place, "a", "--update")
    assert "the run lacks this engine" in check(place, "b", status=1)


def test_update_keeps_comments_and_flaky_marks(place):
    save(place, "a", statuses("pass", "pass", "infra", "fail"))
    lines = ["\ufeff[engines.toy]", '"l1.raw_cdp.family.t0" = "fail"  # bug 12', '"l1.playwright.family.t1" = "flaky"']
    path = place.write("e.toml", "\r\n".join([*lines, '"l1.raw_cdp.family.t2" = "pass"', '"gone" = "pass"']))
    assert "1 added, 1 changed, 1 removed" in check(place, "a", "--update")
    assert '"pass"  # bug 12' in path.read_text()
    written = {task[-2:]: expected for task, expected in tomllib.loads(path.read_text())["engines"]["toy"].items()}
    assert written == {"t0": "pass", "t1": "flaky", "t2": "pass", "t3": "fail"}


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ('[engines.toy]\n"a" = "pass"\n<<<<<<< HEAD', "line 3"),
        ('[engines.toy]\n"a" = "FAIL"', "engines.toy.a: Input should be 'pass', 'fail' or 'flaky'"),
        ('[engines.toy]\nl1.rod.a = "fail"', "outside quotes"),
        ('[toy]\n"a" = "fail"', "toy: is not a known field"),
        ("format_version = 99", "Upgrade headless-bench"),
    ],
)
def test_a_bad_expectations_file_is_refused_and_never_overwritten(place, content, words):
    save(place, "a", statuses("pass"))
    path = place.write("e.toml", content)
    assert words in check(place, "a", status=2) and words in check(place, "a", "--update", 2)
    assert path.read_text() == content


def test_an_incomplete_or_damaged_run_never_passes_the_gate(place):
    run = statuses("pass", "pass")
    save(place, "a", run)
    assert "add --update" in check(place, "a", status=2)
    check(place, "a", "--update")
    run.manifest.complete = False
    results = save(place, "b", run) / "results.jsonl"
    assert "incomplete" in check(place, "b", status=1) and "incomplete" in check(place, "b", "--update", 2)
    results.write_text(results.read_text().splitlines()[0] + "\n{broken\n")
    for output in (
        check(place, "b", status=2),
        place.hbench("diff a b", 2),
        place.hbench("explain b t0 --engine toy", 2),
    ):
        assert "results.jsonl: line 2 is damaged" in output


def test_an_engines_text_stays_text_in_the_terminal_and_in_xml(place):
    passing = hostile_run()
    for row in passing.rows:
        row.status, row.failure = "pass", None
    passing.manifest.engines["toy"].version = "1"
    save(place, "a", passing)
    save(place, "b", hostile_run())
    check(place, "a", "--update")
    for text in (place.hbench("diff a b"), check(place, "b", status=1)):
        assert "onerror" in text and text.replace("\n", "").isprintable()
    assert all("<img src=x" in failure.text for failure in junit(place, "b", 1).iter("failure"))
    assert len(list(junit(place, "b", 1).iter("failure"))) == 2
