"""Rounds A and B, the gate, and the report."""

import json
import os
import shlex
from subprocess import PIPE, Popen

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.build import presets
from harness.processes.children import Nursery
from harness.processes.reaper import MARK
from harness.reporting.render import render_all
from harness.resources import profiler
from harness.resources.telemetry import Others, disturbances
from harness.scoring.costs import costs_of
from harness.scoring.spread import spread
from harness.store.manifest import Round
from harness.store.usage import Resources, Telemetry
from tests.made_up import made_up_run
from tests.support import verdicts

QUIET = Telemetry(
    seconds=9,
    samples=2,
    load_max=1,
    available_min_bytes=2**33,
    swapped_bytes=0,
    steal_pct=0,
    other_processes_cpu_pct=1,
    pressure_pct={"memory": None},
    disturbances=[],
)
CPU = {"chrome": 200, "light": 10}


def round_b(engines=CPU, k=5):
    """Twenty tasks, of which the light engine fails the first, at once."""
    outcomes = [{name: ["fail" if (name, n) == ("light", 0) else "pass"] * k for name in engines} for n in range(20)]
    options = {"jobs": 1, "score_mode": "independent", "resource_max_observer_effect_pct": 10}
    run = made_up_run(outcomes, **options, resource_profile="engine")
    run.manifest.telemetry = QUIET.model_copy(deep=True)
    run.manifest.round = Round(turns={name: [50, 50] for name in engines})
    run.manifest.round.baseline = run.manifest.model_copy(deep=True, update={"run_id": "a"})
    for row in run.rows:
        cpu = CPU[row.engine] + row.attempt if not row.task_id.endswith(".t0") else 0.1
        before = {"baseline_status": row.status, "baseline_duration_ms": row.duration_ms}
        row.resources = Resources(cpu_total_ms=cpu, pss_peak_bytes=2**26, process_age=row.attempt - 1, **before)
    return run


def rows_set(run, engine, count, **fields):
    for row in [row for row in run.rows if engine in (None, row.engine)][::-1][:count]:
        row.resources = row.resources.model_copy(update=fields)


def test_only_attempts_that_every_engine_passed_at_the_same_age_are_compared():
    run = round_b()
    rows_set(run, "light", 5, process_age=9)
    costs = costs_of(run)
    assert costs.resource_comparison_eligible
    assert (len(costs.compared_tasks), costs.compared_attempts) == (18, 90)
    light = costs.costs["cpu_total_ms"]["light"]
    assert (light.figures.n, light.figures.median, light.figures.p95) == (90, 13, 15)
    assert light.ratio.median == pytest.approx(13 / 203, abs=1e-4)


SPOILERS = [
    ("complete", lambda run: setattr(run.manifest, "complete", False)),
    ("jobs", lambda run: setattr(run.manifest.parameters, "jobs", 2)),
    ("jobs", lambda run: setattr(run.manifest.round.baseline.parameters, "jobs", None)),
    ("score mode", lambda run: setattr(run.manifest.parameters, "score_mode", "baseline_checked")),
    ("rotation", lambda run: run.manifest.round.turns.update(chrome=[51, 49])),
    ("quiet host", lambda run: run.manifest.telemetry.disturbances.append("1 MiB were swapped")),
    ("quiet host", lambda run: setattr(run.manifest.round.baseline, "telemetry", None)),
    ("one process tree", lambda run: run.manifest.round.shared.append("chrome")),
    ("matching rounds", lambda run: run.manifest.host.update(cores=64)),
    ("matching rounds", lambda run: run.manifest.digests.update(corpus="other")),
    ("matching rounds", lambda run: setattr(run.manifest.parameters, "seed", "other")),
    ("matching rounds", lambda run: setattr(run.manifest.engines["light"], "sha256", "1" * 64)),
    ("statuses", lambda run: rows_set(run, None, 3, baseline_status="timeout")),
    ("observer effect", lambda run: rows_set(run, None, 200, baseline_duration_ms=0.9)),
    ("observer effect", lambda run: rows_set(run, "light", 60, baseline_duration_ms=0.9)),
    ("common attempts", lambda run: rows_set(run, "light", 100, process_age=None)),
]


