"""What a Dask worker does for a run. The coordinator submits `join` once, and then `exchange` again and again.

Arguments and results are plain values, so that a worker with another release still gets as far as being refused.
"""

import asyncio
import contextlib
import json
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from pathlib import Path
from typing import Any

from distributed import get_worker

from harness.build.planning import prepare
from harness.runner.measure import Series
from harness.runner.plan import Attempt, Plan
from harness.runner.rig import open_rig
from harness.runner.station import Station
from harness.store.host import cores, host_facts
from harness.store.manifest import Parameters
from harness.store.rows import Outcome
from harness.workspace import Workspace

REPORT_SECONDS = 1.0
"""The longest that a finished attempt waits on its machine, and so the most work that a lost machine takes along."""
SILENT_SECONDS = 60
"""A machine that has not answered in this time counts as lost."""
MAX_WAITING = 2000
_LEASE_CHECK_SECONDS = 0.2

Report = tuple[list[tuple[int, str]], int]
"""Outcomes as JSON, each with its position in the plan, and how many more series the machine has room for."""

_machines: dict[str, _Machine] = {}


def lease_key(token: str) -> str:
    """A machine works for as long as its worker holds this key. Dask drops it when the coordinator ends or dies."""
    return f"hbench-lease-{token}"


def join(token: str, parameters: str) -> dict[str, Any]:
    """Set up as `hbench run` would in the worker's directory, and return what that gives."""
    held = get_worker().data
    prepared = prepare(Workspace(Path.cwd()), Parameters.model_validate_json(parameters))
    machine = _Machine(token, prepared.plan, lambda: lease_key(token) in held)
    threading.Thread(target=machine.run, name="hbench", daemon=True).start()
    machine.ready.result()
    return {"proof": proof(prepared.plan), "host": host_facts(prepared.plan.parameters.provenance_level)}


def exchange(token: str, work: str) -> Report:
    """`work` is JSON: a list of series, each as positions in the plan."""
    machine = _machines[token]
    return asyncio.run_coroutine_threadsafe(machine.exchange(json.loads(work)), machine.loop).result(SILENT_SECONDS)


def proof(plan: Plan) -> dict[str, Any]:
    """Where two machines give the same, a position means the same attempt with the same inputs on both."""
    engines = {name: plan.equipment.engines[name] for name in plan.parameters.engines}
    return {
        "the code that measures": plan.harness_digest,
        "engines": {
            name: {
                "version": engine.pin.version,
                "sha256": engine.pin.sha256,
                "arguments": list(map(engine.workspace.portable, engine.arguments)),
                "digest": engine.digest,
            }
            for name, engine in engines.items()
        },
        "drivers": {name: record.model_dump(exclude={"compiled"}) for name, record in plan.drivers.items()},
        "tasks": plan.task_digests,
    }


class _Machine:
    """Measures in a thread with an event loop of its own, so that Dask's stays free for heartbeats."""

    def __init__(self, token: str, plan: Plan, leased: Callable[[], bool]) -> None:
        self.ready: Future[None] = Future()
        self._token, self._plan, self._leased = token, plan, leased
        self._positions: dict[str, int] = {}
        self._outcomes: list[tuple[int, str]] = []

    def run(self) -> None:
        try:
            asyncio.run(self._serve())
        except Exception as error:
            if self.ready.done():
                raise
            self.ready.set_exception(error)

    async def _serve(self) -> None:
        parameters = self._plan.parameters
        async with open_rig(self._plan.equipment, parameters.isolation) as rig:
            await rig.identify_all(parameters.engines)
            self.loop, self._station = asyncio.get_running_loop(), Station(rig, parameters.jobs, self._finished)
            self._serving = asyncio.create_task(self._station.serve())
            _machines[self._token] = self
            self.ready.set_result(None)
            while self._leased():
                await asyncio.sleep(_LEASE_CHECK_SECONDS)
            del _machines[self._token]
            self._serving.cancel()
            await asyncio.wait([self._serving])

    def _finished(self, attempt: Attempt, outcome: Outcome) -> None:
        self._outcomes.append((self._positions.pop(attempt.inputs), outcome.model_dump_json()))

    async def exchange(self, work: Sequence[Sequence[int]]) -> Report:
        """Answers before the seats run dry, and asks for what they would start in two reports' time."""
        if self._serving.done() and isinstance(errors := self._serving.exception(), ExceptionGroup):
            raise errors.exceptions[0]
        station, began = self._station, time.monotonic()
        for positions in work:
            attempts = list(map(self._plan.attempt, positions))
            self._positions |= zip((attempt.inputs for attempt in attempts), positions, strict=True)
            station.add(Series(attempts[0].task, attempts[0].engine, attempts))
        waiting, busy = len(station.waiting), bool(self._positions)
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(REPORT_SECONDS):
                while not busy or (len(station.waiting) >= (waiting + 1) // 2 and self._positions):
                    station.changed.clear()
                    await station.changed.wait()
        rate = (waiting - len(station.waiting)) / (time.monotonic() - began)
        wanted = min(int(rate * REPORT_SECONDS * 2), waiting * 2, MAX_WAITING)
        outcomes, self._outcomes = self._outcomes, []
        return outcomes, max(wanted, self._plan.parameters.jobs or cores()) - len(station.waiting)
