"""Measuring a list of attempts."""

import itertools
import random
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from harness.corpus.task import Task
from harness.runner.confirm import Confirmer
from harness.runner.plan import Attempt
from harness.runner.rig import Rig
from harness.runner.schedule import schedule
from harness.runner.seat import Seat
from harness.runner.slots import Slots
from harness.store.manifest import Parameters
from harness.store.rows import Outcome


@dataclass(frozen=True)
class Series:
    """A task's attempts on one engine run in turn, so that one confirmed failure spares the rest confirming."""

    task: Task
    engine: str
    attempts: list[Attempt]

    async def measure(self, seat: Seat, slots: Slots, finished: Callable[[Attempt, Outcome], None]) -> None:
        confirmer = Confirmer(seat, self.task.source, slots.quiet_host)
        for attempt in self.attempts:
            outcome = await confirmer.measure(attempt.seed)
            if outcome.status != "pass":
                seat.rig.nursery.require_space()  # or the run stops here, without this row
            finished(attempt, outcome)


async def measure(
    rig: Rig, attempts: Iterable[Attempt], parameters: Parameters, finished: Callable[[Attempt, Outcome], None]
) -> None:
    groups = [list(group) for _, group in itertools.groupby(attempts, lambda each: (each.task.id, each.engine))]
    work = [Series(group[0].task, group[0].engine, group) for group in groups]
    if parameters.order is not None:
        random.Random(parameters.order).shuffle(work)
    await schedule(rig, work, parameters.jobs, lambda series, seat, slots: series.measure(seat, slots, finished))
