"""Selenium, in standard WebDriver alone: Classic where it has the command, and BiDi for the rest."""

import contextlib
import functools
import json
import re
from base64 import b64decode
from collections.abc import Callable
from typing import Any, Protocol
from urllib.parse import urldefrag, urlsplit

from selenium.common import NoSuchElementException, StaleElementReferenceException, WebDriverException
from selenium.webdriver import ActionChains, ChromeOptions, ChromeService, Keys, Remote
from selenium.webdriver.common.actions.action_builder import ActionBuilder
from selenium.webdriver.common.actions.wheel_input import ScrollOrigin
from selenium.webdriver.common.by import By
from selenium.webdriver.common.options import ArgOptions
from selenium.webdriver.common.proxy import Proxy, ProxyType
from selenium.webdriver.remote.client_config import ClientConfig
from selenium.webdriver.remote.errorhandler import ErrorHandler
from selenium.webdriver.remote.file_detector import UselessFileDetector
from selenium.webdriver.remote.webelement import WebElement
from selenium.webdriver.support.expected_conditions import alert_is_present
from selenium.webdriver.support.select import Select
from selenium.webdriver.support.wait import WebDriverWait

PATIENCE_SECONDS = 300
POLL_SECONDS = 0.01
MAX_BODY_BYTES = 16 * 1024 * 1024


class Session(Protocol):
    driver: Remote
    tab: str
    tabs: list[str]
    found_tabs: list[str]
    contexts: list[str]
    intercepting: bool
    closed: bool
    responses: list[Any]
    messages: list[Any]
    errors: list[Any]


class CodedErrors(ErrorHandler):
    """Keeps the error string of a Classic answer, which Selenium drops when it picks an exception."""

    def check_response(self, response: dict[str, Any]) -> None:
        try:
            super().check_response(response)
        except WebDriverException as error:
            vars(error)["code"] = None
            with contextlib.suppress(ValueError, KeyError, TypeError):
                vars(error)["code"] = json.loads(response["value"])["value"]["error"]
            raise


def error_code(error: Exception) -> str | None:
    # Selenium words a BiDi error as "<error string>: <message>".
    bidi = re.match(r"[a-z ]+(?=:|$)", error.msg or "") if type(error) is WebDriverException else None
    return getattr(error, "code", bidi[0] if bidi else None)


@functools.cache
def bridge(chromedriver: str) -> ChromeService:
    service = ChromeService(chromedriver)
    service.start()
    return service


def connect(s: Session, http: str, ws: str, webdriver: str | None, chromedriver: str | None) -> dict[str, str]:
    s.contexts, s.intercepting, s.closed = [], False, False
    if webdriver:
        address, options = webdriver, ArgOptions()
    elif chromedriver:
        if bridge(chromedriver).process.poll() is not None:
            bridge.cache_clear()
        address, options = bridge(chromedriver).service_url, ChromeOptions()
        options.debugger_address = urlsplit(http).netloc
    else:
        raise WebDriverException("The engine has no WebDriver address, and there is no chromedriver.")
    options.enable_bidi = True
    options.unhandled_prompt_behavior = "ignore"
    options.timeouts = {"script": PATIENCE_SECONDS * 1000}
    direct = Proxy({"proxyType": ProxyType.DIRECT})
    config = ClientConfig(address, proxy=direct, websocket_timeout=PATIENCE_SECONDS, websocket_interval=0.001)
    s.driver = Remote(address, options=options, client_config=config, file_detector=UselessFileDetector())
    s.driver.error_handler = CodedErrors()
    s.found_tabs = s.driver.window_handles
    # A new session starts on a page of its own. One that attaches starts on somebody else's.
    if not webdriver:
        s.driver.switch_to.new_window("tab")
    s.tab = s.driver.current_window_handle
    s.tabs = [s.tab]
    return {"user_agent": s.driver.execute_script("return navigator.userAgent")}


def close(s: Session) -> None:
    s.closed = True
    if hasattr(s, "driver"):
        with s.driver:
            for context in s.contexts:
                s.driver.browser.remove_user_context(context)
            for handle in set(s.driver.window_handles) - set(s.found_tabs):
                s.driver.switch_to.window(handle)
                s.driver.close()


def until(s: Session, condition: Callable[[], object]) -> Any:
    def poll(_: Remote) -> object:
        if s.closed:
            raise WebDriverException("The session was closed.")
        return condition()

    ignored = (NoSuchElementException, StaleElementReferenceException)
    return WebDriverWait(s.driver, PATIENCE_SECONDS, POLL_SECONDS, ignored).until(poll)


def first(s: Session, selector: str) -> WebElement:
    return s.driver.find_element(By.CSS_SELECTOR, selector)


def every(s: Session, selector: str) -> list[WebElement]:
    return s.driver.find_elements(By.CSS_SELECTOR, selector)


def chain(s: Session) -> ActionChains:
    return ActionChains(s.driver, duration=0)


