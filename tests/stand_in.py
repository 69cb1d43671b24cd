"""A CDP engine for tests. It gets through the handshake, then gives every command a well-formed empty reply.

With `--echo`, it evaluates an expression to its own text, unless the text's first word is one of `behave`'s.
"""

import argparse
import asyncio
import itertools
import json
import logging
import os
import sys
import time
from pathlib import Path

from aiohttp import web

parser = argparse.ArgumentParser()
parser.add_argument("--version", action="version", version="stand-in 1.0")
parser.add_argument("--port", type=int)
parser.add_argument("--echo", action="store_true")
parser.add_argument("--wrong", default="", help="first words, separated by commas, that get a wrong answer")
parser.add_argument("--tally", type=Path, help="a file that counts `alternate` across processes")
parser.add_argument("--mute", action="store_true", help="give no identity")
parser.add_argument("--unready", choices=["deaf", "silent", "endless"], help="how it never becomes ready")
OPTIONS = parser.parse_args()
MIB = 1 << 20

WELL_FORMED = {
    "Browser.getVersion": {} if OPTIONS.mute else {"product": "StandIn/1.0"},
    "Target.createTarget": {"targetId": "T"},
    "Target.createBrowserContext": {"browserContextId": "C"},
    "Target.attachToTarget": {"sessionId": "S"},
    "Target.getTargets": {"targetInfos": []},
    "Page.navigate": {"frameId": "T", "loaderId": "L"},
    "Runtime.evaluate": {"result": {"type": "undefined"}},
    "Runtime.callFunctionOn": {"result": {"type": "undefined"}},
    "DOM.getDocument": {"root": {"nodeId": 1, "backendNodeId": 1, "nodeType": 9, "nodeName": "#document"}},
    "DOM.querySelector": {"nodeId": 0},
}
served = {"evaluations": 0, "doomed": False}


def behave(expression):
    word = expression.partition(" ")[0]
    served["evaluations"] += word != "navigator.userAgent"
    wrong = word in OPTIONS.wrong.split(",") or (word == "wear" and served["evaluations"] > 1)
    if word == "die":
        os._exit(3)
    if word == "hang":
        return None
    if word == "lack":
        return {"error": {"code": -32601, "message": "no such method"}}
    if word == "refuse":
        return {"error": {"code": -32000, "message": "not supported, not implemented, unknown method"}}
    if word == "alternate":
        with OPTIONS.tally.open("a") as tally:
            wrong = tally.write("x") and tally.tell() % 2
    served["doomed"] = word == "die_after"
    return {"result": {"result": {"type": "string", "value": "<b>|\x1b[31mwrong" if wrong else expression}}}


BROKEN = ['{"id": ', "[]", "null", '{"id": [1]}', '{"method": {}}', "\0", b"\xff\xfe", "[" * 100_000]
EVENTS = {
    "small": lambda number: {"method": "Log.entryAdded", "params": {"number": number}},
    "large": lambda number: {"method": "Log.entryAdded", "params": {"text": "x" * MIB}},
    "named": lambda number: {"method": f"Log.entry{number}{'x' * 100_000}"},
    "unasked": lambda number: {"id": -number, "result": {"text": "x" * MIB}},
}


async def misbehave(socket, message):
    """Does what the expression's first word asks for, such as `broken_2`. True if that was its answer."""
    kind, _, detail = message["params"]["expression"].partition(" ")[0].partition("_")
    answer = '{"id": %d, "result": {"result": {"value": %%s}}}' % message["id"]  # noqa: UP031
    if kind == "broken":
        text = BROKEN[int(detail) % len(BROKEN)]
        await (socket.send_str if isinstance(text, str) else socket.send_bytes)(text)
    elif kind == "huge":
        await socket.send_str(answer % f'"{"x" * int(detail) * 1_000_000}"')
    elif kind == "deep":
        await socket.send_str(answer % ("[" * int(detail) + "]" * int(detail)))
    elif kind == "flood":
        for number in itertools.count(1):
            await socket.send_json(EVENTS[detail](number))
            if number % 100 == 0:
                await asyncio.sleep(0)
    elif kind == "burst":
        for number in range(int(detail)):
            await socket.send_json(EVENTS["small"](number))
    elif kind == "noisy":
        sys.stderr.buffer.writelines(itertools.repeat(b"\x1b[2J\xff" * (MIB // 5), int(detail)))
    return kind in ("broken", "huge", "deep")


async def connection(request):
    socket = web.WebSocketResponse()
    await socket.prepare(request)
    async for frame in socket:
        message = json.loads(frame.data)
        if served["doomed"]:
            os._exit(4)
        address = {key: message[key] for key in ("sessionId",) if key in message}
        reply = {"result": WELL_FORMED.get(message["method"], {})}
        if OPTIONS.echo and message["method"] == "Runtime.evaluate":
            reply = None if await misbehave(socket, message) else behave(message["params"]["expression"])
        if reply:
            await socket.send_json({"id": message["id"], **address, **reply})
        if message["method"] == "Page.navigate":
            await socket.send_json({"method": "Page.loadEventFired", "params": {"timestamp": 0}, **address})
    return socket


async def version(request):
    if OPTIONS.unready == "silent":
        await asyncio.Future()
    if OPTIONS.unready == "endless":
        await (response := web.StreamResponse()).prepare(request)
        while True:
            await response.write(b" " * MIB)
    return web.json_response({"webSocketDebuggerUrl": f"ws://{request.host}/"})


if OPTIONS.unready == "deaf":
    time.sleep(3600)
logging.disable()  # a client that hangs up on a flood is no news
app = web.Application()
app.add_routes([web.get("/", connection), web.get("/json/version", version)])
web.run_app(app, host="127.0.0.1", port=OPTIONS.port, print=None)
