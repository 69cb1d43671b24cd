"""A parity run as the terminal and the reports tell it. Nothing here reads anything but the run."""

import itertools
import json
import operator
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from harness.parity.figures import Timing, timing
from harness.parity.judging import MISSING, Divergence, Reference
from harness.parity.records import ORACLE, WARM_UP, Manifest, ParityRun, Row
from harness.reporting.text import clip

SKIPPED = "skipped"
HEADINGS = ("engine", "result", "matched", "median ms", "p95 ms", "× oracle", "95% interval", "launch ms")
_SHOWN_CHARACTERS = 300
_LEAD = 60


@dataclass(frozen=True)
class Finding:
    """One way in which an engine departed from the oracle."""

    status: str
    subject: str
    """An observation's path, or a line of the routine."""
    lines: tuple[tuple[str, str], ...]
    """Labelled values."""


@dataclass(frozen=True)
class Result:
    """One engine on one routine."""

    engine: str
    verdict: str
    cells: list[str]
    """Under HEADINGS, after the verdict."""
    timing: Timing | None
    findings: dict[Finding, str]
    """Each with the iterations that showed it."""


def milliseconds(value: float | None) -> str:
    return "–" if value is None else f"{value:,.0f}" if value >= 100 else f"{value:.1f}"


def _times(ratio: float) -> str:
    return f"{ratio:.2f}" if ratio >= 0.1 else f"{ratio:.3f}"


def _written(value: Any) -> str:
    return "(missing)" if value is MISSING else json.dumps(value, ensure_ascii=False)


def _finding(status: str, found: Divergence, labels: tuple[str, str]) -> Finding:
    """Long values are cut around the first character that differs."""
    name, *rest = found.path
    texts = [_written(found.expected), _written(found.seen)]
    same = sum(1 for _ in itertools.takewhile(bool, map(operator.eq, *texts, strict=False)))
    start = max(same - _LEAD, 0) * (max(map(len, texts)) > _SHOWN_CHARACTERS)
    cut = (clip("…" * bool(start) + text[start:], _SHOWN_CHARACTERS) for text in texts)
    path = clip(f"{name}" + "".join(f"[{_written(key)}]" for key in rest), _SHOWN_CHARACTERS)
    return Finding(status, path, tuple(zip(labels, cut, strict=True)))


def _spans(numbers: Sequence[int]) -> str:
    measured = [number for number in numbers if number != WARM_UP]
    starts = [number for number in measured if number - 1 not in measured]
    ends = [number for number in measured if number + 1 not in measured]
    spans = ", ".join(f"{start}–{end}" if end > start else str(start) for start, end in zip(starts, ends, strict=True))
    parts = ["the warm-up"] * (WARM_UP in numbers) + [f"iteration{'s' * (len(measured) > 1)} {spans}"] * bool(measured)
    return " and ".join(parts)


def _durations(rows: Iterable[Row]) -> dict[int, float]:
    return {row.iteration: row.duration_ms for row in rows if row.duration_ms is not None}


class RoutineView:
    def __init__(self, name: str, manifest: Manifest, rows: Sequence[Row]) -> None:
        self.name, self.record, self._manifest = name, manifest.routines[name], manifest
        by_engine = {engine: [row for row in rows if row.engine == engine] for engine in manifest.engines}
        self._oracle = by_engine[ORACLE]
        self._reference = Reference(self._oracle, self.record.compare_steps)
        self.fault = self._fault()
        self.results = [] if self.fault else [self._result(engine, own) for engine, own in by_engine.items()]
        self.never_seen = [] if self.fault else self._reference.never_seen
        unstable = [] if self.fault else self._reference.unstable.values()
        self.unstable = [_finding("unstable", each, ("once", "then")) for each in unstable]

    @property
    def blame(self) -> str:
        """A failure with no line came before the routine's first."""
        failure = next((row.failure for row in self._oracle if row.failure), None)
        if failure and failure.status == "crash":
            return "the oracle crashed"
        return (
            "the oracle gave no page" if failure and not failure.line else "the routine's fault: it fails on the oracle"
        )

    def _fault(self) -> Finding | None:
        for row in self._oracle:
            if row.failure:
                return next(self._findings(row))
        if self._oracle and not self.record.compare_steps and not any(row.observations for row in self._oracle):
            return Finding("fail", self.record.file, (("error", "run returned no observation to compare."),))
        return None

    def _findings(self, row: Row) -> Iterator[Finding]:
        if failure := row.failure:
            place = self.record.file + (f":{failure.line}" if failure.line else "")
            label = "call" if failure.status == "unsupported" else "error"
            yield Finding(failure.status, place, ((label, failure.message.strip()),))
        elif row.status == "mismatch":
            for each in self._reference.differences(row.observations or {}):
                yield _finding("mismatch", each, ("oracle", "seen"))

    def _result(self, engine: str, rows: Sequence[Row]) -> Result:
        record = self._manifest.engines[engine]
        if not rows:
            lacks = self.record.requires_js and not record.javascript
            return Result(engine, SKIPPED, ["no JavaScript" if lacks else "not reached", *"–" * 5], None, {})
        seen: dict[Finding, list[int]] = {}
        first: dict[object, Finding] = {}
        for row in rows:
            for finding in self._findings(row):
                # Below an error's first line is Playwright's call log, which seldom repeats exactly.
                gist = (finding.subject, row.failure.message.partition("\n")[0]) if row.failure else finding
                seen.setdefault(first.setdefault(gist, finding), []).append(row.iteration)
        times = timing(_durations(rows), _durations(self._oracle))
        compared = times if engine != ORACLE else None
        matched = sum(row.status == "match" and row.iteration != WARM_UP for row in rows)
        stopped = self._manifest.complete and len(rows) <= self._manifest.parameters.iterations
        cells = [
            f"{matched}/{len(rows) - 1}" + ", stopped" * stopped,
            milliseconds(times.median_ms if times else None),
            milliseconds(times.p95_ms if times else None),
            _times(times.ratio) if times and times.ratio else "–",
            "–".join(map(_times, compared.interval)) if compared and compared.interval else "–",
            milliseconds(record.launch_ms),
        ]
        verdict = next((row.status for row in rows if row.status != "match"), "match")
        verdict = "oracle" if engine == ORACLE and verdict == "match" else verdict
        return Result(engine, verdict, cells, times, {finding: _spans(numbers) for finding, numbers in seen.items()})


class View:
    def __init__(self, run: ParityRun) -> None:
        self.manifest = run.manifest
        self.routines = [
            RoutineView(name, run.manifest, [row for row in run.rows if row.routine == name])
            for name in run.manifest.routines
        ]
        results = [result for routine in self.routines for result in routine.results]
        self.faults = [routine for routine in self.routines if routine.fault]
        self.compared = [each for each in results if each.engine != ORACLE and each.verdict != SKIPPED]
        self.departed = [each for each in results if each.verdict not in ("match", "oracle", SKIPPED)]

    @property
    def exit_status(self) -> int:
        return 2 if self.faults else 1 if self.departed else 0

    @property
    def summary(self) -> str:
        matching = sum(each.verdict == "match" for each in self.compared)
        counted = f"{matching} of {len(self.compared)} pairs of routine and engine match {ORACLE}."
        failed = f" Failed on the oracle: {', '.join(each.name for each in self.faults)}." * bool(self.faults)
        return (counted if self.compared else "No engine was compared with the oracle.") + failed
