"""One attempt's browser, and the tab and frame at which its operations aim."""

from collections.abc import Awaitable, Callable
from typing import Any

from pydoll.browser import Chrome
from pydoll.browser.tab import Tab
from pydoll.commands import DomCommands, RuntimeCommands
from pydoll.elements.web_element import WebElement

from idioms import then
from protocol import Recording, returned

Handler = Callable[[Any], Awaitable[object]]


class Session:
    browser: Chrome
    tab: Tab
    scope: Tab | WebElement
    """The current tab, or the element of the current frame."""
    traffic: Recording
    logs: Recording

    def __init__(self) -> None:
        self.contexts: list[str] = []
        self.tabs: list[Tab] = []
        self.routes: dict[str, Handler] = {}
        self.authenticates = False

    async def send(self, command: Any) -> Any:
        response: Any = await self.tab.execute_command(command)
        return response["result"]

    async def record(self, *events: str) -> Recording:
        recording = Recording()
        for event in events:
            await self.tab.on(event, lambda message: recording.add(message["method"], message["params"]))
        return recording

    async def first(self, selector: str) -> WebElement:
        return await self.scope.query(selector)

    async def every(self, selector: str) -> list[WebElement]:
        return await self.scope.query(selector, find_all=True, raise_exc=False) or []

    async def on(self, selector: str, use: Callable[[WebElement], Any]) -> Any:
        return await then(self.first(selector), use)

    async def read(self, selector: str, name: str) -> Any:
        element = await self.first(selector)
        return _value(await element.execute_script(f"return this.{name}", return_by_value=True))

    async def evaluate(self, expression: str) -> Any:
        if self.scope is self.tab:
            return _value(await self.tab.execute_script(expression, return_by_value=True, await_promise=True))
        # pydoll's handles in a frame belong to an isolated world. A node that is resolved anew belongs to the page's.
        inside: Any = await self.first("*")
        handle = (await inside.execute_script("return this"))["result"]["result"]["objectId"]
        node = (await inside.execute_command(DomCommands.describe_node(object_id=handle)))["result"]["node"]
        resolved = await inside.execute_command(DomCommands.resolve_node(backend_node_id=node["backendNodeId"]))
        function, handle = f"() => ({expression}\n)", resolved["result"]["object"]["objectId"]
        call = RuntimeCommands.call_function_on(function, handle, return_by_value=True, await_promise=True)
        return _value(await inside.execute_command(call))


def _value(response: Any) -> Any:
    return returned(response["result"]).get("value")
