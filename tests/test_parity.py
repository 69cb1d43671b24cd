"""The parity lane's judging, figures, reports and refusals. None of this needs an engine."""

import copy
import importlib.util
import json
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.errors import UsageError
from harness.parity import routines
from harness.parity.environments import SOURCE
from harness.parity.figures import timing
from harness.parity.judging import diverge, rows_of
from harness.parity.measuring import turns
from harness.parity.records import (
    EngineRecord,
    Failure,
    Manifest,
    Outcome,
    Parameters,
    ParityRun,
    RoutineRecord,
    find_parity_run,
    read_run,
    write_run,
)
from harness.parity.report import publish, render_report, render_stored
from harness.parity.view import View
from harness.workspace import Workspace

RUN = "def run(page, site):\n    return {'title': page.title()}\n"
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(0, 2) | st.text("ab", max_size=2),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text("ab", max_size=1), inner, max_size=2),
    max_leaves=5,
)
TIMES = st.lists(st.floats(0.1, 1e5), min_size=1, max_size=12)


def saw(*each):
    return [Outcome(observations=observations, duration_ms=10.0) for observations in each]


def judged(oracle, other, steps=None):
    """Each side lists its warm-up, and then its iterations."""
    rows = rows_of("r", "mine", {"chromium": oracle, "other": other}, steps)
    record = RoutineRecord(
        file="mine.py", sha256="0", site="a blank page", fixture_digest=None, requires_js=False, compare_steps=steps
    )
    manifest = Manifest(
        **dict.fromkeys(["run_id", "started", "harness_version", "engine_set"], "r"),
        complete=True,
        argv=[],
        parameters=Parameters(iterations=max(len(oracle) - 1, 1)),
        engines={name: EngineRecord(driver="playwright") for name in ("chromium", "other")},
        engines_skipped={},
        routines={"mine": record},
        digests={},
        host={"cpu": "a cpu", "cores": 2},
    )
    return ParityRun(manifest, rows)


def statuses(run):
    return [(row.status, row.duration_ms) for row in run.rows if row.engine == "other"]


@given(VALUES, VALUES)
def test_values_diverge_exactly_when_their_json_does(one, other):
    assert diverge(one, copy.deepcopy(one)) is None
    assert (diverge(one, other) is None) == (json.dumps(one, sort_keys=True) == json.dumps(other, sort_keys=True))


def test_one_late_mismatch_is_caught_and_earns_no_timing():
    run = judged(saw(*[{"a": 1}] * 4), saw({"a": 1.0}, {"a": 1}, {"a": True}, {"a": 1}))
    assert statuses(run) == [("match", 10), ("match", 10), ("mismatch", None), ("match", 10)]
    assert View(run).exit_status == 1


def test_an_observation_missing_on_both_sides_is_no_match():
    run = judged(saw({"a": 1}, {"a": 1}), saw({"a": 1}, {"a": 1}), ["a", "typo"])
    assert [(row.status, row.differing) for row in run.rows] == [("mismatch", ["typo"])] * 4
    assert "which the oracle never returned" in render_report(View(run), ".md")


def test_compare_steps_decides_what_is_scored_and_defaults_to_all():
    oracle, other = saw({"a": 1, "b": 1}, {"a": 1, "b": 1}), saw({"a": 1, "b": 2}, {"a": 1, "b": 1, "c": 3})
    assert View(judged(oracle, other, ["a"])).exit_status == 0
    assert [row.differing for row in judged(oracle, other).rows[2:]] == [["b"], ["c"]]


def test_an_unstable_observation_is_not_scored_but_must_be_there():
    run = judged(saw({"a": 1, "t": 1}, {"a": 1, "t": 2}), saw({"a": 1, "t": 3}, {"a": 1}))
    assert statuses(run) == [("match", 10), ("mismatch", None)]
    assert [finding.subject for finding in View(run).routines[0].unstable] == ["t"]


def test_nothing_matches_when_everything_is_unstable():
    run = judged(saw({"t": 1}, {"t": 2}), saw({"t": 1}, {"t": 2}))
    assert statuses(run) == [("unstable", None)] * 2
    assert View(run).exit_status == 1


def test_a_late_failure_on_the_oracle_is_charged_to_no_other_engine():
    failed = Outcome(failure=Failure(status="fail", message="boom", line=7))
    run = judged([*saw({"a": 1}), failed], saw({"a": 2}))
    assert [(row.engine, row.duration_ms) for row in run.rows] == [("chromium", None)] * 2
    assert (View(run).exit_status, View(run).routines[0].fault.subject) == (2, "mine.py:7")


def test_a_routine_that_observes_nothing_is_at_fault():
    assert View(judged(saw({}, {}), saw({}, {}))).exit_status == 2


def test_the_figures_of_a_known_sample():
    oracle = {number: 10.0 * number for number in range(1, 21)}
    found = timing({number: time / 4 for number, time in oracle.items()}, oracle)
    assert (found.median_ms, found.p95_ms, found.ratio, found.interval) == (26.25, 47.5, 0.25, (0.25, 0.25))
    low, high = timing(dict.fromkeys(oracle, 105.0), oracle).interval
    assert 0.6 < low < 0.9 and 1.1 < high < 2


