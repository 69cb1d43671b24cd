"""What a routine returned, as JSON that is equal exactly when the values are."""

import datetime
import decimal
import hashlib
import json
import math
from collections.abc import Mapping
from typing import Any

MAX_BYTES = 1024 * 1024
MAX_DEPTH = 50


class BadRoutine(Exception):
    """`run` is not what a routine's must be. The message says what to change."""


def as_json(returned: object) -> dict[str, Any]:
    if not isinstance(returned, Mapping):
        raise BadRoutine(
            f'run returned {type(returned).__name__}. Return a dict of observations, such as {{"title": page.title()}}.'
        )
    observations: dict[str, Any] = _plain(returned, "", 0)
    if len(json.dumps(observations, ensure_ascii=False).encode()) > MAX_BYTES:
        raise BadRoutine(f"the observations are larger than {MAX_BYTES >> 20} MiB. Return less, or a digest.")
    return observations


def encodable(text: str) -> str:
    """A page's text may hold half of a surrogate pair, which no UTF-8 file can."""
    return text.encode(errors="backslashreplace").decode()


def _plain(value: object, name: str, depth: int) -> Any:
    if depth > MAX_DEPTH:
        raise BadRoutine(f"observation {name!r} is nested more than {MAX_DEPTH} deep. Flatten it.")
    match value:
        case float() if not math.isfinite(value):
            return {"$float": str(value)}
        case None | bool() | int() | float():
            return value
        case str():
            return encodable(value)
        case bytes() | bytearray():
            return {"$sha256": hashlib.sha256(value).hexdigest()}
        case datetime.date() | datetime.time() | decimal.Decimal():
            return {f"${type(value).__name__.lower()}": str(value)}
        case Mapping():
            table = {encodable(str(key)): _plain(item, name or str(key), depth + 1) for key, item in value.items()}
            if len(table) < len(value):
                raise BadRoutine(f"two keys of {name or 'the observations'!r} read the same as text. Rename one.")
            return table
        case list() | tuple():
            return [_plain(item, name, depth + 1) for item in value]
        case set() | frozenset():
            return sorted((_plain(item, name, depth + 1) for item in value), key=json.dumps)
    raise BadRoutine(
        f"observation {name!r} holds a {type(value).__name__}, which cannot be compared. "
        "Return text, numbers, lists and dicts."
    )
