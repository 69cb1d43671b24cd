"""Counting the bytes of a site's connections as they cross the wire, so that streams and sockets count too."""

import asyncio
from pathlib import Path
from typing import Any, cast

from harness.corpus.task import Source
from harness.processes.children import Nursery
from harness.site.server import Site
from harness.store.usage import Traffic

_END_OF_HEAD = b"\r\n\r\n"


class Counted(asyncio.Protocol):
    """Stands between one HTTP/1.1 connection and its handler: a protocol to the first, a transport to the second."""

    def __init__(self, handler: asyncio.Protocol, traffic: Traffic) -> None:
        self._handler = handler
        self._traffic = traffic
        self._head: bytes | None = b""
        """The last bytes of the request's head while it is arriving, and None after it."""
        self._answer_due = False

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._handler.connection_made(cast(asyncio.Transport, self))

    def data_received(self, data: bytes) -> None:
        header = 0
        if self._head is not None:
            joined = self._head + data
            head, end, _ = joined.partition(_END_OF_HEAD)
            header = len(head) + len(end) - len(self._head)
            self._head, self._answer_due = (None, True) if end else (joined[-3:], False)
        self._traffic.request_header_bytes += header
        self._traffic.request_body_bytes += len(data) - header
        self._handler.data_received(data)

    def write(self, data: bytes) -> None:
        header = 0
        if self._answer_due and data[:5] == b"HTTP/":
            header = bytes(data).index(_END_OF_HEAD) + len(_END_OF_HEAD)  # aiohttp writes a head in one piece
            status = int(data[9:12])
            self._answer_due = status == 100
            self._head = b"" if status >= 200 else None
        self._traffic.response_header_bytes += header
        self._traffic.response_body_bytes += len(data) - header
        self._transport.write(data)

    def writelines(self, pieces: list[bytes]) -> None:
        self.write(b"".join(pieces))

    def eof_received(self) -> bool | None:
        return self._handler.eof_received()

    def connection_lost(self, error: Exception | None) -> None:
        self._handler.connection_lost(error)

    def pause_writing(self) -> None:
        self._handler.pause_writing()

    def resume_writing(self) -> None:
        self._handler.resume_writing()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)


class CountedSite(Site):
    def __init__(self, source: Source, seed: str, packages: Path, nursery: Nursery) -> None:
        super().__init__(source, seed, packages, nursery)
        self.traffic = Traffic()

    def connection(self) -> asyncio.Protocol:
        return Counted(super().connection(), self.traffic)
