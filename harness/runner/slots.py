"""How many attempts run at once."""

import asyncio
import contextlib
import os
from collections.abc import AsyncIterator

import psutil

_BYTES_PER_SEAT = 700 * 1024 * 1024
_SEATS_PER_CORE = 12
_TICK_SECONDS = 0.1


class Slots:
    """`--jobs N` is exactly N. Without it: one for each core, and more while attempts only wait for a deadline."""

    def __init__(self, jobs: int | None) -> None:
        self._cores = sorted(os.sched_getaffinity(0))
        self._floor = self._limit = jobs or len(self._cores)
        affordable = psutil.virtual_memory().available // _BYTES_PER_SEAT
        self.ceiling = jobs or max(self._floor, min(self._floor * _SEATS_PER_CORE, affordable))
        self._running = 0
        self._waiting: list[asyncio.Future[None]] = []
        self._quiet = asyncio.Lock()
        self._none_running = asyncio.Event()

    async def follow_load(self) -> None:
        psutil.cpu_percent(percpu=True)
        while self.ceiling > self._floor:
            await asyncio.sleep(_TICK_SECONDS)
            loads = psutil.cpu_percent(percpu=True)
            busy = sum(loads[core] for core in self._cores if core < len(loads)) / len(self._cores)
            if busy < 60:
                self._limit = min(self._running + 1, self.ceiling)
            elif busy > 90:
                self._limit -= 1
            self._limit = max(self._limit, self._floor)
            self._wake()

    async def take(self) -> None:
        """A job that just gave its slot back goes first, and then the last to wait: their seats are warm."""
        while self._running >= self._limit or self._quiet.locked():
            self._waiting.append(asyncio.get_running_loop().create_future())
            await self._waiting[-1]
        self._running += 1
        self._none_running.clear()

    def give_back(self) -> None:
        self._running -= 1
        if not self._running:
            self._none_running.set()
        asyncio.get_running_loop().call_soon(self._wake)

    def _wake(self) -> None:
        for _ in range(min(self._limit - self._running, len(self._waiting))):
            if not (waiter := self._waiting.pop()).done():
                waiter.set_result(None)

    @contextlib.asynccontextmanager
    async def quiet_host(self) -> AsyncIterator[None]:
        """Trade the caller's slot for the whole machine."""
        self.give_back()
        try:
            async with self._quiet:
                await self._none_running.wait()
                yield
        finally:
            self._running += 1
            self._none_running.clear()
            self._wake()
