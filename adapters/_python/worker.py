"""The worker loop of every Python adapter. docs/adding-a-driver.md describes the channel."""

import asyncio
import inspect
import json
import os
import runpy
import socket
import sys
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

MAX_REQUEST_BYTES = 64 * 1024 * 1024


async def serve(adapter: dict[str, Any]) -> None:
    channel = socket.socket(fileno=int(os.environ["HBENCH_CHANNEL"]))
    channel.set_inheritable(False)
    reader, writer = await asyncio.open_connection(sock=channel, limit=MAX_REQUEST_BYTES)
    table = {**adapter["OPERATIONS"], "connect": adapter["connect"], "close": adapter["close"]}
    blocks = not inspect.iscoroutinefunction(adapter["connect"])

    def send(**message: Any) -> None:
        writer.write(json.dumps(message).encode() + b"\n")

    async def answer(number: int, function: Callable[..., Any], session: SimpleNamespace, args: dict[str, Any]) -> None:
        try:
            # A blocking driver runs on a thread, so that `close` is heard while an operation hangs.
            value = await (asyncio.to_thread(function, session, **args) if blocks else function(session, **args))
            send(id=number, value=value)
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
        running = asyncio.create_task(answer(request["id"], table[request["op"]], session, request["args"]))
    os._exit(0)  # a normal exit would wait for a thread that hangs in the driver


if __name__ == "__main__":
    asyncio.run(serve(runpy.run_path(sys.argv[1])))
