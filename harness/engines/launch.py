"""Starting an engine, and knowing that the port is its own."""

import asyncio
import contextlib
import json
import secrets
import socket
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

import aiohttp

from harness.engines.catalogue import profile_of
from harness.engines.pins import Engine
from harness.processes.children import Child, Nursery
from harness.processes.evidence import out_of_memory_kills, owns_port

HOST = "127.0.0.1"
READY_SECONDS = 30
MAX_DESCRIPTION_BYTES = 1024 * 1024
_PORTS = range(20_000, 32_000)
"""Below the kernel's ephemeral range, where an outgoing connection could take the port before the engine does."""


class LaunchError(Exception):
    pass


@dataclass
class EngineProcess:
    child: Child
    port: int
    ws: str
    memory_kills_at_start: int
    attempts: int = 0

    @property
    def http(self) -> str:
        return f"http://{HOST}:{self.port}"


async def launch(engine: Engine, nursery: Nursery, http: aiohttp.ClientSession) -> EngineProcess:
    for _ in range(2):
        # Another process can take the port between our look and the engine's bind.
        with contextlib.suppress(_PortLost):
            return await _launch_once(engine, nursery, http)
    return await _launch_once(engine, nursery, http)


class _PortLost(LaunchError):
    pass


async def _launch_once(engine: Engine, nursery: Nursery, http: aiohttp.ClientSession) -> EngineProcess:
    port, directory = free_port(), nursery.new_directory()
    arguments = [
        word.replace("{host}", HOST).replace("{port}", str(port)).replace("{profile}", str(directory / "profile"))
        for word in engine.arguments
    ]
    memory_kills = out_of_memory_kills()
    try:
        child = await nursery.spawn([str(engine.binary), *arguments], directory, profile_of(engine.name).env)
    except OSError as error:
        raise LaunchError(f"{engine.name} could not be started: {error.strerror}") from None
    try:
        async with asyncio.timeout(READY_SECONDS):
            description = await _ready(engine, child, port, http)
        if not owns_port(child, port):
            raise _PortLost(f"the listener on {engine.name}'s port is not in the process tree that was launched")
    except TimeoutError:
        await child.kill()
        raise LaunchError(
            f"{engine.name} did not answer on its port in {READY_SECONDS} s\n{child.last_output}"
        ) from None
    except BaseException:
        await child.kill()
        raise
    # Only the path is taken from the engine, so that it cannot send drivers to another address.
    path = urlsplit(str(description.get("webSocketDebuggerUrl", ""))).path
    return EngineProcess(child, port, f"ws://{HOST}:{port}{path or '/'}", memory_kills)


async def _ready(engine: Engine, child: Child, port: int, http: aiohttp.ClientSession) -> dict[str, Any]:
    # Whatever took the port may never answer, so the engine's exit is awaited as well.
    asking = asyncio.create_task(_description(port, http))
    try:
        either: list[asyncio.Future[Any]] = [asking, child.exited]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
    finally:
        asking.cancel()
    if child.exited.done():
        raise _PortLost(f"{engine.name} exited with status {child.exited.result()} on start\n{child.last_output}")
    return asking.result()


async def _description(port: int, http: aiohttp.ClientSession) -> dict[str, Any]:
    # No engine announces readiness in a way that all share, so the port is polled.
    pause = 0.004
    while (description := await get_json(http, f"http://{HOST}:{port}/json/version")) is None:
        await asyncio.sleep(pause)
        pause = min(pause * 1.2, 0.05)
    return description


async def get_json(http: aiohttp.ClientSession, url: str) -> dict[str, Any] | None:
    """None if nothing answers or the answer has no end, and an empty table for an answer that is not a JSON object."""
    try:
        async with http.get(url, allow_redirects=False) as response:
            body = b""
            async for chunk in response.content.iter_any():
                if len(body := body + chunk) > MAX_DESCRIPTION_BYTES:
                    return None
            with contextlib.suppress(ValueError, RecursionError):
                if response.ok and isinstance(found := json.loads(body), dict):
                    return found
            return {}
    except aiohttp.ClientError:
        return None


def free_port() -> int:
    while True:
        with socket.socket() as probe, contextlib.suppress(OSError):
            probe.bind((HOST, port := secrets.choice(_PORTS)))
            return port