@pytest.mark.parametrize(("name", "spoil"), [*SPOILERS, ("engines", {"engines": ["chrome"]}), ("k", {"k": 4})])
def test_each_condition_closes_the_gate_and_the_report_then_compares_nothing(name, spoil):
    run = round_b() if callable(spoil) else round_b(**spoil)
    if callable(spoil):
        spoil(run)
    pages = render_all(run)
    costs = json.loads(pages["scores.json"])
    assert (costs["resource_comparison_eligible"], costs["costs"]) == (False, {})
    assert {condition["name"] for condition in costs["failed_conditions"]} == {name}
    for page in (pages["report.md"], pages["report.html"]):
        assert costs["failed_conditions"][0]["remedy"] in page and "Median" not in page


def test_one_status_in_a_hundred_may_differ():
    run = round_b()
    rows_set(run, None, 2, baseline_status="timeout")
    pages = render_all(run)
    assert "| light | 95 | 13.0 ms | 13.0 to 13.0 ms | 15.0 ms | 0.064x" in pages["report.md"]
    assert "<svg" in pages["report.html"] and pages == render_all(run)


@pytest.mark.parametrize(
    "change",
    [
        {"other_processes_cpu_pct": 11},
        {"steal_pct": 6},
        {"swapped_bytes": 2**25},
        {"available_min_bytes": 2**27},
        {"pressure_pct": {"memory": 2}},
    ],
)
def test_each_kind_of_disturbance_is_flagged(change):
    assert (len(disturbances(QUIET)), len(disturbances(QUIET.model_copy(update=change)))) == (0, 1)


@given(st.lists(st.lists(st.integers(0, 1000), min_size=1, max_size=5), min_size=1, max_size=9))
def test_an_interval_lies_within_the_sample_and_holds_its_median(groups):
    own = spread(groups)
    assert min(map(min, groups)) <= own.low <= own.median <= own.high <= max(map(max, groups))


ROUND_A = "run --tag mine --engines toy --k 2 --resource-profile baseline --run-id a"
ROUND_B = "run --resource-profile engine --resource-pages 0 --run-id b"


def test_round_b_is_refused_without_a_whole_and_matching_round_a(place):
    place.stand_in("toy")
    place.echo_tasks("fine")
    place.hbench(ROUND_A)
    place.hbench("run --tag mine --engines toy --run-id plain")
    calibrated = f"{ROUND_B} --resource-calibration-baseline"
    assert "--resource-calibration-baseline" in place.hbench(ROUND_B, 2)
    assert "nowhere" in place.hbench(f"{calibrated} nowhere", 2)
    assert "parameters.resource_profile" in place.hbench(f"{calibrated} plain", 2)
    assert "seed is default in a and other here" in place.hbench(f"{calibrated} a --seed other", 2)
    assert "--jobs" in place.hbench(f"{calibrated} a --jobs 2", 2)
    place.echo_tasks("fine", "more")
    assert "corpus digest" in place.hbench(f"{calibrated} a", 2)
    place.write("runs/a/run_manifest.json", json.dumps(place.json("runs/a/run_manifest.json") | {"complete": False}))
    assert "complete is false" in place.hbench(f"{calibrated} a", 2)
    assert not (place.root / "runs/b").exists()


def test_a_profiler_fault_changes_no_verdict(place, monkeypatch):
    place.stand_in("toy", "--echo --wrong bad")
    place.echo_tasks("fine", "bad", "die")
    place.hbench(ROUND_A)
    for broken in ("peak_pss", "Profile._count_cpu"):
        monkeypatch.setattr(f"{profiler.__name__}.{broken}", lambda *_: 1 / 0)
    place.hbench(f"{ROUND_B} --resource-calibration-baseline a")
    assert verdicts(place.rows("b")) == verdicts(place.rows("a"))
    assert {row["status"] for row in place.rows("b")} == {"pass", "fail", "crash"}
    assert not any("resources" in row for row in place.rows("a"))
    for own in (row["resources"] for row in place.rows("b")):
        assert own["cpu_total_ms"] is own["pss_peak_bytes"] is None
        assert own["unread"]["cpu_total_ms"] == "division by zero"


