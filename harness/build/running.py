"""Filling a run directory: measuring what is not known yet, and assembling the whole."""

import asyncio
import contextlib
import fcntl
import os
from collections.abc import Awaitable, Callable, Iterator, Mapping
from pathlib import Path

from harness.build.assembling import assemble
from harness.build.describing import now
from harness.errors import UsageError
from harness.files import unfinished_writes
from harness.reporting.progress import progress
from harness.resources.telemetry import watching
from harness.runner.measure import measure
from harness.runner.plan import Attempt, Attempts, Plan
from harness.runner.rig import Rig, open_rig
from harness.store import runs
from harness.store.manifest import Parameters
from harness.store.rows import Outcome, Row
from harness.store.runs import Run

Measurer = Callable[[Rig, Attempts, Parameters, Callable[[Attempt, Outcome], None]], Awaitable[None]]


@contextlib.contextmanager
def holding(directory: Path) -> Iterator[None]:
    """One process at a time writes a run. The kernel lets go of the lock when its holder dies."""
    descriptor = os.open(directory, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UsageError(f"Another process is writing the run {directory.name}. Wait for it to end.") from None
        yield
    finally:
        os.close(descriptor)


def fill_run(
    directory: Path,
    run: Run,
    plan: Plan,
    known: Mapping[str, Row],
    keep: Callable[[Attempt, Outcome], None] = lambda *_: None,
    identified: Callable[[], None] = lambda: None,
    measurer: Measurer = measure,
    hold_rows: bool = True,
) -> None:
    """`known` holds rows by their inputs. `keep` hears of each new outcome before its row is written.

    Rows stay on disk until the run is complete. With `hold_rows` they are then read into `run`.
    """
    manifest = run.manifest
    rows = (known[attempt.inputs] for attempt in (plan.attempts if known else ()) if attempt.inputs in known)
    missing = plan.attempts.without(known)
    for path in unfinished_writes(directory):
        path.unlink()
    if (directory / runs.MANIFEST).exists():
        runs.write_manifest(directory, manifest)  # so that a kill never leaves these rows marked as complete
    runs.write_lines(directory / runs.TASKS, run.tasks)
    runs.write_lines(directory / runs.RESULTS, rows)
    runs.write_manifest(directory, manifest)
    for name in (runs.SCORES, runs.SCORECARD):
        (directory / name).unlink(missing_ok=True)

    async def measure_missing() -> None:
        async with open_rig(plan.equipment, plan.parameters.isolation) as rig:
            await rig.identify_all(list(dict.fromkeys(attempt.engine for attempt in missing)))
            for name, identity in rig.identities.items():
                manifest.engines[name].identity = identity.names
            identified()
            runs.write_manifest(directory, manifest)
            with runs.appending(directory / runs.RESULTS) as append, progress(missing) as advance:

                def finished(attempt: Attempt, outcome: Outcome) -> None:
                    keep(attempt, outcome)
                    append(attempt.row(manifest.run_id, outcome))
                    advance(attempt.engine, outcome.status)

                watched = manifest.parameters.host_telemetry == "on"
                async with watching(rig.nursery, manifest) if watched else contextlib.nullcontext():
                    await measurer(rig, missing, plan.parameters, finished)

    if missing:
        asyncio.run(measure_missing())
    manifest.finished = now()
    assemble(directory, run)
    if hold_rows:
        run.rows[:] = runs.read_rows(directory)
