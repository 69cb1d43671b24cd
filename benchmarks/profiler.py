"""The profiler's effect on task duration.

python -m benchmarks.profiler [--engines LIST] [--tasks N] [--pairs N] [--seed TEXT]

Each task of a seeded sample runs in pairs on one process, with the profiler on and off in alternating order.
"""

import argparse
import asyncio
import random
from pathlib import Path

from harness.build.planning import prepare
from harness.build.presets import RESOURCE_ROUND
from harness.corpus.task import Task
from harness.reporting.terminal import table
from harness.resources.seat import RoundSeat
from harness.runner.attempt import try_once
from harness.runner.plan import Plan
from harness.runner.rig import open_rig
from harness.scoring.spread import spread
from harness.store.manifest import Parameters
from harness.workspace import Workspace

_INTERVAL = 0.025


async def effects(seat: RoundSeat, task: Task, pairs: int, on_first: bool) -> list[float]:
    """In percent, for each pair. Empty if the task does not pass."""
    found = []
    for pair in range(pairs):
        durations = {}
        for interval in (_INTERVAL, None) if pair % 2 != on_first else (None, _INTERVAL):
            seat.interval = interval
            outcome = (await try_once(seat, task.source, str(pair))).outcome
            if outcome.failure:
                return []
            durations[interval] = outcome.duration_ms
        found.append(100 * (durations[_INTERVAL] / durations[None] - 1))
    return found


async def compare(plan: Plan, engine: str, options: argparse.Namespace) -> list[str]:
    tasks = [task for task in plan.tasks if not task.source.definition.browser_wide]
    tasks = [task for task in tasks if "purpose.endurance" not in task.source.definition.tags]
    random.Random(options.seed).shuffle(tasks)
    groups: list[list[float]] = []
    async with open_rig(plan.equipment) as rig, RoundSeat(rig, tasks[0].driver, engine, None) as seat:
        await rig.identify(engine)
        while tasks and len(groups) < options.tasks:
            groups += filter(None, [await effects(seat, tasks.pop(), options.pairs, bool(len(groups) % 2))])
    effect = spread(groups)
    assert effect
    return [engine, str(effect.n), f"{effect.median:+.1f}%", f"{effect.low:+.1f}% to {effect.high:+.1f}%"]


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--engines", default="chrome,lightpanda")
    parser.add_argument("--tasks", type=int, default=50)
    parser.add_argument("--pairs", type=int, default=4)
    parser.add_argument("--seed", default="profiler")
    options = parser.parse_args()
    engines = options.engines.split(",")
    plan = prepare(Workspace(Path.cwd()), Parameters.model_validate(RESOURCE_ROUND | {"engines": engines})).plan
    rows = [asyncio.run(compare(plan, engine, options)) for engine in engines]
    print(table([["engine", "pairs", "median effect", "95% interval"], *rows]))


if __name__ == "__main__":
    main()
