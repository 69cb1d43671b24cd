"""A run directory as one doit target: it measures what the attempt store lacks, and assembles the rest."""

import contextlib
from pathlib import Path

from filelock import FileLock

from harness.build.describing import describe, why_stale
from harness.build.planning import Prepared, prepare
from harness.build.presets import PRESETS
from harness.build.running import fill_run
from harness.errors import NewerFormat, UsageError
from harness.notices import notice
from harness.runner.plan import Plan
from harness.store import runs
from harness.store.attempts import AttemptStore
from harness.store.manifest import Parameters
from harness.store.rows import Row
from harness.store.runs import Run
from harness.workspace import Workspace


def _planned(workspace: Workspace, run_id: str, *, build: bool) -> tuple[Prepared, Run]:
    prepared = prepare(workspace, Parameters.model_validate(PRESETS[run_id][1]), install=False, build=build)
    return prepared, describe(prepared, run_id)


def _earlier(directory: Path) -> Run | None:
    """What the directory says of its inputs, without its rows."""
    try:
        return Run(runs.read_manifest(directory), runs.read_tasks(directory), [])
    except NewerFormat:
        raise
    except UsageError:
        return None


def _stored(store: AttemptStore, plan: Plan, run_id: str) -> dict[str, Row]:
    outcomes = ((attempt, store.get(attempt.inputs)) for attempt in plan.attempts)
    return {attempt.inputs: attempt.row(run_id, outcome, reused=True) for attempt, outcome in outcomes if outcome}


def _causes(before: Run | None, run: Run, plan: Plan, known: dict[str, Row]) -> list[str]:
    missing = [attempt for attempt in plan.attempts if attempt.inputs not in known]
    return list(why_stale(before, run, missing)) or ["no attempt to measure"]


def forecast(workspace: Workspace, run_id: str) -> list[str]:
    """What a build would measure, as far as that can be told without building anything."""
    with contextlib.suppress(UsageError), AttemptStore(workspace) as store:
        prepared, run = _planned(workspace, run_id, build=False)
        return _causes(_earlier(workspace.runs / run_id), run, prepared.plan, _stored(store, prepared.plan, run_id))
    return []


def build_run(workspace: Workspace, run_id: str) -> int:
    """Return the number of `infra` rows, which the next build tries again."""
    prepared, run = _planned(workspace, run_id, build=True)
    directory, plan = workspace.runs / run_id, prepared.plan
    # A second build of the same run waits, and then finds it done.
    with FileLock(workspace.artifacts / f"run-{run_id}.lock"), AttemptStore(workspace) as store:
        before = _earlier(directory)
        complete = bool(before and before.manifest.complete)
        same_plan = bool(before and before.manifest.digests.get("plan") == run.manifest.digests["plan"])
        if complete and same_plan and not runs.edited_files(directory) and not _infra(runs.read_run(directory)):
            notice(f"{run_id}: nothing that it depends on has changed")
            return 0
        known = _stored(store, plan, run_id)
        for line in _causes(before, run, plan, known):
            notice(f"{run_id}: {line}")
        if before and complete and not same_plan:
            kept = runs.set_aside(directory, before.manifest.digests.get("plan", "")[:12])
            notice(f"{run_id}: the run before is kept as {workspace.show(kept)}")
        for engine in run.manifest.engines.values():
            engine.identity = store.identity(engine.digest)
        directory.mkdir(parents=True, exist_ok=True)

        def identified() -> None:
            for engine in run.manifest.engines.values():
                store.put_identity(engine.digest, engine.identity)

        fill_run(directory, run, plan, known, lambda attempt, outcome: store.put(attempt.inputs, outcome), identified)
    return _infra(run)


def _infra(run: Run) -> int:
    return sum(row.measured == "infra" for row in run.rows)
