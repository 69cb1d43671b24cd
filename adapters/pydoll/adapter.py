"""pydoll: its Tab and WebElement, and its typed commands where those have no method."""

# Many of pydoll's methods have no annotations.
# mypy: allow-untyped-calls

import asyncio
import json
from collections.abc import Callable
from typing import Any

from pydoll.browser import Chrome
from pydoll.commands import AccessibilityCommands as Accessibility
from pydoll.commands import EmulationCommands as Emulation
from pydoll.commands import InputCommands as Input
from pydoll.commands import NetworkCommands as Network
from pydoll.commands import PageCommands as Page
from pydoll.elements.web_element import WebElement
from pydoll.exceptions import CommandFailed
from pydoll.protocol.browser.types import PermissionType
from pydoll.protocol.input.types import MouseEventType

import elements
import network
from idioms import PATIENCE_SECONDS, POPUP_LOADED, showing, then, until
from protocol import CONSOLE_EVENTS, HISTORY_EVENTS, listed, neighbour, outline
from session import Session


def error_code(error: BaseException | None) -> int | None:
    # pydoll wraps some rejected commands, as in `ElementNotFound`.
    return error.code if isinstance(error, CommandFailed) else error_code(error.__cause__) if error else None


async def connect(s: Session, ws: str, **_: object) -> dict[str, str]:
    s.browser = Chrome()
    await s.browser.connect(ws)
    await new_context(s)
    return {"product": (await s.browser.get_version())["product"]}


async def close(s: Session) -> None:
    try:
        for context in s.contexts:
            await s.browser.delete_browser_context(context)
    finally:
        await s.browser.close()


async def goto_status(s: Session, url: str) -> Any:
    seen = await s.record("Network.responseReceived")
    await s.tab.enable_network_events()
    await s.tab.go_to(url)
    return (await seen.first("Network.responseReceived", lambda event: event["type"] == "Document"))["response"][
        "status"
    ]


async def goto_idle(s: Session, url: str) -> None:
    # pydoll counts only the requests that start during its wait, so one wait has to span the navigation.
    await s.tab.enable_network_events()
    await asyncio.gather(s.tab.wait_for_network_idle(timeout=PATIENCE_SECONDS), s.tab.go_to(url))


async def traverse(s: Session, step: int) -> None:
    await s.tab.enable_page_events()
    entry, seen = neighbour(await s.send(Page.get_navigation_history()), step), await s.record(*HISTORY_EVENTS)
    await s.send(Page.navigate_to_history_entry(entry))
    await seen.until(seen.traversed)


async def click_navigate(s: Session, selector: str) -> None:
    async with s.tab.expect_navigation(timeout=PATIENCE_SECONDS):
        await elements.click(s, selector)


async def wait_until(s: Session, expression: str) -> None:
    if s.scope is s.tab:
        await s.tab.wait_for_script(expression, PATIENCE_SECONDS)
    else:
        await until(lambda: s.evaluate(f"!!({expression}\n)"))


async def enter_frame(s: Session, selector: str) -> None:
    s.scope = await s.first(selector)


def leave_frames(s: Session) -> None:
    s.scope = s.tab


async def switch_tab(s: Session, index: int) -> None:
    s.tab = s.scope = s.tabs[index]
    await s.tab.bring_to_front()


async def new_tab(s: Session, url: str, context: str | None = None) -> None:
    # pydoll does not know the context of a pop-up.
    s.tab = s.scope = await s.browser.new_tab(url, context or s.tab.browser_context_id or s.contexts[0])
    s.tabs.append(s.tab)


async def new_context(s: Session) -> None:
    s.contexts.append(await s.browser.create_browser_context())
    await new_tab(s, "", s.contexts[-1])


async def click_popup(s: Session, selector: str) -> None:
    known = set(await s.browser.get_opened_tabs())
    await elements.click(s, selector)
    s.tabs += await until(lambda: then(s.browser.get_opened_tabs(), lambda tabs: set(tabs) - known))
    await switch_tab(s, -1)
    await wait_until(s, POPUP_LOADED)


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
    return (await asyncio.gather(answer(), elements.click(s, selector)))[0]


async def click_download(s: Session, selector: str, directory: str) -> None:
    async with s.tab.expect_download(directory, PATIENCE_SECONDS):
        await elements.click(s, selector)


async def watch_console(s: Session) -> None:
    s.logs = await s.record(*CONSOLE_EVENTS)
    await s.tab.enable_runtime_events()


async def init_script(s: Session, script: str) -> None:
    await s.tab.enable_page_events()
    await s.send(Page.add_script_to_evaluate_on_new_document(script))


async def set_geolocation(s: Session, latitude: float, longitude: float) -> None:
    await s.browser.grant_permissions([PermissionType.GEOLOCATION], browser_context_id=s.tab.browser_context_id)
    await s.send(Emulation.set_geolocation_override(latitude, longitude, accuracy=1))


