"""pydoll: its Tab and WebElement, and its typed commands where those have no method."""

# Many of pydoll's methods have no annotations.
# mypy: allow-untyped-calls

import asyncio
import json
from base64 import b64encode
from collections.abc import Awaitable, Callable
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any, Protocol
from urllib.parse import urlsplit

from pydoll.browser import Chrome
from pydoll.browser.tab import Tab
from pydoll.commands import AccessibilityCommands as Accessibility
from pydoll.commands import DomCommands as Dom
from pydoll.commands import EmulationCommands as Emulation
from pydoll.commands import InputCommands as Input
from pydoll.commands import NetworkCommands as Network
from pydoll.commands import PageCommands as Page
from pydoll.commands import RuntimeCommands as Runtime
from pydoll.constants import Key
from pydoll.elements.web_element import WebElement
from pydoll.exceptions import CommandFailed, ElementNotFound, ScriptEvaluationError
from pydoll.protocol.browser.types import PermissionType
from pydoll.protocol.fetch.types import AuthChallengeResponseType
from pydoll.protocol.input.types import KeyModifier, MouseButton, MouseEventType
from pydoll.protocol.network.types import ErrorReason
from pydoll.utils import PollInterval

PATIENCE_SECONDS = 300
MODIFIERS = {"": None, "Shift": KeyModifier.SHIFT, "Control": KeyModifier.CTRL}


class Session(Protocol):
    browser: Chrome
    contexts: list[str]
    tabs: list[Tab]
    tab: Tab
    scope: Tab | WebElement
    routes: dict[str, Callable[[Any], Awaitable[object]]]
    credentials: tuple[str, str] | None
    responses: list[Any]
    finished: list[Any]
    messages: list[Any]
    errors: list[Any]


def error_code(error: BaseException | None) -> int | None:
    # pydoll wraps some rejected commands, as in `ElementNotFound`.
    return error.code if isinstance(error, CommandFailed) else error_code(error.__cause__) if error else None


async def connect(s: Session, ws: str, **_: str | None) -> dict[str, str]:
    s.browser, s.contexts, s.tabs, s.routes, s.credentials = Chrome(), [], [], {}, None
    await s.browser.connect(ws)
    await new_context(s)
    return {"product": (await s.browser.get_version())["product"]}


async def close(s: Session) -> None:
    try:
        for context in s.contexts:
            await s.browser.delete_browser_context(context)
    finally:
        await s.browser.close()


async def until(condition: Callable[[], Awaitable[Any]]) -> Any:
    interval = PollInterval()
    while not (value := await condition()):
        await interval.wait()
    return value


async def done(action: Awaitable[object]) -> None:
    await action


async def on(element: Awaitable[Any], use: Callable[[Any], Any]) -> Any:
    result = use(await element)
    return await result if isinstance(result, Awaitable) else result


async def send(s: Session, command: Any) -> Any:
    response: Any = await s.tab.execute_command(command)
    return response["result"]


async def first(s: Session, selector: str) -> WebElement:
    return await s.scope.query(selector)


async def every(s: Session, selector: str) -> list[WebElement]:
    return await s.scope.query(selector, find_all=True, raise_exc=False) or []


def returned(response: Any) -> Any:
    if details := response["result"].get("exceptionDetails"):
        raise ScriptEvaluationError(details.get("exception", {}).get("description", details["text"]))
    return response["result"]["result"].get("value")


async def read(s: Session, selector: str, name: str) -> Any:
    return returned(await (await first(s, selector)).execute_script(f"return this.{name}", return_by_value=True))


async def evaluate(s: Session, expression: str) -> Any:
    if s.scope is s.tab:
        return returned(await s.tab.execute_script(expression, return_by_value=True, await_promise=True))
    # pydoll's handles in a frame belong to an isolated world. A node that is resolved anew belongs to the page's.
    root: Any = await first(s, "html")
    handle = (await root.execute_script("return this"))["result"]["result"]["objectId"]
    node = (await root.execute_command(Dom.describe_node(object_id=handle)))["result"]["node"]["backendNodeId"]
    handle = (await root.execute_command(Dom.resolve_node(backend_node_id=node)))["result"]["object"]["objectId"]
    call = Runtime.call_function_on(f"() => ({expression}\n)", handle, return_by_value=True, await_promise=True)
    return returned(await root.execute_command(call))


