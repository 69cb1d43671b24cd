"""Which keys a run needs, and keeping them out of what it writes."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from harness.errors import UsageError
from harness.files import write_atomically

_SHORTEST = 6
"""A shorter value is no real key, and hiding it would garble ordinary text."""


def require(needs: Mapping[str, Iterable[str]]) -> None:
    """`needs` holds the variables that each user needs."""
    missing: dict[str, list[str]] = {}
    for user, names in needs.items():
        for name in names:
            if not os.environ.get(name, "").strip():
                missing.setdefault(name, []).append(user)
    if missing:
        lines = [f"{name} is not set. It is needed by {', '.join(users)}." for name, users in missing.items()]
        raise UsageError("\n".join([*lines, "Export each one, and try again. Nothing was created."]))


def _pattern() -> str:
    values = {value.strip() for name, value in os.environ.items() if name.endswith("_API_KEY")}
    longest_first = sorted((value for value in values if len(value) >= _SHORTEST), key=len, reverse=True)
    # The token in a Kernel browser's address is as good as a key to that browser.
    return "|".join([*map(re.escape, longest_first), r"(?<=[?&]jwt=)[\w.-]+"])


def scrub(value: Any) -> Any:
    """Hide the keys in text, at any depth. Do it before clipping, which could leave the start of one."""
    if isinstance(value, dict):
        return {scrub(key): scrub(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(scrub, value))
    return re.sub(_pattern(), "[hidden]", value) if isinstance(value, str) else value


def scrub_files(folder: Path) -> None:
    pattern = re.compile(_pattern().encode())
    for path in folder.rglob("*"):
        if path.is_file() and not path.is_symlink():
            content, found = pattern.subn(b"[hidden]", path.read_bytes())
            if found:
                write_atomically(path, content)
