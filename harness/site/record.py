"""What the fixture server saw of one attempt."""

import asyncio
import contextlib
import json
from collections.abc import Iterable, Mapping
from typing import Any

from aiohttp import web

Seen = dict[str, Any]


def includes(seen: Any, wanted: Any) -> bool:
    """Tables match when they have at least the wanted entries; anything else must be equal."""
    if isinstance(wanted, dict):
        return isinstance(seen, dict) and all(key in seen and includes(seen[key], wanted[key]) for key in wanted)
    if isinstance(wanted, list):
        return isinstance(seen, list) and len(seen) == len(wanted) and all(map(includes, seen, wanted, strict=False))
    return bool(seen == wanted) and isinstance(seen, bool) == isinstance(wanted, bool)


def matches(seen: Seen, pattern: Mapping[str, Any]) -> bool:
    wanted = dict(pattern)
    if "headers" in wanted:
        wanted["headers"] = {name.lower(): value for name, value in wanted["headers"].items()}
    for part in wanted.keys() & {"query", "headers", "cookies", "form", "body"}:
        wanted[part] = _as_text(wanted[part])
    if "method" in wanted:
        wanted["method"] = wanted["method"].upper()
    return includes(seen, wanted)


def _as_text(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _as_text(item) for key, item in value.items()}
    return [_as_text(item) for item in value] if isinstance(value, list) else str(value)


def _table(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """A name that repeats gets a list."""
    lists: dict[str, list[Any]] = {}
    for name, value in pairs:
        lists.setdefault(name, []).append(value)
    return {name: values[0] if len(values) == 1 else values for name, values in lists.items()}


async def describe(request: web.BaseRequest, path: str, site: str) -> Seen:
    seen: Seen = {
        "method": request.method,
        "path": path,
        "site": site,
        "query": _table(request.query.items()),
        "raw_query": request.rel_url.raw_query_string,
        "headers": _table((name.lower(), value) for name, value in request.headers.items()),
        "cookies": dict(request.cookies),
        "form": {},
        "files": {},
        "body": "",
    }
    if not request.can_read_body:
        return seen
    if request.content_type != "multipart/form-data":
        seen["body"] = (await request.read()).decode(errors="replace")
        with contextlib.suppress(ValueError, RecursionError):
            seen["json"] = json.loads(seen["body"])
    # A body that does not parse is the engine's doing: the task's check shows what is missing.
    with contextlib.suppress(ValueError, LookupError, AssertionError):
        fields = (await request.post()).items()
        seen["form"] = _table((name, value) for name, value in fields if isinstance(value, str))
        seen["files"] = _table((name, _upload(value)) for name, value in fields if isinstance(value, web.FileField))
    return seen


def _upload(field: web.FileField) -> dict[str, str]:
    with field.file as file:
        return {"name": field.filename, "type": field.content_type, "text": file.read().decode(errors="replace")}


class Record:
    def __init__(self) -> None:
        self.requests: list[Seen] = []
        self._passed: set[str] = set()
        self._changed = asyncio.Event()

    def add(self, seen: Seen) -> None:
        self.requests.append(seen)
        self.release(seen["path"])

    def release(self, path: str) -> None:
        self._passed.add(path)
        self._changed.set()
        self._changed.clear()

    def matching(self, pattern: Mapping[str, Any]) -> list[Seen]:
        return [seen for seen in self.requests if matches(seen, pattern)]

    async def first(self, pattern: Mapping[str, Any]) -> Seen:
        while not (found := self.matching(pattern)):
            await self._changed.wait()
        return found[0]

    async def passed(self, path: str) -> None:
        while path not in self._passed:
            await self._changed.wait()

    def nearest(self, pattern: Mapping[str, Any]) -> list[Seen]:
        """What a person needs to see when nothing matched: the compared parts of the closest requests."""
        same_path = [seen for seen in self.requests if seen["path"] == pattern.get("path")]
        parts = ["method", "path", *(pattern if same_path else [])]
        return [{part: seen.get(part) for part in parts} for seen in (same_path or self.requests)[-5:]]
