"""A browser service on loopback: a real engine behind a proxy that demands a token and injects faults."""

import asyncio
import contextlib
import json
import random
import threading
import time
from collections import Counter
from dataclasses import dataclass, field

import aiohttp
from aiohttp import web

from harness.engines import sets
from harness.engines.launch import launch
from harness.engines.pins import verified
from harness.processes.children import Nursery

TOKEN = "t0k3n-5ecret+Zq9/x"


@contextlib.contextmanager
def in_background(manager):
    """Enter an asynchronous context on a loop of its own."""
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    try:
        entered = asyncio.run_coroutine_threadsafe(manager.__aenter__(), loop).result()
        try:
            yield entered
        finally:
            asyncio.run_coroutine_threadsafe(manager.__aexit__(None, None, None), loop).result()
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


@contextlib.asynccontextmanager
async def engine_process(workspace, name):
    with Nursery() as nursery:
        async with aiohttp.ClientSession() as http:
            process = await launch(verified(workspace, sets.load_set(workspace, None), name), nursery, http)
        try:
            yield process
        finally:
            await process.child.kill()


@dataclass
class Proxy:
    engine: str | None = None
    """The WebSocket address behind the proxy."""
    delay: float = 0
    refuse_share: float = 0
    drop_share: float = 0
    retry_after: str = "0.05"
    on_connect: object = lambda: None
    """May return the response that refuses the connection."""
    on_command: object = lambda text: None
    """Drops the connection by returning True, and closes it by returning a close code."""
    on_reply: object = lambda text: text
    url: str = ""
    counts: Counter = field(default_factory=Counter)
    arrivals: list = field(default_factory=list)
    chance: random.Random = field(default_factory=lambda: random.Random(9))

    @contextlib.asynccontextmanager
    async def serving(self):
        async with aiohttp.ClientSession() as self.http:
            runner = web.ServerRunner(web.Server(self.handle, access_log=None), shutdown_timeout=0.1)
            await runner.setup()
            await web.TCPSite(runner, "127.0.0.1", 0).start()
            self.url = f"ws://127.0.0.1:{runner.addresses[0][1]}/cdp"
            yield self
            await runner.cleanup()

    async def handle(self, request):
        self.arrivals.append(time.monotonic())
        given = [request.headers.get("Authorization"), request.query.get("token")]
        if f"Bearer {TOKEN}" not in given and TOKEN not in given:
            return web.Response(status=401, text=f"Unknown token in {given} for {request.raw_path}")
        if (refusal := self.on_connect()) is not None:
            return refusal
        if request.path.endswith("/json/version"):
            return web.json_response({"webSocketDebuggerUrl": "ws://localhost/cdp"})
        if self.chance.random() < self.refuse_share:
            self.counts["429"] += 1
            return web.Response(status=429, headers={"Retry-After": self.retry_after}, text=f"Slow down, {TOKEN}")
        lifetime = self.chance.randint(1, 10) if self.chance.random() < self.drop_share else None
        self.counts.update(["connections", "open"])
        try:
            return await self.relay(request, lifetime)
        finally:
            self.counts["open"] -= 1

    async def relay(self, request, lifetime):
        async with self.http.ws_connect(self.engine, max_msg_size=0) as engine:
            client = web.WebSocketResponse(max_msg_size=0)
            await client.prepare(request)
            queue = asyncio.Queue()

            async def read():
                async for frame in engine:
                    queue.put_nowait((time.monotonic() + self.delay, self.on_reply(frame.data)))
                queue.put_nowait(None)

            async def write():
                with contextlib.suppress(ConnectionError):
                    while item := await queue.get():
                        await asyncio.sleep(item[0] - time.monotonic())
                        await client.send_str(item[1])
                    await client.close()

            pumps, commands = [asyncio.create_task(read()), asyncio.create_task(write())], 0
            with contextlib.suppress(ConnectionError):
                async for frame in client:
                    commands += 1
                    self.counts[json.loads(frame.data)["method"]] += 1
                    if ending := commands == lifetime or self.on_command(frame.data):
                        self.counts["dropped"] += 1
                        request.transport.abort() if ending is True else await client.close(code=ending, message=TOKEN)
                        break
                    await engine.send_str(frame.data)
            for pump in pumps:
                pump.cancel()
            return client


@dataclass
class Tunnel:
    """Leads a port to the fixtures' port, and may damage what passes."""

    to_port: int
    rewrite: tuple = (b"", b"")
    down: bool = False
    delay: float = 0
    url: str = ""

    @contextlib.asynccontextmanager
    async def serving(self, tls=None):
        handlers = set()

        async def pump(reader, writer):
            with contextlib.closing(writer), contextlib.suppress(OSError):
                while (data := await reader.read(1 << 20)) and not self.down:
                    await asyncio.sleep(self.delay)
                    writer.write(data.replace(*self.rewrite))

        async def accept(reader, writer):
            handlers.add(asyncio.current_task())
            with contextlib.closing(writer), contextlib.suppress(OSError, asyncio.CancelledError):
                answers, fixtures = await asyncio.open_connection("127.0.0.1", self.to_port)
                await asyncio.gather(pump(reader, fixtures), pump(answers, writer))

        with contextlib.closing(await asyncio.start_server(accept, "127.0.0.1", 0, ssl=tls)) as server:
            self.url = f"{'https' if tls else 'http'}://127.0.0.1:{server.sockets[0].getsockname()[1]}"
            yield self
            for handler in handlers:
                handler.cancel()
            await asyncio.gather(*handlers, return_exceptions=True)
