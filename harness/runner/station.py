"""Measuring work that arrives a little at a time, on seats that stay warm in between."""

import asyncio
from collections import deque
from collections.abc import Callable

from harness.runner.measure import Series
from harness.runner.plan import Attempt
from harness.runner.rig import Rig
from harness.runner.seat import Seat
from harness.runner.slots import Slots
from harness.store.rows import Outcome


class Station:
    def __init__(self, rig: Rig, jobs: int | None, finished: Callable[[Attempt, Outcome], None]) -> None:
        self.waiting: deque[Series] = deque()
        self.running = 0
        self.changed = asyncio.Event()
        """Set whenever a series starts or ends."""
        self._rig = rig
        self._finished = finished
        self._slots = Slots(jobs)
        self._idle: list[Seat] = []
        self._arrived = asyncio.Event()

    def add(self, series: Series) -> None:
        self.waiting.append(series)
        self._arrived.set()

    async def serve(self) -> None:
        """Goes on until it is cancelled."""
        try:
            async with asyncio.TaskGroup() as group:
                group.create_task(self._slots.follow_load())
                while True:
                    while not self.waiting:
                        self._arrived.clear()
                        await self._arrived.wait()
                    await self._slots.take()
                    self.running += 1
                    group.create_task(self._measure(self.waiting.popleft()))
                    self.changed.set()
        finally:
            await _close(self._idle)

    async def _measure(self, series: Series) -> None:
        seat = await self._seat(series.task.driver, series.engine)
        try:
            await series.measure(seat, self._slots, self._finished)
        finally:
            self._idle.append(seat)
            self.running -= 1
            self._slots.give_back()
            self.changed.set()

    async def _seat(self, driver: str, engine: str) -> Seat:
        for seat in reversed(self._idle):
            if (seat.driver, seat.engine) == (driver, engine):
                self._idle.remove(seat)
                return seat
        # Work arrives grouped by driver and engine, so the other seats have had theirs.
        spent, self._idle = self._idle, []
        await _close(spent)
        return Seat(self._rig, driver, engine)


async def _close(seats: list[Seat]) -> None:
    await asyncio.gather(*(seat.__aexit__() for seat in seats))
