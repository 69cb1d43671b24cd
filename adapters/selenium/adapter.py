"""Selenium, in standard WebDriver alone: Classic where it has the command, and BiDi for the rest."""

import contextlib
import json
import re
from base64 import b64decode
from collections.abc import Callable
from typing import Any
from urllib.parse import urldefrag, urlsplit

from selenium.common import NoSuchElementException, WebDriverException
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.actions.action_builder import ActionBuilder
from selenium.webdriver.common.actions.wheel_input import ScrollOrigin
from selenium.webdriver.common.by import By
from selenium.webdriver.support.expected_conditions import alert_is_present
from selenium.webdriver.support.select import Select

from idioms import POPUP_LOADED, showing
from session import Session, close, connect, error_code

__all__ = ["ACTIONS", "QUESTIONS", "Session", "close", "connect", "error_code"]

MAX_BODY_BYTES = 16 * 1024 * 1024


def chain(s: Session) -> ActionChains:
    return ActionChains(s.driver, duration=0)


def intercept(s: Session) -> Any:
    """A session serves one command at a time, so a Classic command that waits for a held request would wait for ever.

    From here on, the operations that can wait for the network go through BiDi.
    """
    s.intercepting = True
    return s.driver.network


def goto(s: Session, url: str) -> None:
    if s.intercepting:
        s.driver.browsing_context.navigate(s.tab, url, wait="complete")
    else:
        s.driver.get(url)


def goto_status(s: Session, url: str) -> Any:
    seen: list[Any] = []
    s.driver.network.add_event_handler("response_started", seen.append)
    goto(s, url)
    final = urldefrag(s.driver.current_url).url
    return s.until(lambda: [e["response"] for e in seen if urldefrag(e["response"]["url"]).url == final])[-1]["status"]


def reload(s: Session) -> None:
    if s.intercepting:
        s.driver.browsing_context.reload(s.tab, wait="complete")
    else:
        s.driver.refresh()


def evaluate(s: Session, expression: str) -> Any:
    if s.intercepting:
        result = s.driver.script.execute(f"async () => JSON.stringify(await ({expression}\n))", context_id=s.tab)
        return json.loads(result.get("value", "null"))
    return s.driver.execute_script(f"return ({expression}\n)")


def box(s: Session, selector: str) -> dict[str, float]:
    rect = s.first(selector).rect
    left, top = s.driver.execute_script("return [scrollX, scrollY]")
    return {**rect, "x": rect["x"] - left, "y": rect["y"] - top}


def click_navigate(s: Session, selector: str) -> None:
    root = s.first(":root")
    s.first(selector).click()
    s.until(lambda: s.first(":root") != root and evaluate(s, "document.readyState") == "complete")


def click_role(s: Session, role: str, name: str) -> None:
    for element in s.every("body *"):
        if element.aria_role == role and element.accessible_name == name:
            return element.click()
    raise NoSuchElementException(f"No {role} is named {name!r}.")


def click_at(s: Session, x: int, y: int) -> None:
    actions = ActionBuilder(s.driver, duration=0)
    actions.pointer_action.move_to_location(x, y).click()  # type: ignore[no-untyped-call]
    actions.perform()


def press(s: Session, key: str) -> None:
    names = [re.sub("^Arrow", "", name) for name in key.split("+")]
    keys = [name if len(name) == 1 else getattr(Keys, name.upper()) for name in names]
    actions = chain(s)
    for down in keys:
        actions.key_down(down)
    for up in reversed(keys):
        actions.key_up(up)
    actions.perform()


def fill(s: Session, selector: str, text: str) -> None:
    element = s.first(selector)
    element.clear()
    element.send_keys(text)


def set_checked(s: Session, selector: str, checked: bool) -> None:
    if (element := s.first(selector)).is_selected() != checked:
        element.click()


def switch_tab(s: Session, index: int) -> None:
    s.tab = s.tabs[index]
    s.driver.switch_to.window(s.tab)


def new_tab(s: Session, url: str) -> None:
    s.driver.switch_to.new_window("tab")
    s.tab = s.driver.current_window_handle
    s.tabs.append(s.tab)
    goto(s, url)


def click_popup(s: Session, selector: str) -> None:
    known = set(s.driver.window_handles)
    s.first(selector).click()
    s.tabs.append(s.until(lambda: set(s.driver.window_handles) - known).pop())
    switch_tab(s, -1)
    s.until(lambda: evaluate(s, POPUP_LOADED))


