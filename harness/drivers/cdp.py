"""One CDP connection: commands with their results, and every event since it opened."""

import asyncio
import itertools
import json
from collections import defaultdict, deque
from collections.abc import Callable
from typing import Any, Self

import aiohttp

from harness.drivers.link import MAX_MESSAGE_BYTES, OperationError

MAX_KEPT_EVENTS = 10_000
"""For each method and session. Older ones are dropped."""
MAX_UNASKED_BYTES = 256 * 1024 * 1024
"""Of events and of answers to no command, on one connection. Each counts as at least 1 KiB, which keeping it costs."""


class Connection:
    def __init__(self, socket: aiohttp.ClientWebSocketResponse) -> None:
        self._socket = socket
        self._numbers = itertools.count(1)
        self._asked: set[int] = set()
        self._results: dict[int, dict[str, Any]] = {}
        self._events: dict[tuple[Any, Any], deque[Any]] = defaultdict(lambda: deque(maxlen=MAX_KEPT_EVENTS))
        self._changed = asyncio.Event()
        self._ended: str | None = None
        self._reader = asyncio.create_task(self._read())

    @classmethod
    async def open(cls, http: aiohttp.ClientSession, url: str) -> Self:
        try:
            return cls(await http.ws_connect(url, max_msg_size=MAX_MESSAGE_BYTES))
        except aiohttp.ClientError as error:
            raise OperationError(f"the WebSocket handshake failed: {type(error).__name__}") from None

    async def close(self) -> None:
        try:
            await self._socket.close()
        finally:
            self._reader.cancel()

    async def start(self, method: str, params: Any = None, session: str | None = None) -> int:
        self._asked.add(number := next(self._numbers))
        message = {"id": number, "method": method, "params": params or {}} | ({"sessionId": session} if session else {})
        try:
            await self._socket.send_str(json.dumps(message, default=str))
        except aiohttp.ClientError, ConnectionError:
            raise OperationError(self._ended or "the engine closed the connection") from None
        return number

    async def finish(self, number: int) -> Any:
        while number not in self._results:
            await self._change()
        message = self._results.pop(number)
        if "error" in message:
            error = message["error"] if isinstance(message["error"], dict) else {"message": message["error"]}
            detail = f": {error['data']}" if "data" in error else ""
            raise OperationError(f"{error.get('message')}{detail}", error.get("code"))
        return message.get("result")

    async def send(self, method: str, params: Any = None, session: str | None = None) -> Any:
        return await self.finish(await self.start(method, params, session))

    def events(self, method: str, session: str | None) -> deque[Any]:
        return self._events[method, session]

    async def event(self, method: str, session: str | None, wanted: Callable[[Any], Any]) -> Any:
        events = self.events(method, session)
        while True:
            for params in events:
                if wanted(params):
                    events.remove(params)
                    return params
            await self._change()

    async def _change(self) -> None:
        if self._ended:
            raise OperationError(self._ended)
        self._changed.clear()
        await self._changed.wait()

    async def _read(self) -> None:
        ended, unasked = "the engine closed the connection", 0
        try:
            async for frame in self._socket:
                if frame.type is aiohttp.WSMsgType.ERROR:
                    ended = f"the connection broke: {frame.data}"
                    break
                message = json.loads(frame.data)
                if "id" in message and message["id"] in self._asked:
                    self._asked.remove(message["id"])
                elif (unasked := unasked + max(len(frame.data), 1024)) > MAX_UNASKED_BYTES:
                    ended = f"the engine flooded the connection with over {MAX_UNASKED_BYTES >> 20} MiB of events"
                    break
                if "id" in message:
                    self._results[message["id"]] = message
                else:
                    self.events(message["method"], message.get("sessionId")).append(message.get("params", {}))
                self._changed.set()
        except ValueError, TypeError, KeyError, RecursionError:
            ended = "the engine sent a message that is not CDP's JSON"
        finally:
            self._ended = ended
            self._changed.set()
