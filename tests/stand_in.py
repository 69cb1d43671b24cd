"""A CDP engine for tests. It gets through the handshake, then gives every command a well-formed empty reply.

With `--echo`, it evaluates an expression to its own text, unless the text's first word is one of `behave`'s.
"""

import argparse
import json
import os
from pathlib import Path

from aiohttp import web

parser = argparse.ArgumentParser()
parser.add_argument("--version", action="version", version="stand-in 1.0")
parser.add_argument("--port", type=int)
parser.add_argument("--echo", action="store_true")
parser.add_argument("--wrong", default="", help="first words, separated by commas, that get a wrong answer")
parser.add_argument("--tally", type=Path, help="a file that counts `alternate` across processes")
parser.add_argument("--mute", action="store_true", help="give no identity")
OPTIONS = parser.parse_args()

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
            reply = behave(message["params"]["expression"])
        if reply:
            await socket.send_json({"id": message["id"], **address, **reply})
        if message["method"] == "Page.navigate":
            await socket.send_json({"method": "Page.loadEventFired", "params": {"timestamp": 0}, **address})
    return socket


async def version(request):
    return web.json_response({"webSocketDebuggerUrl": f"ws://{request.host}/"})


app = web.Application()
app.add_routes([web.get("/", connection), web.get("/json/version", version)])
web.run_app(app, host="127.0.0.1", port=OPTIONS.port, print=None)
