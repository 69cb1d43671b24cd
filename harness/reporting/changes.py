"""What `hbench diff` prints."""

from collections.abc import Iterator

from harness.reporting.commands import explain_command
from harness.reporting.terminal import failure_lines, table
from harness.reporting.text import counted, share, visible
from harness.scoring.differences import Change, Comparison, Kind, compare, differing_inputs, engine_pairs
from harness.scoring.results import Result, results_of
from harness.store.runs import Run

_HEADINGS: dict[Kind, str] = {
    "regression": "Regressions",
    "fix": "Fixes",
    "flaky": "Flaky in either run",
    "failing otherwise": "Still failing, at another step or with another status",
    "not judged": "Not compared, since a run has no verdict",
}


def diff_lines(before: Run, after: Run) -> Iterator[str]:
    inputs = [[f"  {visible(name)}", visible(how)] for name, how in differing_inputs(before, after)]
    yield f"Inputs that differ:\n{table(inputs)}" if inputs else "The inputs are the same: pins, corpus, harness, seed."
    old, new = results_of(before), results_of(after)
    for run, results in ((before, old), (after, new)):
        lacking = any(each.verdict == "incomplete" for own in results.values() for each in own.values())
        if lacking or not run.manifest.complete:
            yield f"The run {visible(run.manifest.run_id)} is incomplete."
    if not (pairs := engine_pairs(before, after)):
        yield "\nThe runs have no engine in common, so no result is compared."
    for was, now in pairs:
        comparison = compare(old[was], new[now])
        name = visible(now if was == now else f"{was} → {now}")
        yield f"\n{name}: {share(comparison.before)} → {share(comparison.after)}, on the tasks that both runs judged"
        yield from _sections(comparison)
        if regressions := comparison.changes["regression"]:
            command = explain_command(after.manifest, regressions[0].after.task.task_id, now)
            yield f"\nTo look into one: {visible(command)}"


def _sections(comparison: Comparison) -> Iterator[str]:
    for kind, heading in _HEADINGS.items():
        changes = comparison.changes[kind]
        if changes or kind in ("regression", "fix", "flaky"):
            yield f"\n{heading}: {counted(len(changes), 'task') if changes else 'none'}"
        for change in changes:
            yield _line(change)
            if kind == "regression" and change.after.failure:
                yield from (f"      {line}" for line in failure_lines(change.after.failure))


def _line(change: Change) -> str:
    note = "  (the task changed)" * change.task_changed
    return f"  {visible(change.after.task.task_id)}  {_state(change.before)} → {_state(change.after)}{note}"


def _state(result: Result) -> str:
    if result.verdict == "flaky":
        return f"flaky ({sum(row.measured == 'pass' for row in result.attempts)} of {len(result.attempts)} pass)"
    return f"{result.status} at step {result.failure.step_number}" if result.failure else result.status
