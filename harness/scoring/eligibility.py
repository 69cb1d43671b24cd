"""The gate: whether a pair of resource rounds supports a comparison of engines."""

import statistics
from collections.abc import Iterable, Iterator
from typing import Any

from harness.documents import Model
from harness.store.manifest import Manifest
from harness.store.rows import Row
from harness.store.runs import Run

MIN_K = 5
MAX_DIFFERING_SHARE = 0.01
OVERALL = "overall"
_AGAIN = "run both rounds again"


class Condition(Model):
    name: str
    problem: str
    remedy: str


class Calibration(Model):
    differing_statuses: int
    attempts: int
    observer_effect_pct: dict[str, float | None]
    """By engine, and overall. Null where no attempt passed in both rounds."""


def _inputs(manifest: Manifest) -> dict[str, Any]:
    parameters = manifest.parameters
    return {
        **{name: getattr(parameters, name) for name in ("seed", "k", "engines", "isolation")},
        "selection": " ".join(parameters.selection.arguments()) or "the whole corpus",
        **{f"{name} pin": engine.sha256 for name, engine in manifest.engines.items()},
        **{f"{name} arguments": engine.digest for name, engine in manifest.engines.items()},
        **{f"{name} driver": driver.digest for name, driver in manifest.drivers.items()},
        **{f"{name} digest": manifest.digests.get(name) for name in ("corpus", "fixtures", "harness", "profiler")},
        **{f"host {name}": manifest.host.get(name) for name in ("cpu", "cores", "memory_bytes", "kernel", "python")},
    }


def mismatches(first: Manifest, second: Manifest) -> list[str]:
    """What differs between two rounds, of all that affects measuring."""
    before, after = _inputs(first), _inputs(second)
    return [
        f"{name} is {before.get(name)} in {first.run_id} and {after.get(name)} here"
        for name in before | after
        if before.get(name) != after.get(name)
    ]


def _observer_effect(rows: Iterable[Row]) -> float | None:
    ratios = [
        row.duration_ms / row.resources.baseline_duration_ms
        for row in rows
        if row.resources
        and row.resources.baseline_duration_ms
        and row.measured == row.resources.baseline_status == "pass"
    ]
    return round(100 * (statistics.median(ratios) - 1), 2) if ratios else None


def calibrate(run: Run) -> Calibration:
    effects = {name: _observer_effect(row for row in run.rows if row.engine == name) for name in run.manifest.engines}
    return Calibration(
        differing_statuses=sum(not row.resources or row.resources.baseline_status != row.measured for row in run.rows),
        attempts=len(run.rows),
        observer_effect_pct=effects | {OVERALL: _observer_effect(run.rows)},
    )


def failed_conditions(run: Run, calibration: Calibration, compared: int) -> list[Condition]:
    found = _problems(run.manifest, calibration, compared)
    return [Condition(name=name, problem=problem, remedy=remedy) for name, problem, remedy in found]


def _problems(manifest: Manifest, calibration: Calibration, compared: int) -> Iterator[tuple[str, str, str]]:
    parameters, baseline = manifest.parameters, manifest.round and manifest.round.baseline
    assert baseline
    if not manifest.complete:
        yield "complete", "the round is incomplete", "Run it again."
    if len(manifest.engines) < 2:
        yield "engines", "one engine has none to be compared with", f"Name two or more in --engines, and {_AGAIN}."
    if parameters.k < MIN_K:
        yield "k", f"k is {parameters.k}", f"Give --k {MIN_K} or more, and {_AGAIN}."
    for own in (baseline, manifest):
        yield from _round_problems(own)
    for mismatch in mismatches(baseline, manifest):
        yield "matching rounds", mismatch, f"With the same inputs on one host, {_AGAIN}."
    if calibration.differing_statuses > MAX_DIFFERING_SHARE * calibration.attempts:
        problem = f"{calibration.differing_statuses:,} of {calibration.attempts:,} statuses differ between the rounds"
        yield "statuses", problem, f"Find them with hbench diff {baseline.run_id} {manifest.run_id}, and deselect them."
    limit = parameters.resource_max_observer_effect_pct or 0
    for name, effect in calibration.observer_effect_pct.items():
        if effect is not None and abs(effect) > limit:
            problem = f"{name}: durations differ by {effect:+.1f}% with the profiler on, and the limit is {limit:g}%"
            yield "observer effect", problem, f"Raise --resource-sample-interval-ms or quieten the host, and {_AGAIN}."
    if not compared:
        yield "common attempts", "no attempt passed on every engine", "Select other tasks, or fewer engines."


def _round_problems(manifest: Manifest) -> Iterator[tuple[str, str, str]]:
    parameters, name = manifest.parameters, manifest.run_id
    assert manifest.round
    if parameters.jobs != 1:
        yield "jobs", f"{name} ran several attempts at once", f"Give --jobs 1, and {_AGAIN}."
    if parameters.score_mode != "independent":
        yield "score mode", f"{name} is {parameters.score_mode}", f"Give --score-mode independent, and {_AGAIN}."
    turns = manifest.round.turns
    if turns.keys() != manifest.engines.keys() or any(max(counts) - min(counts) > 1 for counts in turns.values()):
        yield "rotation", f"in {name} the engines did not go first equally often", f"To the end, {_AGAIN}."
    if not manifest.telemetry:
        yield "quiet host", f"{name} has no host telemetry", f"With --host-telemetry on, {_AGAIN}."
    for disturbance in manifest.telemetry.disturbances if manifest.telemetry else ():
        yield "quiet host", f"during {name}, {disturbance}", f"Stop other work on the host, and {_AGAIN}."
    for engine in manifest.round.shared:
        yield "one process tree", f"during {name}, {engine}'s binary also ran elsewhere", f"Close it, and {_AGAIN}."
