"""What makes the adapter answer like Playwright: its errors, and a name for each call that it lacks."""

import functools
import inspect
from annotationlib import Format
from collections.abc import Callable
from typing import Any

from parity_worker.unsupported import Unsupported

_ABOUT_WAITING = ("timeout", "wait_until", "no_wait_after", "force")
"""A document here is complete once it is there, so these options have nothing to change."""


class Error(Exception):
    @property
    def message(self) -> str:
        return str(self)


class TimeoutError(Error):
    """Raised at once, since what is not in the document will not come."""


class Partial:
    """A part of one of Playwright's classes. Any other method or option is unsupported."""

    def __init_subclass__(cls) -> None:
        for name, method in list(vars(cls).items()):
            if inspect.isfunction(method) and not name.startswith("_"):
                setattr(cls, name, _checked(method))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        raise Unsupported(f"{type(self).__name__}.{name}")


def _checked(method: Callable[..., Any]) -> Callable[..., Any]:
    known = inspect.signature(method, annotation_format=Format.STRING).parameters

    @functools.wraps(method)
    def call(*args: Any, **options: Any) -> Any:
        for name in sorted(options.keys() - known.keys()):
            if options.pop(name) is not None and name not in _ABOUT_WAITING:
                raise Unsupported(f"{method.__qualname__}({name}=…)")
        return method(*args, **options)

    return call
