"""Reading and writing a run directory."""

import contextlib
import itertools
import json
import shlex
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from harness.documents import read_json, write_json
from harness.errors import UsageError, unknown
from harness.files import digest_of, file_digest, naming, write_atomically
from harness.store.manifest import Manifest, TaskRecord
from harness.store.rows import Row
from harness.workspace import Workspace

MANIFEST = "run_manifest.json"
RESULTS = "results.jsonl"
TASKS = "tasks.jsonl"
SCORES = "scores.json"
SCORECARD = "scorecard.md"
PARITY_MANIFEST = "parity_manifest.json"
AGENT_RECORD = "agent_run.json"
_OTHER_LANES = {
    PARITY_MANIFEST: "a parity run. For its report: hbench report",
    AGENT_RECORD: "an agent run. For its report: hbench agents report",
}

_ROW_FIELDS = set(Row.model_fields)


@dataclass(frozen=True)
class Run:
    manifest: Manifest
    tasks: list[TaskRecord]
    rows: list[Row]


def find_run(workspace: Workspace, run: str) -> Path:
    """`run` is a run id or a run directory."""
    for directory in (workspace.runs / run, Path(run)):
        if (directory / MANIFEST).is_file():
            return directory
    for name, remedy in _OTHER_LANES.items():
        if any((directory / name).is_file() for directory in (workspace.runs / run, Path(run))):
            raise UsageError(f"{run}: this command takes a run of tasks, and this is {remedy} {shlex.quote(run)}")
    raise UsageError(unknown("run", run, (path.parent.name for path in workspace.runs.glob(f"*/{MANIFEST}"))))


def read_manifest(directory: Path) -> Manifest:
    return read_json(Manifest, directory / MANIFEST, f"{directory.name}/{MANIFEST}")


def read_run(directory: Path) -> Run:
    manifest = read_manifest(directory)
    return Run(manifest, read_tasks(directory), list(read_rows(directory, whole=manifest.complete)))


def read_rows(directory: Path, *, whole: bool = True) -> Iterator[Row]:
    return map(compact, read_lines(Row, directory / RESULTS, whole=whole))


def compact(row: Row) -> Row:
    """A row's own set of the fields that were given doubles its size, and a stored row gives them all."""
    object.__setattr__(row, "__pydantic_fields_set__", _ROW_FIELDS)
    return row


def read_tasks(directory: Path) -> list[TaskRecord]:
    return list(read_lines(TaskRecord, directory / TASKS, whole=True))


def read_lines[M: BaseModel](model: type[M], path: Path, *, whole: bool) -> Iterator[M]:
    shown = f"{path.parent.name}/{path.name}"
    if not path.is_file():
        raise UsageError(f"{shown}: no such file. Restore it, or make the run again.")
    with path.open("rb") as lines:
        for number, line in enumerate(lines, 1):
            # A run that was killed may have written half of its last line.
            if line.isspace() or not (whole or line.endswith(b"\n")):
                continue
            try:
                yield model.model_validate_json(line)
            except ValidationError as error:
                problem = error.errors()[0]
                field = ".".join(map(str, problem["loc"]))
                raise UsageError(
                    f"{shown}: line {number} is damaged ({field and field + ': '}{problem['msg']}). "
                    "Restore the file, or make the run again."
                ) from None


def write_manifest(directory: Path, manifest: Manifest) -> None:
    manifest.files = {name: file_digest(directory / name) for name in (RESULTS, TASKS)} if manifest.complete else {}
    manifest.files[MANIFEST] = _seal(manifest.model_dump(mode="json"))
    write_json(directory / MANIFEST, manifest)


def _seal(manifest: dict[str, Any]) -> str:
    return digest_of(manifest | {"files": {name: sha for name, sha in manifest["files"].items() if name != MANIFEST}})


def edited_files(directory: Path) -> list[str]:
    """The files of a complete run that are not as the run left them."""
    try:
        manifest = json.loads((directory / MANIFEST).read_text("utf-8-sig"))
        if manifest["files"][MANIFEST] != _seal(manifest):
            return [MANIFEST]
    except ValueError, KeyError, TypeError, AttributeError:
        return [MANIFEST]
    paths = [directory / name for name in (RESULTS, TASKS) if name in manifest["files"]]
    return [path.name for path in paths if not path.is_file() or file_digest(path) != manifest["files"][path.name]]


def as_line(record: BaseModel) -> bytes:
    return record.model_dump_json().encode() + b"\n"


def write_lines(path: Path, records: Iterable[BaseModel]) -> None:
    write_atomically(path, map(as_line, records))


@contextlib.contextmanager
def appending(path: Path) -> Iterator[Callable[[Row], None]]:
    """Each row reaches the file as it finishes."""
    with path.open("ab", buffering=0) as file:
        size = file.tell()

        def append(row: Row) -> None:
            nonlocal size
            line = as_line(row)
            with naming(path):
                try:
                    while line:
                        line = line[file.write(line) :]
                except OSError:
                    file.truncate(size)  # half of a line would spoil the next, if the disk then has room
                    raise
            size = file.tell()

        yield append


def set_aside(directory: Path, label: str) -> Path:
    """Keep a superseded run as `<id>-<label>`, beside any that has that name already."""
    names = itertools.chain(
        [f"{directory.name}-{label}"], (f"{directory.name}-{label}.{n}" for n in itertools.count(2))
    )
    return directory.rename(next(path for name in names if not (path := directory.with_name(name)).exists()))
