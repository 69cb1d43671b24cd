"""Proving, before a run, that the remote browser reaches these fixtures over a path that carries what tasks need."""

import asyncio
import base64
import contextlib
import hashlib
import json
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import aiohttp

from harness.corpus.task import Source
from harness.drivers.catalogue import RAW_CDP
from harness.drivers.link import OperationError
from harness.files import digest_of, file_digest, source_files
from harness.remote.blame import Judge, own_task
from harness.remote.browser import RemoteBrowser, open_browser
from harness.remote.gateway import PublicSite
from harness.remote.seat import RemoteRig, RemoteSeat
from harness.remote.service import Refused
from harness.reporting.text import printable
from harness.site.server import Site
from harness.store.rows import Failure

_PROBE_SECONDS = 15
_NEW_TABS = ("about:blank", "chrome://newtab", "chrome://new-tab-page")
_REMEDIES = {
    "credentials": "Check the credentials, and that they have not expired.",
    "rate_limited": "Try later, or lower the recipe's limits.",
    "transport": "Check the endpoint's URL, and the network.",
}
_READ = """(async () => {
  const read = async (path) => new Uint8Array(await (await fetch(path)).arrayBuffer());
  const files = [];
  for (const bytes of await Promise.all(%s.map(read)))
    files.push(btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join("")));
  return files;
})()"""
_FILES_PER_STEP = 20
_GOTO = {"op": "goto", "url": "{site}/"}


class Red(Exception):
    """A check failed. The message names it, and the remedy."""

    def __str__(self) -> str:
        return "\n".join(map(printable, super().__str__().splitlines()))


def _refused(kind: str, seen: str) -> Red:
    return Red(f"endpoint: {seen}\n{_REMEDIES[kind]}")


@dataclass(frozen=True)
class _Trait:
    """Something that must survive the path, as the browser shows it and as a plain client does."""

    source: Source
    probe: Callable[[aiohttp.ClientSession, Site], Awaitable[bool]]


async def _socket_works(http: aiohttp.ClientSession, site: Site) -> bool:
    async with http.ws_connect(f"{site['ws']}/_/ws") as socket:
        await socket.send_str(site["word1"])
        return bool((await socket.receive()).data == f"echo:{site['word1']}")


async def _redirect_works(http: aiohttp.ClientSession, site: Site) -> bool:
    async with http.get(f"{site['site']}/") as response:
        return bool(response.history) and str(response.url) == f"{site['site']}/{site['word1']}"


async def _cookie_works(http: aiohttp.ClientSession, site: Site) -> bool:
    for path in ("/", "/_/ok"):
        async with http.get(site["site"] + path):
            pass
    return bool(site.record.matching({"cookies": {"probe": site["word1"]}}))


_ECHO = """new Promise((resolve) => {
  const socket = new WebSocket("{ws}/_/ws");
  socket.onopen = () => socket.send("{word1}");
  socket.onmessage = (event) => resolve(event.data);
  socket.onerror = () => resolve("an error event");
})"""
_TRAITS = {
    "WebSocket": _Trait(
        own_task("socket", steps=[_GOTO, {"op": "evaluate", "expression": _ECHO, "equals": "echo:{word1}"}]),
        _socket_works,
    ),
    "redirects": _Trait(
        own_task(
            "redirect",
            routes=[{"path": "/", "status": 302, "headers": {"Location": "{site}/{word1}"}}],
            pages={"/{word1}": "<!doctype html><title>There</title>"},
            steps=[_GOTO, {"op": "evaluate", "expression": "location.href", "equals": "{site}/{word1}"}],
        ),
        _redirect_works,
    ),
    "cookies": _Trait(
        own_task(
            "cookie",
            routes=[{"path": "/", "headers": {"Set-Cookie": "probe={word1}; Path={base}"}, "body": "<p>Set</p>"}],
            pages={"/next": "<p>Sent</p>"},
            steps=[
                _GOTO,
                {"op": "goto", "url": "{site}/next"},
                {"op": "server_saw", "request": {"path": "/next"}, "expect": {"cookies.probe": "{word1}"}},
            ],
        ),
        _cookie_works,
    ),
}
_CROSS = own_task(
    "cross",
    steps=[
        {"op": "goto", "url": "{cross}/"},
        {"op": "server_saw", "request": {"path": "/"}, "expect": {"site": "cross"}},
    ],
)


