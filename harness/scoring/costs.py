"""From a profiled round to each engine's costs, on the attempts that every engine passed."""

import statistics
from collections import defaultdict
from collections.abc import Callable, Sequence

from harness.documents import Model, Stored
from harness.engines.catalogue import CHROME
from harness.scoring.eligibility import Calibration, Condition, calibrate, failed_conditions
from harness.scoring.spread import Spread, spread
from harness.store.rows import Row
from harness.store.runs import Run
from harness.store.usage import Footprint

Turn = dict[str, Row]
"""One attempt at one task, by engine."""


def _traffic_bytes(row: Row) -> int | None:
    traffic = row.resources and row.resources.traffic
    return sum(count for _, count in traffic) if traffic else None


def _field(name: str) -> Callable[[Row], float | None]:
    return lambda row: getattr(row.resources, name)


METRICS: dict[str, Callable[[Row], float | None]] = {
    **{name: _field(name) for name in ("cpu_total_ms", "pss_peak_bytes", "pss_start_bytes", "processes_peak")},
    "duration_ms": lambda row: row.duration_ms,
    "traffic_bytes": _traffic_bytes,
    **{name: _field(name) for name in ("harness_cpu_ms", "driver_cpu_ms")},
}


class Cost(Model):
    figures: Spread | None
    ratio: Spread | None
    """To the reference engine, attempt by attempt."""


class Standing(Model):
    """What an engine costs apart from any task."""

    cold_start: dict[str, Spread | None]
    growth_bytes_per_page: float | None
    footprint: Footprint


class Costs(Stored):
    run_id: str
    resource_comparison_eligible: bool
    failed_conditions: list[Condition]
    calibration: Calibration
    reference: str
    compared_tasks: list[str]
    compared_attempts: int
    costs: dict[str, dict[str, Cost]]
    """By figure, then by engine. Empty, like `standing`, unless the comparison is eligible."""
    standing: dict[str, Standing]


def compared_turns(run: Run) -> dict[str, list[Turn]]:
    """By task: the attempts that every engine passed at once, on processes of the same age."""
    turns: dict[tuple[str, int], Turn] = defaultdict(dict)
    for row in run.rows:
        if row.measured == "pass" and not row.first_outcome and row.resources and row.resources.process_age is not None:
            turns[row.task_id, row.attempt][row.engine] = row
    by_task = defaultdict(list)
    for (task_id, _), turn in turns.items():
        ages = {row.resources and row.resources.process_age for row in turn.values()}
        if len(turn) == len(run.manifest.engines) and len(ages) == 1:
            by_task[task_id].append(turn)
    return by_task


def _costs(tasks: Sequence[list[Turn]], read: Callable[[Row], float | None], reference: str) -> dict[str, Cost]:
    def readable(turn: Turn) -> dict[str, float] | None:
        values = {engine: value for engine, row in turn.items() if (value := read(row)) is not None}
        return values if len(values) == len(turn) else None

    groups = [list(filter(None, map(readable, turns))) for turns in tasks]
    return {
        engine: Cost(
            figures=spread([[turn[engine] for turn in group] for group in groups]),
            ratio=spread(
                [[turn[engine] / turn[reference] for turn in group if turn[reference]] for group in groups]
                if engine != reference
                else []
            ),
        )
        for engine in tasks[0][0]
    }


def _standing(footprint: Footprint) -> Standing:
    def cold(field: str) -> Spread | None:
        return spread([[value] for start in footprint.cold_starts if (value := getattr(start, field)) is not None])

    readings = footprint.pss_after_pages
    slope = statistics.linear_regression(*zip(*readings, strict=True)).slope if len(readings) > 1 else None
    return Standing(
        cold_start={field: cold(field) for field in ("ready_ms", "cpu_total_ms", "pss_peak_bytes")},
        growth_bytes_per_page=None if slope is None else round(slope),
        footprint=footprint,
    )


def costs_of(run: Run) -> Costs:
    manifest, by_task, calibration = run.manifest, compared_turns(run), calibrate(run)
    assert manifest.round
    compared = sum(map(len, by_task.values()))
    failed = failed_conditions(run, calibration, compared)
    reference = CHROME if CHROME in manifest.engines else next(iter(manifest.engines))
    tasks = list(by_task.values())
    return Costs(
        run_id=manifest.run_id,
        resource_comparison_eligible=not failed,
        failed_conditions=failed,
        calibration=calibration,
        reference=reference,
        compared_tasks=list(by_task),
        compared_attempts=compared,
        costs={} if failed else {name: _costs(tasks, read, reference) for name, read in METRICS.items()},
        standing={} if failed else {name: _standing(own) for name, own in manifest.round.footprints.items()},
    )
