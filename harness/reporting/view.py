"""What a report shows, worked out once for both of its formats."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from harness.documents import Stored
from harness.drivers.catalogue import RAW_CDP
from harness.engines.catalogue import CHROME
from harness.reporting import remote
from harness.scoring.causes import Cause, rank_causes
from harness.scoring.coverage import Support, cdp_coverage
from harness.scoring.differences import Point, differing_inputs, trend
from harness.scoring.results import Result, results_of
from harness.scoring.scores import Scores, Tally
from harness.store.runs import Run

_EXCLUDED = {
    "infra": "the harness, the host or the driver broke",
    "chrome_gate": "Chrome does not pass it, and the run requires that",
    "incomplete": "the run lacks some of its attempts",
}


@dataclass(frozen=True)
class Cell:
    """One driver on one engine."""

    tally: Tally | None
    connects: bool
    worst: Cause | None
    """The cause that blocks the most of its tasks."""
    blocked: int


@dataclass(frozen=True)
class Group:
    """Named things, each with a state for every engine, and how many of them are in order."""

    name: str
    tallies: dict[str, Tally]
    members: dict[str, list[str]]


@dataclass(frozen=True)
class Exclusion:
    task_id: str
    why: str
    result: Result | None


def _by_reason(reasons: dict[str, str]) -> dict[str, list[str]]:
    tasks = defaultdict(list)
    for task, reason in sorted(reasons.items()):
        tasks[reason].append(task)
    return dict(tasks)


class View:
    templates = ""
    """The folder of its pages."""

    def __init__(self, run: Run, scores: Scores, earlier: Sequence[Run] = ()) -> None:
        self.run, self.manifest, self.scores, self.earlier = run, run.manifest, scores, earlier
        self.engines = list(scores.engines)
        self.measure = "Score" if scores.formal else "Observed pass rate"
        self.incomplete = not run.manifest.complete or "incomplete" in scores.excluded.values()
        self.planned_attempts = len(run.tasks) * len(self.engines) * run.manifest.parameters.k
        self.chrome_fails = set(scores.chrome_fails)
        self.remote_notes = list(remote.notes(run.manifest))

    @property
    def document(self) -> Stored:
        """What `scores.json` holds."""
        return self.scores

    @cached_property
    def results(self) -> dict[str, dict[str, Result]]:
        return results_of(self.run)

    @cached_property
    def counted(self) -> dict[str, list[Result]]:
        """Each engine's results on the tasks that are in the denominator."""
        excluded = self.scores.excluded
        return {name: [own[task] for task in own if task not in excluded] for name, own in self.results.items()}

    @cached_property
    def causes(self) -> dict[str, list[Cause]]:
        """The candidates first, since it is their authors who look here."""
        return {name: rank_causes(self.counted[name]) for name in sorted(self.engines, key=CHROME.__eq__)}

    def shared_with_chrome(self, cause: Cause) -> int:
        return sum(each.engine != CHROME and each.task.task_id in self.chrome_fails for each in cause.blocked)

    @cached_property
    def matrix(self) -> dict[str, dict[str, Cell]]:
        """By driver, then by engine."""
        drivers = sorted({task.driver for task in self.run.tasks}, key=lambda name: (name != RAW_CDP, name))
        columns = {engine: dict(self._column(engine, drivers)) for engine in self.engines}
        return {driver: {engine: columns[engine][driver] for engine in self.engines} for driver in drivers}

    def _column(self, engine: str, drivers: Sequence[str]) -> Iterator[tuple[str, Cell]]:
        worst: dict[str, tuple[Cause | None, int]] = defaultdict(lambda: (None, 0))
        for cause in self.causes[engine]:
            for driver, count in Counter(each.task.driver for each in cause.blocked).items():
                if count > worst[driver][1]:
                    worst[driver] = cause, count
        connected = {
            each.task.driver
            for each in self.counted[engine]
            if each.verdict != "fail" or (each.failure and each.failure.step_number)
        }
        for driver in drivers:
            tally = self.scores.engines[engine].axes["driver"].get(driver)
            yield driver, Cell(tally, not tally or driver in connected, *worst[driver])

    @cached_property
    def scripted(self) -> dict[str, list[str]]:
        """By driver: the operations that its adapter performs by injecting script."""
        operations = defaultdict(set)
        for row in self.run.rows:
            if row.scripted:
                operations[row.driver].update(row.scripted)
        return {driver: sorted(operations[driver]) for driver in sorted(operations)}

    @cached_property
    def capabilities(self) -> list[Group]:
        """By the family of their probes. A capability none of whose probes was selected is left out."""
        families = {task.capability: task.family for task in reversed(self.run.tasks) if task.capability}
        states = {name: [self._capability(engine, name) for engine in self.engines] for name in sorted(families)}
        return self._groups(states, families, good="pass", unknown="not measured")

    def _capability(self, engine: str, name: str) -> str:
        verdict = self.scores.engines[engine].capability_verdicts.get(name, "missing")
        return "not measured" if verdict == "missing" else verdict

    @cached_property
    def domains(self) -> list[Group]:
        coverage: list[dict[str, Support]] = [cdp_coverage(self.counted[engine]) for engine in self.engines]
        states = {method: [str(own[method]) for own in coverage] for method in (coverage[0] if coverage else [])}
        return self._groups(states, {method: method.partition(".")[0] for method in states}, good="works")

    def _groups(
        self, states: dict[str, list[str]], group_of: dict[str, str], good: str, unknown: str = ""
    ) -> list[Group]:
        members: dict[str, dict[str, list[str]]] = defaultdict(dict)
        for name, own in states.items():
            members[group_of[name]][name] = own

        def tallies(group: dict[str, list[str]]) -> dict[str, Tally]:
            columns = zip(self.engines, zip(*group.values(), strict=True), strict=True)
            return {name: Tally(passed=own.count(good), total=len(own) - own.count(unknown)) for name, own in columns}

        return [Group(name, tallies(members[name]), members[name]) for name in sorted(members)]

    @cached_property
    def cdp(self) -> dict[str, Tally]:
        own = {engine: [domain.tallies[engine] for domain in self.domains] for engine in self.engines}
        return {
            name: Tally(passed=sum(each.passed for each in tallies), total=sum(each.total for each in tallies))
            for name, tallies in own.items()
        }

    @cached_property
    def failures(self) -> dict[str, list[Result]]:
        """In the order of their causes."""
        return {name: [each for cause in causes for each in cause.blocked] for name, causes in self.causes.items()}

    @cached_property
    def flaky(self) -> list[Result]:
        return [each for own in self.counted.values() for each in own if each.verdict == "flaky"]

    @cached_property
    def exclusions(self) -> list[Exclusion]:
        def witness(task: str, reason: str) -> Result | None:
            own = (results[task] for results in self.results.values())
            return next((each for each in own if each.verdict == reason == "infra"), None)

        excluded = self.scores.excluded.items()
        ordered = sorted(excluded, key=lambda entry: list(_EXCLUDED).index(entry[1]))
        return [Exclusion(task, _EXCLUDED[reason], witness(task, reason)) for task, reason in ordered]

    @cached_property
    def inexpressible(self) -> dict[str, list[str]]:
        """Task ids, by the reason."""
        return _by_reason(self.manifest.inexpressible)

    @cached_property
    def not_comparable(self) -> dict[str, list[str]]:
        """Task ids, by the reason."""
        return _by_reason(self.manifest.not_comparable)

    @cached_property
    def trend(self) -> dict[str, list[Point]]:
        return trend([*self.earlier, self.run]) if self.earlier else {}

    @cached_property
    def trend_inputs(self) -> list[tuple[str, str, list[tuple[str, str]]]]:
        """For each run after the first: the run before it, its own id, and the inputs that differ."""
        later = [*self.earlier[1:], self.run]
        return [
            (before.manifest.run_id, after.manifest.run_id, list(differing_inputs(before, after)))
            for before, after in zip(self.earlier, later, strict=False)
        ]

    @cached_property
    def facts(self) -> list[tuple[str, str]]:
        manifest = self.manifest
        parameters = manifest.parameters.model_dump(exclude={"selection", "engines"}, exclude_none=True)
        return [
            ("command", " ".join(manifest.argv)),
            ("selection", self.scores.selection),
            ("started", manifest.started),
            ("finished", manifest.finished or "never"),
            ("headless-bench", manifest.harness_version),
            ("corpus", manifest.corpus_version),
            *((name.replace("_", " "), str(value)) for name, value in parameters.items()),
            ("attempts", f"{len(self.run.rows):,}, of which {sum(row.reused for row in self.run.rows):,} reused"),
            *remote.facts(manifest),
            *((f"{name} digest", digest) for name, digest in sorted(manifest.digests.items())),
            *((f"host {name.replace('_', ' ')}", str(value)) for name, value in sorted(manifest.host.items())),
            *((f"host {name.replace('_', ' ')}", str(value)) for name, value in manifest.telemetry or ()),
        ]
