"""Editing a Harbor task directory."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tomli
import tomli_w

from harness.errors import UsageError


@contextlib.contextmanager
def configuration(task: Path) -> Iterator[dict[str, Any]]:
    path = task / "task.toml"
    document = tomli.loads(path.read_text("utf-8")) if path.exists() else {}
    yield document
    path.write_text(tomli_w.dumps(document), "utf-8")


def append(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a", encoding="utf-8") as file:
        file.write(text)


def split(path: Path, marker: str) -> tuple[str, str]:
    """What stands before and after a line that an edit of a generated file relies on."""
    before, found, after = path.read_text("utf-8").partition(marker)
    if not found:
        raise UsageError(f"This version of the suite writes {path.name} in another way. Use the shipped version.")
    return before, after
