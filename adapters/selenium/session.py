"""One attempt's WebDriver session: with the engine itself if it speaks WebDriver, or else through chromedriver."""

import contextlib
import functools
import json
import re
from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit

from selenium.common import NoSuchElementException, StaleElementReferenceException, WebDriverException
from selenium.webdriver import ChromeOptions, ChromeService, Remote
from selenium.webdriver.common.by import By
from selenium.webdriver.common.options import ArgOptions
from selenium.webdriver.common.proxy import Proxy, ProxyType
from selenium.webdriver.remote.client_config import ClientConfig
from selenium.webdriver.remote.errorhandler import ErrorHandler
from selenium.webdriver.remote.file_detector import UselessFileDetector
from selenium.webdriver.remote.webelement import WebElement
from selenium.webdriver.support.wait import WebDriverWait

from idioms import PATIENCE_SECONDS, POLL_SECONDS

NEED_BIDI = {
    "authenticate", "block", "click_download", "extra_headers", "goto_status", "init_script", "mock", "new_context",
    "rewrite", "screenshot_full", "set_color_scheme", "set_geolocation", "set_offline", "set_timezone",
    "set_user_agent", "set_viewport", "watch_console", "watch_network",
}  # fmt: skip


class Session:
    driver: Remote
    tab: str
    found_tabs: list[str]

    def __init__(self) -> None:
        self.tabs: list[str] = []
        self.contexts: list[str] = []
        self.intercepting = False
        self.responses: list[Any] = []
        self.messages: list[Any] = []
        self.errors: list[Any] = []

    def first(self, selector: str) -> WebElement:
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def every(self, selector: str) -> list[WebElement]:
        return self.driver.find_elements(By.CSS_SELECTOR, selector)

    def until(self, condition: Callable[[], object]) -> Any:
        ignored = (NoSuchElementException, StaleElementReferenceException)
        return WebDriverWait(self.driver, PATIENCE_SECONDS, POLL_SECONDS, ignored).until(lambda _: condition())


class CodedErrors(ErrorHandler):
    """Keeps the error string of a Classic answer, which Selenium drops when it picks an exception."""

    def check_response(self, response: dict[str, Any]) -> None:
        try:
            super().check_response(response)
        except WebDriverException as error:
            vars(error)["code"] = None
            with contextlib.suppress(ValueError, KeyError, TypeError):
                vars(error)["code"] = json.loads(response["value"])["value"]["error"]
            error.stacktrace = None  # chromedriver's is a list of addresses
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


def connect(
    s: Session, http: str, webdriver: str | None, chromedriver: str | None, operations: list[str], **_: object
) -> dict[str, str]:
    if webdriver:
        address, options = webdriver, ArgOptions()
    elif chromedriver:
        if bridge(chromedriver).process.poll() is not None:
            bridge.cache_clear()
        address, options = bridge(chromedriver).service_url, ChromeOptions()
        options.debugger_address = urlsplit(http).netloc
    else:
        raise WebDriverException("The engine has no WebDriver address, and there is no chromedriver.")
    # As users do, only a script that needs BiDi asks for it: an engine or a bridge may refuse such a session.
    if NEED_BIDI.intersection(operations):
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
    s.tabs.append(s.tab)
    return {"user_agent": s.driver.execute_script("return navigator.userAgent")}


def close(s: Session) -> None:
    with s.driver:
        for context in s.contexts:
            s.driver.browser.remove_user_context(context)
        for handle in set(s.driver.window_handles) - set(s.found_tabs):
            s.driver.switch_to.window(handle)
            s.driver.close()
        # `quit` joins the thread that reads BiDi, which at times notices the closed socket only after ten seconds.
        if bidi := s.driver._websocket_connection:
            bidi.response_wait_timeout = 0
