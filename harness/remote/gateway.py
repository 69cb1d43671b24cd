"""The fixtures on one port, for a tunnel or a public host.

A run answers for its own attempts, by token. `hbench fixtures serve` only holds the port and passes connections to the
run, over a Unix socket in the workspace. So there is nothing on the port that opens, lists or controls an attempt.
"""

import asyncio
import contextlib
import os
import secrets
import ssl
from collections.abc import AsyncIterator, Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from aiohttp import web
from filelock import FileLock, Timeout
from yarl import URL

from harness.corpus.task import Source
from harness.errors import UsageError
from harness.remote.credentials import is_loopback
from harness.runner.rig import Rig
from harness.site.server import Site, web_server
from harness.workspace import Workspace

DEFAULT_PORT = 8907
_NOT_FOUND = (
    b"HTTP/1.1 404 Not Found\r\nCache-Control: no-store\r\nConnection: close\r\nContent-Length: 9\r\n\r\nNot found"
)
_FIRST_BYTES_SECONDS = 60
_CHUNK_BYTES = 64 * 1024


@dataclass(frozen=True)
class Exposure:
    """Where the remote browser finds the fixtures, and the port here that this leads to."""

    url: URL | None
    """None where the engine is on this machine, and any free port will do."""
    cross_url: URL | None
    port: int

    @property
    def secure(self) -> bool:
        return not self.url or self.url.scheme == "https" or is_loopback(self.url)


class Gateway:
    def __init__(self, exposure: Exposure) -> None:
        self.url, self.cross_url, self.port = exposure.url or URL(), exposure.cross_url, exposure.port
        self.sites: dict[str, Site] = {}

    async def handle(self, request: web.BaseRequest) -> web.StreamResponse:
        if (site := self.sites.get(request.path[1:].partition("/")[0])) is not None:
            return await site.handle(request)
        return web.Response(status=404, text="Not found", headers={"Cache-Control": "no-store"})


class PublicSite(Site):
    """An attempt's site behind the gateway. Its token is live for as long as the attempt is."""

    def __init__(self, source: Source, seed: str, rig: Rig, gateway: Gateway) -> None:
        super().__init__(source, seed, rig.equipment.packages, rig.nursery)
        self._gateway = gateway
        self._token = secrets.token_hex(8)

    async def __aenter__(self) -> Self:
        url, base = self._gateway.url, f"/{self._token}"
        site = f"{url}{base}"
        self.update(base=base, host=url.raw_host, origin=str(url), site=site, ws="ws" + site.removeprefix("http"))
        if cross := self._gateway.cross_url:
            self.update(cross_host=cross.raw_host, cross_origin=str(cross), cross=f"{cross}{base}")
        self._gateway.sites[self._token] = self
        return self

    async def __aexit__(self, *error: object) -> None:
        del self._gateway.sites[self._token]
        await super().__aexit__(*error)

    def __missing__(self, name: str) -> None:
        raise KeyError(name)  # an address or a directory of this machine means nothing to a remote browser

    def _is_main(self, request: web.BaseRequest) -> bool:
        cross = self._gateway.cross_url
        return not cross or request.headers.get("X-Forwarded-Host", request.host) != cross.host_port_subcomponent


def _lock(workspace: Workspace, port: int, holder: str) -> FileLock:
    return FileLock(workspace.artifacts / "gateway" / f"{port}.{holder}.lock", timeout=0)


@contextlib.contextmanager
def _socket_path(workspace: Workspace, port: int) -> Iterator[Path]:
    """Through the folder's descriptor, since a socket's path may have only 107 bytes."""
    folder = workspace.artifacts / "gateway"
    folder.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        yield Path(f"/proc/self/fd/{descriptor}/{port}.socket")
    finally:
        os.close(descriptor)


def _is_served(workspace: Workspace, port: int) -> bool:
    with contextlib.suppress(Timeout), _lock(workspace, port, "serve"):
        return False
    return True


@contextlib.asynccontextmanager
async def open_gateway(workspace: Workspace, exposure: Exposure) -> AsyncIterator[Gateway]:
    """Behind `hbench fixtures serve` if that holds the port, or else on the port itself, on loopback."""
    gateway, port = Gateway(exposure), exposure.port
    server, loop = web_server(gateway.handle), asyncio.get_running_loop()
    with contextlib.ExitStack() as stack:
        try:
            if port and _is_served(workspace, port):
                stack.enter_context(_lock(workspace, port, "run"))
                path = stack.enter_context(_socket_path(workspace, port))
                stack.callback(path.unlink, missing_ok=True)
                listener = await loop.create_unix_server(server, path)
            else:
                listener = await loop.create_server(server, "127.0.0.1", port)
        except OSError:
            raise UsageError(
                f"The fixtures' port {port} is taken, by another run or by a server outside this workspace. "
                "Wait for it to end, or choose another: --fixtures-port N"
            ) from None
        gateway.port = port or listener.sockets[0].getsockname()[1]
        gateway.url = exposure.url or URL(f"http://127.0.0.1:{gateway.port}")
        try:
            yield gateway
        finally:
            listener.close()
            for connection in server.connections:
                connection.force_close()


async def serve(
    workspace: Workspace, host: str, port: int, tls: ssl.SSLContext | None, ready: Callable[[int], None]
) -> None:
    """Until it is cancelled."""

    async def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(writer), contextlib.suppress(OSError, asyncio.CancelledError):
            # A tunnel may open a connection long before it has a request, and before there is a run.
            first = await asyncio.wait_for(reader.read(_CHUNK_BYTES), _FIRST_BYTES_SECONDS)
            try:
                answers, run = await asyncio.open_unix_connection(path)
            except OSError:
                writer.write(_NOT_FOUND)
                return
            with contextlib.closing(run):
                run.write(first)
                await asyncio.gather(_pump(reader, run), _pump(answers, writer))

    try:
        server = await asyncio.start_server(accept, host, port, ssl=tls, start_serving=False)
    except OSError as error:
        raise UsageError(f"Cannot listen on {host}:{port}: {error.strerror}. Change --host or --port.") from None
    port = server.sockets[0].getsockname()[1]
    with _socket_path(workspace, port) as path, contextlib.closing(server), _lock(workspace, port, "serve"):
        await server.start_serving()
        ready(port)
        await asyncio.Future()


async def _pump(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with contextlib.closing(writer), contextlib.suppress(OSError):
        while data := await reader.read(_CHUNK_BYTES):
            writer.write(data)
            await writer.drain()


def tls_context(certificate: Path | None, key: Path | None) -> ssl.SSLContext | None:
    if not certificate and not key:
        return None
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(certificate or "", key, password="")
    except OSError:
        raise UsageError(
            "--cert and --key: not a PEM certificate with its unencrypted key. Check both files."
        ) from None
    return context
