"""Getting a clean page from each kind of engine."""

import importlib
import sys
from typing import Any, Protocol


class Driver(Protocol):
    def start(self) -> None: ...

    def launch(self, ws: str | None) -> None: ...

    def version(self) -> str: ...

    def new_page(self) -> Any: ...

    def close_page(self) -> None: ...

    def alive(self) -> bool: ...


class Playwright:
    """Playwright or one of its forks. It launches a browser, or attaches to one that the harness launched."""

    def __init__(self, library: str, browser: str, options: dict[str, Any], stealth: bool) -> None:
        self._api = importlib.import_module(f"{library}.sync_api")
        self._type, self._options, self._stealth = browser, options, stealth
        self._crashed = False
        # A routine imports `expect` or `TimeoutError` from playwright, and must get the fork's own.
        sys.modules["playwright"], sys.modules["playwright.sync_api"] = sys.modules[library], self._api

    def start(self) -> None:
        manager = self._api.sync_playwright()
        if self._stealth:
            manager = importlib.import_module("playwright_stealth").Stealth().use_sync(manager)
        self._playwright = manager.__enter__()

    def launch(self, ws: str | None) -> None:
        kind = getattr(self._playwright, self._type)
        self._browser = kind.connect_over_cdp(ws) if ws else kind.launch(**self._options)

    def version(self) -> str:
        return str(self._browser.version)

    def new_page(self) -> Any:
        self._context = self._browser.new_context()
        page = self._context.new_page()
        page.on("crash", lambda _: setattr(self, "_crashed", True))
        return page

    def close_page(self) -> None:
        self._context.close()

    def alive(self) -> bool:
        return bool(self._browser.is_connected()) and not self._crashed


def driver_for(library: str, javascript: bool, **how: Any) -> Driver:
    if library != "turbo_surf":
        return Playwright(library, **how)
    from parity_worker.turbo.driver import TurboSurf

    return TurboSurf(javascript)