def test_a_daemon_of_ours_is_not_another_process_once_it_loses_its_mark():
    script = "echo $$; read go; exec env -i sh -c 'echo; read go'"
    with Nursery() as nursery:
        options = {"env": os.environ | {MARK: f"{nursery.directory}/1/"}, "stdin": PIPE, "stdout": PIPE, "bufsize": 0}
        with Popen(["setsid", "--fork", "sh", "-c", script], **options) as daemon:
            pid, others = int(daemon.stdout.readline()), Others(nursery)
            assert pid not in others.cpu_seconds()
            daemon.stdin.write(b"\n")
            daemon.stdout.readline()
            assert pid not in others.cpu_seconds()
            assert pid in Others(nursery).cpu_seconds()


def test_telemetry_flags_a_busy_host_and_can_be_turned_off(place):
    place.stand_in("toy")
    place.echo_tasks("hang-1", "hang-2")
    line = "run --tag mine --engines toy --jobs 1"
    with place.spawn("timeit", "-n", "1", "while True: pass") as busy:
        run = place.spawn("harness", *line.split(), "--run-id", "on")
        run.communicate()
        busy.kill()
    assert place.json("runs/on/run_manifest.json")["telemetry"]["other_processes_cpu_pct"] > 0
    place.hbench(f"{line} --host-telemetry off --run-id off")
    assert place.json("runs/off/run_manifest.json")["telemetry"] is None
    assert verdicts(place.rows("on")) == verdicts(place.rows("off"))


@pytest.mark.real
def test_doit_builds_a_real_pair_as_one_unit(place, checkout, monkeypatch, capfd):
    from harness.build import resource_rounds

    for name, binary in {
        "chrome": "chrome-for-testing/bin/chrome",
        "lightpanda": "lightpanda/zig-out/bin/lightpanda",
    }.items():
        place.hbench(shlex.join(["engines", "add", name, "--binary", str((checkout.artifacts / binary).resolve())]))
    task = 'name = "own"\nabout = "A title."\ncovers = ["Page.navigate"]\n'
    task += 'page = "<title>{word1}</title>"\nscript = "return document.title"'
    place.write("tasks/own.toml", f'kind = "raw_cdp"\n[[task]]\n{task}\nequals = "{{word1}}"')
    monkeypatch.setitem(presets.RESOURCE_ROUND, "selection", {"tasks": ["own.own"]})
    monkeypatch.setitem(resource_rounds._PROFILER_DEFAULTS, "resource_pages", 4)
    place.hbench("doit report:resources")
    peaks = {}
    for row in place.rows("resources"):
        own = row["resources"]
        assert (row["status"], own["process_age"]) == ("pass", row["attempt"] - 1)
        assert own["cpu_total_ms"] > 0 and own["traffic"]["response_body_bytes"] > 0
        assert own["pss_peak_bytes"] >= max(own["pss_start_bytes"], own["pss_end_bytes"]) > 2**20
        peaks[row["engine"]] = own["processes_peak"]
    assert peaks["chrome"] > peaks["lightpanda"] == 1
    for footprint in place.json("runs/resources/run_manifest.json")["round"]["footprints"].values():
        assert (footprint["unread"], [each["at_once"] for each in footprint["density"]]) == ({}, [1, 4, 16])
    # These three depend on what else the machine is doing.
    failed = {condition["name"] for condition in place.json("runs/resources/scores.json")["failed_conditions"]}
    assert failed <= {"quiet host", "observer effect", "one process tree"}
    place.hbench("audit")
    before = place.rows("resources_a"), place.rows("resources")
    place.write("tasks/unselected.toml", f'kind = "raw_cdp"\n[[task]]\n{task}\nequals = "x"')
    place.hbench("doit report:resources")
    assert "nothing that affects measuring" in capfd.readouterr().err
    assert (place.rows("resources_a"), place.rows("resources")) == before
