"""Loading and timing a routine, and finding the line at which it went wrong."""

import importlib.util
import inspect
import os
import sys
import threading
import time
import traceback
from collections.abc import Iterable
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import FrameType
from typing import Any

from parity_worker.observations import BadRoutine, as_json, encodable
from parity_worker.unsupported import Unsupported

SETTINGS = ("REQUIRES_JS", "COMPARE_STEPS", "FIXTURE", "LIVE_SITE")
MAX_MESSAGE = 2000
_MODULE = "hbench_routine"
_OURS = (Path(sys.prefix), Path(sys.base_prefix), Path(__file__).parent)


class Routine:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._modules_before = set(sys.modules)
        self._environment_before = dict(os.environ)
        self._search_before = list(sys.path)
        self._thread = threading.get_ident()
        self._fiber = sys.modules["greenlet"].getcurrent() if "greenlet" in sys.modules else None

    def load(self, env: dict[str, str]) -> dict[str, Any]:
        """As when Python runs a script, the modules beside it can be imported."""
        os.environ.update(env)
        sys.path.insert(0, str(self._path.parent))
        sys.argv[:] = [str(self._path)]
        loader = SourceFileLoader(_MODULE, str(self._path))
        # The stubs ask a loader for `load_module`, which Python no longer has.
        spec = importlib.util.spec_from_loader(_MODULE, loader)  # type: ignore[arg-type]
        assert spec
        module = sys.modules[_MODULE] = importlib.util.module_from_spec(spec)
        try:
            loader.exec_module(module)
            self._run = module.run
            _check_signature(self._run)
        except BaseException as error:
            return self._failure(error)
        return {"settings": {name: _setting(getattr(module, name)) for name in SETTINGS if hasattr(module, name)}}

    def unload(self) -> None:
        """The next routine may have a `helpers.py` of its own, and no browser may inherit this one's secrets."""
        os.environ.clear()
        os.environ.update(self._environment_before)
        sys.path[:] = self._search_before
        for name in sys.modules.keys() - self._modules_before:
            file = Path(getattr(sys.modules[name], "__file__", None) or "/")
            if file.is_relative_to(self._path.parent) and not any(map(file.is_relative_to, _OURS)):
                del sys.modules[name]

    def run(self, page: object, site: str) -> dict[str, Any]:
        try:
            start = time.perf_counter()
            returned = self._run(page, site)
            duration_ms = (time.perf_counter() - start) * 1000
            return {"duration_ms": duration_ms, "observations": as_json(returned)}
        except BaseException as error:
            return self._failure(error)

    def current_line(self) -> int | None:
        """For another thread to call. While Playwright waits, the routine's stack is a suspended greenlet's."""
        frame = (self._fiber and self._fiber.gr_frame) or sys._current_frames().get(self._thread)
        return self._own_line(traceback.walk_stack(frame)) if frame else None

    def _own_line(self, innermost_first: Iterable[tuple[FrameType, int]]) -> int | None:
        return next((line for frame, line in innermost_first if frame.f_code.co_filename == str(self._path)), None)

    def _failure(self, error: BaseException) -> dict[str, Any]:
        line = self._own_line(reversed(list(traceback.walk_tb(error.__traceback__))))
        status, message = "fail", f"{type(error).__name__}: {error}"
        if isinstance(error, Unsupported):
            status, message = "unsupported", str(error)
        elif isinstance(error, BadRoutine):
            message, line = str(error), getattr(getattr(self._run, "__code__", None), "co_firstlineno", None)
        elif isinstance(error, sys.modules["playwright.sync_api"].TimeoutError):
            status = "timeout"
        return {"failure": {"status": status, "message": encodable(message[:MAX_MESSAGE]), "line": line}}


def _check_signature(run: Any) -> None:
    try:
        inspect.signature(run).bind("page", "site")
    except TypeError:
        raise BadRoutine("`run` must be a function of two arguments. Write `def run(page, site):`.") from None


def _setting(value: object) -> object:
    if isinstance(value, set | frozenset):
        return sorted(map(_setting, value), key=str)
    if isinstance(value, list | tuple):
        return list(map(_setting, value))
    if isinstance(value, Path):
        return str(value)
    return value if isinstance(value, str | int | None) else {"type": type(value).__name__}
