"""One attempt through a recording proxy. It is never scored or stored."""

import contextlib
import dataclasses
import itertools
import json
from collections.abc import AsyncIterator, Iterator
from typing import Any

import aiohttp
from aiohttp import web

from harness.corpus.schema import Step
from harness.corpus.task import Source, Task
from harness.drivers.link import Endpoint, Link
from harness.drivers.proxy import Tap
from harness.drivers.raw import RawLink
from harness.runner.attempt import try_once
from harness.runner.rig import Rig
from harness.runner.seat import Seat
from harness.scoring.traffic import Message, Recording
from harness.store.rows import Outcome

ADDRESSES = ("site", "cross", "ws", "origin", "cross_origin", "dead", "base", "host", "cross_host", "dir")
"""Each before those that it holds."""

_MARK = "explain_mark"
_AT_THE_SERVER = ("server_saw", "server_requests", "release")


def generalised(text: str, addresses: dict[str, str]) -> str:
    for name in ADDRESSES:
        text = text.replace(addresses[name], f"<<{name}>>") if name in addresses else text
    return text


class _Recorder(Tap):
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


class _Watcher(RawLink):
    """Stands between the step loop and any driver, and takes the marks out of the steps."""

    def __init__(self, driver: Link, recorder: _Recorder, webdriver: "_WebDriverRelay") -> None:
        self._driver, self._recorder, self._webdriver = driver, recorder, webdriver

    @property
    def page(self) -> dict[str, str]:
        return self._driver.page if isinstance(self._driver, RawLink) else {}

    async def connect(self, endpoint: Endpoint) -> Any:
        self._recorder.on = True
        return await self._driver.connect(self._webdriver.in_front_of(endpoint))

    async def close(self) -> None:
        self._recorder.on = False
        await self._driver.close()

    async def perform(self, op: str, args: dict[str, Any]) -> Any:
        recorder = self._recorder
        if op != _MARK:
            recorder.answers[recorder.step] = answer = await self._driver.perform(op, args)
            return answer
        recorder.step = args["step"]
        recorder.marks |= args
        if "at_server" in args:
            recorder.add("server", *args["at_server"])
        return None


class _WatchedSeat(Seat):
    def __init__(self, rig: Rig, driver: str, engine: str, recorder: _Recorder, webdriver: "_WebDriverRelay") -> None:
        super().__init__(rig, driver, engine)
        self._recorder, self._webdriver = recorder, webdriver

    @property
    def link(self) -> Link:
        return _Watcher(super().link, self._recorder, self._webdriver)


class _WebDriverRelay:
    """Records WebDriver Classic, and sends BiDi by way of the proxy, which records it as it does CDP."""

    def __init__(self, recorder: _Recorder, http: aiohttp.ClientSession) -> None:
        self.used = False
        self._recorder, self._http = recorder, http
        self._address = self._engine = self._proxy = ""

    @contextlib.asynccontextmanager
    async def listening(self) -> AsyncIterator[None]:
        runner = web.ServerRunner(web.Server(self._handle, handler_cancellation=True), shutdown_timeout=0.1)
        await runner.setup()
        try:
            await web.TCPSite(runner, "127.0.0.1", 0).start()
            self._address = "http://{}:{}".format(*runner.addresses[0])
            yield
        finally:
            await runner.cleanup()

    def in_front_of(self, endpoint: Endpoint) -> Endpoint:
        if not endpoint.webdriver:
            return endpoint
        self._engine, self._proxy = endpoint.webdriver, endpoint.http
        return dataclasses.replace(endpoint, webdriver=self._address)

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        self.used, body = True, await request.read()
        command = self._recorder.add("command", f"{request.method} {request.raw_path}", json.loads(body or "null"))
        url, headers = self._engine + request.raw_path, {"Content-Type": "application/json"}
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
        text = text.replace(self._engine.removeprefix("http:"), self._proxy.removeprefix("http:"))
        return web.Response(status=response.status, text=text, content_type="application/json")


def _marked(source: Source) -> Source:
    """A mark before each step tells the recorder where the attempt stands, and what its addresses are."""

    def mark(number: int, **more: Any) -> Step:
        return Step.model_validate({"op": _MARK, "step": number, **more})

    steps, addresses = [], {name: f"{{{name}}}" for name in ADDRESSES}
    for number, step in enumerate(source.steps, 1):
        at_server = {"at_server": [step.op, step.args]} if step.op in _AT_THE_SERVER else {}
        steps += [mark(number, addresses=addresses, **at_server), step]
    steps.append(Step.model_validate({"op": "server_requests", "request": {}, "save": {_MARK: "@"}}))
    steps.append(mark(len(source.steps), requests=f"{{{_MARK}}}"))
    fields = {"steps": steps, "script": None, "server_saw": [], "server_never_saw": []}
    return dataclasses.replace(source, definition=source.definition.model_copy(update=fields))


def _unmarked(outcome: Outcome) -> Outcome:
    if outcome.failure:
        outcome.failure.step_number = (outcome.failure.step_number + 1) // 2
    return outcome


async def record(rig: Rig, task: Task, engine: str, seed: str) -> Recording:
    recorder = _Recorder()
    relay = _WebDriverRelay(recorder, rig.http)
    async with relay.listening(), _WatchedSeat(rig, task.driver, engine, recorder, relay) as seat:
        tried = await try_once(seat, _marked(task.source), seed, tap=recorder)

    def portable(value: Any) -> Any:
        return json.loads(rig.scrub(generalised(json.dumps(value), recorder.marks.get("addresses", {}))))

    for message in recorder.messages:
        message.params, message.reply = portable([message.params, message.reply])
    return Recording(
        engine,
        _unmarked(tried.outcome),
        "WebDriver" if relay.used else "CDP",
        recorder.messages,
        {step: portable(answer) for step, answer in recorder.answers.items()},
        portable(recorder.marks.get("requests", [])),
    )
