"""Running routines on engines, one iteration at a time and in turns."""

import asyncio
import contextlib
import json
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from dataclasses import dataclass, field

from harness.build.adapters import fixture_packages
from harness.build.toolchains import BuildError
from harness.engines.launch import LaunchError
from harness.errors import UsageError
from harness.parity.records import ORACLE, Failure, Outcome, Parameters
from harness.parity.roster import Entrant, Roster
from harness.parity.routines import Routine, RoutineFile, settle
from harness.parity.seat import Failed, Seat
from harness.reporting.text import visible_lines
from harness.runner.rig import Equipment, Rig, open_rig
from harness.site.server import Site
from harness.store.manifest import Absence
from harness.workspace import Workspace

GIVE_UP_AFTER = 2
"""So many failures in a row end an engine's turns, if each can cost a deadline or a launch."""

Outcomes = dict[str, list[Outcome]]


def takes_part(entrant: Entrant, routine: Routine) -> bool:
    return entrant.kind.javascript or not routine.record.requires_js


def turns(names: Sequence[str], number: int) -> list[str]:
    """Each round starts one engine later, and every other cycle runs backwards: none keeps a place or a neighbour."""
    cycle, start = divmod(number, len(names))
    order = [*names[start:], *names[:start]]
    return order[::-1] if cycle % 2 and len(names) > 2 else order


def _given_up(outcomes: Sequence[Outcome]) -> bool:
    """A failure with no line came before the routine: the engine gave Playwright no connection or no page."""
    last = [each.failure for each in outcomes[-GIVE_UP_AFTER:] if each.failure]
    return sum(each.status in ("timeout", "crash") or not each.line for each in last) == GIVE_UP_AFTER


@dataclass
class Lane:
    rig: Rig
    parameters: Parameters
    seats: dict[str, Seat]
    required: Sequence[str]
    """The engines without which the run must not go on."""
    unstarted: dict[str, Absence] = field(default_factory=dict)

    async def load(self, file: RoutineFile) -> Routine:
        workspace = self.rig.equipment.workspace
        try:
            routine = settle(workspace, file, await self.seats[ORACLE].load(file), live=self.parameters.live)
            if routine.source.packages:
                fixture_packages(workspace).obtain()
        except Failed as failed:
            where = file.shown + (f":{failed.failure.line}" if failed.failure.line else "")
            raise UsageError(visible_lines(f"{where}: the routine does not load: {failed.failure.message}")) from None
        except BuildError as error:
            raise UsageError(f"{file.shown}: its fixture: {error}\nTo try again: hbench doit packages") from None
        except LaunchError as error:
            raise UsageError(self._unstarted(ORACLE, error).reason) from None
        return routine

    async def measure(
        self, routine: Routine, seed: str, outcomes: Outcomes, advance: Callable[[str, str], None]
    ) -> None:
        """Fills `outcomes` as it goes, so that an interrupt loses none. Round 0 is the warm-up, led by the oracle."""
        names = [name for name, seat in self.seats.items() if takes_part(seat.entrant, routine)]
        # One site for all, so that an address reads the same everywhere. A new context keeps iterations apart.
        async with Site(routine.source, seed, self.rig.equipment.packages, self.rig.nursery) as site:
            for number in range(self.parameters.iterations + 1):
                for name in turns(names, number):
                    if name in self.unstarted or _given_up(outcomes.get(name, [])):
                        continue
                    if outcome := await self.iterate(name, routine, site):
                        outcomes.setdefault(name, []).append(outcome)
                        advance(name, outcome.failure.status if outcome.failure else "ran")
                        if name == ORACLE and outcome.failure:
                            return

    async def iterate(self, name: str, routine: Routine, site: Site) -> Outcome | None:
        seat = self.seats[name]
        try:
            outcome = await seat.iterate(routine, routine.live_site or site["site"])
        except LaunchError as error:
            await seat.stop()
            if seat.entrant.record.launch_ms is not None and name != ORACLE:
                return Outcome(failure=Failure(status="crash", message=self.rig.scrub(str(error))))
            absence = self.unstarted[name] = self._unstarted(name, error)
            if name in self.required:
                raise UsageError(f"{absence.reason}\nTo fix it: {absence.remedy}") from None
            return None
        if site.fault:
            raise site.fault
        site.record.requests.clear()
        text = self.rig.scrub(site.generalise(json.dumps(outcome.model_dump(), ensure_ascii=False)))
        return Outcome.model_validate(json.loads(text.replace(f"{routine.path}", routine.path.name)))

    def _unstarted(self, name: str, error: LaunchError) -> Absence:
        entrant = self.seats[name].entrant
        engine = entrant.over_cdp.name if entrant.over_cdp else "chrome" if entrant.kind.browser == "chromium" else None
        python = self.rig.equipment.workspace.show(entrant.environment.python)
        if engine:
            remedy = f"hbench engines add {engine} --binary PATH"
        elif entrant.kind.browser:
            remedy = f"{python} -m playwright install --with-deps {name}"
        else:
            remedy = f"rm -r {python.removesuffix('/bin/python')} && hbench parity --install {name}"
        return Absence(reason=visible_lines(self.rig.scrub(str(error)).strip()[:1500]), remedy=remedy)


@contextlib.asynccontextmanager
async def open_lane(
    workspace: Workspace, roster: Roster, parameters: Parameters, named: Sequence[str], env: Mapping[str, str]
) -> AsyncIterator[Lane]:
    async with open_rig(Equipment(workspace, {}, {}, fixture_packages(workspace).modules)) as rig:
        seats = {each.name: Seat(rig, each, parameters.deadline_seconds, env) for each in roster.entrants}
        try:
            yield Lane(rig, parameters, seats, [ORACLE, *named])
        finally:
            await asyncio.gather(*(seat.stop() for seat in seats.values()))
