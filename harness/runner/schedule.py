"""Sharing work among seats, so that each keeps its driver warm for as long as that driver has work."""

import asyncio
from collections import Counter, defaultdict, deque
from collections.abc import Awaitable, Callable, Iterable
from typing import Protocol

from harness.corpus.task import Task
from harness.runner.rig import Rig
from harness.runner.seat import Seat
from harness.runner.slots import Slots


class Work(Protocol):
    @property
    def task(self) -> Task: ...

    @property
    def engine(self) -> str: ...


async def schedule[W: Work](
    rig: Rig,
    work: Iterable[W],
    jobs: int | None,
    do: Callable[[W, Seat, Slots], Awaitable[None]],
    new_seat: Callable[[Rig, str, str], Seat] = Seat,
) -> None:
    queues: dict[tuple[str, str], deque[W]] = defaultdict(deque)
    for item in work:
        queues[item.task.driver, item.engine].append(item)
    slots = Slots(jobs)
    seats: Counter[tuple[str, str]] = Counter()

    async def job() -> None:
        await slots.take()
        while open_queues := [key for key, queue in queues.items() if queue]:
            # Joining a queue costs a worker's start, so one that nobody serves comes first, the longest of them first.
            key = min(open_queues, key=lambda key: (seats[key] > 0, -len(queues[key]) / (seats[key] + 1)))
            seats[key] += 1
            async with new_seat(rig, *key) as seat:
                while queues[key]:
                    await do(queues[key].popleft(), seat, slots)
                    slots.give_back()
                    await slots.take()
            seats[key] -= 1
        slots.give_back()

    governor = asyncio.create_task(slots.follow_load())
    running = [asyncio.create_task(job()) for _ in range(min(slots.ceiling, sum(map(len, queues.values()))))]
    try:
        await asyncio.gather(*running)
    finally:
        for task in (governor, *running):
            task.cancel()
        await asyncio.gather(governor, *running, return_exceptions=True)
