"""The harness beside a bare warm loop and a process-per-attempt loop, on the same passing tasks.

python -m benchmarks.speed [--engines LIST] [--subsets LIST] [--tasks N] [--rounds N] [--seed TEXT]

All three run one attempt at a time against an engine that stays up, and take turns round by round. The harness's time
includes its site, identity gate, checks and rows. The two loops get their sites for free. They read no answer, so the
sample is of tasks that need none.
"""

import argparse
import asyncio
import dataclasses
import itertools
import json
import math
import random
import statistics
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from benchmarks import bare
from harness.build.describing import describe
from harness.build.planning import Prepared, prepare
from harness.build.running import fill_run
from harness.corpus.load import corpus_manifest
from harness.corpus.select import Selection
from harness.corpus.task import Task
from harness.drivers.catalogue import RAW_CDP
from harness.drivers.link import Endpoint, OperationError
from harness.drivers.vocabulary import HARNESS
from harness.drivers.worker import Worker
from harness.notices import notice
from harness.reporting.terminal import table
from harness.runner.rig import open_rig
from harness.runner.seat import Seat
from harness.runner.steps import arguments
from harness.site.server import Site
from harness.store.manifest import Parameters
from harness.store.rows import Row
from harness.workspace import Workspace

_PATIENCE_SECONDS = 10


def is_straight(task: Task) -> bool:
    """Whether a loop that reads no answer can perform the task."""
    steps = task.source.steps
    reads_back = any(step.save or step.eventually or step.fails or step.steps or "where" in step.args for step in steps)
    names_page = any(name in repr(steps) for name in ("{target_id}", "{session_id}"))
    return not (
        reads_back or names_page or task.source.definition.browser_wide or task.source.operations & set(HARNESS)
    )


def narrowed(prepared: Prepared, tasks: Sequence[Task], k: int) -> Prepared:
    parameters = prepared.plan.parameters.model_copy(update={"k": k})
    return dataclasses.replace(prepared, plan=dataclasses.replace(prepared.plan, tasks=tasks, parameters=parameters))


def harness(prepared: Prepared) -> tuple[list[float], list[Row]]:
    """Seconds for each attempt."""
    ends = [time.perf_counter()]
    run = describe(prepared, "speed")
    with tempfile.TemporaryDirectory() as directory:
        fill_run(Path(directory), run, prepared.plan, {}, lambda *_: ends.append(time.perf_counter()))
    return [end - start for start, end in itertools.pairwise(ends)], run.rows


async def in_own_process(seat: Seat, endpoint: Endpoint, operations: bare.Operations) -> None:
    if seat.driver == RAW_CDP:
        job = json.dumps([endpoint.http, endpoint.ws, operations])
        if await (await asyncio.create_subprocess_exec(sys.executable, "-m", bare.__name__, job)).wait():
            raise OperationError("the attempt's own process failed")
        return
    worker = await Worker.start(seat.rig.equipment.adapters[seat.driver], seat.rig.nursery)
    try:
        await bare.attempt(worker, endpoint, operations)
    finally:
        await worker.stop()


async def loop(prepared: Prepared, *, cold: bool) -> list[float]:
    """Seconds for each attempt. One that meets an error is named, and has NaN."""
    plan, seconds = prepared.plan, []
    engine, driver = plan.parameters.engines[0], plan.tasks[0].driver
    async with open_rig(plan.equipment) as rig, Seat(rig, driver, engine) as seat:
        await rig.identify(engine)
        raw = bare.raw_link(rig.http)
        for attempt in plan.attempts:
            process = await seat.prepare(fresh=False)
            async with Site(attempt.task.source, attempt.seed, plan.equipment.packages, rig.nursery) as site:
                operations = [(step.op, arguments(step, site)) for step in attempt.task.source.steps]
                endpoint = seat.endpoint(process, attempt.task.source.operations)
                started = time.perf_counter()
                try:
                    async with asyncio.timeout(_PATIENCE_SECONDS):
                        if cold:
                            await in_own_process(seat, endpoint, operations)
                        else:
                            await bare.attempt(seat.worker or raw, endpoint, operations)
                    seconds.append(time.perf_counter() - started)
                except (OperationError, TimeoutError) as error:
                    notice(f"{attempt.task.id} on {engine}, {'cold' if cold else 'warm'}: {error!r}")
                    seconds.append(math.nan)
                    await seat.abandon()
    return seconds


def one_round(prepared: Prepared) -> list[float]:
    """Each way's mean seconds, over the attempts that all three finished. The first, which warms up, is left out."""
    ways = harness(prepared)[0], asyncio.run(loop(prepared, cold=False)), asyncio.run(loop(prepared, cold=True))
    finished = [times for times in list(zip(*ways, strict=True))[1:] if not math.isnan(sum(times))]
    return [statistics.fmean(seconds) for seconds in zip(*finished, strict=True)]


def compare(engine: str, subset: str, options: argparse.Namespace) -> list[float] | None:
    """Median milliseconds for an attempt: in the harness, the bare loop, and a process of its own."""
    prepared = prepare(
        Workspace(Path.cwd()), Parameters(selection=Selection(subsets=[subset]), engines=[engine], jobs=1)
    )
    straight = [task for task in prepared.plan.tasks if is_straight(task)]
    random.Random(f"{options.seed}:{subset}").shuffle(straight)
    tasks: list[Task] = []
    for batch in itertools.batched(straight[: 3 * options.tasks], options.tasks, strict=False):
        if len(tasks) < options.tasks:
            rows = harness(narrowed(prepared, batch, 1))[1]
            tasks += [task for task, row in zip(batch, rows, strict=True) if not (row.failure or row.first_outcome)]
    if len(tasks := tasks[: options.tasks]) < 2:
        return None
    same = narrowed(prepared, tasks, options.tasks // len(tasks))
    rounds = [one_round(same) for _ in range(options.rounds)]
    times = [statistics.median(seconds) * 1000 for seconds in zip(*rounds, strict=True)]
    notice("  ".join(line(engine, subset, *times)))
    return times


def line(engine: str, subset: str, own: float, warm: float, cold: float) -> list[str]:
    return [engine, subset, f"{own:.1f}", f"{warm:.1f}", f"{cold:.0f}", f"{own / warm:.2f}x", f"{cold / own:.1f}x"]


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--engines", default="chrome,lightpanda")
    parser.add_argument("--subsets", default=",".join(corpus_manifest().subsets))
    parser.add_argument("--tasks", type=int, default=8)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seed", default="speed")
    options = parser.parse_args()
    rows = [["engine", "subset", "harness ms", "bare ms", "process ms", "time vs bare", "rate vs process"]]
    for engine in options.engines.split(","):
        times = {subset: compare(engine, subset, options) for subset in options.subsets.split(",")}
        rows += [
            line(engine, name, *own) if own else [engine, name, "no passing task", *[""] * 4]
            for name, own in times.items()
        ]
        if timed := list(filter(None, times.values())):
            rows.append(line(engine, "all", *map(statistics.fmean, zip(*timed, strict=True))))
    print(table(rows))


if __name__ == "__main__":
    main()
