"""One warm driver and one engine process, which serve one attempt at a time."""

import asyncio
import contextlib
from collections.abc import Iterable
from typing import Self

from harness.corpus.queries import query
from harness.corpus.task import Source
from harness.drivers.catalogue import RAW_CDP
from harness.drivers.link import Endpoint, Link, OperationError, WorkerLost
from harness.drivers.raw import RawLink
from harness.drivers.worker import Worker
from harness.engines.launch import EngineProcess, launch
from harness.runner.deadline import Deadline
from harness.runner.rig import Rig
from harness.site.server import Site

CLOSE_SECONDS = 3


class Seat:
    def __init__(self, rig: Rig, driver: str, engine: str) -> None:
        self.rig = rig
        self.driver = driver
        self.engine = engine
        self.process: EngineProcess | None = None
        self.worker: Worker | None = None
        self.seen_on_port = False
        """Whether this worker has been seen connected to the engine's own port."""
        self._raw = RawLink(rig.http, query)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await asyncio.gather(self.drop_engine(), self.drop_worker())

    @property
    def link(self) -> Link:
        return self.worker or self._raw

    def site(self, source: Source, seed: str) -> Site:
        return Site(source, seed, self.rig.equipment.packages, self.rig.nursery)

    def deadline(self, seconds: float) -> Deadline:
        assert self.process
        return Deadline(seconds, self.process.child, self.worker.child if self.worker else None)

    async def prepare(self, *, fresh: bool) -> EngineProcess:
        if self.process and not (self.process.child.alive() and not (fresh and self.process.attempts)):
            await self.drop_engine()
        if self.worker and self.worker.child.exited.done():
            await self.drop_worker()
        if not self.process or (not self.worker and self.driver != RAW_CDP):
            for result in await asyncio.gather(self._start_engine(), self._start_worker(), return_exceptions=True):
                if isinstance(result, BaseException):
                    raise result
        assert self.process
        return self.process

    async def _start_engine(self) -> None:
        rig = self.rig
        self.process = self.process or await launch(rig.equipment.engines[self.engine], rig.nursery, rig.http)

    async def _start_worker(self) -> None:
        if not self.worker and self.driver != RAW_CDP:
            self.worker = await Worker.start(self.rig.equipment.adapters[self.driver], self.rig.nursery)
            self.seen_on_port = False

    def endpoint(self, process: EngineProcess, operations: Iterable[str] = ()) -> Endpoint:
        native = self.rig.identities[self.engine].speaks_webdriver or not self.rig.bridge
        webdriver = process.http if native else None
        return Endpoint(process.http, process.ws, webdriver, self.rig.bridge, tuple(sorted(operations)))

    async def tidy(self) -> bool:
        """Close what the attempt opened. False if the engine can no longer be trusted to be clean."""
        try:
            async with self.deadline(CLOSE_SECONDS):
                await self.link.close()
        except OperationError, WorkerLost, TimeoutError:
            return False
        return True

    async def abandon(self) -> None:
        """End the engine, which frees a driver that hangs on it, and keep the worker if it then answers."""
        await self.drop_engine()
        try:
            async with asyncio.timeout(CLOSE_SECONDS):
                with contextlib.suppress(OperationError):
                    await self.link.close()
        except WorkerLost, TimeoutError:
            await self.drop_worker()

    async def drop_engine(self) -> None:
        process, self.process = self.process, None
        if process:
            await process.child.kill()

    async def drop_worker(self) -> None:
        worker, self.worker = self.worker, None
        if worker:
            await worker.stop()
