"""What an engine costs apart from any task: to start, to idle, over many pages, and with many at once."""

import asyncio
import contextlib
import functools
import time
from collections.abc import AsyncIterator, Awaitable, Callable

from harness.engines.launch import EngineProcess, LaunchError, launch
from harness.resources.profiler import Profile
from harness.resources.seat import SETTLE_SECONDS
from harness.resources.tree import Tree, pss
from harness.resources.visits import FAILURES, Visitor
from harness.runner.rig import Rig
from harness.store.usage import ColdStart, Density, Footprint

AT_ONCE = (1, 4, 16)
_PAGES_PER_STEP = 100
"""`pages` sizes every measurement: a cold start and a second of idling for each hundred."""


class _Bench:
    def __init__(self, rig: Rig, engine: str, pages: int) -> None:
        self.footprint = Footprint()
        self._rig = rig
        self._engine = engine
        self._pages = pages
        self._steps = max(pages // _PAGES_PER_STEP, 1)

    @contextlib.asynccontextmanager
    async def _launched(self) -> AsyncIterator[tuple[EngineProcess, Tree]]:
        rig = self._rig
        process = await launch(rig.equipment.engines[self._engine], rig.nursery, rig.http)
        try:
            yield process, Tree(process.child.pid, process.child.directory)
        finally:
            await process.child.kill(daemons=True)

    async def cold_start(self) -> None:
        for _ in range(self._steps):
            started = time.perf_counter()
            async with self._launched() as (_, tree):
                ready_ms = round((time.perf_counter() - started) * 1000, 2)
                profile = Profile(tree, None, 0.025, from_birth=True)
                await tree.settle(SETTLE_SECONDS)
                self.footprint.cold_starts.append(ColdStart(**dict(profile.finish()), ready_ms=ready_ms))

    async def idle(self) -> None:
        async with self._launched() as (process, tree):
            await Visitor(self._rig, self._engine, process).visit("warm-up")
            await tree.settle(SETTLE_SECONDS)
            profile, started = Profile(tree, None, 1), time.perf_counter()
            await asyncio.sleep(self._steps)  # the wait is what is measured
            seconds, usage = time.perf_counter() - started, profile.finish()
            self.footprint.idle_pss_bytes = usage.pss_end_bytes
            if usage.cpu_total_ms is None:
                raise OSError(usage.unread["cpu_total_ms"])
            self.footprint.idle_cpu_ms_per_second = round(usage.cpu_total_ms / seconds, 3)

    async def growth(self) -> None:
        async with self._launched() as (process, tree):
            visitor, readings = Visitor(self._rig, self._engine, process), []
            for page in range(1, self._pages + 1):
                await visitor.visit(str(page))
                if page % max(self._pages // 20, 1) == 0:
                    await tree.settle(SETTLE_SECONDS)
                    readings.append((page, sum(tree.read(pss).values())))
            self.footprint.pss_after_pages = readings

    async def density(self, at_once: int) -> None:
        async with self._launched() as (process, tree):
            visitors = [Visitor(self._rig, self._engine, process) for _ in range(at_once)]
            for visitor in visitors:
                await visitor.visit("warm-up")
            await tree.settle(SETTLE_SECONDS)
            waves, seconds, most = max(self._pages // 10 // at_once, 1), 0.0, 0
            for wave in range(waves):
                started = time.perf_counter()
                opening = (visitor.open(f"{wave} {number}") for number, visitor in enumerate(visitors))
                for error in filter(None, await asyncio.gather(*opening, return_exceptions=True)):
                    raise error
                seconds += time.perf_counter() - started
                most = max(most, sum(tree.read(pss).values()))
                started = time.perf_counter()
                for visitor in visitors:
                    await visitor.close()
                seconds += time.perf_counter() - started
            rate = round(waves * at_once / seconds, 2)
            self.footprint.density.append(Density(at_once=at_once, pages_per_second=rate, pss_bytes=most))


async def measure_footprint(rig: Rig, engine: str, pages: int) -> Footprint:
    bench = _Bench(rig, engine, pages)
    parts: dict[str, Callable[[], Awaitable[None]]] = {
        "cold start": bench.cold_start,
        "idle": bench.idle,
        "growth": bench.growth,
        **{f"{count} at once": functools.partial(bench.density, count) for count in AT_ONCE},
    }
    for name, part in parts.items():
        try:
            await part()
        except (*FAILURES, LaunchError, OSError) as error:
            bench.footprint.unread[name] = rig.scrub(str(error))[:300] or "the page did not load"
    return bench.footprint
