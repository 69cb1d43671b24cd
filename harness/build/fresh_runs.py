"""`hbench run`: a run that is measured afresh, or goes on from where it was stopped."""

import contextlib
import itertools
import shlex
import shutil
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from harness.build.cluster import on_cluster, refuse_unusable
from harness.build.describing import describe, why_stale
from harness.build.planning import prepare
from harness.build.presets import is_reserved
from harness.build.resource_rounds import describe_round, measurer_of, round_parameters
from harness.build.running import fill_run, holding
from harness.errors import UsageError
from harness.files import unfinished_writes
from harness.notices import notice
from harness.runner.plan import Plan
from harness.store import runs
from harness.store.rows import Row
from harness.store.runs import Run
from harness.workspace import Workspace, plain_name


def start_run(
    workspace: Workspace, given: Mapping[str, Any], run_id: str | None, scheduler: str | None = None
) -> tuple[Path, Run]:
    refuse_unusable(scheduler, given)
    parameters, baseline = round_parameters(workspace, given)
    refuse_taken(workspace, run_id)
    prepared = prepare(workspace, parameters)
    run = describe_round(prepared, "", baseline) if parameters.resource_profile else describe(prepared, "")
    with new_run(workspace, run_id) as directory:
        run.manifest.run_id = directory.name
        _fill(directory, run, prepared.plan, {}, scheduler, baseline)
    return directory, run


def resume_run(
    workspace: Workspace, given: Mapping[str, Any], run_id: str | None, scheduler: str | None = None
) -> tuple[Path, Run]:
    """`given` holds the parameters that the command names. The others are the run's own."""
    refuse_unusable(scheduler, given)
    directory = runs.find_run(workspace, plain_name("run id", run_id)) if run_id else _last_stopped(workspace)
    refuse_reserved(directory.name)
    with holding(directory):
        stopped = runs.read_run(directory)
        parameters = stopped.manifest.parameters
        for remote in stopped.manifest.remotes.values():
            again = shlex.join([*remote.command, "--resume", "--run-id", directory.name])
            raise UsageError(f"{directory.name} is a remote run. To go on with it: {again}")
        if parameters.resource_profile:
            raise UsageError(f"{directory.name} is a resource round, which is measured in one piece. Start a new one.")
        for name, value in given.items():
            own = getattr(parameters, name)
            if name not in ("jobs", "order") and (set(value) != set(own) if name == "engines" else value != own):
                raise UsageError(
                    f"{directory.name} was started with another {name}: {own}. "
                    f"To go on as it began: hbench run --resume --run-id {directory.name}"
                )
        if stopped.manifest.complete:
            return directory, stopped
        prepared = prepare(workspace, parameters.model_copy(update=given))
        run = describe(prepared, directory.name)
        planned = {attempt.inputs for attempt in prepared.plan.attempts}
        known = {row.inputs: row for row in stopped.rows}
        if known.keys() - planned:
            measured = {(row.task_id, row.engine, row.attempt) for row in stopped.rows if row.inputs not in planned}
            lost = [each for each in prepared.plan.attempts if (each.task.id, each.engine, each.number) in measured]
            causes = "".join(f"\n  {line}" for line in why_stale(stopped, run, lost)) or "\n  tasks were removed"
            raise UsageError(
                f"{directory.name} cannot go on, since its inputs have changed{causes}\n"
                "Restore them, or start a new run under another --run-id."
            )
        run.manifest.started, run.manifest.argv = stopped.manifest.started, stopped.manifest.argv
        for name, engine in run.manifest.engines.items():
            engine.identity = stopped.manifest.engines[name].identity
        notice(f"{directory.name}: {len(known):,} attempts are done, {len(planned) - len(known):,} remain")
        _fill(directory, run, prepared.plan, known, scheduler)
    return directory, run


def refuse_taken(workspace: Workspace, run_id: str | None) -> None:
    if run_id is not None:
        refuse_reserved(plain_name("run id", run_id))
        if _is_taken(workspace.runs / run_id):
            raise _exists(run_id)


@contextlib.contextmanager
def new_run(workspace: Workspace, run_id: str | None) -> Iterator[Path]:
    """Yields a run directory that only this process writes."""
    directory = new_directory(workspace, run_id)
    with holding(directory):
        if _is_taken(directory):
            raise _exists(directory.name)
        try:
            yield directory
        except UsageError:
            if directory.exists() and not _has_rows(directory):
                shutil.rmtree(directory)  # as when an engine would not start
            raise


def _fill(
    directory: Path, run: Run, plan: Plan, known: Mapping[str, Row], scheduler: str | None, baseline: Run | None = None
) -> None:
    measurer = on_cluster(scheduler, run.manifest) if scheduler else measurer_of(run, baseline)
    try:
        fill_run(directory, run, plan, known, measurer=measurer)
    except (KeyboardInterrupt, OSError, UsageError) as error:
        kept = (directory / runs.MANIFEST).exists() and (_has_rows(directory) or not isinstance(error, UsageError))
        if kept and not run.manifest.round:
            options = ["--run-id", directory.name, *(["--scheduler", scheduler] if scheduler else [])]
            notice(f"\nTo go on from here: hbench run --resume {shlex.join(options)}")
        raise


def _has_rows(directory: Path) -> bool:
    return (directory / runs.RESULTS).exists() and (directory / runs.RESULTS).stat().st_size > 0


def _is_taken(directory: Path) -> bool:
    """A run that was killed before it wrote its manifest cannot be resumed, so it leaves its id free."""
    if not directory.is_dir():
        return directory.exists()
    names = {path.name for path in directory.iterdir()} - {path.name for path in unfinished_writes(directory)}
    return bool(names - {runs.TASKS, runs.RESULTS}) or _has_rows(directory)


def refuse_reserved(run_id: str) -> None:
    if is_reserved(run_id):
        raise UsageError(f"The run id {run_id} is reserved for `doit report:…`. Choose another --run-id.")


def _exists(run_id: str) -> UsageError:
    return UsageError(f"The run {run_id} exists. Choose another --run-id, or add --resume if it was stopped.")


def new_directory(workspace: Workspace, run_id: str | None) -> Path:
    workspace.runs.mkdir(parents=True, exist_ok=True)
    stem = datetime.now(UTC).strftime("%Y%m%dT%H%M%SZ")
    for name in [run_id] if run_id else itertools.chain([stem], (f"{stem}.{number}" for number in itertools.count(2))):
        try:
            (workspace.runs / name).mkdir(exist_ok=bool(run_id))
        except FileExistsError:
            continue
        return workspace.runs / name
    raise _exists(str(run_id))


def _last_stopped(workspace: Workspace) -> Path:
    manifests = sorted(workspace.runs.glob(f"*/{runs.MANIFEST}"), key=lambda path: path.stat().st_mtime, reverse=True)
    for directory in (path.parent for path in manifests):
        if not is_reserved(directory.name) and not runs.read_manifest(directory).complete:
            return directory
    raise UsageError("No run was stopped, so there is nothing to resume. Leave out --resume.")