async def goto_status(s: Session, url: str) -> Any:
    seen = await record(s, "Network.responseReceived")
    await s.tab.enable_network_events()
    await s.tab.go_to(url)
    return next(e["response"]["status"] for e in seen if e["type"] == "Document" and e["frameId"] == s.tab.target_id)


async def goto_idle(s: Session, url: str) -> None:
    # pydoll counts only the requests that start during its wait, so one wait has to span the navigation.
    await s.tab.enable_network_events()
    await asyncio.gather(s.tab.wait_for_network_idle(timeout=PATIENCE_SECONDS), s.tab.go_to(url))


async def traverse(s: Session, step: int) -> None:
    async def shown() -> bool:
        return bool(loads or within) or any(event.get("type") == "BackForwardCacheRestore" for event in commits)

    await s.tab.enable_page_events()
    history = await send(s, Page.get_navigation_history())
    loads, within = await record(s, "Page.loadEventFired"), await record(s, "Page.navigatedWithinDocument")
    commits = await record(s, "Page.frameNavigated")
    await send(s, Page.navigate_to_history_entry(history["entries"][history["currentIndex"] + step]["id"]))
    await until(shown)


async def texts(s: Session, selector: str) -> list[str]:
    return [await element.text() for element in await every(s, selector)]


async def box(s: Session, selector: str) -> dict[str, int]:
    bounds = await (await first(s, selector)).get_bounds_using_js()
    return {key: bounds[key] for key in ("x", "y", "width", "height")}


async def shadow_text(s: Session, host: str, selector: str) -> str:
    root = await (await first(s, host)).get_shadow_root()
    return await (await root.query(selector)).text()


async def centre(s: Session, selector: str) -> tuple[float, float]:
    quad = await (await first(s, selector)).bounds()
    return sum(quad[::2]) / 4, sum(quad[1::2]) / 4


async def click(s: Session, selector: str) -> None:
    await (await first(s, selector)).click()


async def click_navigate(s: Session, selector: str) -> None:
    async with s.tab.expect_navigation(timeout=PATIENCE_SECONDS):
        await click(s, selector)


async def click_text(s: Session, text: str) -> None:
    # `find(text=...)` would also match a longer text.
    shows = f"normalize-space() = '{text}'" if "'" not in text else f'normalize-space() = "{text}"'
    await click(s, f"//body//*[{shows} and not(*[{shows}])]")


async def click_role(s: Session, role: str, name: str) -> None:
    root = (await send(s, Dom.get_document(depth=0)))["root"]["nodeId"]
    nodes = (await send(s, Accessibility.query_ax_tree(root, accessible_name=name, role=role)))["nodes"]
    if not (node := next((node["backendDOMNodeId"] for node in nodes if not node["ignored"]), None)):
        raise ElementNotFound(f"No {role} is named {name!r}.")
    handle = (await send(s, Dom.resolve_node(backend_node_id=node)))["object"]["objectId"]
    await (await s.tab.query_script("function (node) { return node }", [{"objectId": handle}]))[0].click()


async def right_click(s: Session, selector: str) -> None:
    await on(first(s, selector), WebElement.scroll_into_view)
    await s.tab.mouse.click(*await centre(s, selector), button=MouseButton.RIGHT)


async def drag(s: Session, selector: str, target: str) -> None:
    await s.tab.mouse.drag(*await centre(s, selector), *await centre(s, target))


async def press(s: Session, key: str) -> None:
    modifier, _, name = key.rpartition("+")
    if len(key) == 1:
        await s.tab.keyboard.type_text(key)
    else:
        await s.tab.keyboard.press(Key[name.upper()], MODIFIERS[modifier])


async def fill(s: Session, selector: str, text: str) -> None:
    element = await first(s, selector)
    await element.clear()
    await element.insert_text(text)


