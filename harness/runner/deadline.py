"""A step's deadline, which does not count the time that the host kept the engine or the driver from running."""

import asyncio
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Self

from harness.processes.children import Child
from harness.processes.evidence import queue_times

_WATCH_AFTER = 0.2
"""The share of the deadline after which a step is slow enough to be worth the cost of watching."""
_STARVED_SHARE = 0.25
_EXTENSIONS = 2


class Deadline:
    """Raises TimeoutError out of its block when a step takes too long, or at once when the engine exits."""

    def __init__(self, seconds: float, engine: Child, worker: Child | None) -> None:
        self.starved = False
        self._seconds = seconds
        self._engine = engine
        self._children: Sequence[Child] = [engine, worker] if worker else [engine]
        self._timeout = asyncio.timeout(None)
        self._timer: asyncio.TimerHandle | None = None
        self._loop = asyncio.get_running_loop()

    async def __aenter__(self) -> Self:
        await self._timeout.__aenter__()
        self._engine.exited.add_done_callback(self._expire)
        self.restart()
        return self

    async def __aexit__(self, *error: object) -> None:
        self._engine.exited.remove_done_callback(self._expire)
        if self._timer:
            self._timer.cancel()
        self._timer = None
        await self._timeout.__aexit__(*error)  # type: ignore[arg-type]

    def restart(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = self._loop.call_later(self._seconds * _WATCH_AFTER, self._watch, 1 - _WATCH_AFTER, _EXTENSIONS)

    def _watch(self, share: float, extensions: int) -> None:
        seconds = self._seconds * share
        self._timer = self._loop.call_later(seconds, self._decide, self._queue_times(), seconds, extensions)

    def _decide(self, before: dict[Path, float], seconds: float, extensions: int) -> None:
        longest = max((time - before.get(thread, 0) for thread, time in self._queue_times().items()), default=0)
        starved = longest > seconds * _STARVED_SHARE
        if starved and extensions:
            self._watch(1, extensions - 1)
        else:
            self.starved = starved
            self._expire()

    def _queue_times(self) -> dict[Path, float]:
        pids = [process.pid for child in self._children for process in child.tree()]
        return queue_times([os.getpid(), *pids])

    def _expire(self, _: object = None) -> None:
        if self._timer and not self._timeout.expired():
            self._timeout.reschedule(0)
