"""Telling a remote engine's faults from those of the service and the network."""

import dataclasses
import itertools
import math
from collections.abc import Callable, Iterable

from harness.corpus.schema import Definition
from harness.corpus.task import Source
from harness.drivers.catalogue import RAW_CDP
from harness.notices import notice
from harness.remote.seat import RemoteRig, RemoteSeat
from harness.runner.attempt import Try, try_once
from harness.runner.confirm import Confirmer
from harness.runner.measure import Series
from harness.runner.plan import Attempt
from harness.runner.schedule import schedule
from harness.runner.seat import Seat
from harness.runner.slots import Slots
from harness.store.rows import Failure, FirstOutcome, Outcome, Status

MIN_DROPS, MAX_DROPS = 3, 12
GIVE_UP_AFTER = 3
"""Attempts in a row that end in a fault of the service or of the path."""
_CHANCE = 1e-4
_STAYS_OPEN = "a connection that stays open"
_FAULTS = ("rate_limited", "credentials", "transport", "fixtures_path")


def own_task(name: str, **fields: object) -> Source:
    definition = Definition.model_validate({"name": name, "about": name, "deadline_ms": 15_000, **fields})
    return Source(definition, "raw_cdp", "remote", "", built_in=True, fixture=None)


CONTROL = own_task(
    "control",
    page="<!doctype html><title>{word1}</title>",
    steps=[{"op": "goto", "url": "{site}/"}, {"op": "evaluate", "expression": "document.title", "equals": "{word1}"}],
)


def drops_needed(drops: int, tries: int) -> int:
    """How many drops in a row chance does not explain, on a path that dropped `drops` of `tries` for no task's sake."""
    rate = (drops + 1) / (tries + 4)
    return min(MAX_DROPS, max(MIN_DROPS, math.ceil(math.log(_CHANCE) / math.log(rate))))


class Judge:
    """Gives tries whose outcome no refused or dropped connection has decided."""

    def __init__(self, rig: RemoteRig, engine: str) -> None:
        self.rig, self.engine = rig, engine
        self._tries = self._chance_drops = 0

    async def steady_try(self, seat: RemoteSeat, source: Source, seed: str) -> Try:
        """A crash takes drops in a row, then a control that passes, then one more drop."""
        first: Outcome | None = None
        drops, controlled = 0, False
        while True:
            seat.browser = seat.refusal = None
            tried = await try_once(seat, source, seed)
            if refusal := seat.refusal:
                return Try(_as(tried.outcome, "infra", refusal.fault, "a browser", str(refusal)))
            browser = seat.browser
            if not (browser and browser.dropped and tried.outcome.status == "crash"):
                self._tries += drops + 1
                self._chance_drops += drops
                return dataclasses.replace(tried, outcome=_following(tried.outcome, first))
            self.rig.service.after_drop(drops)
            drops += 1
            lost = _as(tried.outcome, "infra", "transport", _STAYS_OPEN, browser.dropped)
            first = first or lost
            if drops < drops_needed(self._chance_drops, self._tries):
                continue
            if source is CONTROL or browser.ended_by_service:
                return Try(lost)
            if controlled:
                seen = f"{browser.dropped}, each time on this task, while a control task passed"
                return Try(_as(lost, "crash", "crash", _STAYS_OPEN, seen))
            async with RemoteSeat(self.rig, RAW_CDP, self.engine) as control:
                if not (controlled := (await try_once(control, CONTROL, seed)).outcome.status == "pass"):
                    return Try(lost)

    async def control(self, seed: str) -> Outcome:
        async with RemoteSeat(self.rig, RAW_CDP, self.engine) as seat:
            return (await self.steady_try(seat, CONTROL, seed)).outcome


def _as(outcome: Outcome, status: Status, kind: str, expected: str, seen: str) -> Outcome:
    step, number = (outcome.failure.step, outcome.failure.step_number) if outcome.failure else ("connect", 0)
    failure = Failure(
        kind=kind,
        origin="host" if status == "infra" else "engine",
        step=step,
        step_number=number,
        expected=expected,
        seen=seen,
    )
    return outcome.model_copy(update={"status": status, "failure": failure})


def _following(outcome: Outcome, lost: Outcome | None) -> Outcome:
    earlier = lost and FirstOutcome(status=lost.status, failure=lost.failure, cause="infra")
    return outcome.model_copy(update={"first_outcome": earlier})


class _RemoteConfirmer(Confirmer):
    def __init__(self, judge: Judge, seat: RemoteSeat, source: Source, slots: Slots) -> None:
        super().__init__(seat, source, slots.quiet_host)
        self._judge, self._remote = judge, seat

    async def _try(self, seed: str, *, fresh: bool) -> Try:
        tried = await self._judge.steady_try(self._remote, self._source, seed)
        if tried.outcome.status in ("pass", "infra", "crash"):
            return tried
        if self._remote.browser and self._remote.browser.asked_twice:
            seen = "the driver opened a second one, which a remote run does not relay"
            return Try(_as(tried.outcome, "infra", "second_connection", "one connection", seen))
        # An unsupported method is the engine's own word. Anything else may come from a broken tunnel.
        if tried.outcome.status != "unsupported" and (failure := (await self._judge.control(seed)).failure):
            kind = failure.kind if failure.kind in _FAULTS else "fixtures_path"
            return Try(_as(tried.outcome, "infra", kind, "a control task that passes", failure.seen))
        # Nothing shows that a service's browser is new.
        return Try(tried.outcome, (*tried.doubts, "used_engine"))


async def measure_remote(
    judge: Judge, attempts: Iterable[Attempt], jobs: int, finished: Callable[[Attempt, Outcome], None]
) -> None:
    """Once the service is given up, the attempts that remain are `infra` without a connection."""
    groups = [list(group) for _, group in itertools.groupby(attempts, lambda each: each.task.id)]
    faults: list[Failure] = []

    async def outcome_of(attempt: Attempt, confirmer: Confirmer) -> Outcome:
        if len(faults) >= GIVE_UP_AFTER:
            untried = Outcome(status="infra", duration_ms=0)
            return _as(untried, "infra", faults[-1].kind, "a browser", f"not tried, after: {faults[-1].seen}")
        outcome = await confirmer.measure(attempt.seed)
        if outcome.failure and outcome.failure.kind in _FAULTS:
            faults.append(outcome.failure)
            if len(faults) == GIVE_UP_AFTER:
                notice(f"Giving up on {judge.engine}: {judge.rig.service.safe(outcome.failure.seen)}")
        else:
            faults.clear()
        return outcome

    async def do(series: Series, seat: Seat, slots: Slots) -> None:
        assert isinstance(seat, RemoteSeat)
        confirmer = _RemoteConfirmer(judge, seat, series.task.source, slots)
        for attempt in series.attempts:
            finished(attempt, await outcome_of(attempt, confirmer))

    await schedule(judge.rig, [Series(group[0].task, judge.engine, group) for group in groups], jobs, do, RemoteSeat)
