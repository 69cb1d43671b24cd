"""One attempt's connection, and the tab and frame at which its commands aim."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from operator import attrgetter
from typing import Any

from cdp_use import CDPClient

from protocol import Recording, returned

Handler = Callable[[Any], Awaitable[object]]


@dataclass(frozen=True)
class Tab:
    target: str
    session: str
    context: str


class Session:
    cdp: CDPClient
    tab: Tab
    aim: str
    """The CDP session of the current frame."""
    frame: str | None
    """The current frame's id, unless it is the top frame of that CDP session."""
    logs: Recording

    def __init__(self) -> None:
        self.contexts: list[str] = []
        self.tabs: list[Tab] = []
        self.routes: dict[str, Handler] = {}
        self.authenticates = False
        self.traffic: Recording | None = None
        self._answers: list[asyncio.Future[object]] = []
        self._worlds: dict[tuple[str | None, str | None], int] = {}

    def note_world(self, event: Any, source: str | None) -> None:
        if (about := event["context"].get("auxData", {})).get("isDefault"):
            self._worlds[source, about["frameId"]] = event["context"]["id"]

    async def send(self, method: str, /, **params: Any) -> Any:
        return await attrgetter(method)(self.cdp.send)(params, session_id=self.aim)

    def record(self, *events: str) -> Recording:
        """The client keeps one handler for each event, so this ends an earlier recording of the same ones."""
        recording, sources = Recording(), (self.aim, self.tab.session, None)

        def add(event: str, params: Any, source: str | None) -> None:
            if source in sources:
                recording.add(event, params)

        for event in events:
            attrgetter(event)(self.cdp.register)(partial(add, event))
        return recording

    def answer(self, event: str, handle: Handler) -> None:
        """The client reads nothing while a handler runs, so one that sends a command needs a task of its own."""
        register = attrgetter(event)(self.cdp.register)
        register(lambda params, _: self._answers.append(asyncio.ensure_future(handle(params))))

    async def document(self) -> Any:
        top = (await self.send("DOM.getDocument", depth=0))["root"]["nodeId"]
        if self.frame is None:
            return top
        return (await self.send("DOM.requestNode", objectId=(await self.remote("document"))["objectId"]))["nodeId"]

    async def first(self, selector: str) -> Any:
        return await self.send("DOM.querySelector", nodeId=await self.document(), selector=selector)

    async def on(self, selector: str, method: str, **params: Any) -> Any:
        return await self.send(method, **await self.first(selector), **params)

    async def remote(self, expression: str, **options: bool) -> Any:
        world = {"contextId": self._worlds[self.aim, self.frame]} if self.frame else {}
        return returned(await self.send("Runtime.evaluate", expression=expression, **world, **options))

    async def evaluate(self, expression: str) -> Any:
        return (await self.remote(expression, returnByValue=True, awaitPromise=True)).get("value")

    async def of_tab(self, expression: str) -> Any:
        return returned(await self.cdp.send.Runtime.evaluate({"expression": expression}, self.tab.session))["value"]

    async def read(self, selector: str, expression: str) -> Any:
        """The value of `expression`, with the first match as `this`."""
        handle = (await self.on(selector, "DOM.resolveNode"))["object"]["objectId"]
        call = {"objectId": handle, "functionDeclaration": f"function () {{ return ({expression}\n) }}"}
        return returned(await self.send("Runtime.callFunctionOn", **call, returnByValue=True)).get("value")


def error_code(error: Exception) -> Any:
    return error.args[0].get("code") if error.args and isinstance(error.args[0], dict) else None
