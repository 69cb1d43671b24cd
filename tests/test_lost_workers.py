"""A worker that dies again is the engine's doing only if Chrome passes."""

import asyncio
import sys

import pytest

from harness.corpus.load import read_corpus
from harness.drivers.catalogue import Adapter
from harness.engines.pins import verified
from harness.engines.sets import load_set
from harness.runner.confirm import Confirmer
from harness.runner.rig import Equipment, open_rig
from harness.runner.seat import Seat
from harness.runner.slots import Slots
from harness.workspace import Workspace
from tests.support import ROOT

ADAPTER = """
import os, psutil, socket, types, urllib.parse

def connect(session, http, **_):
    address = urllib.parse.urlsplit(http)
    session.link = socket.create_connection((address.hostname, address.port))
    (pid,) = {c.pid for c in psutil.net_connections() if c.status == "LISTEN" and c.laddr.port == address.port}
    session.fatal = "fatal" in psutil.Process(pid).cmdline()
    return {"product": "StandIn/1.0"}

def close(session):
    session.link.close()

error_code = lambda error: None
Session, ACTIONS = types.SimpleNamespace, {}
QUESTIONS = {"title": lambda session: os._exit(1) if session.fatal else "title"}
"""
TASK = '[[task]]\nname = "own"\nabout = "Reads."\nsteps = [{ op = "title", equals = "title" }]'


@pytest.mark.parametrize(
    ("on_chrome", "status", "origin"), [("", "fail", "engine"), ("--wrong fatal", "infra", "driver")]
)
def test_a_lost_worker_is_blamed_by_what_chrome_does(place, on_chrome, status, origin):
    place.stand_in("chrome", f"--echo {on_chrome}")
    place.stand_in("toy", "--echo --wrong fatal")
    workspace = Workspace(place.root)
    (source,) = read_corpus(workspace, [place.write("tasks/own.toml", TASK)]).sources
    command = [sys.executable, str(ROOT / "adapters/_python/worker.py"), str(place.write("adapter.py", ADAPTER))]
    adapter = Adapter(command, place.root, {}, "frail 1", "python", "", None, [])
    engines = {name: verified(workspace, load_set(workspace), name) for name in ("chrome", "toy")}

    async def measure():
        async with open_rig(Equipment(workspace, engines, {"frail": adapter}, place.root)) as rig:
            await rig.identify("toy")
            async with Seat(rig, "frail", "toy") as seat:
                return await Confirmer(seat, source, Slots(1).quiet_host).measure("seed")

    outcome = asyncio.run(measure())
    assert (outcome.status, outcome.failure.origin, outcome.failure.kind) == (status, origin, "worker_lost")