ACTIONS: dict[str, Callable[..., object]] = {
    "goto": lambda s, url: s.tab.go_to(url),
    "goto_idle": goto_idle,
    "reload": lambda s: s.tab.refresh(),
    "back": lambda s: traverse(s, -1),
    "forward": lambda s: traverse(s, 1),
    "set_content": lambda s, html: s.send(Page.set_document_content(s.tab.target_id, html)),
    "click": elements.click,
    "click_navigate": click_navigate,
    "click_text": lambda s, text: elements.click(s, showing(text)),  # `find(text=…)` also matches a longer text
    "click_role": elements.click_role,
    "click_at": lambda s, x, y: s.tab.mouse.click(x, y),
    "double_click": lambda s, selector: s.on(selector, WebElement.double_click),
    "right_click": elements.right_click,
    "hover": lambda s, selector: s.on(selector, WebElement.hover),
    "drag": elements.drag,
    "wheel": lambda s, x, y, delta: s.send(
        Input.dispatch_mouse_event(MouseEventType.MOUSE_WHEEL, x, y, delta_x=0, delta_y=delta)
    ),
    "scroll_to": lambda s, selector: s.on(selector, WebElement.scroll_into_view),
    "focus": lambda s, selector: s.on(selector, WebElement.focus),
    "type": lambda s, selector, text: s.on(selector, lambda element: element.type_text(text)),
    "press": elements.press,
    "fill": elements.fill,
    "select": elements.select,
    "set_checked": elements.set_checked,
    "upload": lambda s, selector, paths: s.on(selector, lambda element: element.set_input_files(paths)),
    "wait_for": lambda s, selector: s.scope.query(selector, timeout=PATIENCE_SECONDS),
    "wait_visible": elements.wait_visible,
    "wait_gone": lambda s, selector: until(lambda: then(s.every(selector), lambda found: not found)),
    "wait_until": wait_until,
    "wait_url": lambda s, text: s.tab.wait_for_url(lambda url: text in url, PATIENCE_SECONDS),
    "enter_frame": enter_frame,
    "leave_frames": leave_frames,
    "new_tab": new_tab,
    "click_popup": click_popup,
    "switch_tab": switch_tab,
    "close_tab": close_tab,
    "new_context": new_context,
    "click_download": click_download,
    "set_cookie": lambda s, **cookie: s.tab.set_cookies([{**cookie, "path": "/"}]),
    "clear_cookies": lambda s: s.tab.delete_all_cookies(),
    "storage_set": lambda s, key, value: s.evaluate(f"localStorage.setItem(...{json.dumps([key, value])})"),
    "init_script": init_script,
    "mock": network.mock,
    "block": network.block,
    "rewrite": network.rewrite,
    "extra_headers": lambda s, headers: network.send(s, Network.set_extra_http_headers(headers)),
    "authenticate": network.authenticate,
    "watch_network": network.watch,
    "watch_console": watch_console,
    "set_viewport": lambda s, width, height: s.send(Emulation.set_device_metrics_override(width, height, 1, False)),
    "set_user_agent": lambda s, text: s.send(Emulation.set_user_agent_override(text)),
    "set_timezone": lambda s, name: s.send(Emulation.set_timezone_override(name)),
    "set_color_scheme": lambda s, scheme: s.send(
        Emulation.set_emulated_media(features=listed({"prefers-color-scheme": scheme}))
    ),
    "set_geolocation": set_geolocation,
    "set_offline": lambda s, offline: network.send(s, Network.emulate_network_conditions(offline, 0, -1, -1)),
}

QUESTIONS: dict[str, Callable[..., object]] = {
    "goto_status": goto_status,
    "url": lambda s: s.tab.current_url(),
    "title": lambda s: s.tab.title(),
    "content": lambda s: s.tab.page_source(),
    "text": lambda s, selector: s.on(selector, WebElement.text),
    "texts": elements.texts,
    "count": lambda s, selector: then(s.every(selector), len),
    "attribute": lambda s, selector, name: s.on(selector, lambda element: element.get_attribute(name)),
    "value": lambda s, selector: s.read(selector, "value"),
    "visible": lambda s, selector: s.on(selector, WebElement.is_visible),
    "checked": lambda s, selector: s.read(selector, "checked"),
    "enabled": lambda s, selector: s.on(selector, lambda element: element.is_enabled),
    "box": elements.box,
    "xpath_text": lambda s, xpath: s.on(xpath, WebElement.text),
    "shadow_text": elements.shadow_text,
    "evaluate": Session.evaluate,
    "click_dialog": click_dialog,
    "cookies": network.cookies,
    "storage_get": lambda s, key: s.evaluate(f"localStorage.getItem({json.dumps(key)})"),
    "responses": lambda s: s.traffic.responses(),
    "response_body": lambda s, url: then(s.traffic.finished_request(url), s.tab.get_network_response_body),
    "console": lambda s: s.logs.console(),
    "page_errors": lambda s: s.logs.page_errors(),
    "accessibility": lambda s: then(s.send(Accessibility.get_full_ax_tree()), outline),
    "screenshot": lambda s: elements.screenshot(s.tab),
    "screenshot_full": lambda s: elements.screenshot(s.tab, beyond_viewport=True),
    "screenshot_element": lambda s, selector: s.on(selector, elements.screenshot),
    "pdf": lambda s: s.tab.print_to_pdf(as_base64=True),
}
