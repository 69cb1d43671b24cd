"""A task's site as a table of answers, which a stand-alone script can serve."""

import contextlib
from collections.abc import Sequence
from typing import Any

import aiohttp

from harness.build.recording import ADDRESSES, generalised
from harness.corpus.schema import Route
from harness.corpus.task import Source
from harness.corpus.values import fill_text
from harness.runner.rig import Rig
from harness.site.server import Site

_OWN_HEADERS = {"date", "server", "content-length", "transfer-encoding", "connection", "content-encoding", "host"}
_SERVED_LIVE = ("/_/echo", "/_/ws")


async def pages_for(rig: Rig, source: Source, seed: str, requests: Sequence[dict[str, Any]]) -> dict[str, list[Any]]:
    """Ask a new site for what the reference asked of its own. A request that repeats has an answer for each time."""
    pages: dict[str, list[Any]] = {}
    async with Site(source, seed, rig.equipment.packages, rig.nursery) as site:
        addresses = {name: site[name] for name in ADDRESSES}
        for route in source.routes:
            for hold in filter(None, (route.wait_for, *(chunk.wait_for for chunk in route.chunks))):
                site.record.release(hold)
        for seen in requests:
            if seen["path"] not in _SERVED_LIVE:
                page = await _fetch(rig.http, seen, addresses)
                routes = (each for each in source.routes if fill_text(each.path, site) == seen["path"])
                answers = pages.setdefault(f"{seen['method']} {_target(seen)}", [])
                answers.append(page and page | _holds(next(routes, None)))
    for answers in pages.values():
        while len(answers) > 1 and answers[-1] == answers[-2]:
            answers.pop()
    return pages


def _target(seen: dict[str, Any]) -> str:
    return str(seen["path"] + (f"?{seen['raw_query']}" if seen["raw_query"] else ""))


def _holds(route: Route | None) -> dict[str, Any]:
    return route.model_dump(include={"wait_for", "delay_ms"}, exclude_defaults=True) if route else {}


async def _fetch(http: aiohttp.ClientSession, seen: dict[str, Any], addresses: dict[str, str]) -> dict[str, Any] | None:
    """None where the server drops the connection."""

    def filled(text: object) -> str:
        whole = str(text)
        for name, address in addresses.items():
            whole = whole.replace(f"<<{name}>>", address)
        return whole

    url = addresses["site" if seen["site"] == "main" else "cross"] + filled(_target(seen))
    headers = {name: filled(value) for name, value in seen["headers"].items() if name not in _OWN_HEADERS}
    options: dict[str, Any] = {"headers": headers, "data": filled(seen["body"]).encode() or None}
    try:
        async with http.request(seen["method"], url, allow_redirects=False, **options) as response:
            content = await response.read()
    except aiohttp.ClientError, ValueError:
        return None
    body: str | bytes = content
    with contextlib.suppress(UnicodeDecodeError):
        body = generalised(content.decode(), addresses)
    kept = [(name, generalised(value, addresses)) for name, value in response.headers.items()]
    return {
        "status": response.status,
        "headers": [each for each in kept if each[0].lower() not in _OWN_HEADERS],
        "body": body,
    }
