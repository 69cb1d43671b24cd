"""What stands between a driver and the engine while `hbench explain` records."""

import asyncio
import base64
import contextlib
import dataclasses
import hashlib
import itertools
import json
import re
from collections.abc import Iterator
from typing import Any, Self
from urllib.parse import urlsplit

import aiohttp
from aiohttp import web

from harness.drivers.link import Endpoint
from harness.drivers.proxy import Tap
from harness.scoring.traffic import Message

_HOST = "127.0.0.1"
_KEY, _ACCEPT = (re.compile(rb"(?i)(?<=\nsec-websocket-%b: )[^\r]*" % name) for name in (b"key", b"accept"))
_WEBSOCKET_GUID = b"258EAFA5-E914-47DA-95CA-C5AB0DC85B11"


class Recorder(Tap):
    def __init__(self) -> None:
        self.on = True
        self.step = 0
        self.messages: list[Message] = []
        self.answers: dict[int, Any] = {}
        self.marks: dict[str, Any] = {}
        self._clock = itertools.count()
        self._pending: dict[str, Message] = {}

    @contextlib.contextmanager
    def during_task(self) -> Iterator[None]:
        try:
            yield
        finally:
            self.on = False

    def add(self, kind: Any, method: object, params: Any, session: str | None = None) -> Message:
        message = Message(kind, self.step, next(self._clock), str(method), params, session)
        if self.on:
            self.messages.append(message)
        return message

    def answer(self, command: Message, reply: dict[str, Any]) -> None:
        if self.on:
            command.reply, command.replied_at = reply, next(self._clock)

    def command(self, message: dict[str, Any]) -> None:
        sent = self.add("command", message.get("method"), message.get("params", {}), message.get("sessionId"))
        self._pending[repr(message.get("id"))] = self._pending[repr((message.get("id"), sent.session))] = sent

    def delivers(self, message: Any) -> bool:
        if isinstance(message, dict) and "id" in message:
            keys = (repr((message["id"], message.get("sessionId"))), repr(message["id"]))
            if command := self._pending.get(keys[0]) or self._pending.get(keys[1]):
                self.answer(command, message)
        elif isinstance(message, dict):
            self.add("event", message.get("method"), message.get("params", {}), message.get("sessionId"))
        return True


class Relays:
    """Two listeners in front of the proxy, for what it does not do itself."""

    def __init__(self, recorder: Recorder, http: aiohttp.ClientSession) -> None:
        self.carried_webdriver = False
        self._recorder, self._http = recorder, http
        self._behind = Endpoint("", "")
        self._connections: set[asyncio.StreamWriter] = set()

    async def __aenter__(self) -> Self:
        self._classic = web.Server(self._record_classic, handler_cancellation=True, access_log=None)
        self._webdriver = await asyncio.get_running_loop().create_server(self._classic, _HOST, 0)
        self._front = await asyncio.start_server(self._mend_handshake, _HOST, 0)
        return self

    async def __aexit__(self, *_: object) -> None:
        self._webdriver.close()
        self._front.close()
        for handler in self._classic.connections:
            handler.force_close()
        for writer in self._connections:
            writer.close()

    def in_front_of(self, endpoint: Endpoint) -> Endpoint:
        self._behind = endpoint
        front, webdriver = (f"//{_HOST}:{each.sockets[0].getsockname()[1]}" for each in (self._front, self._webdriver))
        ws = f"ws:{front}{urlsplit(endpoint.ws).path}"
        return dataclasses.replace(
            endpoint, http=f"http:{front}", ws=ws, webdriver=endpoint.webdriver and f"http:{webdriver}"
        )

    async def _mend_handshake(self, driver_in: asyncio.StreamReader, driver_out: asyncio.StreamWriter) -> None:
        """Rod's WebSocket key is the word "nil". Engines take it, and the proxy's library does not."""
        self._connections.add(driver_out)
        with contextlib.suppress(OSError, EOFError, asyncio.CancelledError), contextlib.closing(driver_out):
            head = await driver_in.readuntil(b"\r\n\r\n")
            proxy_in, proxy_out = await asyncio.open_connection(_HOST, urlsplit(self._behind.http).port)
            self._connections.add(proxy_out)
            proxy_out.write(_KEY.sub(base64.b64encode(bytes(16)), head))
            if key := _KEY.search(head):
                accept = base64.b64encode(hashlib.sha1(key[0] + _WEBSOCKET_GUID).digest())
                driver_out.write(_ACCEPT.sub(accept, await proxy_in.readuntil(b"\r\n\r\n")))
            await asyncio.gather(_copy(driver_in, proxy_out), _copy(proxy_in, driver_out))

    async def _record_classic(self, request: web.BaseRequest) -> web.StreamResponse:
        """Also points BiDi at the proxy, which records it as it does CDP."""
        self.carried_webdriver, engine, body = True, str(self._behind.webdriver), await request.read()
        command = self._recorder.add("command", f"{request.method} {request.raw_path}", json.loads(body or "null"))
        url, headers = engine + request.raw_path, {"Content-Type": "application/json"}
        try:
            async with self._http.request(request.method, url, data=body or None, headers=headers) as response:
                text = (await response.read()).decode(errors="replace")
        except aiohttp.ClientError:
            return web.Response(status=502)
        try:
            value = json.loads(text)["value"]
        except (ValueError, KeyError, TypeError):
            value = text
        error = value if isinstance(value, dict) and "error" in value else {"error": f"status {response.status}"}
        self._recorder.answer(command, {"result": {"value": value}} if response.ok else error)
        text = text.replace(urlsplit(engine).netloc, urlsplit(self._behind.http).netloc)
        return web.Response(status=response.status, text=text, content_type="application/json")


async def _copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with contextlib.suppress(OSError), contextlib.closing(writer):
        while data := await reader.read(1 << 16):
            writer.write(data)
            await writer.drain()
