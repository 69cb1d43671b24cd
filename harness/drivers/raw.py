"""The raw CDP driver. It runs inside the harness, so it has no worker."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import aiohttp

from harness.drivers.cdp import Connection
from harness.drivers.link import Endpoint, OperationError

_FIRST = ""


def _field(result: Any, name: str, method: str) -> Any:
    if not isinstance(result, dict) or name not in result:
        raise OperationError(f"the result of {method} has no {name}")
    return result[name]


@dataclass
class _Client:
    connection: Connection
    target: str = ""
    session: str = ""
    enabled: set[str | None] = field(default_factory=set)

    async def open_page(self) -> None:
        created = await self.connection.send("Target.createTarget", {"url": "about:blank"})
        self.target = _field(created, "targetId", "Target.createTarget")
        attached = await self.connection.send("Target.attachToTarget", {"targetId": self.target, "flatten": True})
        self.session = str(_field(attached, "sessionId", "Target.attachToTarget"))


class RawLink:
    def __init__(self, http: aiohttp.ClientSession, query: Callable[[str, Any], Any], *, alone: bool = True) -> None:
        """A link that is alone on its engine closes every page at the end, pop-ups too. Any other closes its own."""
        self._alone = alone
        self._http = http
        self._query = query
        self._clients: dict[str, _Client] = {}
        self._started: dict[str, tuple[Connection, int]] = {}
        self._ws = ""
        self._home_tab: str | None = None

    @property
    def page(self) -> dict[str, str]:
        """The placeholders that name the attempt's page."""
        return {"target_id": self._clients[_FIRST].target, "session_id": self._clients[_FIRST].session}

    async def connect(self, endpoint: Endpoint) -> Any:
        new_process, self._ws = endpoint.ws != self._ws, endpoint.ws
        client = self._clients[_FIRST] = _Client(await Connection.open(self._http, endpoint.ws))
        version = await client.connection.send("Browser.getVersion")
        if new_process and self._alone:
            self._home_tab = next(iter(await self._pages(client.connection)), None)
        await client.open_page()
        return {"product": _field(version, "product", "Browser.getVersion")}

    async def close(self) -> None:
        clients, self._clients, self._started = self._clients, {}, {}
        try:
            if first := clients.get(_FIRST):
                for target in await self._pages(first.connection) if self._alone else [first.target]:
                    if target != self._home_tab:
                        await first.connection.send("Target.closeTarget", {"targetId": target})
        finally:
            for client in clients.values():
                await client.connection.close()

    @staticmethod
    async def _pages(connection: Connection) -> list[str]:
        try:
            infos = (await connection.send("Target.getTargets"))["targetInfos"]
            return [info["targetId"] for info in infos if info["type"] == "page"]
        except OperationError as error:
            if error.code is None:
                raise  # no answer at all: the engine may be exiting
        except KeyError, TypeError:
            pass
        return []  # an engine that cannot list its pages is judged on that by its own task

    async def perform(self, op: str, args: dict[str, Any]) -> Any:
        if op == "finish":
            connection, number = self._started.pop(args["name"])
            return await connection.finish(number)
        if op == "disconnect":
            return await self._clients.pop(args["client"]).connection.close()
        client = await self._client(args.get("client", _FIRST))
        connection = client.connection
        session = {"page": client.session, "browser": None}.get(name := str(args.get("session", "page")), name)
        match op:
            case "send":
                return await connection.send(args["method"], args.get("params"), session)
            case "start":
                number = await connection.start(args["method"], args.get("params"), session)
                self._started[args["name"]] = connection, number
                return None
            case "event":
                return await connection.event(args["method"], session, lambda params: self._holds(args, params))
            case "events":
                return list(connection.events(args["method"], session))
            case "goto":
                return await self._goto(client, session, args["url"])
            case _:
                return await self._evaluate(connection, session, args["expression"])

    def _holds(self, args: dict[str, Any], params: Any) -> bool:
        try:
            return "where" not in args or bool(self._query(args["where"], params))
        except ValueError, TypeError:
            return False  # an event that lacks what the condition reads is not the wanted one

    async def _client(self, name: str) -> _Client:
        if name not in self._clients:
            self._clients[name] = _Client(await Connection.open(self._http, self._ws))
            await self._clients[name].open_page()
        return self._clients[name]

    @staticmethod
    async def _goto(client: _Client, session: str | None, url: str) -> Any:
        connection = client.connection
        if session not in client.enabled:
            await connection.send("Page.enable", None, session)
            client.enabled.add(session)
        connection.events("Page.loadEventFired", session).clear()
        result = await connection.send("Page.navigate", {"url": url}, session)
        _field(result, "frameId", "Page.navigate")
        if result.get("errorText"):
            raise OperationError(str(result["errorText"]))
        await connection.event("Page.loadEventFired", session, lambda _: True)
        return result

    @staticmethod
    async def _evaluate(connection: Connection, session: str | None, expression: str) -> Any:
        params = {"expression": expression, "returnByValue": True, "awaitPromise": True}
        answer = await connection.send("Runtime.evaluate", params, session)
        result = _field(answer, "result", "Runtime.evaluate")
        result = result if isinstance(result, dict) else {}
        if "exceptionDetails" in answer:
            raise OperationError(f"the script threw {result.get('description') or answer['exceptionDetails']}")
        return result.get("value")
