"""Measuring a resource round: one attempt at a time, with the engines in lockstep."""

import contextlib
import itertools
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

import psutil

from harness.notices import notice
from harness.resources.footprint import measure_footprint
from harness.resources.seat import RoundSeat
from harness.runner.confirm import Confirmer
from harness.runner.plan import Attempt
from harness.runner.rig import Rig
from harness.store.manifest import Parameters, Round
from harness.store.rows import Outcome, Row
from harness.store.usage import Resources


class RoundMeasurer:
    """Fills in `record` as it goes. `baseline` holds round A's rows by their inputs, and is empty in round A."""

    def __init__(self, record: Round, baseline: Mapping[str, Row]) -> None:
        self._record = record
        self._baseline = baseline

    async def __call__(
        self,
        rig: Rig,
        attempts: Iterable[Attempt],
        parameters: Parameters,
        finished: Callable[[Attempt, Outcome], None],
    ) -> None:
        engines, milliseconds = parameters.engines, parameters.resource_sample_interval_ms
        self._record.turns = {engine: [0] * len(engines) for engine in engines}
        rotations = itertools.cycle([engines[shift:] + engines[:shift] for shift in range(len(engines))])
        for driver, of_driver in itertools.groupby(attempts, lambda attempt: attempt.task.driver):
            async with contextlib.AsyncExitStack() as stack:
                seats = {
                    engine: await stack.enter_async_context(
                        RoundSeat(rig, driver, engine, milliseconds / 1000 if milliseconds else None)
                    )
                    for engine in engines
                }
                for task, of_task in itertools.groupby(of_driver, lambda attempt: attempt.task):
                    self._look_for_twins(rig, engines)
                    planned = {(attempt.number, attempt.engine): attempt for attempt in of_task}
                    confirmers = {name: Confirmer(seats[name], task.source, contextlib.nullcontext) for name in engines}
                    for number in range(1, parameters.k + 1):
                        for place, engine in enumerate(next(rotations)):
                            attempt = planned[number, engine]
                            outcome = await confirmers[engine].measure(attempt.seed)
                            self._record.turns[engine][place] += 1
                            finished(attempt, self._with_resources(outcome, attempt, seats[engine]))
                    # Every task starts on new processes, so an engine that fails often gets no fresher ones.
                    for seat in seats.values():
                        await seat.drop_engine()
        for engine in engines if parameters.resource_pages else ():
            assert parameters.resource_pages
            notice(f"{engine}: cold start, idle, growth over {parameters.resource_pages:,} pages, and density")
            self._record.footprints[engine] = await measure_footprint(rig, engine, parameters.resource_pages)
        self._look_for_twins(rig, engines)

    def _with_resources(self, outcome: Outcome, attempt: Attempt, seat: RoundSeat) -> Outcome:
        if seat.interval is not None:
            before = self._baseline[attempt.inputs]
            outcome.resources = seat.resources or Resources(unread={"cpu_total_ms": "the attempt did not start"})
            outcome.resources.baseline_status = before.measured
            outcome.resources.baseline_duration_ms = before.duration_ms
        return outcome

    def _look_for_twins(self, rig: Rig, engines: Iterable[str]) -> None:
        """Another tree of the same binary shares the engine's pages, which lowers its PSS."""
        running = {
            Path(process.info["exe"])
            for process in psutil.process_iter(["exe", "cwd"])
            if process.info["exe"] and not (process.info["cwd"] or "").startswith(str(rig.nursery.directory))
        }
        for engine in engines:
            if rig.equipment.engines[engine].binary.resolve() in running and engine not in self._record.shared:
                self._record.shared.append(engine)
                notice(f"{engine}: its binary is running outside this run, so memory cannot be compared. Close it.")
