"""What each task came to on each engine, with the attempts behind it."""

from collections import defaultdict
from dataclasses import dataclass

from harness.scoring.scores import Verdict, task_verdict
from harness.store.manifest import TaskRecord
from harness.store.rows import Failure, Row
from harness.store.runs import Run


@dataclass(frozen=True, slots=True)
class Result:
    task: TaskRecord
    engine: str
    verdict: Verdict
    attempts: list[Row]
    shown: Row | None
    """The first attempt that did not pass."""

    @property
    def failure(self) -> Failure | None:
        return self.shown.failure if self.shown else None

    @property
    def judged(self) -> bool:
        """False where the run says nothing of the engine: the task is `infra`, or lacks attempts."""
        return self.verdict not in ("infra", "incomplete")

    @property
    def status(self) -> str:
        """The verdict, with a plain failure told apart as `unsupported`, `timeout` or `crash`."""
        return self.shown.measured if self.shown and self.verdict == "fail" else self.verdict


Results = dict[str, dict[str, Result]]
"""By engine, then by task."""


def results_of(run: Run) -> Results:
    attempts: dict[tuple[str, str], list[Row]] = defaultdict(list)
    for row in run.rows:
        attempts[row.engine, row.task_id].append(row)

    def result(engine: str, task: TaskRecord) -> Result:
        rows = sorted(attempts[engine, task.task_id], key=lambda row: row.attempt)
        verdict = task_verdict(rows, run.manifest.parameters.k)
        failed = (row for row in rows if row.failure and (verdict != "infra" or row.measured == "infra"))
        return Result(task, engine, verdict, rows, next(failed, None))

    return {engine: {task.task_id: result(engine, task) for task in run.tasks} for engine in run.manifest.engines}
