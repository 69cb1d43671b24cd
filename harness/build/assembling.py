"""Completing a run from the rows in its directory, without holding them."""

import itertools
from array import array
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from harness.errors import UsageError
from harness.runner.plan import shard_of
from harness.scoring.scores import derive, score, task_verdict
from harness.store import runs
from harness.store.rows import Row, Status
from harness.store.runs import Run

_ABSENT = -1
_STANDS_FOR: dict[str, Status] = {"pass": "pass", "flaky": "fail", "fail": "fail", "infra": "infra"}


def assemble(directory: Path, run: Run) -> None:
    """Put the rows in the plan's order, set the fields that depend on the whole run, and mark it complete."""
    manifest, path = run.manifest, directory / runs.RESULTS
    with path.open("rb") as file:
        offsets = _offsets(file, run)
        manifest.complete = True
        scores = score(_in_brief(run, _series(file, offsets, manifest.parameters.k)))

        def derived() -> Iterator[Row]:
            for rows in _series(file, offsets, manifest.parameters.k):
                derive(Run(manifest, run.tasks, rows), scores)
                yield from rows

        runs.write_lines(path, derived())
    runs.write_manifest(directory, manifest)


def _offsets(file: BinaryIO, run: Run) -> array[int]:
    """Where each planned attempt's row starts."""
    parameters = run.manifest.parameters
    pairs = itertools.product([task.task_id for task in shard_of(run.tasks, parameters.shard)], run.manifest.engines)
    first = {pair: index * parameters.k for index, pair in enumerate(pairs)}
    offsets, offset = array("q", [_ABSENT]) * (len(first) * parameters.k), 0
    for line in file:
        row = Row.model_validate_json(line)
        start = first.get((row.task_id, row.engine))
        if start is None or not 0 < row.attempt <= parameters.k or offsets[start + row.attempt - 1] != _ABSENT:
            raise _not_as_planned(run, f"attempt {row.attempt} of {row.task_id} on {row.engine} is one too many")
        offsets[start + row.attempt - 1] = offset
        offset += len(line)
    if absent := offsets.count(_ABSENT):
        raise _not_as_planned(run, f"{absent:,} attempts have no row")
    return offsets


def _not_as_planned(run: Run, problem: str) -> UsageError:
    return UsageError(f"{run.manifest.run_id}/{runs.RESULTS}: {problem}. Restore the file, or make the run again.")


def _series(file: BinaryIO, offsets: array[int], k: int) -> Iterator[list[Row]]:
    def row_at(offset: int) -> Row:
        file.seek(offset)
        return Row.model_validate_json(file.readline())

    return (list(map(row_at, offsets[start : start + k])) for start in range(0, len(offsets), k))


def _in_brief(run: Run, series: Iterator[list[Row]]) -> Run:
    """A run that leaves out and scores the same tasks, with one attempt standing for the k of each."""
    k, manifest = run.manifest.parameters.k, run.manifest.model_copy(deep=True)
    manifest.parameters.k = 1
    brief = (
        rows[0].model_copy(update={"status": _STANDS_FOR[task_verdict(rows, k)], "measured_status": None})
        for rows in series
    )
    return Run(manifest, run.tasks, list(map(runs.compact, brief)))
