"""An agent run's directory: its record, and a row for each trial."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from harness.agents.declarations import KERNEL, PROVIDER_KEYS, Arm, Configurator, Limits, Suite, TaskSettings, Toolset
from harness.documents import Model, Stored, read_json, write_json
from harness.errors import UsageError, unknown
from harness.store.manifest import EngineRecord
from harness.store.runs import AGENT_RECORD, RESULTS, read_lines
from harness.workspace import Workspace

Status = Literal["pass", "fail", "timeout", "crash", "infra", "judge_error"]
UNGRADED: tuple[Status, ...] = ("infra", "judge_error")
"""Nothing is known of the agent from these, so they are in no pass rate."""


class Step(Model):
    tool: str
    arguments: str
    result: str


class Retry(Model):
    reason: str
    cost_usd: float | None = None


class TrialRow(Stored):
    run_id: str
    arm: str
    task_id: str
    status: Status
    reward: float | None
    reason: str | None = None
    metrics: dict[str, float] = Field(default_factory=dict)
    """All that the verifier recorded."""
    agent_seconds: float | None = None
    input_tokens: int | None = None
    cached_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: float | None = None
    agent_version: str | None = None
    trial_directory: str | None = None
    retries: list[Retry] = Field(default_factory=list)
    steps: list[Step] = Field(default_factory=list)

    @property
    def graded(self) -> bool:
        return self.status not in UNGRADED

    @property
    def tokens(self) -> int | None:
        return None if self.input_tokens is None else self.input_tokens + (self.output_tokens or 0)


class ArmRecord(Model):
    arm: Arm
    toolset: Toolset
    configurator: Configurator | None = None
    toolset_version: str | None = None
    engine: EngineRecord | None = None
    job_directory: str
    exit_status: int | None = None
    """That of the arm's process. None until it has ended."""
    finished: str | None = None
    error: str | None = None
    settings: dict[str, TaskSettings] = Field(default_factory=dict)

    @property
    def remote(self) -> bool:
        return self.arm.browser == KERNEL

    @property
    def keys(self) -> list[str]:
        models = [self.arm.model, self.configurator and self.configurator.model]
        providers = [PROVIDER_KEYS[model.partition("/")[0]] for model in models if model]
        return list(dict.fromkeys(providers + ["KERNEL_API_KEY"] * self.remote))


class Record(Stored):
    run_id: str
    benchmark: str
    suite_name: str
    suite: Suite
    seed: str
    limits: Limits
    arms: dict[str, ArmRecord]
    tasks: dict[str, str] = Field(default_factory=dict)
    """Each task's goal."""
    browser_tags: dict[str, str]
    """Every remote browser of the run has these."""
    dry_run: bool = False
    complete: bool = False
    started: str
    finished: str | None = None
    provenance: dict[str, Any] = Field(default_factory=dict)

    @property
    def paid(self) -> bool:
        return any(own.keys for own in self.arms.values())

    def save(self, directory: Path) -> None:
        write_json(directory / AGENT_RECORD, self)


@dataclass(frozen=True)
class AgentRun:
    record: Record
    rows: list[TrialRow]


def arm_folder(directory: Path, arm: str) -> Path:
    return directory / "arms" / arm


def find_run(workspace: Workspace, run: str) -> Path:
    for directory in (workspace.runs / run, Path(run)):
        if (directory / AGENT_RECORD).is_file():
            return directory.resolve()
    raise UsageError(unknown("agent run", run, (path.parent.name for path in workspace.runs.glob(f"*/{AGENT_RECORD}"))))


def read_record(directory: Path) -> Record:
    return read_json(Record, directory / AGENT_RECORD, f"{directory.name}/{AGENT_RECORD}")


def read_run(directory: Path) -> AgentRun:
    record = read_record(directory)
    rows = read_lines(TrialRow, directory / RESULTS, whole=record.complete)
    return AgentRun(record, sorted(rows, key=lambda row: (row.task_id, row.arm)))
