"""turbo-surf in the place of Playwright."""

import sys
from types import ModuleType
from typing import Any

import turbo_surf

from parity_worker.turbo.api import Error, Partial, TimeoutError
from parity_worker.turbo.locator import Locator
from parity_worker.turbo.page import ElementHandle, Page
from parity_worker.turbo.tab import Response, Tab
from parity_worker.unsupported import Unsupported


class _Api(ModuleType):
    """Stands for `playwright.sync_api`. A routine can import any name from it, and learns on use what is lacking."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)

        def refuse(*_: object, **__: object) -> None:
            raise Unsupported(name)

        return type(name, (Partial,), {"__init__": refuse})


class TurboSurf:
    def __init__(self, javascript: bool) -> None:
        self._javascript = javascript
        package, api = ModuleType("playwright"), _Api("playwright.sync_api")
        vars(api).update(
            {each.__name__: each for each in (Page, Locator, ElementHandle, Response, Error, TimeoutError)}
        )
        vars(package)["sync_api"] = api
        sys.modules.update({package.__name__: package, api.__name__: api})

    def start(self) -> None:
        """There is no driver process."""

    def launch(self, ws: str | None) -> None:
        """Only V8 has anything to start."""
        if self._javascript:
            turbo_surf.evaluate("", "0")

    def version(self) -> str:
        return turbo_surf.version()

    def new_page(self) -> Page:
        self._tab = Tab(self._javascript)
        return Page(self._tab)

    def close_page(self) -> None:
        self._tab.http.close()

    def alive(self) -> bool:
        return True
