"""The worker loop of every Python adapter. docs/adding-a-driver.md describes the channel."""

import asyncio
import inspect
import json
import os
import runpy
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace
from typing import Any

MAX_REQUEST_BYTES = 64 * 1024 * 1024
MAX_THREADS = 64
CLOSE_SECONDS = 1.8
"""`close` must answer within two seconds, and no driver bounds its own wait for an engine that hangs."""


async def serve(adapter: dict[str, Any]) -> None:
    channel = socket.socket(fileno=int(os.environ["HBENCH_CHANNEL"]))
    channel.set_inheritable(False)
    reader, writer = await asyncio.open_connection(sock=channel, limit=MAX_REQUEST_BYTES)
    table = {**adapter["OPERATIONS"], "connect": adapter["connect"], "close": adapter["close"]}
    blocks = not inspect.iscoroutinefunction(adapter["connect"])
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(MAX_THREADS))

    def send(**message: Any) -> None:
        writer.write(json.dumps(message).encode() + b"\n")

    async def answer(number: int, op: str, session: SimpleNamespace, args: dict[str, Any]) -> None:
        try:
            # A blocking driver runs on a thread, so that `close` is heard while an operation hangs.
            call = asyncio.to_thread(table[op], session, **args) if blocks else table[op](session, **args)
            send(id=number, value=await asyncio.wait_for(call, CLOSE_SECONDS if op == "close" else None))
        except Exception as error:
            send(id=number, error={"message": f"{type(error).__name__}: {error}", "code": adapter["error_code"](error)})

    send(id=0, value=list(adapter["OPERATIONS"]))
    session = SimpleNamespace()
    running = None
    while line := await reader.readline():
        request = json.loads(line)
        if running:
            running.cancel()
        if request["op"] == "connect":
            session = SimpleNamespace()
        running = asyncio.create_task(answer(request["id"], request["op"], session, request["args"]))
    os._exit(0)  # a normal exit would wait for a thread that hangs in the driver


if __name__ == "__main__":
    asyncio.run(serve(runpy.run_path(sys.argv[1])))
