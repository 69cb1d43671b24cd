"""What stands between a driver and the engine while `hbench explain` records."""

import asyncio
import contextlib
import dataclasses
import itertools
import json
from collections.abc import Iterator
from typing import Any, Self
from urllib.parse import urlsplit

import aiohttp
from aiohttp import web

from harness.drivers.link import Endpoint
from harness.drivers.proxy import Tap
from harness.scoring.traffic import Message

_HOST = "127.0.0.1"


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


class ClassicRelay:
    """Records WebDriver Classic, which does not go through the proxy."""

    def __init__(self, recorder: Recorder, http: aiohttp.ClientSession) -> None:
        self.carried_webdriver = False
        self._recorder, self._http = recorder, http
        self._behind = Endpoint("", "")

    async def __aenter__(self) -> Self:
        self._classic = web.Server(self._record_classic, handler_cancellation=True, access_log=None)
        self._webdriver = await asyncio.get_running_loop().create_server(self._classic, _HOST, 0)
        return self

    async def __aexit__(self, *_: object) -> None:
        self._webdriver.close()
        for handler in self._classic.connections:
            handler.force_close()

    def in_front_of(self, endpoint: Endpoint) -> Endpoint:
        self._behind = endpoint
        webdriver = f"http://{_HOST}:{self._webdriver.sockets[0].getsockname()[1]}"
        return dataclasses.replace(endpoint, webdriver=endpoint.webdriver and webdriver)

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
        except ValueError, KeyError, TypeError:
            value = text
        error = value if isinstance(value, dict) and "error" in value else {"error": f"status {response.status}"}
        self._recorder.answer(command, {"result": {"value": value}} if response.ok else error)
        text = text.replace(urlsplit(engine).netloc, urlsplit(self._behind.http).netloc)
        return web.Response(status=response.status, text=text, content_type="application/json")
