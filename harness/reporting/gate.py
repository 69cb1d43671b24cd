"""What `hbench check` found, for the terminal and as JUnit XML."""

import io
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from junitparser import Error, Failure, JUnitXml, Skipped, TestCase, TestSuite

from harness.reporting.commands import explain_command, rerun_command
from harness.reporting.terminal import failure_lines
from harness.reporting.text import counted, visible
from harness.scoring.expectations import RED, Checked, Expectations
from harness.store.manifest import Manifest

_SHOWN = 50
"""For each kind of finding."""


def _details(manifest: Manifest, checked: Checked) -> list[str]:
    result = checked.result
    if not result:
        if checked.engine not in manifest.engines:
            return ["the run lacks this engine"]
        for subset, absence in manifest.subsets_not_run.items():
            if checked.task_id.startswith(f"{subset}."):
                return [visible(f"{subset} was not run. To fix it: {absence.remedy}")]
        return ["the run lacks this task"]
    if result.verdict == "incomplete":
        return [f"the run has {len(result.attempts)} of its {counted(manifest.parameters.k, 'attempt')}"]
    if not result.failure:
        return ["it passes, and the file expects it to fail"]
    first, *rest = failure_lines(result.failure)
    return [f"{result.status} at {first}", *rest]


def findings(manifest: Manifest, checks: Sequence[Checked]) -> Iterator[str]:
    for finding in RED:
        found = [each for each in checks if each.finding == finding]
        for checked in found[:_SHOWN]:
            yield visible(f"{finding}  {checked.engine}  {checked.task_id}")
            yield from (f"    {line}" for line in _details(manifest, checked))
        if len(found) > _SHOWN:
            yield f"… and {len(found) - _SHOWN:,} more: {finding}"
    for engine in dict.fromkeys(each.engine for each in checks):
        counts = Counter(each.finding for each in checks if each.engine == engine)
        yield f"{visible(engine)}: " + ", ".join(f"{finding} {count:,}" for finding, count in sorted(counts.items()))


def update_summary(earlier: Expectations, now: Expectations) -> str:
    old, new = ({(name, task): each[name][task] for name in each for task in each[name]} for each in (earlier, now))
    changed = sum(old.get(key, expected) != expected for key, expected in new.items())
    return f"{len(new.keys() - old.keys()):,} added, {changed:,} changed, {len(old.keys() - new.keys()):,} removed"


def junit(manifest: Manifest, checks: Sequence[Checked]) -> bytes:
    """A suite for each engine. Only what turns the gate red is a failure or an error."""
    cases = defaultdict(list)
    for checked in checks:
        cases[checked.engine].append(_case(manifest, checked))
    document: Any = JUnitXml(visible(manifest.run_id))
    for engine, own in cases.items():
        suite = TestSuite(visible(engine))
        suite.add_testcases(own)
        if record := manifest.engines.get(engine):
            suite.add_property("version", visible(record.version))
            suite.add_property("sha256", visible(record.sha256))
        document.add_testsuite(suite)
    document.update_statistics()
    file = io.BytesIO()
    document.write(file)
    return file.getvalue() + b"\n"


def _case(manifest: Manifest, checked: Checked) -> TestCase:
    group, _, name = checked.task_id.rpartition(".")
    seconds = sum(row.duration_ms for row in checked.result.attempts) / 1000 if checked.result else 0
    case = TestCase(visible(name), visible(f"{checked.engine}.{group}"), round(seconds, 3))
    if checked.finding not in ("expected pass", "new pass"):
        details = _details(manifest, checked)
        kind = {"did not run": Error, "expected failure": Skipped}.get(checked.finding, Failure)
        outcome = kind(f"{checked.finding}: {details[0]}", checked.finding)
        commands = [rerun_command, explain_command] if checked.result and checked.result.failure else []
        outcome.text = "\n".join(
            details + [visible(each(manifest, checked.task_id, checked.engine)) for each in commands]
        )
        case.result = [outcome]
    return case