async def select(s: Session, selector: str, value: str) -> None:
    options = await (await first(s, selector)).query("option", find_all=True)
    await {option.value: option for option in options}[value].click()


async def set_checked(s: Session, selector: str, checked: bool) -> None:
    if await read(s, selector, "checked") != checked:
        await click(s, selector)


async def wait_visible(s: Session, selector: str) -> None:
    await until(lambda: on(s.scope.query(selector, timeout=PATIENCE_SECONDS), WebElement.is_visible))


async def wait_until(s: Session, expression: str) -> None:
    if s.scope is s.tab:
        await s.tab.wait_for_script(expression, PATIENCE_SECONDS)
    else:
        await until(lambda: evaluate(s, f"!!({expression}\n)"))


async def enter_frame(s: Session, selector: str) -> None:
    s.scope = await first(s, selector)


async def leave_frames(s: Session) -> None:
    s.scope = s.tab


async def switch_tab(s: Session, index: int) -> None:
    s.tab = s.scope = s.tabs[index]
    await s.tab.bring_to_front()


async def new_tab(s: Session, url: str, context: str | None = None) -> None:
    s.tab = s.scope = await s.browser.new_tab(url, context or s.tab.browser_context_id or s.contexts[0])
    s.tabs.append(s.tab)


async def new_context(s: Session) -> None:
    s.contexts.append(await s.browser.create_browser_context())
    await new_tab(s, "", s.contexts[-1])


async def click_popup(s: Session, selector: str) -> None:
    known = await s.browser.get_opened_tabs()
    await click(s, selector)
    s.tabs += await until(lambda: on(s.browser.get_opened_tabs(), lambda tabs: set(tabs) - set(known)))
    await switch_tab(s, -1)
    await wait_until(s, "location.href !== 'about:blank' && document.readyState === 'complete'")


async def close_tab(s: Session) -> None:
    await s.tab.close()
    s.tabs.remove(s.tab)
    await switch_tab(s, 0)


async def click_dialog(s: Session, selector: str, accept: bool, text: str | None = None) -> str:
    async def answer() -> str:
        await until(s.tab.has_dialog)
        message = await s.tab.get_dialog_message()
        await s.tab.handle_dialog(accept, text)
        return message

    await s.tab.enable_page_events()
    return (await asyncio.gather(answer(), click(s, selector)))[0]


async def click_download(s: Session, selector: str, directory: str) -> None:
    async with s.tab.expect_download(directory, PATIENCE_SECONDS):
        await click(s, selector)


async def cookies(s: Session) -> dict[str, str]:
    page = urlsplit(await s.tab.current_url())
    ours = (c for c in await s.tab.get_cookies() if c["domain"] == page.hostname and page.path.startswith(c["path"]))
    return {cookie["name"]: cookie["value"] for cookie in ours}


def listed(headers: dict[str, str]) -> Any:
    return [{"name": name, "value": value} for name, value in headers.items()]


async def intercept(s: Session, routes: dict[str, Callable[[Any], Awaitable[object]]]) -> None:
    async def paused(event: Any) -> None:
        held = event["params"]
        route = s.routes.get(held["request"]["url"])
        await (route(held) if route else tab.continue_request(held["requestId"]))

    tab = s.tab
    s.routes |= routes
    if not tab.fetch_events_enabled:
        await tab.on("Fetch.requestPaused", paused)
    await tab.enable_fetch_events(handle_auth=s.credentials is not None)


async def mock(s: Session, url: str, status: int, headers: dict[str, str], body: str) -> None:
    encoded = b64encode(body.encode()).decode()
    await intercept(s, {url: lambda held: s.tab.fulfill_request(held["requestId"], status, listed(headers), encoded)})


async def rewrite(s: Session, url: str, headers: dict[str, str]) -> None:
    async def go_on(held: Any) -> None:
        await s.tab.continue_request(held["requestId"], headers=listed(held["request"]["headers"] | headers))

    await intercept(s, {url: go_on})