def nothing(_: object) -> None:
    """Drops what Selenium returns from an action."""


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
    return until(s, lambda: [e["response"] for e in seen if urldefrag(e["response"]["url"]).url == final])[-1]["status"]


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
    rect = first(s, selector).rect
    left, top = s.driver.execute_script("return [scrollX, scrollY]")
    return {**rect, "x": rect["x"] - left, "y": rect["y"] - top}


def click_navigate(s: Session, selector: str) -> None:
    root = first(s, ":root")
    first(s, selector).click()
    until(s, lambda: first(s, ":root") != root and evaluate(s, "document.readyState") == "complete")


def click_text(s: Session, text: str) -> None:
    literal = f"'{text}'" if '"' in text else f'"{text}"'
    shows = f"normalize-space() = {literal}"
    s.driver.find_element(By.XPATH, f"//body//*[{shows} and not(*[{shows}])]").click()


def click_role(s: Session, role: str, name: str) -> None:
    for element in every(s, "body *"):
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
    element = first(s, selector)
    element.clear()
    element.send_keys(text)


def set_checked(s: Session, selector: str, checked: bool) -> None:
    if (element := first(s, selector)).is_selected() != checked:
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
    first(s, selector).click()
    s.tabs.append(until(s, lambda: set(s.driver.window_handles) - known).pop())
    switch_tab(s, -1)
    until(s, lambda: evaluate(s, "location.href !== 'about:blank' && document.readyState === 'complete'"))


def close_tab(s: Session) -> None:
    s.driver.close()
    s.tabs.remove(s.tab)
    switch_tab(s, 0)


def new_context(s: Session) -> None:
    s.contexts.append(s.driver.browser.create_user_context())
    s.tabs.append(s.driver.browsing_context.create("tab", user_context=s.contexts[-1]))
    switch_tab(s, -1)


def click_dialog(s: Session, selector: str, accept: bool, text: str | None = None) -> Any:
    first(s, selector).click()
    alert = until(s, lambda: alert_is_present()(s.driver))
    message = alert.text
    if text is not None:
        alert.send_keys(text)
    (alert.accept if accept else alert.dismiss)()
    return message


def click_download(s: Session, selector: str, directory: str) -> None:
    ended: list[Any] = []
    s.driver.browser.set_download_behavior(allowed=True, destination_folder=directory)
    s.driver.browsing_context.add_event_handler("download_end", ended.append)
    first(s, selector).click()
    until(s, lambda: ended)


def route(s: Session, url: str, handle: Callable[[Any], object]) -> None:
    intercept(s).add_request_handler([url], handle)


def extra_headers(s: Session, headers: dict[str, str]) -> None:
    listed = [{"name": name, "value": {"type": "string", "value": value}} for name, value in headers.items()]
    s.driver.network.set_extra_headers(listed, contexts=[s.tab])


def watch_network(s: Session) -> None:
    s.responses = []
    s.driver.network.add_data_collector(["response"], MAX_BODY_BYTES, contexts=[s.tab])
    s.driver.network.add_event_handler("response_started", s.responses.append)


def response_body(s: Session, url: str) -> Any:
    request = until(s, lambda: [e["request"]["request"] for e in s.responses if e["response"]["url"] == url])[-1]
    data = s.driver.network.get_data("response", request=request)["bytes"]
    return b64decode(data["value"]).decode() if data["type"] == "base64" else data["value"]


def watch_console(s: Session) -> None:
    s.messages, s.errors = [], []
    s.driver.script.add_console_handler(s.messages.append)
    s.driver.script.add_error_handler(s.errors.append)


def set_geolocation(s: Session, **position: float) -> None:
    page = urlsplit(s.driver.current_url)
    s.driver.permissions.set_permission("geolocation", "granted", f"{page.scheme}://{page.netloc}")
    s.driver.emulation.set_geolocation_override(position, contexts=[s.tab])


