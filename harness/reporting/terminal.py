"""A run's result, for the terminal."""

from collections.abc import Iterator, Sequence

from harness.reporting import remote
from harness.reporting.text import clip, printable, share, visible
from harness.scoring.scores import Scores, score
from harness.store.rows import Failure, Row
from harness.store.runs import Run
lazy from harness.reporting.cost_view import CostView


def table(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths, strict=False)).rstrip() for row in rows)


def first_non_passes(run: Run) -> list[Row]:
    """For each task and engine that did not pass, the first attempt that shows it."""
    return list({(row.task_id, row.engine): row for row in reversed(run.rows) if row.failure}.values())[::-1]


def failure_lines(failure: Failure) -> list[str]:
    return [
        f"step {failure.step_number}: {printable(failure.step)}",
        f"expected: {clip(visible(failure.expected), 300)}",
        f"seen:     {clip(visible(failure.seen), 300)}",
    ]


def non_passes(run: Run, limit: int) -> Iterator[str]:
    rows = first_non_passes(run)
    for row in rows[:limit]:
        assert row.failure
        yield "\n    ".join([f"{row.measured}  {row.engine}  {row.task_id}", *failure_lines(row.failure)])
    if len(rows) > limit:
        yield f"… and {len(rows) - limit:,} more, in the report"


def score_table(run: Run, scores: Scores) -> str:
    rows = [["engine", "version", "score" if scores.formal else "observed pass rate", "flaky", "passed on a repeat"]]
    for name, own in scores.engines.items():
        role = " (reference)" if own.role == "reference" else ""
        counts = [len(own.flaky), sum(own.passed_on_confirmation.values())]
        rows.append([name + role, printable(run.manifest.engines[name].version), share(own.overall), *map(str, counts)])
    notes = [f"No formal score: {'; '.join(scores.not_formal_because)}."] * (not scores.formal)
    notes += [f"{len(scores.excluded):,} tasks are left out of every denominator."] * bool(scores.excluded)
    if run.manifest.telemetry and (disturbances := run.manifest.telemetry.disturbances):
        notes.append(f"The host was disturbed: {'; '.join(disturbances)}.")
    return "\n".join([table(rows), *notes, *map(printable, remote.notes(run.manifest))])


def cost_table(run: Run) -> str:
    view = CostView(run, score(run))
    if failed := view.document.failed_conditions:
        return "\n".join(["No comparison of resources:", *(f"  {each.problem}. {each.remedy}" for each in failed)])
    return f"{table(view.headline)}\n{view.scope}"