async def authenticate(s: Session, username: str, password: str) -> None:
    async def answer(event: Any) -> None:
        provide = AuthChallengeResponseType.PROVIDE_CREDENTIALS
        await s.tab.continue_with_auth(event["params"]["requestId"], provide, username, password)

    s.credentials = username, password
    await s.tab.on("Fetch.authRequired", answer)
    await intercept(s, {})


async def network(s: Session, command: Any) -> None:
    await s.tab.enable_network_events()
    await send(s, command)


async def record(s: Session, event: str) -> list[Any]:
    seen: list[Any] = []
    await s.tab.on(event, lambda message: seen.append(message["params"]))
    return seen


async def watch_network(s: Session) -> None:
    s.responses, s.finished = await record(s, "Network.responseReceived"), await record(s, "Network.loadingFinished")
    await s.tab.enable_network_events()


async def responses(s: Session) -> list[dict[str, Any]]:
    return [{key: event["response"][key] for key in ("url", "status")} for event in s.responses]


async def response_body(s: Session, url: str) -> str:
    async def loaded() -> list[str]:
        requests = {event["requestId"] for event in s.responses if event["response"]["url"] == url}
        return [event["requestId"] for event in s.finished if event["requestId"] in requests]

    return await s.tab.get_network_response_body((await until(loaded))[-1])


async def watch_console(s: Session) -> None:
    s.messages, s.errors = await record(s, "Runtime.consoleAPICalled"), await record(s, "Runtime.exceptionThrown")
    await s.tab.enable_runtime_events()


def shown(remote: Any) -> str:
    return str(remote.get("description", remote.get("value")))


async def console(s: Session) -> list[str]:
    return [" ".join(map(shown, message["args"])) for message in s.messages]


async def page_errors(s: Session) -> list[str]:
    return [shown(error["exceptionDetails"]["exception"]).partition("\n")[0] for error in s.errors]


async def init_script(s: Session, script: str) -> None:
    await s.tab.enable_page_events()
    await send(s, Page.add_script_to_evaluate_on_new_document(script))


async def set_geolocation(s: Session, latitude: float, longitude: float) -> None:
    await s.browser.grant_permissions([PermissionType.GEOLOCATION], browser_context_id=s.tab.browser_context_id)
    await send(s, Emulation.set_geolocation_override(latitude, longitude, accuracy=1))


async def accessibility(s: Session) -> str:
    nodes = [node for node in (await send(s, Accessibility.get_full_ax_tree()))["nodes"] if not node["ignored"]]
    return "\n".join(" ".join(str(node.get(key, {}).get("value", "")) for key in ("role", "name")) for node in nodes)


async def screenshot(subject: Tab | WebElement, **options: Any) -> str:
    # pydoll takes the format from the file's name. Without a file it is JPEG.
    with NamedTemporaryFile(suffix=".png") as file:
        await subject.take_screenshot(file.name, **options)
        return b64encode(Path(file.name).read_bytes()).decode()


