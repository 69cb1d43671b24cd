"""`hbench teeth`: finding the tasks that pass without the very thing that they exist to prove."""

import asyncio
import random
from dataclasses import dataclass, field

from harness.build.planning import prepare
from harness.corpus.select import Selection
from harness.engines.catalogue import CHROME
from harness.reporting.progress import progress
from harness.runner.rig import open_rig
from harness.runner.teeth import Sabotage, bite, idle_engine, proves_nothing, sabotages
from harness.store.manifest import Parameters
from harness.store.rows import Outcome
from harness.workspace import Workspace


@dataclass
class Bites:
    tasks: int
    checks: int
    defects: list[tuple[str, str]] = field(default_factory=list)
    """Task ids, each with what is wrong."""


def check_teeth(
    workspace: Workspace, selection: Selection, seed: str, jobs: int | None, sample: int | None, *, do_nothing: bool
) -> Bites:
    plan = prepare(workspace, Parameters(selection=selection, engines=[CHROME])).plan
    tasks = random.Random(seed).sample(plan.tasks, min(sample, len(plan.tasks))) if sample else plan.tasks
    work = [sabotage for task in tasks for sabotage in (idle_engine if do_nothing else sabotages)(task)]
    bites = Bites(len(tasks), len(work))

    async def bite_all() -> None:
        async with open_rig(plan.equipment) as rig:
            await rig.identify_all([CHROME])
            with progress(work) as advance:

                def finished(sabotage: Sabotage, outcome: Outcome | None) -> None:
                    advance(CHROME, outcome.status if outcome else "pass")
                    if defect := _defect(sabotage, outcome):
                        bites.defects.append((sabotage.task.id, defect))

                await bite(rig, work, seed, jobs, finished)

    asyncio.run(bite_all())
    bites.defects.sort()
    return bites


def _defect(sabotage: Sabotage, outcome: Outcome | None) -> str | None:
    if not outcome:
        return "has no key action or control to take away"
    if not outcome.failure:
        return f"still passes with {sabotage.what}"
    if proves_nothing(outcome):
        return f"could not be tried with {sabotage.what}: {outcome.failure.seen}"
    return None
