"""Repeating a non-pass when something other than the task may have caused it."""

import contextlib
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager

from harness.corpus.task import Source
from harness.engines.catalogue import CHROME
from harness.engines.launch import LaunchError
from harness.runner.attempt import Try, try_once
from harness.runner.seat import Seat
from harness.store.rows import Cause, FirstOutcome, Outcome


class Confirmer:
    """Measures the attempts of one task on one engine."""

    def __init__(self, seat: Seat, source: Source, quiet_host: Callable[[], AbstractAsyncContextManager[None]]) -> None:
        self._seat = seat
        self._source = source
        self._quiet_host = quiet_host
        self._engines_fault = False

    async def measure(self, seed: str) -> Outcome:
        first = await self._try(seed, fresh=False)
        if first.outcome.status != "infra":
            return await self._confirmed(first, seed)
        again = await self._confirmed(await self._afresh(seed), seed)
        return _after(again, first, "infra")

    async def _confirmed(self, first: Try, seed: str) -> Outcome:
        if first.outcome.status in ("pass", "infra") or self._engines_fault:
            return first.outcome
        if not first.doubts:
            self._engines_fault = True
            return first.outcome
        async with self._quiet_host() if "starved_host" in first.doubts else contextlib.nullcontext():
            last = await self._afresh(seed)
            recurred = last.outcome.status != "pass"
            if not recurred:
                last = await self._afresh(seed)
        if "starved_host" in last.doubts and "starved_host" not in first.doubts:
            return _after(await self._confirmed(last, seed), first, first.doubts[0])
        outcome = last.outcome
        if "lost_worker" in last.doubts and not await self._chrome_passes(seed):
            assert outcome.failure
            failure = outcome.failure.model_copy(update={"kind": "worker_lost", "origin": "driver"})
            outcome = outcome.model_copy(update={"status": "infra", "failure": failure})
        self._engines_fault = recurred and outcome.status != "infra"
        return _after(outcome, first, first.doubts[0])

    async def _afresh(self, seed: str) -> Try:
        return await self._try(seed, fresh=True)

    async def _try(self, seed: str, *, fresh: bool) -> Try:
        return await try_once(self._seat, self._source, seed, fresh=fresh)

    async def _chrome_passes(self, seed: str) -> bool:
        """A worker that is lost on this engine and not on Chrome was lost through this engine."""
        rig = self._seat.rig
        if self._seat.engine == CHROME or CHROME not in rig.equipment.engines:
            return False
        try:
            await rig.identify(CHROME)
        except LaunchError:
            return False
        async with Seat(rig, self._seat.driver, CHROME) as control:
            return (await try_once(control, self._source, seed)).outcome.status == "pass"


def _after(outcome: Outcome, first: Try, cause: Cause) -> Outcome:
    earlier = FirstOutcome(status=first.outcome.status, failure=first.outcome.failure, cause=cause)
    return outcome.model_copy(update={"first_outcome": earlier})