OPERATIONS: dict[str, Callable[..., Awaitable[Any]]] = {
    "goto": lambda s, url: s.tab.go_to(url),
    "goto_status": goto_status,
    "goto_idle": goto_idle,
    "reload": lambda s: s.tab.refresh(),
    "back": lambda s: traverse(s, -1),
    "forward": lambda s: traverse(s, 1),
    "set_content": lambda s, html: done(send(s, Page.set_document_content(s.tab.target_id, html))),
    "url": lambda s: s.tab.current_url(),
    "title": lambda s: s.tab.title(),
    "content": lambda s: s.tab.page_source(),
    "text": lambda s, selector: on(first(s, selector), WebElement.text),
    "texts": texts,
    "count": lambda s, selector: on(every(s, selector), len),
    "attribute": lambda s, selector, name: on(first(s, selector), lambda element: element.get_attribute(name)),
    "value": lambda s, selector: read(s, selector, "value"),
    "visible": lambda s, selector: on(first(s, selector), WebElement.is_visible),
    "checked": lambda s, selector: read(s, selector, "checked"),
    "enabled": lambda s, selector: on(first(s, selector), lambda element: element.is_enabled),
    "box": box,
    "xpath_text": lambda s, xpath: on(first(s, xpath), WebElement.text),
    "shadow_text": shadow_text,
    "evaluate": evaluate,
    "click": click,
    "click_navigate": click_navigate,
    "click_text": click_text,
    "click_role": click_role,
    "click_at": lambda s, x, y: s.tab.mouse.click(x, y),
    "double_click": lambda s, selector: on(first(s, selector), WebElement.double_click),
    "right_click": right_click,
    "hover": lambda s, selector: on(first(s, selector), WebElement.hover),
    "drag": drag,
    "wheel": lambda s, x, y, delta: done(
        send(s, Input.dispatch_mouse_event(MouseEventType.MOUSE_WHEEL, x, y, delta_x=0, delta_y=delta))
    ),
    "scroll_to": lambda s, selector: on(first(s, selector), WebElement.scroll_into_view),
    "focus": lambda s, selector: on(first(s, selector), WebElement.focus),
    "type": lambda s, selector, text: on(first(s, selector), lambda element: element.type_text(text)),
    "press": press,
    "fill": fill,
    "select": select,
    "set_checked": set_checked,
    "upload": lambda s, selector, paths: on(first(s, selector), lambda element: element.set_input_files(paths)),
    "wait_for": lambda s, selector: done(s.scope.query(selector, timeout=PATIENCE_SECONDS)),
    "wait_visible": wait_visible,
    "wait_gone": lambda s, selector: done(until(lambda: on(every(s, selector), lambda found: not found))),
    "wait_until": wait_until,
    "wait_url": lambda s, text: done(s.tab.wait_for_url(lambda url: text in url, PATIENCE_SECONDS)),
    "enter_frame": enter_frame,
    "leave_frames": leave_frames,
    "new_tab": new_tab,
    "click_popup": click_popup,
    "switch_tab": switch_tab,
    "close_tab": close_tab,
    "new_context": new_context,
    "click_dialog": click_dialog,
    "click_download": click_download,
    "cookies": cookies,
    "set_cookie": lambda s, **cookie: done(s.tab.set_cookies([{**cookie, "path": "/"}])),
    "clear_cookies": lambda s: done(s.tab.delete_all_cookies()),
    "storage_get": lambda s, key: evaluate(s, f"localStorage.getItem({json.dumps(key)})"),
    "storage_set": lambda s, key, value: evaluate(s, f"localStorage.setItem(...{json.dumps([key, value])})"),
    "init_script": init_script,
    "mock": mock,
    "block": lambda s, url: intercept(s, {url: lambda held: s.tab.fail_request(held["requestId"], ErrorReason.FAILED)}),
    "rewrite": rewrite,
    "extra_headers": lambda s, headers: network(s, Network.set_extra_http_headers(headers)),
    "authenticate": authenticate,
    "watch_network": watch_network,
    "responses": responses,
    "response_body": response_body,
    "watch_console": watch_console,
    "console": console,
    "page_errors": page_errors,
    "set_viewport": lambda s, width, height: done(
        send(s, Emulation.set_device_metrics_override(width, height, 1, False))
    ),
    "set_user_agent": lambda s, text: done(send(s, Emulation.set_user_agent_override(text))),
    "set_timezone": lambda s, name: done(send(s, Emulation.set_timezone_override(name))),
    "set_color_scheme": lambda s, scheme: done(
        send(s, Emulation.set_emulated_media(features=[{"name": "prefers-color-scheme", "value": scheme}]))
    ),
    "set_geolocation": set_geolocation,
    "set_offline": lambda s, offline: network(s, Network.emulate_network_conditions(offline, 0, -1, -1)),
    "accessibility": accessibility,
    "screenshot": lambda s: screenshot(s.tab),
    "screenshot_full": lambda s: screenshot(s.tab, beyond_viewport=True),
    "screenshot_element": lambda s, selector: on(first(s, selector), screenshot),
    "pdf": lambda s: s.tab.print_to_pdf(as_base64=True),
}
