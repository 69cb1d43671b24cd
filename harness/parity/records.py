"""What a parity run stores. Its manifest has a name of its own, so that no other verb takes it for a run of tasks."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from harness.documents import Model, Stored, read_json, write_json
from harness.store import runs
from harness.store.manifest import Absence
from harness.workspace import Workspace

ORACLE = "chromium"
WARM_UP = 0

FailureStatus = Literal["fail", "unsupported", "timeout", "crash"]
Status = Literal["match", "mismatch", "unstable", FailureStatus]


class Failure(Model):
    status: FailureStatus
    message: str
    """For `unsupported`, the name of the call."""
    line: int | None = None


class Outcome(Model):
    """What one iteration gave, before it is judged."""

    observations: dict[str, Any] | None = None
    duration_ms: float | None = None
    failure: Failure | None = None


class Row(Outcome):
    """`duration_ms` is null unless the iteration matched on a warm engine."""

    run_id: str
    routine: str
    engine: str
    iteration: int
    status: Status
    differing: list[str] = Field(default_factory=list)


class Parameters(Model):
    iterations: int = 10
    live: bool = False
    deadline_seconds: float = 60


class EngineRecord(Model):
    driver: str
    version: str | None = None
    sha256: str | None = None
    arguments: list[str] = Field(default_factory=list)
    javascript: bool = True
    driver_ms: float | None = None
    """Starting the library's driver process."""
    launch_ms: float | None = None
    """From then until the engine is connected."""


class RoutineRecord(Model):
    file: str
    sha256: str
    site: str
    """The live address, or else the fixture's folder."""
    fixture_digest: str | None
    requires_js: bool
    compare_steps: list[str] | None


class Manifest(Stored):
    run_id: str
    complete: bool = False
    started: str
    finished: str | None = None
    argv: list[str]
    parameters: Parameters
    harness_version: str
    engine_set: str
    engines: dict[str, EngineRecord]
    engines_skipped: dict[str, Absence]
    routines: dict[str, RoutineRecord]
    digests: dict[str, str]
    host: dict[str, Any]


@dataclass(frozen=True)
class ParityRun:
    manifest: Manifest
    rows: list[Row]


def find_parity_run(workspace: Workspace, run: str) -> Path | None:
    """`run` is a run id or a run directory."""
    return next(
        (each.resolve() for each in (workspace.runs / run, Path(run)) if (each / runs.PARITY_MANIFEST).is_file()), None
    )


def write_run(directory: Path, run: ParityRun) -> None:
    runs.write_lines(directory / runs.RESULTS, run.rows)
    write_json(directory / runs.PARITY_MANIFEST, run.manifest)


def read_run(directory: Path) -> ParityRun:
    manifest = read_json(Manifest, directory / runs.PARITY_MANIFEST, f"{directory.name}/{runs.PARITY_MANIFEST}")
    return ParityRun(manifest, list(runs.read_lines(Row, directory / runs.RESULTS, whole=True)))
