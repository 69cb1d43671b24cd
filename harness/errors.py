"""Errors that end a command with a message and no traceback."""

import difflib
from collections.abc import Iterable


class UsageError(Exception):
    """Bad usage or input. The message names the cause and the remedy."""


class NewerFormat(UsageError):
    """A later release wrote this file. It is never taken for damaged, and never overwritten."""

    def __init__(self, where: str, version: int, readable: int) -> None:
        super().__init__(
            f"{where}: has format version {version}, and this release reads up to {readable}. Upgrade headless-bench."
        )


def unknown(what: str, name: str, known: Iterable[str]) -> str:
    names = sorted(known)
    if close := difflib.get_close_matches(name.lower(), names, n=3, cutoff=0.7):
        return f"unknown {what} {name!r}. Did you mean {' or '.join(close)}?"
    shown = ", ".join(names[:25]) + (", …" if len(names) > 25 else "")
    return f"unknown {what} {name!r}. Choose from: {shown or '(none)'}"