class Preflight:
    def __init__(self, rig: RemoteRig, engine: str) -> None:
        self.round_trip = 0.0
        self._rig = rig
        self._judge = Judge(rig, engine)
        self._seat = RemoteSeat(rig, RAW_CDP, engine)

    async def checks(self, declared: str | None, folders: Iterable[Path]) -> AsyncIterator[tuple[str, str]]:
        """Each check that holds, with what it found. Raises Red at the first that does not."""
        service = self._rig.service
        await self._meet(declared)
        yield "endpoint", (service.identity or {}).get("product", "gives no identity")
        yield (
            "browser",
            "one for all connections: one attempt at a time" if service.shared else "one for each connection",
        )
        yield "fixtures", await self._same_tree(folders)
        for name, trait in _TRAITS.items():
            yield name, await self._survives(name, trait)
        if self._rig.gateway.cross_url:
            if failure := await self._failure(_CROSS):
                raise Red(f"second site: {failure.seen}\nLead cross_url to the same port, with its own Host header.")
            yield "second site", "reached"

    async def _meet(self, declared: str | None) -> None:
        service = self._rig.service
        for number in range(service.limits.retries + 1):
            try:
                browser = await open_browser(service, self._rig.origins)
            except Refused as refusal:
                raise _refused(refusal.fault, str(refusal)) from None
            try:
                self.round_trip = browser.round_trip
                pages = await browser.pages()
                service.shared = declared == "shared" if declared else await self._is_shared(browser)
                break
            except OperationError as error:
                raise Red(f"endpoint: {error}\nGive a browser's CDP endpoint, not a page's.") from None
            except Refused as refusal:
                if refusal.fault != "transport" or number == service.limits.retries:
                    raise Red(
                        f"endpoint: {refusal}\nIf the service allows only one connection at a time, say what a "
                        "connection reaches: --browser per_connection, or shared."
                    ) from None
            finally:
                await service.close_browsers()
        if service.shared and any(not url.startswith((*_NEW_TABS, *self._rig.origins)) for url in pages.values()):
            raise Red("browser: it has pages open, and a run would close them.\nUse a browser that nothing else uses.")
        service.untidy = service.shared

    async def _is_shared(self, first: RemoteBrowser) -> bool:
        """Whether a page that one connection opens shows on another."""
        service, origins = self._rig.service, self._rig.origins
        second = await open_browser(service, origins) if service.limits.concurrency > 1 else None
        before = await second.pages() if second else {}
        target = (await first.ask("Target.createTarget", {"url": "about:blank"})).get("targetId")
        if not second:
            await first.kill()
            second = await open_browser(service, origins)
        if shared := target not in before and target in await second.pages():
            await second.ask("Target.closeTarget", {"targetId": target})
        return shared

    async def _failure(self, source: Source) -> Failure | None:
        """Of the second try, if the first does not pass."""
        for _ in range(2):
            failure = (await self._judge.steady_try(self._seat, source, secrets.token_hex(6))).outcome.failure
            if not failure:
                return None
            if failure.kind in _REMEDIES:
                raise _refused(failure.kind, failure.seen)
        return failure

    async def _same_tree(self, folders: Iterable[Path]) -> str:
        """The browser fetches every fixture file, and hands back the bytes that it got."""
        files = {
            f"tree/{number}{path.suffix}": path
            for number, path in enumerate(path for folder in folders for path in source_files(folder))
        }
        names, gateway = list(files), self._rig.gateway
        batches = [names[start : start + _FILES_PER_STEP] for start in range(0, len(names), _FILES_PER_STEP)]
        reads = [
            {"op": "evaluate", "expression": _READ % json.dumps(batch), "save": {f"got{number}": "@"}}
            for number, batch in enumerate(batches)
        ]
        source = own_task(
            "tree",
            page="<!doctype html><title>{word1}</title>",
            routes=[{"path": f"/{name}", "body_base64": base64.b64encode(files[name].read_bytes())} for name in names],
            steps=[_GOTO, {"op": "evaluate", "expression": "document.title", "equals": "{word1}"}, *reads],
        )
        if failure := await self._failure(source):
            raise Red(
                f"fixtures: the browser does not get this run's pages from {gateway.url}: {failure.seen}\n"
                f"Lead that URL to port {gateway.port} of this machine, with no login or warning page on the way."
            )
        site = self._seat.last_site
        assert site is not None
        got = {
            name: _digest(text)
            for number, batch in enumerate(batches)
            for name, text in zip(batch, list(site[f"got{number}"]), strict=False)
        }
        if changed := [path for name, path in files.items() if got.get(name) != file_digest(path)]:
            raise Red(
                f"fixtures: {len(changed)} of {len(files)} files reach the browser with another digest, such as "
                f"{self._rig.equipment.workspace.show(changed[0])}\nTurn off whatever rewrites them at {gateway.url}."
            )
        return f"{len(files)} files arrive unchanged, digest {digest_of(list(got.values()))[:12]}"

    async def _survives(self, name: str, trait: _Trait) -> str:
        """What the path carries for a plain client and not for the browser is the engine's lack, and is measured."""
        if not (failure := await self._failure(trait.source)):
            return "carried"
        async with (
            PublicSite(trait.source, secrets.token_hex(6), self._rig, self._rig.gateway) as site,
            aiohttp.ClientSession(cookie_jar=aiohttp.CookieJar(unsafe=True)) as http,
        ):
            with contextlib.suppress(aiohttp.ClientError, OSError):
                if await asyncio.wait_for(trait.probe(http, site), _PROBE_SECONDS):
                    return f"carried for a plain client, but the engine gave {failure.seen}"
        raise Red(
            f"{name}: lost on the way to the fixtures: expected {failure.expected}, seen {failure.seen}\n"
            f"Use a tunnel or a host that passes {name} on unchanged."
        )


def _digest(text: object) -> str | None:
    with contextlib.suppress(ValueError):
        return hashlib.sha256(base64.b64decode(str(text))).hexdigest()
    return None
