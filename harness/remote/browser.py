"""One remote browser, for one try. A driver reaches it through a relay on loopback, and never sees a credential."""

import asyncio
import contextlib
import itertools
import json
import secrets
import time
from typing import Any

import aiohttp
from aiohttp import web

from harness.corpus.queries import query
from harness.drivers.link import OperationError
from harness.drivers.proxy import DriverSocket
from harness.engines.launch import HOST, EngineProcess
from harness.processes.children import Child
from harness.processes.evidence import out_of_memory_kills
from harness.remote.service import CLOSE_SECONDS, CONNECT_SECONDS, Refused, Service
from harness.site.server import web_server

_OWN_IDS = 2_000_000_000
"""Far above any driver's, and within the 32 bits that Chrome takes."""
_IDENTITY = ("product", "revision", "userAgent", "jsVersion", "protocolVersion")
_SERVICE_CLOSE_CODES = (1008, 1012, 1013)
"""Policy violation, service restart and try again later: the service says that the cause is its own."""


class RemoteBrowser(Child):
    """Stands where a local engine's process does: it has exited when its connection has ended."""

    def __init__(self, service: Service, socket: aiohttp.ClientWebSocketResponse, origins: list[str]) -> None:
        self.exited = asyncio.get_running_loop().create_future()
        self.identity: dict[str, str] = {}
        self.product = ""
        """As the engine gave it, for the identity gate. `identity` is what may be shown."""
        self.round_trip = 0.0
        self.dropped: str | None = None
        """How the connection ended, if it was not closed from here."""
        self.ended_by_service = False
        self.asked_twice = False
        """Whether the relay turned away a second connection of the driver's."""
        self._service, self._socket, self._origins = service, socket, origins
        self._ids = itertools.count(_OWN_IDS)
        self._asked: dict[int, asyncio.Future[dict[str, Any]]] = {}
        self._early: list[str] = []
        self._driver: web.WebSocketResponse | None = None
        self._listener: asyncio.Server | None = None
        self._server = web_server(self._relay)
        self._path = f"/devtools/browser/{secrets.token_hex(16)}"
        self._closing: asyncio.Task[None] | None = None
        self._reader = asyncio.create_task(self._read())
        service.browsers.add(self)

    @property
    def last_output(self) -> str:
        return self.dropped or ""

    def alive(self) -> bool:
        return not self.exited.done()

    def tree(self) -> list[Any]:
        return []

    async def kill(self, *, daemons: bool = False) -> None:
        """Close the browser. That goes on if the caller is interrupted, and the service's session waits for it."""
        self._closing = self._closing or asyncio.create_task(self._close())
        await asyncio.shield(self._closing)

    async def greet(self) -> None:
        """Read the identity. An engine that has none is not excused: it fails its drivers' handshakes."""
        started = time.perf_counter()
        version = await self._try_asking("Browser.getVersion")
        self.round_trip = time.perf_counter() - started
        self.product = str(version.get("product") or "")
        self.identity = {name: self._service.safe(version[name]) for name in _IDENTITY if version.get(name)}

    async def relayed(self) -> EngineProcess:
        self._listener = await asyncio.get_running_loop().create_server(self._server, HOST, 0)
        port = self._listener.sockets[0].getsockname()[1]
        return EngineProcess(self, port, f"ws://{HOST}:{port}{self._path}", out_of_memory_kills())

    async def ask(self, method: str, params: Any = None, session: str | None = None) -> dict[str, Any]:
        """A command of the harness's own, whose answer no driver sees."""
        number = next(self._ids)
        answer = self._asked[number] = asyncio.get_running_loop().create_future()
        message = {"id": number, "method": method, "params": params or {}} | ({"sessionId": session} if session else {})
        await self._send(json.dumps(message))
        either: list[asyncio.Future[Any]] = [answer, self.exited]
        await asyncio.wait(either, timeout=CONNECT_SECONDS, return_when=asyncio.FIRST_COMPLETED)
        if not answer.done():
            raise Refused("transport", self.dropped or f"no answer to {method} in {CONNECT_SECONDS} s")
        if not isinstance(result := answer.result().get("result"), dict):
            raise OperationError(f"{method} failed")
        return result

    async def _try_asking(self, method: str, params: Any = None, session: str | None = None) -> dict[str, Any]:
        with contextlib.suppress(OperationError):
            return await self.ask(method, params, session)
        return {}

    async def pages(self) -> dict[str, str]:
        """Each page's URL, by its target id."""
        found = query("targetInfos[?type == 'page'].[targetId, url]", await self._try_asking("Target.getTargets"))
        return {str(target): str(url) for target, url in found or []}

    async def sweep(self) -> None:
        """Leave a shared browser with one blank page, and nothing of the fixtures' origins."""
        early, self._early = self._early, []
        pages = await self.pages()
        home = next((target for target, url in pages.items() if url == "about:blank"), None)
        home = home or (await self._try_asking("Target.createTarget", {"url": "about:blank"})).get("targetId")
        await asyncio.gather(
            *(self._try_asking("Target.closeTarget", {"targetId": each}) for each in pages.keys() - {home})
        )
        for context in (await self._try_asking("Target.getBrowserContexts")).get("browserContextIds", []):
            await self._try_asking("Target.disposeBrowserContext", {"browserContextId": context})
        attached = await self._try_asking("Target.attachToTarget", {"targetId": home, "flatten": True})
        if session := attached.get("sessionId"):
            for origin in self._origins:
                await self._try_asking("Storage.clearDataForOrigin", {"origin": origin, "storageTypes": "all"}, session)
            await self._try_asking("Target.detachFromTarget", {"sessionId": session})
        self._early = early

    async def _close(self) -> None:
        if self._listener:
            self._listener.close()
        self._driver = None
        for connection in self._server.connections:
            connection.force_close()
        with contextlib.suppress(Refused, TimeoutError):
            async with asyncio.timeout(CLOSE_SECONDS + 20 * self.round_trip):
                if not self._service.shared:
                    await self._try_asking("Browser.close")
                elif self._listener:
                    await self.sweep()
                    self._service.untidy = False
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._socket.close(), CLOSE_SECONDS)
        self._reader.cancel()
        await asyncio.wait([self._reader])
        self._service.browsers.discard(self)

    async def _send(self, text: str) -> None:
        with contextlib.suppress(aiohttp.ClientError, ConnectionError):  # the reader reports the drop
            await self._socket.send_str(text)

    async def _read(self) -> None:
        reason = ""
        try:
            while (frame := await self._socket.receive()).type in (aiohttp.WSMsgType.TEXT, aiohttp.WSMsgType.BINARY):
                await self._deliver(frame.data if isinstance(frame.data, str) else frame.data.decode(errors="replace"))
            reason = frame.extra or ""
        finally:
            if not self._closing:
                code = self._socket.close_code
                self.dropped = self._service.safe(f"the connection was dropped (close code {code}) {reason}")
                self.ended_by_service = code in _SERVICE_CLOSE_CODES
            self.exited.set_result(0)
            for connection in self._server.connections:
                connection.force_close()

    async def _deliver(self, text: str) -> None:
        if self._asked:
            with contextlib.suppress(ValueError, KeyError, TypeError, RecursionError):
                message = json.loads(text)
                return self._asked.pop(message["id"]).set_result(message)
        if self._driver is not None:
            with contextlib.suppress(ConnectionError):
                await self._driver.send_str(text)
        elif not self._closing:
            self._early.append(text)

    async def _relay(self, request: web.BaseRequest) -> web.StreamResponse:
        driver = DriverSocket()
        if request.path != self._path or not self.alive() or not driver.can_prepare(request):
            return web.Response(status=404)
        if self._driver is not None:
            self.asked_twice = True
            return web.Response(status=409)
        await driver.prepare(request)
        while self._early:
            await driver.send_str(self._early.pop(0))
        self._driver = driver
        async for frame in driver:
            if frame.type is aiohttp.WSMsgType.TEXT:
                await self._send(frame.data)
        return driver


async def open_browser(service: Service, origins: list[str]) -> RemoteBrowser:
    """Raises Refused when the retries are spent."""
    number = 0
    while True:
        await service.turn()
        try:
            return await _open_once(service, origins)
        except Refused as refusal:
            service.back_off(refusal, number)
        number += 1


async def _open_once(service: Service, origins: list[str]) -> RemoteBrowser:
    async def connect() -> RemoteBrowser:
        return RemoteBrowser(service, await service.connect(), origins)

    # An interrupt lets the handshake finish: the service may have started the browser already.
    service.connecting.add(connecting := asyncio.create_task(connect()))
    connecting.add_done_callback(service.connecting.discard)
    browser = await asyncio.shield(connecting)
    try:
        await browser.greet()
        if service.shared and service.untidy:
            await browser.sweep()
            service.untidy = False
    except Refused:
        await browser.kill()
        raise
    service.saw_identity(browser.identity)
    return browser