def close_tab(s: Session) -> None:
    s.driver.close()
    s.tabs.remove(s.tab)
    switch_tab(s, 0)


def new_context(s: Session) -> None:
    s.contexts.append(s.driver.browser.create_user_context())
    s.tabs.append(s.driver.browsing_context.create("tab", user_context=s.contexts[-1]))
    switch_tab(s, -1)


def click_dialog(s: Session, selector: str, accept: bool, text: str | None = None) -> Any:
    s.first(selector).click()
    alert = s.until(lambda: alert_is_present()(s.driver))
    message = alert.text
    if text is not None:
        alert.send_keys(text)
    (alert.accept if accept else alert.dismiss)()
    return message


def click_download(s: Session, selector: str, directory: str) -> None:
    ended: list[Any] = []
    s.driver.browser.set_download_behavior(allowed=True, destination_folder=directory)
    s.driver.browsing_context.add_event_handler("download_end", ended.append)
    s.first(selector).click()
    s.until(lambda: ended)


def route(s: Session, url: str, handle: Callable[[Any], object]) -> None:
    intercept(s).add_request_handler([url], handle)


def extra_headers(s: Session, headers: dict[str, str]) -> None:
    listed = [{"name": name, "value": {"type": "string", "value": value}} for name, value in headers.items()]
    s.driver.network.set_extra_headers(listed, contexts=[s.tab])


def watch_network(s: Session) -> None:
    with contextlib.suppress(WebDriverException):  # only `response_body` needs it, and then has its own error
        s.driver.network.add_data_collector(["response"], MAX_BODY_BYTES, contexts=[s.tab])
    s.driver.network.add_event_handler("response_started", s.responses.append)


def response_body(s: Session, url: str) -> Any:
    request = s.until(lambda: [e["request"]["request"] for e in s.responses if e["response"]["url"] == url])[-1]
    data = s.driver.network.get_data("response", request=request)["bytes"]
    return b64decode(data["value"]).decode() if data["type"] == "base64" else data["value"]


def watch_console(s: Session) -> None:
    s.driver.script.add_console_handler(s.messages.append)
    s.driver.script.add_error_handler(s.errors.append)


def set_geolocation(s: Session, **position: float) -> None:
    page = urlsplit(s.driver.current_url)
    s.driver.permissions.set_permission("geolocation", "granted", f"{page.scheme}://{page.netloc}")
    s.driver.emulation.set_geolocation_override(position, contexts=[s.tab])


