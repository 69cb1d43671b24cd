"""What a run says about itself and its tasks."""

from typing import Any, Literal

from pydantic import Field

from harness.corpus.select import Selection
from harness.documents import Model, Stored
from harness.store.usage import Footprint, Telemetry

ScoreMode = Literal["baseline_checked", "independent"]
ChromeBaseline = Literal["best_effort", "required"]
Isolation = Literal["origin", "process"]
Provenance = Literal["minimal", "full"]


class Parameters(Model):
    selection: Selection = Field(default_factory=Selection)
    engines: list[str] = Field(default_factory=list)
    """Empty until it is resolved, for every installed engine of the set."""
    engine_set: str | None = None
    seed: str = "default"
    k: int = 1
    jobs: int | None = None
    """None lets the scheduler follow the host's load."""
    order: str | None = None
    score_mode: ScoreMode = "baseline_checked"
    chrome_baseline: ChromeBaseline = "best_effort"
    provenance_level: Provenance = "minimal"
    host_telemetry: Literal["on", "off"] = "on"
    resource_profile: Literal["baseline", "engine"] | None = None
    resource_calibration_baseline: str | None = None
    resource_max_observer_effect_pct: float | None = None
    resource_sample_interval_ms: int | None = None
    resource_pages: int | None = None
    isolation: Isolation = "origin"
    shard: tuple[int, int] | None = None
    """Which part of how many, counted from 1."""


class IdentityChange(Model):
    at: str
    identity: dict[str, str]


class RemoteRecord(Model):
    """What stands in for a pin, where a service hosts the engine. It holds no credential."""

    endpoint: str
    fixtures_url: str
    command: list[str]
    """Measures the engine again, given a selection."""
    shared_browser: bool
    round_trip_ms: float
    preflight: dict[str, str]
    identity_changes: list[IdentityChange] = Field(default_factory=list)
    """Each further identity that the engine gave during the run."""
    faults: dict[str, int] = Field(default_factory=dict)
    """Refused and dropped connections by class, those that a retry made up for included."""


class EngineRecord(Model):
    version: str
    sha256: str
    arguments: list[str]
    digest: str
    identity: dict[str, str] = Field(default_factory=dict)
    remote: RemoteRecord | None = None


class DriverRecord(Model):
    pin: str
    toolchain: str
    digest: str
    """Covers the adapter, its worker loop, its lock file, its toolchain and its bridge."""
    source: str | None = None
    compiled: str | None = None
    """The sha256 of the worker, for a compiled adapter."""
    bridge: str | None = None


class Absence(Model):
    reason: str
    remedy: str


class TaskRecord(Model):
    task_id: str
    layer: str
    subset_id: str
    driver: str
    family: str
    about: str
    tags: list[str]
    covers: list[str]
    capability: str | None
    steps: list[str]
    digest: str


class Round(Model):
    """What a resource round adds."""

    turns: dict[str, list[int]] = Field(default_factory=dict)
    """How often each engine went first, second and so on."""
    shared: list[str] = Field(default_factory=list)
    """The engines whose binary also ran outside the round."""
    footprints: dict[str, Footprint] = Field(default_factory=dict)
    baseline: Manifest | None = None
    """Round A's, in round B."""


class Manifest(Stored):
    run_id: str
    complete: bool = False
    started: str
    finished: str | None = None
    argv: list[str]
    parameters: Parameters
    harness_version: str
    corpus_version: str
    engines: dict[str, EngineRecord]
    engines_not_installed: dict[str, str]
    """Each with the command that installs it."""
    drivers: dict[str, DriverRecord]
    subsets_not_run: dict[str, Absence]
    inexpressible: dict[str, str]
    """Selected scenarios that are no task for a driver, each with the reason."""
    not_comparable: dict[str, str] = Field(default_factory=dict)
    """Selected tasks that are removed for every engine because one is remote, each with the reason."""
    capabilities: dict[str, int]
    """How many probes each capability has in the whole corpus."""
    digests: dict[str, str]
    """`harness`, `corpus`, `fixtures` and `adapters`; `plan` covers all that the run follows from."""
    host: dict[str, Any]
    telemetry: Telemetry | None = None
    round: Round | None = None
    files: dict[str, str] = Field(default_factory=dict)
    """The sha256 of each measured file in the run directory. The manifest's own covers its other fields."""

    @property
    def remotes(self) -> dict[str, RemoteRecord]:
        return {name: engine.remote for name, engine in self.engines.items() if engine.remote}
