"""A driver in a process of its own, reached over a socket in JSON lines."""

import asyncio
import dataclasses
import itertools
import json
import socket
from typing import Any, Self

from harness.drivers.catalogue import Adapter
from harness.drivers.link import MAX_MESSAGE_BYTES, Endpoint, OperationError, WorkerLost
from harness.processes.children import Child, Nursery

START_SECONDS = 60


class Worker:
    def __init__(self, child: Child, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.child = child
        self.operations: list[str] = []
        self._reader = reader
        self._writer = writer
        self._numbers = itertools.count(1)
        # A process that the worker started may hold the channel open after the worker is gone.
        child.exited.add_done_callback(lambda _: writer.transport.abort())

    @classmethod
    async def start(cls, adapter: Adapter, nursery: Nursery) -> Self:
        ours, theirs = socket.socketpair()
        with theirs:
            environment = adapter.env | {"HBENCH_CHANNEL": str(theirs.fileno())}
            directory = nursery.new_directory()
            child = await nursery.spawn(adapter.command, directory, environment, adapter.folder, [theirs.fileno()])
        worker = cls(child, *await asyncio.open_connection(sock=ours, limit=MAX_MESSAGE_BYTES))
        try:
            async with asyncio.timeout(START_SECONDS):
                worker.operations = await worker._answer(0)
        except TimeoutError, WorkerLost:
            await worker.stop()
            raise WorkerLost(f"the worker did not start\n{child.last_output}") from None
        return worker

    async def stop(self) -> None:
        await self.child.kill(daemons=True)

    async def connect(self, endpoint: Endpoint) -> Any:
        return await self.perform("connect", dataclasses.asdict(endpoint))

    async def close(self) -> None:
        await self.perform("close", {})

    async def perform(self, op: str, args: dict[str, Any]) -> Any:
        number = next(self._numbers)
        if not self._writer.is_closing():
            self._writer.write(json.dumps({"id": number, "op": op, "args": args}, default=str).encode() + b"\n")
        return await self._answer(number)

    async def _answer(self, number: int) -> Any:
        """Skips the late answers to requests that were given up."""
        while True:
            try:
                line = await self._reader.readline()
                message = json.loads(line) if line else None
            except (ValueError, RecursionError, ConnectionError) as error:
                raise WorkerLost(f"the worker's answer could not be read: {type(error).__name__}") from None
            if message is None:
                raise WorkerLost(f"the worker exited\n{self.child.last_output}")
            if message["id"] == number:
                if reported := message.get("error"):
                    raise OperationError(reported["message"], reported.get("code"))
                return message.get("value")
