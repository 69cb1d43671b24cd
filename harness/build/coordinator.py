"""Handing a run's attempts to the workers of a Dask cluster, and keeping each outcome once.

Every Dask task is tied to one worker. Dask knows neither which workers have proved their pins nor which drivers they
have warm, so it carries the messages and tells who is there, and the backlog decides who gets what.
"""

import asyncio
import contextlib
import json
import logging
import secrets
import time
from collections import Counter
from collections.abc import AsyncIterator, Callable
from typing import Any

from distributed import Client

from harness.build import machine
from harness.build.backlog import MAX_LOSSES, Backlog
from harness.build.describing import add_machine, differences
from harness.errors import UsageError
from harness.notices import notice
from harness.reporting.text import counted, visible, visible_lines
from harness.runner.plan import Attempt, Attempts
from harness.runner.rig import Rig
from harness.store.manifest import Manifest, Parameters
from harness.store.rows import Failure, Outcome

NO_WORKER_SECONDS = 300
MAX_HOST_FAULTS = 10
"""In a row, on one machine. A broken machine fails fast, and would otherwise draw most of the run to itself."""
_MAX_JOINS = 5
_LOOK_SECONDS = 0.25
_GIVEN_UP = Failure(
    kind="machine_lost",
    origin="host",
    step="set-up",
    step_number=0,
    expected="a machine that outlives the attempt",
    seen=f"{MAX_LOSSES} were lost while they held it",
)


class _Refused(Exception):
    """This worker gets no more work."""