@given(TIMES)
def test_an_interval_holds_its_ratio_and_needs_six_rounds(times):
    found = timing(dict(enumerate(times)), dict.fromkeys(range(len(times)), 2.0))
    assert min(times) <= found.median_ms <= found.p95_ms <= max(times)
    assert found.interval[0] <= found.ratio <= found.interval[1] if len(times) >= 6 else found.interval is None


@given(st.integers(1, 10))
def test_every_engine_takes_every_place_equally_often(count):
    names = list(map(str, range(count)))
    assert turns(names, 0) == names
    places = Counter(pair for number in range(2 * count) for pair in enumerate(turns(names, number)))
    assert list(places.values()) == [2] * count**2


def test_a_long_value_is_shown_where_it_differs():
    ours, theirs = ({"page": [{"text": "x" * 5000 + word + "y" * 5000}]} for word in ("apple", "mango"))
    page = render_report(View(judged(saw(ours, ours), saw(ours, theirs))), ".md")
    assert 'page[0]["text"]`, in iteration 1' in page and "xappley" in page and "xmangoy" in page
    assert len(page) < 3000


def test_what_a_page_said_stays_text(place):
    text = "<img src=x>\x1b[2J`\n# heading"
    failed = Outcome(failure=Failure(status="fail", message=text, line=1))
    run = judged(saw({text: 1}, {text: 1}), [*saw({text: text}), failed])
    terminal = publish(Workspace(place.root), View(run))
    markdown, page = ((place.root / "reports" / name).read_text() for name in ("r.md", "r.html"))
    assert "\x1b" not in terminal + markdown + page
    assert "<img" not in page and "&lt;img" in page and "<svg" in page
    assert "\n# heading" not in markdown + terminal


def test_other_verbs_pass_a_parity_run_by(place):
    run = judged(saw({"a": 1}), saw({"a": 2}))
    run.manifest.complete = False
    write_run(place.root / "runs/r", run)
    assert read_run(place.root / "runs/r") == run
    assert "stopped before its end" in render_stored(find_parity_run(Workspace(place.root), "r"), ".md")
    assert "nothing to resume" in place.hbench("run --resume", 2)
    assert "has built no run" in place.hbench("audit", 2)


def test_observations_keep_what_tells_values_apart():
    spec = importlib.util.spec_from_file_location("observations", SOURCE / "parity_worker/observations.py")
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    given = {"nan": float("nan"), "set": {"b", "a"}, "pair": (1, 2), "png": b"one", "half": "\ud83d", 1: None}
    plain = module.as_json(given)
    assert diverge(plain, json.loads(Outcome(observations=plain).model_dump_json())["observations"]) is None
    assert plain["set"] == ["a", "b"] and diverge(plain, module.as_json(given | {"png": b"two"})).path[0] == "png"
    (loop := []).append(loop)
    for returned, words in [(None, "NoneType"), ({"x": object()}, "'x'"), ({"x": loop}, "nested")]:
        with pytest.raises(module.BadRoutine, match=words):
            module.as_json(returned)
    with pytest.raises(module.BadRoutine, match="1 MiB"):
        module.as_json({"x": "x" * 2**20})


def test_a_file_dropped_into_routines_is_found(place):
    place.write("routines/My Flow.py", b"\xef\xbb\xbf" + RUN.replace("\n", "\r\n").encode())
    place.write("routines/_helpers.py", "")
    workspace = Workspace(place.root)
    assert [each.name for each in routines.find(workspace, [])] == ["form", "js-quotes", "wikipedia", "My Flow"]
    assert [each.name for each in routines.find(workspace, ["my flow", "JS_quotes"])] == ["My Flow", "js-quotes"]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("x = 1\ndef run(page, site:\n", "", "mine.py:2: the routine does not load"),
        ("x = 1\nreturn x\n" + RUN, "", "mine.py:2: the routine does not load"),
        (RUN.encode("utf-16"), "", "does not load"),
        ("print(1)\n", "", "mine.py: has no `run`"),
        ("async " + RUN, "", "mine.py:1: `run` is async"),
        (RUN, "wikipdia", "Did you mean wikipedia?"),
        (RUN, "nowhere.py", "nowhere.py: no such file"),
        (RUN, "--engines lightpnda", "Did you mean lightpanda?"),
        (RUN, "--run-id parity", "reserved"),
        (RUN, "--run-id ../up", "not a plain name"),
        (RUN, "--env HBENCH_NEVER_SET", "--env HBENCH_NEVER_SET: not set"),
        (RUN, "--iters 0", "--iters"),
        (RUN, "--install patchright", "and nothing else"),
    ],
)
def test_bad_input_is_refused_before_anything_is_installed(place, content, options, message):
    assert message in place.hbench(f"parity '{place.write('mine.py', content)}' {options}", 2)
    assert [path.name for path in place.root.iterdir()] == ["mine.py"]


@pytest.mark.parametrize(
    ("name", "value"),
    [("COMPARE_STEPS", "title"), ("COMPARE_STEPS", []), ("REQUIRES_JS", "no"), ("FIXTURE", "x"), ("LIVE_SITE", "x")],
)
def test_a_bad_constant_is_named(place, name, value):
    workspace = Workspace(place.root)
    [file] = routines.find(workspace, [str(place.write("mine.py", RUN))])
    with pytest.raises(UsageError, match=f"mine.py: {name}: "):
        routines.settle(workspace, file, {name: value}, live=False)
