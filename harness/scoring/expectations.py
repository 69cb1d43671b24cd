"""Holding a run to what is expected of it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from harness.scoring.results import Result, Results

Expected = Literal["pass", "fail", "flaky"]
Expectations = Mapping[str, Mapping[str, Expected]]
"""By engine, then by task."""

Finding = Literal["new failure", "unexpected pass", "did not run", "expected failure", "new pass", "expected pass"]
RED: tuple[Finding, ...] = ("new failure", "unexpected pass", "did not run")


@dataclass(frozen=True)
class Checked:
    engine: str
    task_id: str
    finding: Finding
    result: Result | None


def check(results: Results, expectations: Expectations) -> list[Checked]:
    checked = []
    for engine in {**results, **expectations}:
        measured, expected = results.get(engine, {}), expectations.get(engine, {})
        for task in sorted({*measured, *expected}):
            checked.append(Checked(engine, task, _finding(measured.get(task), expected.get(task)), measured.get(task)))
    return checked


def _finding(result: Result | None, expected: Expected | None) -> Finding:
    if not result or not result.judged:
        return "did not run"
    if result.verdict != "pass":
        return "expected failure" if expected in ("fail", "flaky") else "new failure"
    return "new pass" if not expected else "unexpected pass" if expected == "fail" else "expected pass"


def updated(results: Results, earlier: Expectations) -> Expectations:
    """What the run showed. One run cannot show that a flaky task is stable, and an `infra` task shows nothing."""
    expectations: dict[str, dict[str, Expected]] = {engine: {} for engine in results}
    for engine, measured in results.items():
        for task, result in sorted(measured.items()):
            was = earlier.get(engine, {}).get(task)
            if was and (was == "flaky" or not result.judged):
                expectations[engine][task] = was
            elif result.verdict in ("pass", "fail", "flaky"):
                expectations[engine][task] = result.verdict
    return expectations
