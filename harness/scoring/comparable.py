"""A local run and remote ones side by side, on the tasks that all of them can be judged on."""

from collections.abc import Iterator, Sequence

from harness.errors import UsageError
from harness.store.manifest import Manifest
from harness.store.runs import Run


def mixes_local_and_remote(runs: Sequence[Run]) -> bool:
    return len({bool(run.manifest.remotes) for run in runs}) > 1


def side_by_side(runs: Sequence[Run]) -> Run:
    """One run with every engine. A task that one engine cannot be judged on is removed for all, with the reason."""
    runs = sorted(runs, key=lambda run: bool(run.manifest.remotes))
    manifests = [run.manifest for run in runs]
    names = [name for manifest in manifests for name in manifest.engines]
    if twice := [name for name in names if names.count(name) > 1]:
        raise UsageError(f"{twice[0]} is in more than one of these runs. Name one run for each engine.")
    if rounds := [manifest.run_id for manifest in manifests if manifest.round]:
        raise UsageError(f"{rounds[0]} is a resource round, and a remote engine has no such figures. Name another run.")
    digests = [{task.task_id: task.digest for task in run.tasks} for run in runs]
    removed = {task: reason for manifest in manifests for task, reason in manifest.not_comparable.items()}
    for task in sorted({task for own in digests for task in own} - removed.keys()):
        if lacking := [manifest.run_id for manifest, own in zip(manifests, digests, strict=True) if task not in own]:
            removed[task] = f"it is not in the run {lacking[0]}"
        elif len({own[task] for own in digests}) > 1:
            removed[task] = "the task or its fixture differs between the runs"
    if not (tasks := [task for task in runs[0].tasks if task.task_id not in removed]):
        raise UsageError("These runs have no comparable task in common. Give them the same selection and corpus.")
    # More attempts are more chances to fail, so every engine is judged on as many.
    k = min(manifest.parameters.k for manifest in manifests)
    first, last = manifests[0], manifests[-1]
    parameters = {"engines": names, "k": k, "selection": last.parameters.selection}
    joined = {
        "run_id": "+".join(manifest.run_id for manifest in manifests),
        "complete": all(manifest.complete for manifest in manifests),
        "parameters": first.parameters.model_copy(update=parameters),
        "engines": {name: engine for manifest in manifests for name, engine in manifest.engines.items()},
        "subsets_not_run": {name: why for manifest in manifests for name, why in manifest.subsets_not_run.items()},
        "drivers": {name: driver for name, driver in first.drivers.items() if name in last.drivers},
        "inexpressible": last.inexpressible,
        "not_comparable": removed,
        "joined": {name: manifest.run_id for manifest in manifests for name in manifest.engines},
        "caveats": [caveat for other in manifests[1:] for caveat in _caveats(first, other, k)],
    }
    rows = [row for run in runs for row in run.rows if row.task_id not in removed and row.attempt <= k]
    return Run(Joined(**dict(first) | joined), tasks, rows)


class Joined(Manifest):
    """Describes a report, and is never stored."""

    joined: dict[str, str]
    """Each engine's own run."""
    caveats: list[str]


def _caveats(first: Manifest, other: Manifest, k: int) -> Iterator[str]:
    between = f"{first.run_id} and {other.run_id}"
    if first.parameters.k != other.parameters.k:
        yield f"{between} differ in k, so only each task's first {k} count."
    if first.parameters.seed != other.parameters.seed:
        yield f"{between} differ in their seeds."
    if first.digests.get("harness") != other.digests.get("harness"):
        yield f"{between} differ in the code that measures."
    for name, driver in first.drivers.items():
        if name in other.drivers and other.drivers[name].digest != driver.digest:
            yield f"{between} differ in the driver {name}."
