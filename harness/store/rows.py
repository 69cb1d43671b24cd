"""What one attempt leaves behind."""

from typing import Literal

from pydantic import Field

from harness.documents import Model
from harness.store.usage import Resources

Status = Literal["pass", "fail", "unsupported", "timeout", "crash", "infra", "chrome_gate_fail"]
Origin = Literal["engine", "driver", "harness", "host"]
Cause = Literal["used_engine", "killed_engine", "lost_worker", "starved_host", "infra"]


class Failure(Model):
    kind: str = Field(alias="class")
    origin: Origin
    step: str
    """The operation and its main argument, as the task writes them. `connect` is the driver's handshake."""
    step_number: int
    """Counted from 1; 0 for `connect`."""
    expected: str
    seen: str


class FirstOutcome(Model):
    """What an attempt gave before it was repeated, and why it was."""

    status: Status
    failure: Failure | None
    cause: Cause


class Outcome(Model):
    """What the attempt store keeps: nothing in it depends on the run."""

    status: Status
    duration_ms: float
    failure: Failure | None = None
    first_outcome: FirstOutcome | None = None
    scripted: list[str] = Field(default_factory=list)
    resources: Resources | None = Field(None, exclude_if=lambda resources: resources is None)


class Row(Outcome):
    run_id: str
    task_id: str
    layer: str
    subset_id: str
    driver: str
    engine: str
    attempt: int
    seed: str
    inputs: str
    """The digest of everything that the attempt depends on."""
    reused: bool = False
    score_included: bool = False
    measured_status: Status | None = None
    """What the attempt gave, where `status` is `chrome_gate_fail`."""

    @property
    def measured(self) -> Status:
        return self.measured_status or self.status
