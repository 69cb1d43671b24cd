"""CDP's answers and events, for the drivers that hand them on as they came."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any

NETWORK_EVENTS = ("Network.responseReceived", "Network.loadingFinished")
CONSOLE_EVENTS = ("Runtime.consoleAPICalled", "Runtime.exceptionThrown")
HISTORY_EVENTS = ("Page.loadEventFired", "Page.navigatedWithinDocument", "Page.frameNavigated")


class Recording:
    """The params of some events, by name and in order of arrival."""

    def __init__(self) -> None:
        self._events: dict[str, list[Any]] = defaultdict(list)
        self._arrived = asyncio.Event()

    def __getitem__(self, event: str) -> list[Any]:
        return self._events[event]

    def add(self, event: str, params: Any) -> None:
        self[event].append(params)
        self._arrived.set()

    async def until[T](self, condition: Callable[[], T]) -> T:
        while not (value := condition()):
            self._arrived.clear()
            await self._arrived.wait()
        return value

    async def first(self, event: str, matches: Callable[[Any], bool] = lambda _: True) -> Any:
        return (await self.until(lambda: list(filter(matches, self[event]))))[0]

    def traversed(self) -> bool:
        """Whether a history entry is shown: loaded anew, within the document, or restored from the cache."""
        loads, within, commits = (self[event] for event in HISTORY_EVENTS)
        return bool(loads or within) or any(commit.get("type") == "BackForwardCacheRestore" for commit in commits)

    def responses(self) -> list[dict[str, Any]]:
        return [{key: seen["response"][key] for key in ("url", "status")} for seen in self["Network.responseReceived"]]

    async def finished_request(self, url: str) -> Any:
        request = (await self.first("Network.responseReceived", lambda seen: seen["response"]["url"] == url))[
            "requestId"
        ]
        await self.first("Network.loadingFinished", lambda seen: seen["requestId"] == request)
        return request

    def console(self) -> list[str]:
        return [" ".join(map(_shown, message["args"])) for message in self["Runtime.consoleAPICalled"]]

    def page_errors(self) -> list[str]:
        return [_thrown(error["exceptionDetails"]).partition("\n")[0] for error in self["Runtime.exceptionThrown"]]


def _shown(remote: Any) -> str:
    return str(remote.get("description", remote.get("value")))


def _thrown(details: Any) -> str:
    return _shown(details.get("exception", {"value": details["text"]}))


def returned(result: Any) -> Any:
    """The remote object that a script gave. A throw is an error."""
    if details := result.get("exceptionDetails"):
        raise RuntimeError(_thrown(details))
    return result["result"]


def listed(table: Mapping[str, str]) -> Any:
    return [{"name": name, "value": value} for name, value in table.items()]


def middle(quad: Any) -> tuple[float, float]:
    return sum(quad[::2]) / 4, sum(quad[1::2]) / 4


def neighbour(history: Any, step: int) -> Any:
    return history["entries"][history["currentIndex"] + step]["id"]


def first_exposed(found: Any) -> Any:
    """The backend node of the first answer to an accessibility query that is not ignored."""
    for node in found["nodes"]:
        if not node["ignored"]:
            return node["backendDOMNodeId"]
    raise LookupError("No element has this role and name.")


def outline(tree: Any) -> str:
    nodes = (node for node in tree["nodes"] if not node["ignored"])
    return "\n".join(" ".join(str(node.get(key, {}).get("value", "")) for key in ("role", "name")) for node in nodes)
