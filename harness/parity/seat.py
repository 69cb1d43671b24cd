"""One warm worker with its engine, which runs one iteration at a time."""

import asyncio
import contextlib
import os
import time
from collections.abc import Mapping
from typing import Any

from harness.drivers.link import OperationError, WorkerLost
from harness.drivers.worker import Worker
from harness.engines.launch import EngineProcess, LaunchError, launch
from harness.parity.records import Failure, Outcome
from harness.parity.roster import Entrant
from harness.parity.routines import RoutineFile
from harness.processes import reaper
from harness.runner.deadline import Deadline
from harness.runner.rig import Rig

LAUNCH_SECONDS = 60
CLOSE_SECONDS = 5
WHERE_SECONDS = 2


class Failed(Exception):
    def __init__(self, failure: Failure) -> None:
        self.failure = failure


class Seat:
    def __init__(self, rig: Rig, entrant: Entrant, seconds: float, env: Mapping[str, str]) -> None:
        self.entrant = entrant
        self._rig, self._seconds, self._env = rig, seconds, dict(env)
        self._worker: Worker | None = None
        self._process: EngineProcess | None = None
        self._launched = False
        self._loaded: RoutineFile | None = None
        self._groups: set[int] = set()

    async def load(self, routine: RoutineFile) -> dict[str, Any]:
        """Returns the routine's constants. It needs no engine."""
        answer = await self._ask("load", self._seconds, path=str(routine.path), env=self._env)
        if "failure" in answer:
            raise Failed(Failure.model_validate(answer["failure"]))
        return dict(answer["settings"])

    async def iterate(self, routine: RoutineFile, site: str) -> Outcome:
        """The first iteration of a routine on a process is not timed. LaunchError is a fault of the set-up."""
        warm = self._loaded is routine
        try:
            if not self._launched:
                await self._launch()
            if not warm:
                await self.load(routine)
                self._loaded = routine
            await self._ask("open_page", LAUNCH_SECONDS)  # a slow engine must not spend the routine's deadline
            answer = await self._ask("iterate", self._seconds, site=site)
        except Failed as failed:
            await self.stop()
            return Outcome(failure=failed.failure)
        alive, outcome = answer.pop("alive") and self._engine_lives(), Outcome.model_validate(answer)
        if not alive:
            line = outcome.failure.line if outcome.failure else None
            outcome = Outcome(failure=Failure(status="crash", message="the engine exited or hung up", line=line))
        if not (alive and await self._closes_page()):
            await self.stop()
        return outcome if warm else outcome.model_copy(update={"duration_ms": None})

    async def stop(self) -> None:
        worker, process = self._worker, self._process
        self._note_groups()
        self._worker, self._process, self._loaded, self._launched = None, None, None, False
        while self._groups:
            reaper.kill_group(group := self._groups.pop())
            self._rig.nursery.tell(f"-{group}")
        if worker:
            await worker.stop()
        if process:
            await process.child.kill()

    async def _started(self) -> Worker:
        if not self._worker:
            entrant, kind = self.entrant, self.entrant.kind
            how = {"library": entrant.environment.library, "javascript": kind.javascript, "browser": kind.browser}
            try:
                self._worker = await Worker.start(entrant.environment.adapter(), self._rig.nursery)
                await self._worker.perform("connect", how | {"stealth": kind.stealth, "options": entrant.options})
            except (OperationError, WorkerLost) as error:
                raise LaunchError(f"{entrant.name} did not start: {error}") from None
        return self._worker

    async def _launch(self) -> None:
        engine, record = self.entrant.over_cdp, self.entrant.record
        await self._started()
        start = time.perf_counter()
        self._process = await launch(engine, self._rig.nursery, self._rig.http) if engine else None
        ours_ms = (time.perf_counter() - start) * 1000
        try:
            answer = await self._ask("launch", LAUNCH_SECONDS, ws=self._process.ws if self._process else None)
        except Failed as failed:
            if engine:
                raise  # it is up, and cannot finish Playwright's handshake
            raise LaunchError(f"{self.entrant.name} did not start: {failed.failure.message}") from None
        self._launched = True
        self._note_groups()
        if record.launch_ms is None:
            record.driver_ms, record.launch_ms = answer["driver_ms"], ours_ms + answer["launch_ms"]
            record.version = record.version or answer["version"]

    def _note_groups(self) -> None:
        """Playwright starts a browser in a process group of its own, which must not outlive us either."""
        for process in self._worker.child.tree() if self._worker else []:
            with contextlib.suppress(ProcessLookupError):
                if (group := os.getpgid(process.pid)) not in self._groups:
                    self._groups.add(group)
                    self._rig.nursery.tell(f"+{group}")

    def _engine_lives(self) -> bool:
        return not self._process or self._process.child.alive()

    async def _closes_page(self) -> bool:
        try:
            await self._ask("close_page", CLOSE_SECONDS)
        except Failed:
            return False
        return True

    async def _ask(self, op: str, seconds: float, **args: object) -> Any:
        worker = await self._started()
        try:
            async with Deadline(seconds, (self._process or worker).child, worker.child):
                return await worker.perform(op, args)
        except OperationError as error:
            failure = Failure(status="fail", message=str(error))
        except WorkerLost as error:
            failure = Failure(status="crash", message=str(error))
        except TimeoutError:
            message = f"no end after {seconds:g} s"
            failure = Failure(status="timeout", message=message, line=await self._current_line(worker))
        if not self._engine_lives():
            failure = Failure(status="crash", message="the engine exited", line=failure.line)
        elif not worker.child.alive():
            failure = Failure(status="crash", message=f"the worker exited\n{worker.child.last_output}".strip())
        raise Failed(failure)

    @staticmethod
    async def _current_line(worker: Worker) -> int | None:
        with contextlib.suppress(OperationError, WorkerLost, TimeoutError):
            line: int | None = await asyncio.wait_for(worker.perform("where", {}), WHERE_SECONDS)
            return line
        return None
