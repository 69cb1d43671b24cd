"""A CDP proxy that can see, answer or withhold each message. Scored attempts never go through it."""

import asyncio
import base64
import contextlib
import dataclasses
import hashlib
import json
from collections.abc import AsyncIterator, Callable, Collection, Iterator
from typing import Any

import aiohttp
from aiohttp import hdrs, web
from aiohttp.http import WS_KEY

from harness.drivers.link import MAX_MESSAGE_BYTES, Endpoint

Message = dict[str, Any]


class Tap:
    """Lets everything through. Subclasses decide otherwise."""

    in_task = False
    """False during the driver's handshake, and while it closes."""

    @contextlib.contextmanager
    def during_task(self) -> Iterator[None]:
        self.in_task = True
        try:
            yield
        finally:
            self.in_task = False

    def command(self, message: Message) -> Message | None:
        """Return `{"result": …}` or `{"error": …}` to answer in the engine's place."""
        return None

    def delivers(self, message: Message) -> bool:
        """Whether the driver gets this result or event."""
        return True


@dataclasses.dataclass
class Drop(Tap):
    """Acknowledges these commands without passing them on, and withholds these events."""

    methods: Collection[str]

    def command(self, message: Message) -> Message | None:
        return {"result": {}} if self.in_task and message.get("method") in self.methods else None

    def delivers(self, message: Message) -> bool:
        return message.get("method") not in self.methods


class DoNothing(Tap):
    """After the handshake, acknowledges every command without passing it on."""

    def command(self, message: Message) -> Message | None:
        return {"result": {}} if self.in_task else None


class DriverSocket(web.WebSocketResponse):
    """Takes any key, as engines do. Rod's is the word "nil", which aiohttp refuses."""

    def __init__(self) -> None:
        super().__init__(max_msg_size=MAX_MESSAGE_BYTES, compress=False)

    def _handshake(self, request: web.BaseRequest) -> Any:
        mended = request.headers.copy()
        mended[hdrs.SEC_WEBSOCKET_KEY] = base64.b64encode(bytes(16)).decode()
        headers, *rest = super()._handshake(request.clone(headers=mended))
        accept = hashlib.sha1(request.headers.get(hdrs.SEC_WEBSOCKET_KEY, "").encode() + WS_KEY).digest()
        headers[hdrs.SEC_WEBSOCKET_ACCEPT] = base64.b64encode(accept).decode()
        return headers, *rest


@contextlib.asynccontextmanager
async def proxy(upstream: Endpoint, tap: Tap, http: aiohttp.ClientSession, port: int = 0) -> AsyncIterator[Endpoint]:
    theirs = upstream.http.removeprefix("http://")

    async def handle(request: web.BaseRequest) -> web.StreamResponse:
        url = upstream.http + request.raw_path
        with contextlib.suppress(aiohttp.ClientError, ConnectionError):
            if request.headers.get("Upgrade", "").lower() == "websocket":
                return await _relay(request, url, tap, http)
            async with http.request(request.method, url, data=await request.read() or None) as answer:
                body = (await answer.read()).replace(theirs.encode(), request.host.encode())
                return web.Response(status=answer.status, body=body, content_type=answer.content_type)
        return web.Response(status=502)

    server = web.Server(handle, handler_cancellation=True, access_log=None)
    listener = await asyncio.get_running_loop().create_server(server, "127.0.0.1", port)
    ours = "{}:{}".format(*listener.sockets[0].getsockname())
    try:
        yield dataclasses.replace(upstream, http=f"http://{ours}", ws=upstream.ws.replace(theirs, ours))
    finally:
        listener.close()
        for connection in server.connections:
            connection.force_close()


async def _relay(request: web.BaseRequest, url: str, tap: Tap, http: aiohttp.ClientSession) -> web.StreamResponse:
    async with http.ws_connect(url, max_msg_size=MAX_MESSAGE_BYTES) as engine:
        driver = DriverSocket()
        await driver.prepare(request)

        async def command(text: str) -> None:
            message = json.loads(text)
            if (answer := tap.command(message)) is None:
                await engine.send_str(text)
            else:
                await driver.send_json({key: message[key] for key in ("id", "sessionId") if key in message} | answer)

        async def reply(text: str) -> None:
            if tap.delivers(json.loads(text)):
                await driver.send_str(text)

        pumps = [asyncio.create_task(_pump(driver, command)), asyncio.create_task(_pump(engine, reply))]
        try:
            await asyncio.wait(pumps, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for pump in pumps:
                pump.cancel()
        return driver


async def _pump(socket: Any, forward: Callable[[str], Any]) -> None:
    with contextlib.suppress(ConnectionError, ValueError):
        async for frame in socket:
            if frame.type is aiohttp.WSMsgType.TEXT:
                await forward(frame.data)
