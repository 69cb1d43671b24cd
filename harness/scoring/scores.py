"""The one function from rows to scores. docs/scoring.md states its rules."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal

from harness.documents import Model, Stored
from harness.engines.catalogue import CHROME, ROSTER
from harness.store.manifest import Manifest, TaskRecord
from harness.store.rows import Row
from harness.store.runs import Run

Verdict = Literal["pass", "flaky", "fail", "infra", "incomplete"]
Verdicts = dict[str, dict[str, Verdict]]
"""By engine, then by task."""

MAX_INFRA_SHARE = 0.01
AXES = {"layer": "layer", "subset": "subset_id", "driver": "driver", "family": "family"}


class Tally(Model):
    passed: int = 0
    total: int = 0

    @property
    def rate(self) -> float | None:
        return self.passed / self.total if self.total else None


class EngineScores(Model):
    role: Literal["candidate", "reference"]
    scored: bool
    """False where the figures are only observed pass rates."""
    overall: Tally
    axes: dict[str, dict[str, Tally]]
    capabilities: Tally
    capability_verdicts: dict[str, Literal["pass", "fail", "missing"]]
    statuses: dict[str, int]
    flaky: list[str]
    passed_on_confirmation: dict[str, int]
    """Attempts that failed first and then passed twice, by the cause that was removed."""


class Scores(Stored):
    run_id: str
    formal: bool
    not_formal_because: list[str]
    selection: str
    tasks: int
    excluded: dict[str, Literal["infra", "chrome_gate", "incomplete"]]
    """Tasks that leave every engine's denominator."""
    chrome_fails: list[str]
    engines: dict[str, EngineScores]


def task_verdict(attempts: Sequence[Row], k: int) -> Verdict:
    """A task passes only if every attempt does, so instability costs an engine the point."""
    statuses = [row.measured for row in attempts]
    if "infra" in statuses:
        return "infra"
    if sorted(row.attempt for row in attempts) != list(range(1, k + 1)):
        return "incomplete"
    return "pass" if statuses.count("pass") == k else "flaky" if "pass" in statuses else "fail"


def verdicts_of(run: Run) -> Verdicts:
    attempts: dict[tuple[str, str], list[Row]] = defaultdict(list)
    for row in run.rows:
        attempts[row.engine, row.task_id].append(row)
    k = run.manifest.parameters.k
    return {
        engine: {task.task_id: task_verdict(attempts[engine, task.task_id], k) for task in run.tasks}
        for engine in run.manifest.engines
    }


def score(run: Run) -> Scores:
    manifest, verdicts = run.manifest, verdicts_of(run)
    chrome_fails = [task for task, verdict in verdicts.get(CHROME, {}).items() if verdict in ("fail", "flaky")]
    excluded: dict[str, Literal["infra", "chrome_gate", "incomplete"]] = {}
    if manifest.parameters.chrome_baseline == "required":
        excluded |= dict.fromkeys(chrome_fails, "chrome_gate")
    for reason in ("incomplete", "infra"):
        excluded |= {task: reason for own in verdicts.values() for task, verdict in own.items() if verdict == reason}
    obstacles = list(_obstacles(manifest, Counter(excluded.values()), len(run.tasks)))
    counted = [task for task in run.tasks if task.task_id not in excluded]
    selection = " ".join(manifest.parameters.selection.arguments())
    return Scores(
        run_id=manifest.run_id,
        formal=not obstacles,
        not_formal_because=obstacles,
        selection=selection or "the whole corpus",
        tasks=len(run.tasks),
        excluded=dict(sorted(excluded.items())),
        chrome_fails=chrome_fails,
        engines={name: _engine_scores(run, name, counted, verdicts[name], not obstacles) for name in manifest.engines},
    )


def derive(run: Run, scores: Scores) -> None:
    """Set the fields of each row that depend on the run as a whole."""
    for row in run.rows:
        gated = scores.excluded.get(row.task_id) == "chrome_gate" and row.engine != CHROME
        row.status, row.measured_status = ("chrome_gate_fail", row.measured) if gated else (row.measured, None)
        row.score_included = scores.engines[row.engine].scored and row.task_id not in scores.excluded


def _obstacles(manifest: Manifest, excluded: Mapping[str, int], tasks: int) -> Iterable[str]:
    if shard := manifest.parameters.shard:
        yield f"it is shard {shard[0]} of {shard[1]}"
    if not manifest.complete or (excluded["incomplete"] and not shard):
        yield "the run is incomplete"
    if manifest.round:
        yield "it is a resource round"
    if manifest.remotes:
        yield f"a remote engine has no pin ({', '.join(manifest.remotes)})"
    elif absent := [name for name in ROSTER if name not in manifest.engines]:
        yield f"the roster lacks {', '.join(absent)}"
    if manifest.subsets_not_run:
        yield f"not run: {', '.join(manifest.subsets_not_run)}"
    if excluded["infra"] > MAX_INFRA_SHARE * tasks:
        yield f"{excluded['infra']} of {tasks} tasks are infra, which is over {MAX_INFRA_SHARE:.0%}"


def _engine_scores(
    run: Run, engine: str, tasks: Sequence[TaskRecord], verdicts: Mapping[str, Verdict], formal: bool
) -> EngineScores:
    def tally(group: Sequence[TaskRecord]) -> Tally:
        return Tally(passed=sum(verdicts[task.task_id] == "pass" for task in group), total=len(group))

    def tallies(field: str) -> dict[str, Tally]:
        groups = defaultdict(list)
        for task in tasks:
            groups[getattr(task, field)].append(task)
        return {name: tally(groups[name]) for name in sorted(filter(None, groups))}

    probes = tallies("capability")
    capabilities = {name: _capability(probes.get(name), size) for name, size in run.manifest.capabilities.items()}
    counts = Counter(capabilities.values())
    rows = [row for row in run.rows if row.engine == engine]
    recovered = Counter(row.first_outcome.cause for row in rows if row.first_outcome and row.measured == "pass")
    return EngineScores(
        role="reference" if engine == CHROME else "candidate",
        scored=formal and (engine != CHROME or run.manifest.parameters.score_mode == "independent"),
        overall=tally(tasks),
        axes={axis: tallies(field) for axis, field in AXES.items()} | {"capability": probes},
        capabilities=Tally(passed=counts["pass"], total=counts["pass"] + counts["fail"]),
        capability_verdicts=capabilities,
        statuses=dict(sorted(Counter(row.measured for row in rows).items())),
        flaky=[task.task_id for task in tasks if verdicts[task.task_id] == "flaky"],
        passed_on_confirmation=dict(sorted(recovered.items())),
    )


def _capability(probes: Tally | None, size: int) -> Literal["pass", "fail", "missing"]:
    if probes is None or probes.total < size:
        return "missing"
    return "pass" if probes.passed == size else "fail"