OPERATIONS: dict[str, Callable[..., Any]] = {
    "goto": goto,
    "goto_status": goto_status,
    "reload": reload,
    "back": lambda s: s.driver.back(),
    "forward": lambda s: s.driver.forward(),
    "set_content": lambda s, html: s.driver.execute_script("document.write(arguments[0]); document.close()", html),
    "url": lambda s: s.driver.current_url,
    "title": lambda s: s.driver.title,
    "content": lambda s: s.driver.page_source,
    "text": lambda s, selector: first(s, selector).text,
    "texts": lambda s, selector: [element.text for element in every(s, selector)],
    "count": lambda s, selector: len(every(s, selector)),
    "attribute": lambda s, selector, name: first(s, selector).get_dom_attribute(name),
    "value": lambda s, selector: first(s, selector).get_property("value"),
    "visible": lambda s, selector: first(s, selector).is_displayed(),
    "checked": lambda s, selector: first(s, selector).is_selected(),
    "enabled": lambda s, selector: first(s, selector).is_enabled(),
    "box": box,
    "xpath_text": lambda s, xpath: s.driver.find_element(By.XPATH, xpath).text,
    "shadow_text": lambda s, host, selector: first(s, host).shadow_root.find_element(By.CSS_SELECTOR, selector).text,
    "evaluate": evaluate,
    "click": lambda s, selector: first(s, selector).click(),
    "click_navigate": click_navigate,
    "click_text": click_text,
    "click_role": click_role,
    "click_at": click_at,
    "double_click": lambda s, selector: chain(s).double_click(first(s, selector)).perform(),
    "right_click": lambda s, selector: chain(s).context_click(first(s, selector)).perform(),
    "hover": lambda s, selector: chain(s).move_to_element(first(s, selector)).perform(),
    "drag": lambda s, selector, target: chain(s).drag_and_drop(first(s, selector), first(s, target)).perform(),
    "wheel": lambda s, x, y, delta: chain(s).scroll_from_origin(ScrollOrigin.from_viewport(x, y), 0, delta).perform(),
    "scroll_to": lambda s, selector: chain(s).scroll_to_element(first(s, selector)).perform(),
    "focus": lambda s, selector: s.driver.execute_script("arguments[0].focus()", first(s, selector)),
    "type": lambda s, selector, text: first(s, selector).send_keys(text),
    "press": press,
    "fill": fill,
    "select": lambda s, selector, value: Select(first(s, selector)).select_by_value(value),
    "set_checked": set_checked,
    "upload": lambda s, selector, paths: first(s, selector).send_keys("\n".join(paths)),
    "wait_for": lambda s, selector: nothing(until(s, lambda: every(s, selector))),
    "wait_visible": lambda s, selector: nothing(until(s, lambda: first(s, selector).is_displayed())),
    "wait_gone": lambda s, selector: nothing(until(s, lambda: not every(s, selector))),
    "wait_until": lambda s, expression: nothing(until(s, lambda: evaluate(s, f"!!({expression}\n)"))),
    "wait_url": lambda s, text: nothing(until(s, lambda: text in s.driver.current_url)),
    "enter_frame": lambda s, selector: s.driver.switch_to.frame(first(s, selector)),
    "leave_frames": lambda s: s.driver.switch_to.default_content(),
    "new_tab": new_tab,
    "click_popup": click_popup,
    "switch_tab": switch_tab,
    "close_tab": close_tab,
    "new_context": new_context,
    "click_dialog": click_dialog,
    "click_download": click_download,
    "cookies": lambda s: {cookie["name"]: cookie["value"] for cookie in s.driver.get_cookies()},
    "set_cookie": lambda s, name, value, url: s.driver.add_cookie({"name": name, "value": value, "path": "/"}),
    "clear_cookies": lambda s: s.driver.delete_all_cookies(),
    "storage_get": lambda s, key: s.driver.execute_script("return localStorage.getItem(arguments[0])", key),
    "storage_set": lambda s, key, value: s.driver.execute_script("localStorage.setItem(...arguments)", key, value),
    "init_script": lambda s, script: nothing(
        s.driver.script.add_preload_script(f"() => {{{script}\n}}", contexts=[s.tab])
    ),
    "mock": lambda s, url, **response: route(s, url, lambda request: request.provide_response(**response)),
    "block": lambda s, url: route(s, url, lambda request: request.fail()),
    "rewrite": lambda s, url, headers: route(s, url, lambda request: request.set_headers(request.headers | headers)),
    "extra_headers": extra_headers,
    "authenticate": lambda s, username, password: nothing(intercept(s).add_auth_handler(username, password)),
    "watch_network": watch_network,
    "responses": lambda s: [{key: event["response"][key] for key in ("url", "status")} for event in s.responses],
    "response_body": response_body,
    "watch_console": watch_console,
    # Selenium hands each event to a thread of its own, so they can arrive out of order.
    "console": lambda s: [message.text for message in sorted(s.messages, key=lambda message: message.timestamp)],
    "page_errors": lambda s: [error.message for error in s.errors],
    "set_viewport": lambda s, **size: nothing(s.driver.browsing_context.set_viewport(s.tab, size)),
    "set_user_agent": lambda s, text: nothing(s.driver.emulation.set_user_agent_override(text, [s.tab])),
    "set_timezone": lambda s, name: nothing(s.driver.emulation.set_timezone_override(name, [s.tab])),
    "set_color_scheme": lambda s, scheme: nothing(
        s.driver.emulation.set_media_features_override({"prefers-color-scheme": scheme}, [s.tab])
    ),
    "set_geolocation": set_geolocation,
    "set_offline": lambda s, offline: nothing(s.driver.emulation.set_network_conditions(None, offline, [s.tab])),
    "accessibility": lambda s: "\n".join(f"{node.aria_role} {node.accessible_name}" for node in every(s, "body *")),
    "screenshot": lambda s: s.driver.get_screenshot_as_base64(),
    "screenshot_full": lambda s: s.driver.browsing_context.capture_screenshot(s.tab, origin="document"),
    "screenshot_element": lambda s, selector: first(s, selector).screenshot_as_base64,
    "pdf": lambda s: s.driver.print_page(),
}
