"""One site for each attempt, on loopback addresses of its own."""

import asyncio
import itertools
import logging
import secrets
import shutil
import socket
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any, Self

from aiohttp import web

from harness.corpus.task import Source
from harness.corpus.values import fill_text, seeded_values
from harness.processes.children import Nursery
from harness.site.record import Record, describe
from harness.site.responses import Responder

MAX_BODY_BYTES = 32 * 1024 * 1024
_numbers = itertools.count(secrets.randbelow(250**3))
# A malformed request is the engine's fault, and shows in its task's check.
_QUIET = logging.Logger("fixture server", logging.CRITICAL)


def _bind() -> socket.socket:
    number = next(_numbers)
    bound = socket.socket()
    bound.bind(("127." + ".".join(str(1 + number // 250**place % 250) for place in (2, 1, 0)), 0))
    return bound


def _request(message: Any, payload: Any, protocol: Any, writer: Any, task: Any) -> web.BaseRequest:
    loop = asyncio.get_running_loop()
    return web.BaseRequest(message, payload, protocol, writer, task, loop, client_max_size=MAX_BODY_BYTES)


def web_server(handle: Callable[[web.BaseRequest], Awaitable[web.StreamResponse]]) -> web.Server:
    return web.Server(handle, request_factory=_request, access_log=None, logger=_QUIET)


class Site(dict[str, Any]):
    """Serves one attempt, and is the table of its placeholders. What few tasks need is made on first use."""

    def __init__(self, source: Source, seed: str, packages: Path, nursery: Nursery) -> None:
        super().__init__(seeded_values(seed))
        self.record = Record()
        self.fault: Exception | None = None
        """An error of the server's own, which must not be charged to the engine."""
        self._source = source
        self._nursery = nursery
        self._responder = Responder(source, self, self.record, packages)
        self._server = web_server(self.handle)
        self._listeners: list[asyncio.Task[asyncio.Server]] = []
        self._handlers: set[asyncio.Task[Any]] = set()
        self._refusing: socket.socket | None = None

    async def __aenter__(self) -> Self:
        host, port = self._listen()
        base, origin = f"/{secrets.token_hex(8)}", f"http://{host}:{port}"
        self.update(base=base, host=host, port=port, origin=origin, site=origin + base, ws=f"ws://{host}:{port}{base}")
        return self

    async def __aexit__(self, *_: object) -> None:
        for listener in self._listeners:
            (await listener).close()
        for handler in self._handlers:
            handler.cancel()
        for connection in self._server.connections:
            connection.force_close()
        if self._refusing:
            self._refusing.close()
        if "dir" in self:
            shutil.rmtree(self["dir"], ignore_errors=True)

    def __missing__(self, name: str) -> Any:
        if name in ("cross", "cross_origin", "cross_host"):
            host, port = self._listen()
            origin = f"http://{host}:{port}"
            self.update(cross_host=host, cross_origin=origin, cross=origin + self["base"])
        elif name == "dead":
            self._refusing = _bind()  # bound, so that nothing else can listen there
            self["dead"] = "http://{}:{}".format(*self._refusing.getsockname())
        elif name == "dir":
            directory = self._nursery.new_directory()
            self["dir"] = str(directory)
            for file, text in self._source.definition.files.items():
                (directory / file).write_text(fill_text(text, self), "utf-8")
        else:
            raise KeyError(name)
        return self[name]

    def generalise(self, text: str) -> str:
        """Write this attempt's addresses as their placeholders, so that the same failure reads the same each time."""
        for name in ("site", "cross", "ws", "origin", "cross_origin", "dead", "base", "host", "cross_host"):
            if name in self:
                text = text.replace(self[name], f"{{{name}}}")
        return text

    def connection(self) -> asyncio.Protocol:
        return self._server()

    def _listen(self) -> tuple[str, int]:
        bound = _bind()
        bound.listen(128)
        self._listeners.append(
            asyncio.create_task(asyncio.get_running_loop().create_server(self.connection, sock=bound))
        )
        host, port = bound.getsockname()
        return host, port

    def _is_main(self, request: web.BaseRequest) -> bool:
        return bool(request.get_extra_info("sockname", [self["host"]])[0] == self["host"])

    async def handle(self, request: web.BaseRequest) -> web.StreamResponse:
        if request.path != self["base"] and not request.path.startswith(self["base"] + "/"):
            return web.Response(status=404, text="Not found")
        handler = asyncio.current_task()
        assert handler
        self._handlers.add(handler)
        try:
            path = request.path.removeprefix(self["base"]) or "/"
            seen = await describe(request, path, "main" if self._is_main(request) else "cross")
            self.record.add(seen)
            try:
                return await self._responder.respond(request, seen)
            except ConnectionError, web.HTTPException:
                raise
            except OSError as error:
                self.fault = error
                raise
        finally:
            self._handlers.discard(handler)
