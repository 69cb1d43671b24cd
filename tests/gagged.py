"""An engine with one method disabled: a test proxy in front of the command that follows `--`."""

import argparse
import asyncio
import socket
import subprocess

import aiohttp

from harness.drivers.link import Endpoint
from harness.drivers.proxy import Tap, proxy
from harness.engines.launch import get_json

parser = argparse.ArgumentParser()
parser.add_argument("--port", type=int)
parser.add_argument("--without")
parser.add_argument("command", nargs="+", help="the engine, with INNER for its port")


class Gag(Tap):
    def __init__(self, method):
        self.method = method

    def command(self, message):
        # The words do not name the method, so a report has to work it out.
        return {"error": {"code": -32601, "message": "Method not found"}} if message["method"] == self.method else None


async def serve(options):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    engine = subprocess.Popen([word.replace("INNER", str(port)) for word in options.command])
    inner = Endpoint(f"http://127.0.0.1:{port}", f"ws://127.0.0.1:{port}/")
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(force_close=True)) as http:
        while engine.poll() is None and await get_json(http, f"{inner.http}/json/version") is None:
            await asyncio.sleep(0.01)
        async with proxy(inner, Gag(options.without), http, options.port):
            await asyncio.to_thread(engine.wait)


if __name__ == "__main__":
    asyncio.run(serve(parser.parse_args()))