class Coordinator:
    def __init__(self, address: str, manifest: Manifest) -> None:
        self._address = address
        self._manifest = manifest
        self._refused: dict[str, str] = {}
        self._joins: Counter[str] = Counter()

    async def measure(
        self, rig: Rig, attempts: Attempts, parameters: Parameters, finished: Callable[[Attempt, Outcome], None]
    ) -> None:
        self._plan, self._finished = attempts.plan, finished
        self._backlog = Backlog(attempts, parameters.order)
        self._proof = machine.proof(self._plan)
        # A worker may be able to run a subset that this machine cannot, and that the run therefore leaves out.
        asked = parameters.model_copy(deep=True)
        asked.selection.subsets = sorted({task.subset for task in self._plan.tasks})
        self._asked = asked.model_dump_json()
        tending: dict[str, asyncio.Task[None]] = {}
        async with self._connected():
            try:
                await self._follow_workers(tending)
            finally:
                for task in tending.values():
                    task.cancel()
                await asyncio.gather(*tending.values(), return_exceptions=True)

    @contextlib.asynccontextmanager
    async def _connected(self) -> AsyncIterator[None]:
        # It logs a traceback for each fault that is reported here in words.
        logging.getLogger("distributed.client").setLevel(logging.CRITICAL)
        self._client = Client(self._address, asynchronous=True, set_as_default=False)
        try:
            await self._client
        except (OSError, TypeError) as error:  # TypeError: a tls:// address, and no certificates in Dask's settings
            raise UsageError(
                f"--scheduler {self._address}: {visible(error)}. Start `dask scheduler` there, or correct the address."
            ) from None
        try:
            yield
        finally:
            await self._client.close()

    async def _follow_workers(self, tending: dict[str, asyncio.Task[None]]) -> None:
        unattended_since = None
        while self._backlog.unfinished:
            present = await self._workers()
            for worker, task in list(tending.items()):
                if task.done():
                    tending.pop(worker).result()
                elif worker not in present:
                    task.cancel()
                    await asyncio.wait([tending.pop(worker)])
                    self._lose(worker, "it left the cluster")
            for worker in present - tending.keys() - self._refused.keys():
                tending[worker] = asyncio.create_task(self._tend(worker))
            if tending:
                unattended_since = None
                await asyncio.wait(tending.values(), timeout=_LOOK_SECONDS, return_when=asyncio.FIRST_COMPLETED)
            elif self._backlog.unfinished:
                unattended_since = unattended_since or self._begin_to_wait(present)
                if time.monotonic() > unattended_since + NO_WORKER_SECONDS:
                    raise UsageError(f"No worker came in {NO_WORKER_SECONDS} s. To start one: {self._how_to_start}")
                await asyncio.sleep(_LOOK_SECONDS)
        for task in filter(asyncio.Task.done, tending.values()):
            task.result()  # the last row, too, may have met a full disk

    @property
    def _how_to_start(self) -> str:
        return f"dask worker {self._address} --nworkers 1"

    def _begin_to_wait(self, present: set[str]) -> float:
        if present and self._refused.keys() == self._joins.keys():
            raise UsageError(f"Every worker was refused, such as {next(iter(self._refused.values()))}")
        notice(f"Waiting for a worker. To start one: {self._how_to_start}")
        return time.monotonic()

    async def _workers(self) -> set[str]:
        with contextlib.suppress(OSError):
            if self._client.status == "running":
                return set(await self._client.nthreads())
        raise UsageError(f"The scheduler at {self._address} was lost. Start it and its workers again.")

    async def _tend(self, worker: str) -> None:
        self._joins[worker] += 1
        token = secrets.token_hex(8)
        lease = self._client.submit(len, token, key=machine.lease_key(token), workers=[worker])
        try:
            await self._admit(worker, token, lease)
            await self._feed(worker, token)
        except _Refused as why:
            self._refused[worker] = f"{visible(worker)}: {visible_lines(str(why))}"
            notice(f"Refused {self._refused[worker]}")
            self._lose(worker, "it was refused")
        finally:
            lease.release()

    async def _call(self, worker: str, function: Callable[..., Any], *arguments: object) -> Any:
        future = self._client.submit(function, *arguments, workers=[worker], pure=False)
        try:
            return await future
        finally:
            future.release()

    async def _admit(self, worker: str, token: str, lease: Any) -> None:
        try:
            await lease
            joined = await self._call(worker, machine.join, token, self._asked)
        except (UsageError, OSError) as error:
            raise _Refused(f"on its machine, {error}") from None
        except Exception as error:
            raise _Refused(
                f"{type(error).__name__}: {error}\n"
                "The scheduler and each worker need this release of headless-bench[cluster], on this version of Python."
            ) from None
        if lines := differences(self._proof, joined["proof"]):
            remedy = "Start it in a workspace with the same tasks and pins, from the same release."
            raise _Refused("\n".join(["its inputs differ (here against there)", *lines, remedy]))
        if self._joins[worker] == 1:
            add_machine(self._manifest, joined["host"])
        notice(f"{visible(worker)} has the same pins and digests, and joins")

    async def _feed(self, worker: str, token: str) -> None:
        room, host_faults = 1, 0
        while self._backlog.unfinished:
            work = self._backlog.take(worker, room)
            try:
                async with asyncio.timeout(machine.SILENT_SECONDS):
                    # As one opaque value, since Dask would search a list for tasks.
                    outcomes, room = await self._call(
                        worker, machine.exchange, token, json.dumps(list(map(list, work)))
                    )
            except Exception as error:
                why = "it fell silent" if isinstance(error, TimeoutError) else f"{type(error).__name__}: {error}"
                if self._joins[worker] >= _MAX_JOINS:
                    raise _Refused(f"it was lost {_MAX_JOINS} times, the last because {why}") from None
                self._lose(worker, why)
                return
            for position, text in outcomes:
                outcome = Outcome.model_validate_json(text)
                self._backlog.finish(worker, position)
                self._finished(self._plan.attempt(position), outcome)
                fault = outcome.failure if outcome.failure and outcome.failure.origin == "host" else None
                host_faults = host_faults + 1 if fault else 0
                if fault and host_faults == MAX_HOST_FAULTS:
                    raise _Refused(f"its host broke {MAX_HOST_FAULTS} attempts in a row: {fault.seen}")

    def _lose(self, worker: str, why: str) -> None:
        if held := self._backlog.held_by(worker):
            notice(f"Lost {visible(worker)}: {visible(why)}. {counted(held, 'attempt')} will run again.")
        for position in self._backlog.lose(worker):
            self._finished(self._plan.attempt(position), Outcome(status="infra", duration_ms=0, failure=_GIVEN_UP))
