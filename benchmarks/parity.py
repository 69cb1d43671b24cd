"""What the parity lane adds to a routine, over a bare Playwright loop: `python -m benchmarks.parity [ROUNDS]`.

Both sides use the same Playwright, binary, flags and fixture server, and take turns at going first. `timed` is the
figure that the lane reports. `iteration` is all the time that passes, with the new context and the harness's own work.
"""

import asyncio
import contextlib
import json
import sys
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from pathlib import Path

from harness.engines.launch import launch
from harness.parity import routines
from harness.parity.figures import timing
from harness.parity.measuring import Lane, open_lane
from harness.parity.records import ORACLE, Parameters
from harness.parity.roster import Entrant, assemble
from harness.parity.routines import Routine
from harness.processes import reaper
from harness.processes.sealing import sealed_environment
from harness.reporting.terminal import table
from harness.site.server import Site
from harness.workspace import Workspace

ENGINES = (ORACLE, "lightpanda")
FIGURES = ("timed", "iteration")
Iterate = Callable[[Routine, Site], Awaitable[list[float]]]


@contextlib.asynccontextmanager
async def bare_loop(lane: Lane, entrant: Entrant) -> AsyncIterator[Iterate]:
    nursery = lane.rig.nursery
    engine = await launch(entrant.over_cdp, nursery, lane.rig.http) if entrant.over_cdp else None
    home = nursery.new_directory()
    process = await asyncio.create_subprocess_exec(
        *(entrant.environment.python, "-IB", Path(__file__).with_name("bare_playwright.py")),
        json.dumps({"ws": engine.ws} if engine else {"launch": entrant.options}),
        env=sealed_environment(home) | {reaper.MARK: f"{home}/"},
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
    )

    async def iterate(routine: Routine, site: Site) -> list[float]:
        assert process.stdin and process.stdout
        process.stdin.write(json.dumps([str(routine.path), site["site"]]).encode() + b"\n")
        return list(json.loads(await process.stdout.readline()))

    try:
        yield iterate
    finally:
        assert process.stdin
        process.stdin.close()
        await process.wait()
        if engine:
            await engine.child.kill()


async def compare(lane: Lane, name: str, bare: Iterate, routine: Routine, rounds: int) -> list[dict[str, list[float]]]:
    async def ours(routine: Routine, site: Site) -> list[float]:
        start = time.perf_counter()
        outcome = await lane.iterate(name, routine, site)
        assert outcome and not outcome.failure, outcome
        return [outcome.duration_ms or 0, (time.perf_counter() - start) * 1000]

    sides = [("lane", ours), ("bare", bare)]
    async with Site(routine.source, "benchmark", lane.rig.equipment.packages, lane.rig.nursery) as site:
        measured = [
            {side: await iterate(routine, site) for side, iterate in sides[:: 1 if number % 2 else -1]}
            for number in range(rounds + 1)
        ]
    return measured[1:]


def cells(measured: list[dict[str, list[float]]]) -> list[str]:
    shown = []
    for figure in range(len(FIGURES)):
        ours, bare = ({n: each[side][figure] for n, each in enumerate(measured)} for side in ("lane", "bare"))
        found = timing(ours, bare)
        assert found and found.ratio
        interval = " ({:.3f}–{:.3f})".format(*found.interval) if found.interval else ""
        shown += [f"{found.median_ms / found.ratio:.1f}", f"{found.ratio:.3f}{interval}"]
    return shown


async def main(rounds: int) -> None:
    workspace = Workspace(Path.cwd())
    roster = assemble(workspace, ENGINES)
    rows = [["engine", "routine", *(text for name in FIGURES for text in (f"{name}: bare ms", "lane/bare (95%)"))]]
    async with open_lane(workspace, roster, Parameters(), ENGINES, {}) as lane:
        loaded = [await lane.load(file) for file in routines.find(workspace, ["wikipedia", "form", "js-quotes"])]
        for entrant in roster.entrants:
            async with bare_loop(lane, entrant) as bare:
                for routine in loaded:
                    measured = await compare(lane, entrant.name, bare, routine, rounds)
                    rows.append([entrant.name, routine.name, *cells(measured)])
            await lane.seats[entrant.name].stop()
    print(table(rows))


if __name__ == "__main__":
    asyncio.run(main(int(sys.argv[1]) if sys.argv[1:] else 60))
