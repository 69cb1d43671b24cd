"""How runs differ: first in their inputs, then in their results."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Literal

from harness.scoring.results import Result, results_of
from harness.scoring.scores import Tally
from harness.store.manifest import Manifest
from harness.store.runs import Run

Kind = Literal["regression", "fix", "flaky", "failing otherwise", "not judged"]
_PARAMETERS = ("seed", "k", "isolation", "score_mode", "chrome_baseline")


@dataclass(frozen=True)
class Change:
    before: Result
    after: Result

    @property
    def task_changed(self) -> bool:
        return self.before.task.digest != self.after.task.digest


@dataclass
class Comparison:
    """One engine in two runs. The tallies are over the tasks that both runs judged."""

    before: Tally
    after: Tally
    changes: dict[Kind, list[Change]] = field(default_factory=lambda: defaultdict(list))


@dataclass(frozen=True)
class Point:
    """One engine in one run of a trend."""

    manifest: Manifest
    tally: Tally
    since: Comparison | None


def engine_pairs(before: Run, after: Run) -> list[tuple[str, str]]:
    """Engines are matched by name. Two runs of one engine each are compared whatever the names."""
    old, new = list(before.manifest.engines), list(after.manifest.engines)
    return [(old[0], new[0])] if len(old) == len(new) == 1 else [(name, name) for name in new if name in old]


def differing_inputs(before: Run, after: Run) -> Iterator[tuple[str, str]]:
    """Each input that differs, and how."""
    old, new = _inputs(before.manifest), _inputs(after.manifest)
    for name in {**old, **new}:
        # An engine that only one run has is one difference, not one for each of its properties.
        if old.get(name) != new.get(name) and (name.endswith(" pin") or (name in old and name in new)):
            yield name, f"{old.get(name, 'absent')} → {new.get(name, 'absent')}"
    was, now = ({task.task_id: task.digest for task in run.tasks} for run in (before, after))
    counts = {
        "added": len(now.keys() - was.keys()),
        "removed": len(was.keys() - now.keys()),
        "changed": sum(was.get(task, digest) != digest for task, digest in now.items()),
    }
    if any(counts.values()):
        yield "corpus tasks", ", ".join(f"{count:,} {what}" for what, count in counts.items() if count)


def _inputs(manifest: Manifest) -> dict[str, str]:
    inputs = {}
    for name, engine in manifest.engines.items():
        inputs[f"{name} pin"] = f"{engine.version} (sha256 {engine.sha256[:12]})"
        inputs[f"{name} arguments"] = " ".join(engine.arguments)
    for name, driver in manifest.drivers.items():
        inputs[f"{name} pin"] = driver.pin
        inputs[f"{name} adapter"] = (driver.source or "")[:12]
        inputs[f"{name} toolchain"] = driver.toolchain
        inputs[f"{name} bridge"] = driver.bridge or "none"
    return inputs | {
        "harness": f"{manifest.harness_version} ({manifest.digests.get('harness', '')[:12]})",
        "corpus version": manifest.corpus_version,
        "selection": " ".join(manifest.parameters.selection.arguments()) or "the whole corpus",
        **{name.replace("_", " "): str(getattr(manifest.parameters, name)) for name in _PARAMETERS},
        **{f"host {name}": str(manifest.host.get(name)) for name in ("cpu", "cores", "kernel")},
    }


def compare(before: Mapping[str, Result], after: Mapping[str, Result]) -> Comparison:
    shared = [Change(before[task], result) for task, result in after.items() if task in before]
    judged = [each for each in shared if each.before.judged and each.after.judged]
    comparison = Comparison(_tally([each.before for each in judged]), _tally([each.after for each in judged]))
    for change in shared:
        if kind := _kind(change.before, change.after):
            comparison.changes[kind].append(change)
    return comparison


def _kind(before: Result, after: Result) -> Kind | None:
    if not (before.judged and after.judged):
        return "not judged"
    if "flaky" in (before.verdict, after.verdict):
        return "flaky"
    if before.verdict != after.verdict:
        return "fix" if after.verdict == "pass" else "regression"
    old, new = ((each.status, each.failure and each.failure.step_number) for each in (before, after))
    return "failing otherwise" if old != new else None


def _tally(results: Sequence[Result]) -> Tally:
    return Tally(passed=sum(each.verdict == "pass" for each in results), total=len(results))


def trend(runs: Sequence[Run]) -> dict[str, list[Point]]:
    """Each engine that is in two runs or more, on the tasks that all of its runs judged."""
    series = defaultdict(list)
    for run in runs:
        for engine, results in results_of(run).items():
            series[engine].append((run.manifest, results))
    points = {}
    for engine, measured in series.items():
        if len(measured) > 1:
            common = set.intersection(*({task for task in own if own[task].judged} for _, own in measured))
            kept = [{task: own[task] for task in sorted(common)} for _, own in measured]
            steps = [None, *(compare(before, after) for before, after in pairwise(kept))]
            points[engine] = [
                Point(manifest, _tally(list(own.values())), since)
                for (manifest, _), own, since in zip(measured, kept, steps, strict=True)
            ]
    return points
