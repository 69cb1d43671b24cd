"""Playwright's Page, over turbo-surf."""

import fnmatch
import re
import time
from collections.abc import Callable
from typing import Any

import turbo_surf

from parity_worker.turbo.api import TimeoutError
from parity_worker.turbo.locator import Locator, Scope
from parity_worker.turbo.tab import Response, Tab
from parity_worker.unsupported import Unsupported

_BY_SELECTOR = {
    *("click", "fill", "check", "uncheck", "select_option", "press"),
    *("text_content", "inner_text", "inner_html", "get_attribute", "input_value", "is_checked"),
}
"""The older form of these calls, `page.click(selector)`, takes the first match."""


class ElementHandle(Locator):
    def query_selector(self, selector: str) -> ElementHandle | None:
        return next(iter(_handles(self.locator(selector))), None)

    def query_selector_all(self, selector: str) -> list[ElementHandle]:
        return _handles(self.locator(selector))


def _handles(locator: Locator) -> list[ElementHandle]:
    return [ElementHandle(each._tab, each._find, each._description) for each in locator.all()]


class Page(Scope):
    def __init__(self, tab: Tab) -> None:
        self._tab = tab

    def __getattr__(self, name: str) -> Any:
        if name not in _BY_SELECTOR:
            return super().__getattr__(name)
        return lambda selector, *args, **options: getattr(self.locator(selector).first, name)(*args, **options)

    @property
    def url(self) -> str:
        return self._tab.document.url

    def goto(self, url: str) -> Response | None:
        return self._tab.visit(url)

    def go_back(self) -> Response | None:
        return self._tab.traverse(-1)

    def go_forward(self) -> Response | None:
        return self._tab.traverse(1)

    def reload(self) -> Response | None:
        return self._tab.traverse(0)

    def set_content(self, html: str) -> None:
        self._tab.show(html, self.url)

    def content(self) -> str:
        return self._tab.document.html

    def title(self) -> str:
        return re.sub(r"[ \t\n\r\f]+", " ", turbo_surf.title(self.content()))

    def evaluate(self, expression: str, arg: Any = None) -> Any:
        if not self._tab.javascript:
            raise Unsupported("Page.evaluate")
        return self._tab.realm.evaluate(expression, arg)

    def query_selector(self, selector: str) -> ElementHandle | None:
        return next(iter(self.query_selector_all(selector)), None)

    def query_selector_all(self, selector: str) -> list[ElementHandle]:
        return _handles(self.locator(selector))

    def wait_for_selector(self, selector: str, *, state: str | None = None) -> ElementHandle | None:
        self.locator(selector).first.wait_for(state=state)
        return self.query_selector(selector)

    def wait_for_url(self, url: str | re.Pattern[str] | Callable[[str], bool]) -> None:
        if isinstance(url, str):
            reached = url == self.url or fnmatch.fnmatchcase(self.url, url)
        else:
            reached = bool(url(self.url) if callable(url) else url.search(self.url))
        if not reached:
            raise TimeoutError(f"The page is at {self.url}, not at {url}")

    def wait_for_load_state(self, state: str | None = None) -> None:
        """A navigation returns only when its document is complete."""

    def wait_for_timeout(self, timeout: float) -> None:
        time.sleep(timeout / 1000)  # the routine asked for it, and pays for it on every other engine

    def set_default_timeout(self, timeout: float) -> None:
        """Nothing here waits."""