ACTIONS: dict[str, Callable[..., object]] = {
    "goto": goto,
    "reload": reload,
    "back": lambda s: s.driver.back(),
    "forward": lambda s: s.driver.forward(),
    "set_content": lambda s, html: s.driver.execute_script("document.write(arguments[0]); document.close()", html),
    "click": lambda s, selector: s.first(selector).click(),
    "click_navigate": click_navigate,
    "click_text": lambda s, text: s.driver.find_element(By.XPATH, showing(text)).click(),
    "click_role": click_role,
    "click_at": click_at,
    "double_click": lambda s, selector: chain(s).double_click(s.first(selector)).perform(),
    "right_click": lambda s, selector: chain(s).context_click(s.first(selector)).perform(),
    "hover": lambda s, selector: chain(s).move_to_element(s.first(selector)).perform(),
    "drag": lambda s, selector, target: chain(s).drag_and_drop(s.first(selector), s.first(target)).perform(),
    "wheel": lambda s, x, y, delta: chain(s).scroll_from_origin(ScrollOrigin.from_viewport(x, y), 0, delta).perform(),
    "scroll_to": lambda s, selector: chain(s).scroll_to_element(s.first(selector)).perform(),
    "focus": lambda s, selector: s.driver.execute_script("arguments[0].focus()", s.first(selector)),
    "type": lambda s, selector, text: s.first(selector).send_keys(text),
    "press": press,
    "fill": fill,
    "select": lambda s, selector, value: Select(s.first(selector)).select_by_value(value),
    "set_checked": set_checked,
    "upload": lambda s, selector, paths: s.first(selector).send_keys("\n".join(paths)),
    "wait_for": lambda s, selector: s.until(lambda: s.every(selector)),
    "wait_visible": lambda s, selector: s.until(lambda: s.first(selector).is_displayed()),
    "wait_gone": lambda s, selector: s.until(lambda: not s.every(selector)),
    "wait_until": lambda s, expression: s.until(lambda: evaluate(s, f"!!({expression}\n)")),
    "wait_url": lambda s, text: s.until(lambda: text in s.driver.current_url),
    "enter_frame": lambda s, selector: s.driver.switch_to.frame(s.first(selector)),
    "leave_frames": lambda s: s.driver.switch_to.default_content(),
    "new_tab": new_tab,
    "click_popup": click_popup,
    "switch_tab": switch_tab,
    "close_tab": close_tab,
    "new_context": new_context,
    "click_download": click_download,
    "set_cookie": lambda s, name, value, url: s.driver.add_cookie({"name": name, "value": value, "path": "/"}),
    "clear_cookies": lambda s: s.driver.delete_all_cookies(),
    "storage_set": lambda s, key, value: s.driver.execute_script("localStorage.setItem(...arguments)", key, value),
    "init_script": lambda s, script: s.driver.script.add_preload_script(f"() => {{{script}\n}}", contexts=[s.tab]),
    "mock": lambda s, url, **response: route(s, url, lambda request: request.provide_response(**response)),
    "block": lambda s, url: route(s, url, lambda request: request.fail()),
    "rewrite": lambda s, url, headers: route(s, url, lambda request: request.set_headers(request.headers | headers)),
    "extra_headers": extra_headers,
    "authenticate": lambda s, username, password: intercept(s).add_auth_handler(username, password),
    "watch_network": watch_network,
    "watch_console": watch_console,
    "set_viewport": lambda s, **size: s.driver.browsing_context.set_viewport(s.tab, size),
    "set_user_agent": lambda s, text: s.driver.emulation.set_user_agent_override(text, [s.tab]),
    "set_timezone": lambda s, name: s.driver.emulation.set_timezone_override(name, [s.tab]),
    "set_color_scheme": lambda s, scheme: s.driver.emulation.set_media_features_override(
        {"prefers-color-scheme": scheme}, [s.tab]
    ),
    "set_geolocation": set_geolocation,
    "set_offline": lambda s, offline: s.driver.emulation.set_network_conditions(None, offline, [s.tab]),
}

QUESTIONS: dict[str, Callable[..., object]] = {
    "goto_status": goto_status,
    "url": lambda s: s.driver.current_url,
    "title": lambda s: s.driver.title,
    "content": lambda s: s.driver.page_source,
    "text": lambda s, selector: s.first(selector).text,
    "texts": lambda s, selector: [element.text for element in s.every(selector)],
    "count": lambda s, selector: len(s.every(selector)),
    "attribute": lambda s, selector, name: s.first(selector).get_dom_attribute(name),
    "value": lambda s, selector: s.first(selector).get_property("value"),
    "visible": lambda s, selector: s.first(selector).is_displayed(),
    "checked": lambda s, selector: s.first(selector).is_selected(),
    "enabled": lambda s, selector: s.first(selector).is_enabled(),
    "box": box,
    "xpath_text": lambda s, xpath: s.driver.find_element(By.XPATH, xpath).text,
    "shadow_text": lambda s, host, selector: s.first(host).shadow_root.find_element(By.CSS_SELECTOR, selector).text,
    "evaluate": evaluate,
    "click_dialog": click_dialog,
    "cookies": lambda s: {cookie["name"]: cookie["value"] for cookie in s.driver.get_cookies()},
    "storage_get": lambda s, key: s.driver.execute_script("return localStorage.getItem(arguments[0])", key),
    "responses": lambda s: [{key: event["response"][key] for key in ("url", "status")} for event in s.responses],
    "response_body": response_body,
    # Selenium hands each event to a thread of its own, so they can arrive out of order.
    "console": lambda s: [message.text for message in sorted(s.messages, key=lambda message: message.timestamp)],
    "page_errors": lambda s: [error.message for error in s.errors],
    "accessibility": lambda s: "\n".join(f"{node.aria_role} {node.accessible_name}" for node in s.every("body *")),
    "screenshot": lambda s: s.driver.get_screenshot_as_base64(),
    "screenshot_full": lambda s: s.driver.browsing_context.capture_screenshot(s.tab, origin="document"),
    "screenshot_element": lambda s, selector: s.first(selector).screenshot_as_base64,
    "pdf": lambda s: s.driver.print_page(),
}
