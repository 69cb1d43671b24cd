"""The worker loop of every Python adapter. docs/adding-a-driver.md describes the channel.

An adapter has a `Session` class, `connect`, `close`, `error_code`, and two tables of operations: `QUESTIONS` answer
with what they return, and `ACTIONS` with null. It can import the modules beside it and those beside this file.
"""

import asyncio
import contextlib
import ctypes
import functools
import importlib
import inspect
import json
import os
import socket
import sys
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from pathlib import Path
from threading import Thread
from types import ModuleType
from typing import Any

MAX_REQUEST_BYTES = 64 * 1024 * 1024
CLOSE_SECONDS = 1.8
"""`close` must answer within two seconds, and no driver bounds its own wait for an engine that hangs."""


async def in_loop(call: Callable[[], object]) -> object:
    result = call()
    return await result if inspect.isawaitable(result) else result


async def on_thread(call: Callable[[], object]) -> object:
    """Runs a blocking driver aside, so that `close` is heard while an operation hangs."""
    outcome: Future[object] = Future()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            outcome.set_result(call())
        except Exception as error:
            outcome.set_exception(error)

    thread = Thread(target=run, daemon=True)
    thread.start()
    try:
        return await asyncio.wrap_future(outcome)
    finally:
        # Left alone, an operation that was given up would poll for minutes, at the cost of later attempts.
        if not outcome.done() and thread.ident:
            ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread.ident), ctypes.py_object(SystemExit))


async def bounded(work: Awaitable[object]) -> object:
    """Unlike `wait_for`, this does not wait for the cancelled work to tidy up, which may hang in its turn."""
    task = asyncio.ensure_future(work)
    await asyncio.wait([task], timeout=CLOSE_SECONDS)
    if task.cancel():
        raise TimeoutError("The engine did not answer while the driver was closing.")
    return task.result()


async def serve(adapter: ModuleType) -> None:
    channel = socket.socket(fileno=int(os.environ["HBENCH_CHANNEL"]))
    channel.set_inheritable(False)
    reader, writer = await asyncio.open_connection(sock=channel, limit=MAX_REQUEST_BYTES)
    operations = adapter.ACTIONS | adapter.QUESTIONS
    table = operations | {"connect": adapter.connect, "close": adapter.close}
    perform = in_loop if inspect.iscoroutinefunction(adapter.connect) else on_thread

    def send(**message: object) -> None:
        writer.write(json.dumps(message).encode() + b"\n")

    async def answer(session: object, id: int, op: str, args: dict[str, Any]) -> None:
        try:
            work = perform(functools.partial(table[op], session, **args))
            value = await (bounded(work) if op == "close" else work)
            send(id=id, value=None if op in adapter.ACTIONS else value)
        except Exception as error:
            send(id=id, error={"message": f"{type(error).__name__}: {error}", "code": adapter.error_code(error)})

    send(id=0, value=list(operations))
    session, running = adapter.Session(), None
    with contextlib.suppress(ConnectionError):
        while line := await reader.readline():
            request = json.loads(line)
            if running:
                running.cancel()
            if request["op"] == "connect":
                session = adapter.Session()
            running = asyncio.create_task(answer(session, **request))
    os._exit(0)  # a normal exit would wait for the driver's own tasks and threads


if __name__ == "__main__":
    path = Path(sys.argv[1]).resolve()
    sys.path[:0] = [str(path.parent), str(Path(__file__).resolve().parent)]
    asyncio.run(serve(importlib.import_module(path.stem)))
