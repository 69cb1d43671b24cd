"""Whole runs, failing tasks included: the harness beside a process-per-attempt loop, at equal jobs and deadlines.

python -m benchmarks.throughput [--engines LIST] [--tasks N] [--k N] [--jobs N] [--seed TEXT]

The sample has N tasks of every subset. The loop starts a driver for each attempt, keeps its engine for as long as that
answers, and confirms nothing. For raw CDP it starts a Python process that loads the client, and then makes the attempt
in its own. The harness's time includes every launch.
"""

import argparse
import asyncio
import itertools
import random
import sys
import tempfile
import time
from pathlib import Path

from benchmarks import bare
from benchmarks.speed import narrowed
from harness.build.describing import describe
from harness.build.planning import prepare
from harness.build.running import fill_run
from harness.drivers.catalogue import RAW_CDP
from harness.reporting.terminal import table
from harness.runner.attempt import try_once
from harness.runner.plan import Attempt, Plan
from harness.runner.rig import open_rig
from harness.runner.schedule import schedule
from harness.runner.seat import Seat
from harness.store.manifest import Parameters
from harness.workspace import Workspace


async def process_per_attempt(plan: Plan) -> None:
    async def do(attempt: Attempt, seat: Seat, _: object) -> None:
        if seat.driver == RAW_CDP:
            await (await asyncio.create_subprocess_exec(sys.executable, "-c", f"import {bare.__name__}")).wait()
        await try_once(seat, attempt.task.source, attempt.seed, meant_to_fail=True)
        await seat.drop_worker()

    async with open_rig(plan.equipment) as rig:
        await rig.identify_all(plan.parameters.engines)
        await schedule(rig, plan.attempts, plan.parameters.jobs, do)


def compare(engine: str, options: argparse.Namespace) -> list[str]:
    whole, draw = (
        prepare(Workspace(Path.cwd()), Parameters(engines=[engine], jobs=options.jobs)),
        random.Random(options.seed),
    )
    subsets = (list(tasks) for _, tasks in itertools.groupby(whole.plan.tasks, lambda task: task.subset))
    prepared = narrowed(whole, [task for tasks in subsets for task in draw.sample(tasks, options.tasks)], options.k)
    run, started = describe(prepared, "throughput"), time.perf_counter()
    with tempfile.TemporaryDirectory() as directory:
        fill_run(Path(directory), run, prepared.plan, {})
    middle = time.perf_counter()
    asyncio.run(process_per_attempt(prepared.plan))
    own, cold = middle - started, time.perf_counter() - middle
    waited = sum(row.duration_ms for row in run.rows if row.failure) / 1000 / options.jobs
    failing = sum(bool(row.failure) for row in run.rows)
    return [
        engine,
        str(len(run.rows)),
        str(failing),
        f"{own:.0f}",
        f"{waited:.0f}",
        f"{cold:.0f}",
        f"{cold / own:.1f}x",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--engines", default="chrome,lightpanda")
    parser.add_argument("--tasks", type=int, default=4)
    parser.add_argument("--k", type=int, default=3)
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--seed", default="throughput")
    options = parser.parse_args()
    headings = [
        "engine",
        "attempts",
        "failing",
        "harness s",
        "of that, in failing attempts",
        "process s",
        "rate vs process",
    ]
    print(table([headings, *(compare(engine, options) for engine in options.engines.split(","))]))


if __name__ == "__main__":
    main()
