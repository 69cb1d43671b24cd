"""What was measured of an engine's cost, and of the host. docs/measuring-resources.md defines each figure."""

from typing import Literal

from pydantic import Field

from harness.documents import Model


class Traffic(Model):
    """Bytes on the wire between the engine and the fixture server."""

    request_header_bytes: int = 0
    request_body_bytes: int = 0
    response_header_bytes: int = 0
    response_body_bytes: int = 0


class Usage(Model):
    """What a process tree used over a stretch of time."""

    cpu_source: Literal["cgroup", "psutil"] | None = None
    cpu_total_ms: float | None = None
    cpu_user_ms: float | None = None
    cpu_system_ms: float | None = None
    pss_start_bytes: int | None = None
    pss_peak_bytes: int | None = None
    pss_end_bytes: int | None = None
    processes_start: int | None = None
    processes_peak: int | None = None
    processes_end: int | None = None
    samples: int = 0
    unread: dict[str, str] = Field(default_factory=dict)
    """Why each null figure could not be read."""


class Resources(Usage):
    traffic: Traffic | None = None
    harness_cpu_ms: float | None = None
    driver_cpu_ms: float | None = None
    driver_pss_bytes: int | None = None
    process_age: int | None = None
    """How many attempts the engine's process had served since its warm-up."""
    baseline_status: str | None = None
    baseline_duration_ms: float | None = None


class ColdStart(Usage):
    ready_ms: float


class Density(Model):
    at_once: int
    pages_per_second: float
    pss_bytes: int | None
    """With all of them open."""


class Footprint(Model):
    """What an engine costs apart from any task."""

    cold_starts: list[ColdStart] = Field(default_factory=list)
    idle_cpu_ms_per_second: float | None = None
    idle_pss_bytes: int | None = None
    pss_after_pages: list[tuple[int, int]] = Field(default_factory=list)
    density: list[Density] = Field(default_factory=list)
    unread: dict[str, str] = Field(default_factory=dict)


class Telemetry(Model):
    """The host during a run. Shares are of all cores, over the whole run."""

    seconds: float
    samples: int
    load_max: float
    available_min_bytes: int
    swapped_bytes: int
    steal_pct: float
    other_processes_cpu_pct: float
    pressure_pct: dict[str, float | None]
    """The share of time in which something stalled on cpu, memory or io. Null where the kernel does not count it."""
    disturbances: list[str]
