import ast
import re
import shlex
import sys

import pytest

from harness.engines import sets
from harness.reporting.explanation import explanation
from harness.reporting.script import Setting, script
from harness.scoring.divergence import diverge
from harness.scoring.traffic import Message, Recording
from harness.store.rows import Failure, Outcome
from tests.reported import HOSTILE
from tests.support import ROOT


def recording(engine, commands, kind=None, seen="", expected="no error"):
    """Each command is its step, method, params and reply."""
    messages = [
        Message("command", step, 2 * place, method, params, None, reply, 2 * place + 1 if reply else None)
        for place, (step, method, params, reply) in enumerate(commands)
    ]
    failure = kind and Failure(kind=kind, origin="engine", step="click a", step_number=1, expected=expected, seen=seen)
    return Recording(
        engine, Outcome(status="fail" if kind else "pass", duration_ms=1, failure=failure), "CDP", messages, {}, []
    )


def test_ids_and_errors_that_the_driver_survived_are_not_the_difference():
    def commands(node, optional, title):
        return [
            (0, "Audits.enable", {}, optional),
            (1, "DOM.getDocument", {}, {"result": {"root": {"nodeId": node, "time": node}}}),
            (1, "DOM.getOuterHTML", {"nodeId": node}, {"result": {"outerHTML": title}}),
        ]

    lacking = {"error": {"code": -32601, "message": "no"}}
    own = recording("toy", commands(7, lacking, "<p>"), "wrong_result", '"<p>"', '"<p>word"')
    reference = recording("chrome", commands(1, {"result": {}}, "<p>word"))
    divergence = diverge(own, reference)
    assert (divergence.message.method, divergence.wanted) == ("DOM.getOuterHTML", {("outerHTML",): "<p>word"})
    assert "Audits.enable: no" in "\n".join(explanation(["click a"], own, reference, divergence, 120))
    assert "{'nodeId': get_document_1['root']['nodeId']}" in script(
        own, reference, divergence, Setting("s", [], {}, {}, 1), "lean"
    )


def test_nothing_is_blamed_where_the_reference_fails_too():
    commands = [(1, "DOM.undo", {}, {"error": {"message": "no"}})]
    assert diverge(recording("toy", commands, "error", "no"), recording("chrome", [], "error", "no")) is None


def test_an_engines_text_stays_text_in_the_script_and_the_terminal():
    def commands(reply):
        return [
            (1, f"A.b{HOSTILE}", {HOSTILE: "<<site>>"}, {"result": {f"{HOSTILE}Id": HOSTILE}}),
            (1, "A.c", {"id": HOSTILE}, reply),
        ]

    own = recording("toy", commands({"error": {"message": HOSTILE}}), "error", HOSTILE)
    reference = recording("chrome", commands({"result": {}}))
    divergence = diverge(own, reference)
    assert "".join(explanation([HOSTILE], own, reference, divergence, 100)).replace("\n", "").isprintable()
    setting = Setting(HOSTILE, [HOSTILE, "coding: rot13"], {HOSTILE: [{"body": HOSTILE}]}, {"f": HOSTILE}, 1)
    text = script(own, reference, divergence, setting, "whole")
    main = ast.parse(text.encode()).body[0]
    assert [node.func.id for node in ast.walk(main) if isinstance(node, ast.Call)] == [
        "send",
        "the_fault_follows",
        "send",
    ]
    assert text.replace("\n", "").isprintable()


def test_explain_replays_the_failed_attempt_and_tries_its_script(place):
    place.stand_in("toy", "--echo --wrong bad")
    place.stand_in("good")
    place.echo_tasks("fine", "bad")
    place.hbench("run --tag mine --engines toy --seed s --run-id r")
    rows = place.rows("r")
    failed = next(row for row in rows if row["failure"])
    text = place.hbench("explain r bad --engine toy --against good")
    assert failed["seed"] in text and f"and {failed['failure']['expected']} on good" in text
    assert "This script shows the fault: reports/explain/toy-l1.raw_cdp.mine.bad.py" in text
    assert "on good: The fault does not show." in text and "\x1b" not in text
    assert place.rows("r") == rows
    assert "Did you mean toy" in place.hbench("explain r bad --engine toyy", 2)
    assert "unknown task" in place.hbench("explain r none --engine toy", 2)
    assert "--against" in place.hbench("explain r bad --engine toy --against toy", 2)


def add_engine(place, name, binary, arguments):
    place.hbench(shlex.join(["engines", "add", name, "--binary", str(binary), "--launch", shlex.join(arguments)]))


@pytest.fixture
def gagged(place, checkout):
    """The real engines in a set of the test's own, and beside them Lightpanda without `Page.reload`."""
    pins = sets.load_set(checkout, "default").engines
    for shared in ("adapters", "toolchains", "stamps"):
        (checkout.artifacts / shared).mkdir(exist_ok=True)
        (place.root / "build_artifacts").mkdir(exist_ok=True)
        (place.root / "build_artifacts" / shared).symlink_to(checkout.artifacts / shared)
    place.hbench(shlex.join(["engines", "add", "chrome", "--binary", str(pins["chrome"].path(checkout))]))
    wrapper = shlex.join([sys.executable, str(ROOT / "tests/gagged.py")])
    binary = place.write("bin/gagged", f'#!/bin/sh\nLIGHTPANDA_DISABLE_TELEMETRY=true exec {wrapper} "$@"\n')
    binary.chmod(0o755)
    engine = [str(pins["lightpanda"].path(checkout)), "serve", "--host", "127.0.0.1", "--port", "INNER"]
    add_engine(place, "gagged", binary, ["--port", "{port}", "--without", "Page.reload", "--", *engine])
    return place


@pytest.mark.real
def test_a_disabled_method_ranks_first_and_explain_points_at_it(gagged):
    subsets = " ".join(f"--subset l1.{name}" for name in ("raw_cdp", "puppeteer", "chrome_remote_interface"))
    tasks = "--task 'conformance.*reload*' --task 'page_navigation.reload*' --task conformance.set_timezone"
    gagged.hbench(f"run {subsets} {tasks} --engines gagged --jobs 1 --run-id r")
    report = (gagged.root / "reports/r.md").read_text()
    assert re.search(r"^\| 1 \| `Page.reload` is missing \| \d tasks \| 3 drivers", report, re.MULTILINE)
    assert re.search(r"^\| 2 \| .* gives a wrong result \| 2 tasks", report, re.MULTILINE)
    task = next(
        row["task_id"] for row in gagged.rows("r") if row["driver"] == "puppeteer" and "reload" in row["task_id"]
    )
    text = gagged.hbench(f"explain r {task} --engine gagged")
    assert "gagged refuses Page.reload" in text and "This script shows the fault" in text
