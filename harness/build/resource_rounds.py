"""Setting up a resource round, and building the pair that `doit report:resources` reports."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from filelock import FileLock

from harness.build.describing import describe
from harness.build.planning import Prepared, prepare
from harness.build.presets import RESOURCE_ROUND, RESOURCE_RUNS
from harness.build.running import fill_run
from harness.errors import NewerFormat, UsageError
from harness.files import tree_digest
from harness.notices import notice
from harness.resources.rounds import RoundMeasurer
from harness.runner.measure import measure
from harness.scoring.eligibility import MIN_K, mismatches
from harness.store import runs
from harness.store.manifest import Parameters, Round
from harness.store.runs import Run
from harness.workspace import PACKAGE, Workspace

_DEFAULTS = {"k": MIN_K, "jobs": 1, "score_mode": "independent"}
_PROFILER_DEFAULTS = {"resource_max_observer_effect_pct": 10, "resource_sample_interval_ms": 25, "resource_pages": 500}
_BASELINE = "resource_calibration_baseline"


def round_parameters(workspace: Workspace, given: Mapping[str, Any]) -> tuple[Parameters, Run | None]:
    """The parameters of any run, and its round A. What round B does not name, it takes from round A."""
    profile = given.get("resource_profile")
    for name in [_BASELINE, *_PROFILER_DEFAULTS]:
        if name in given and profile != "engine":
            raise UsageError(f"--{name.replace('_', '-')} is for round B. Add --resource-profile engine.")
    if not profile:
        return Parameters.model_validate(given), None
    for name in ("jobs", "order", "shard"):
        if given.get(name, _DEFAULTS.get(name)) != _DEFAULTS.get(name):
            raise UsageError(f"A resource round takes every task in turn, one attempt at a time. Leave out --{name}.")
    if profile == "baseline":
        return Parameters.model_validate({**_DEFAULTS, **given}), None
    baseline = _round_a(workspace, given.get(_BASELINE))
    inherited = dict(baseline.manifest.parameters) | _PROFILER_DEFAULTS
    return Parameters.model_validate({**inherited, **given, _BASELINE: baseline.manifest.run_id}), baseline


def _round_a(workspace: Workspace, name: str | None) -> Run:
    remedy = "Make round A with --resource-profile baseline, and name it in --resource-calibration-baseline."
    if name is None:
        raise UsageError(f"--resource-profile engine is calibrated against a round A. {remedy}")
    directory = runs.find_run(workspace, name)
    manifest = runs.read_manifest(directory)
    where = f"{directory.name}/{runs.MANIFEST}"
    if manifest.parameters.resource_profile != "baseline":
        raise UsageError(f"{where}: parameters.resource_profile is not baseline. {remedy}")
    if not manifest.complete:
        raise UsageError(f"{where}: complete is false. {remedy}")
    if edited := runs.edited_files(directory):
        raise UsageError(f"{directory.name}/{edited[0]}: was edited after the run. {remedy}")
    return runs.read_run(directory)


def describe_round(prepared: Prepared, run_id: str, baseline: Run | None) -> Run:
    run = describe(prepared, run_id)
    run.manifest.digests["profiler"] = tree_digest([PACKAGE / "resources"])
    run.manifest.round = Round(baseline=baseline.manifest if baseline else None)
    if baseline and (differing := mismatches(baseline.manifest, run.manifest)):
        lines = "".join(f"\n  {line}" for line in differing)
        raise UsageError(f"Round A does not match this round:{lines}\nRestore that, or make a new round A.")
    return run


def measurer_of(run: Run, baseline: Run | None) -> Callable[..., Awaitable[None]]:
    if not run.manifest.round:
        return measure
    return RoundMeasurer(run.manifest.round, {row.inputs: row for row in baseline.rows} if baseline else {})


def _why_stale(workspace: Workspace, planned: Run) -> list[str]:
    reasons: list[str] = []
    for directory in (workspace.runs / run_id for run_id in RESOURCE_RUNS):
        try:
            manifest = runs.read_manifest(directory)
        except NewerFormat:
            raise
        except UsageError:
            return ["not measured yet"]
        if not manifest.complete or runs.edited_files(directory):
            return [f"{directory.name} is incomplete or was edited"]
        reasons = reasons or mismatches(manifest, planned.manifest)
    return reasons


def build_pair(workspace: Workspace) -> None:
    """The two rounds are one unit: both run again, or neither does."""
    first, second = RESOURCE_RUNS
    with FileLock(workspace.artifacts / f"run-{second}.lock"):
        parameters, _ = round_parameters(workspace, RESOURCE_ROUND | {"resource_profile": "baseline"})
        planned = describe_round(prepare(workspace, parameters, install=False), first, None)
        if not (reasons := _why_stale(workspace, planned)):
            notice(f"{second}: nothing that affects measuring has changed")
            return
        notice("\n".join(f"{second}: {reason}" for reason in reasons))
        for directory in (workspace.runs / run_id for run_id in RESOURCE_RUNS):
            if (directory / runs.MANIFEST).is_file():
                kept = runs.set_aside(directory, tree_digest([directory / runs.MANIFEST])[:12])
                notice(f"{second}: the round before is kept as {workspace.show(kept)}")
        _build(workspace, first, {"resource_profile": "baseline"})
        _build(workspace, second, {"resource_profile": "engine", _BASELINE: first})


def _build(workspace: Workspace, run_id: str, given: dict[str, Any]) -> None:
    parameters, baseline = round_parameters(workspace, RESOURCE_ROUND | given)
    prepared, directory = prepare(workspace, parameters, install=False), workspace.runs / run_id
    run = describe_round(prepared, run_id, baseline)
    notice(f"{run_id}: round {'B' if baseline else 'A'}, {len(prepared.plan.attempts):,} attempts")
    directory.mkdir(parents=True, exist_ok=True)
    fill_run(directory, run, prepared.plan, {}, measurer=measurer_of(run, baseline))
