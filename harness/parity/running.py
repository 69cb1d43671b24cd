"""A parity run, from its command to its directory."""

import asyncio
import os
import shutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path

from harness.build.describing import now
from harness.build.presets import is_reserved
from harness.errors import UsageError
from harness.files import tree_digest
from harness.notices import notice
from harness.parity import routines
from harness.parity.environments import LOOP, SOURCE
from harness.parity.judging import rows_of
from harness.parity.measuring import Lane, Outcomes, open_lane, takes_part
from harness.parity.records import ORACLE, Manifest, Parameters, ParityRun, write_run
from harness.parity.roster import Roster, assemble
from harness.parity.routines import Routine
from harness.reporting.progress import progress
from harness.reporting.text import printable
from harness.store.host import host_facts
from harness.workspace import PACKAGE, Workspace, plain_name


@dataclass(frozen=True)
class Request:
    routines: Sequence[str] = ()
    engines: Sequence[str] = ()
    env: Sequence[str] = ()
    """The names of the variables that routines may read."""
    parameters: Parameters = field(default_factory=Parameters)


@dataclass(frozen=True)
class _Turn:
    engine: str


def new_directory(workspace: Workspace, run_id: str | None) -> Path:
    """Not yet made: bad input must leave nothing behind."""
    if run_id is None:
        name = "parity-" + now().replace("-", "").replace(":", "")
        return workspace.runs / (f"{name}.{os.getpid()}" if (workspace.runs / name).exists() else name)
    if is_reserved(plain_name("run id", run_id)):
        raise UsageError(f"The run id {run_id} is reserved for `doit report:…`. Choose another --run-id.")
    if (workspace.runs / run_id).exists():
        raise UsageError(f"The run {run_id} exists. Choose another --run-id.")
    return workspace.runs / run_id


def measure(workspace: Workspace, request: Request, directory: Path) -> ParityRun:
    """Refuses bad input before any engine is launched."""
    files = routines.find(workspace, request.routines)
    for name in request.env:
        if name not in os.environ:
            raise UsageError(f"--env {name.partition('=')[0]}: not set. Export the variable, and give its name alone.")
    roster, env = assemble(workspace, request.engines), {name: os.environ[name] for name in request.env}

    async def whole() -> ParityRun:
        async with open_lane(workspace, roster, request.parameters, request.engines, env) as lane:
            loaded = [await lane.load(file) for file in files]
            run = ParityRun(_describe(workspace, directory.name, request.parameters, roster, loaded), [])
            directory.mkdir(parents=True)
            try:
                await _fill(directory, run, lane, loaded)
            except UsageError:
                if not run.manifest.complete and {row.engine for row in run.rows} <= {ORACLE}:
                    shutil.rmtree(directory)  # an engine would not start, so nothing was compared
                raise
            return run

    return asyncio.run(whole())


async def _fill(directory: Path, run: ParityRun, lane: Lane, loaded: Sequence[Routine]) -> None:
    manifest, rounds = run.manifest, lane.parameters.iterations + 1
    for routine in loaded:
        if lane.parameters.live and not routine.live_site:
            notice(printable(f"{routine.shown} has no LIVE_SITE, so its `site` stays local."))
    pairs = [_Turn(name) for each in loaded for name, seat in lane.seats.items() if takes_part(seat.entrant, each)]
    write_run(directory, run)
    with progress(pairs * rounds) as advance:
        for routine in loaded:
            outcomes: Outcomes = {ORACLE: []}
            try:
                await lane.measure(routine, manifest.run_id, outcomes, advance)
            finally:
                run.rows.extend(rows_of(manifest.run_id, routine.name, outcomes, routine.record.compare_steps))
                manifest.engines_skipped |= lane.unstarted
                manifest.engines = {name: each for name, each in manifest.engines.items() if name not in lane.unstarted}
                write_run(directory, run)
    manifest.complete, manifest.finished = True, now()
    write_run(directory, run)


def _describe(
    workspace: Workspace, run_id: str, parameters: Parameters, roster: Roster, loaded: Sequence[Routine]
) -> Manifest:
    return Manifest(
        run_id=run_id,
        started=now(),
        argv=[Path(sys.argv[0]).name, *map(workspace.portable, sys.argv[1:])],
        parameters=parameters,
        harness_version=version("headless-bench"),
        engine_set=roster.engine_set,
        engines={entrant.name: entrant.record for entrant in roster.entrants},
        engines_skipped=roster.skipped,
        routines={routine.name: routine.record for routine in loaded},
        digests={"lane": tree_digest([PACKAGE / "parity"]), "adapter": tree_digest([SOURCE, LOOP])},
        host=host_facts("minimal"),
    )
