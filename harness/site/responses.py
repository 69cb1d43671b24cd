"""How one attempt's site answers a request."""

import asyncio
import base64
import gzip
import html
import io
import mimetypes
import zlib
from collections import ChainMap
from collections.abc import Callable, Mapping, MutableMapping
from pathlib import Path, PurePosixPath
from typing import Any

import brotli
from aiohttp import WSMsgType, web
from multidict import CIMultiDict
lazy from PIL import Image

from harness.corpus.schema import Chunk, Route
from harness.corpus.task import Source
from harness.corpus.values import fill, fill_text
from harness.site import react
from harness.site.record import Record, Seen, matches

_BLANK = Route(path="/", body="<!doctype html><title></title>")
_COMPRESSORS: dict[str, Callable[[bytes], bytes]] = {
    "gzip": gzip.compress,
    "deflate": zlib.compress,
    "br": brotli.compress,
}
# Python's own table, not the host's, so that every host serves the same types.
_TYPES = mimetypes.MimeTypes().types_map[True] | {
    "": "text/html",
    ".js": "text/javascript",
    ".mjs": "text/javascript",
    ".xhtml": "application/xhtml+xml",
    ".xml": "text/xml",
}


def _type_of(path: str) -> str:
    return _TYPES.get(PurePosixPath(path).suffix.lower(), "application/octet-stream")


def _is_text(content_type: str) -> bool:
    return content_type.startswith("text/") or content_type.endswith(("json", "xml"))


def _inside(folder: Path, relative: str) -> Path | None:
    if "\0" in relative or len(relative) > 250:
        return None
    path = (folder / relative.lstrip("/")).resolve()
    path = path / "index.html" if path.is_dir() else path
    return path if path.is_relative_to(folder.resolve()) and path.is_file() else None


class Responder:
    def __init__(self, source: Source, values: MutableMapping[str, Any], record: Record, packages: Path) -> None:
        self._source = source
        self._values = values
        self._record = record
        self._packages = packages

    async def respond(self, request: web.BaseRequest, seen: Seen) -> web.StreamResponse:
        path = seen["path"]
        for route in self._source.routes:
            if fill_text(route.path, self._values) == path and self._applies(route, seen):
                return await self._route(request, route, seen)
        if path.startswith("/_/"):
            return await self._built_in(request, seen)
        if (fixture := self._source.fixture) and (file := _inside(fixture.folder, path)):
            return await self._route(request, Route(path=path, file=str(file)), seen)
        if path == "/":
            return await self._route(request, _BLANK, seen)
        return web.Response(status=404, text="Not found")

    def _applies(self, route: Route, seen: Seen) -> bool:
        return not route.when or matches(seen, fill(route.when.model_dump(exclude_none=True), self._values))

    async def _route(self, request: web.BaseRequest, route: Route, seen: Seen) -> web.StreamResponse:
        await self._hold(route)
        headers: CIMultiDict[str] = CIMultiDict()
        for name, given in route.headers.items():
            for value in [given] if isinstance(given, str) else given:
                headers.add(name, fill_text(value, self._with_request(seen, lambda text: " ".join(text.split()))))
        kind = _type_of(route.file or route.path)
        kind = headers.setdefault("Content-Type", f"{kind}; charset={route.charset}" if _is_text(kind) else kind)
        kind = kind.partition(";")[0]
        values = self._with_request(seen, html.escape if "html" in kind else str)
        if route.chunks or route.drop:
            return await self._stream(request, route, headers, values)
        if route.body_base64 is not None:
            body = base64.b64decode(route.body_base64)
        elif route.file and self._source.fixture:
            body = (self._source.fixture.folder / route.file).read_bytes()
            if _is_text(kind):
                body = fill_text(body.decode(errors="surrogateescape"), values).encode(route.charset, "surrogateescape")
        else:
            body = fill_text(route.body, values).encode(route.charset)
        if route.compress:
            body, headers["Content-Encoding"] = _COMPRESSORS[route.compress](body), route.compress
        return web.Response(status=route.status, headers=headers, body=body)

    async def _stream(
        self, request: web.BaseRequest, route: Route, headers: CIMultiDict[str], values: Mapping[str, Any]
    ) -> web.StreamResponse:
        response = web.StreamResponse(status=route.status, headers=headers)
        if route.chunks:
            await response.prepare(request)
        for chunk in route.chunks:
            await self._hold(chunk)
            await response.write(fill_text(chunk.body, values).encode(route.charset))
        if route.drop and request.transport:
            request.transport.close()
        return response

    async def _hold(self, part: Route | Chunk) -> None:
        if part.wait_for:
            await self._record.passed(part.wait_for)
        if part.delay_ms:
            await asyncio.sleep(part.delay_ms / 1000)  # the fixture plays a slow server

    def _with_request(self, seen: Seen, escape: Callable[[str], str]) -> Mapping[str, Any]:
        echoed = {
            f"{part}.{name.replace('-', '_')}": escape(str(value))
            for part in ("query", "form", "cookies", "headers")
            for name, value in seen[part].items()
        }
        return ChainMap(echoed, self._values)

    async def _built_in(self, request: web.BaseRequest, seen: Seen) -> web.StreamResponse:
        match seen["path"].split("/")[2:]:
            case ["echo"]:
                return web.json_response(seen, headers={"Access-Control-Allow-Origin": "*"})
            case ["ok", *_]:
                return web.Response(text="ok", headers={"Access-Control-Allow-Origin": "*"})
            case ["ws"]:
                return await self._socket(request, seen)
            case ["image.png"]:
                return _image(request.query)
            case ["react.js"] if react.PACKAGES.issubset(self._source.packages):
                return web.Response(text=react.script(self._packages), content_type="text/javascript")
            case ["packages", name, *rest] if name in self._source.packages:
                if file := _inside(self._packages / name, "/".join(rest)):
                    return web.Response(body=file.read_bytes(), content_type=_type_of(file.name), charset="utf-8")
        return web.Response(status=404, text="Not found")

    async def _socket(self, request: web.BaseRequest, seen: Seen) -> web.StreamResponse:
        socket = web.WebSocketResponse(protocols=request.query.getall("protocol", []))
        await socket.prepare(request)
        for greeting in request.query.getall("send", []):
            await socket.send_str(greeting)
        if "close" in request.query:
            await socket.close(code=int(request.query["close"]), message=request.query.get("reason", "").encode())
        async for message in socket:
            if message.type is WSMsgType.TEXT:
                self._record.add({**seen, "method": "WS", "body": message.data})
                await socket.send_str(f"echo:{message.data}")
            elif message.type is WSMsgType.BINARY:
                self._record.add({**seen, "method": "WS", "body": message.data.hex()})
                await socket.send_bytes(message.data[::-1])
        return socket


def _image(query: Mapping[str, str]) -> web.Response:
    width, height = (min(int(query.get(side, 10)), 2000) for side in ("width", "height"))
    png = io.BytesIO()
    Image.new("RGB", (width, height), query.get("color", "black")).save(png, "PNG")
    return web.Response(body=png.getvalue(), content_type="image/png")
