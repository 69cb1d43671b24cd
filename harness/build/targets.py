"""The build's targets: for each, why it is stale and how it is made. Checking imports nothing heavy."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Protocol

from harness.build import toolchains
from harness.build.adapters import AdapterBuild, NpmInstall
from harness.build.presets import RESOURCE_RUNS
from harness.build.publishing import publish, published_paths
from harness.build.stamps import Stamp
from harness.build.toolchains import BuildError
from harness.drivers.catalogue import drivers
from harness.engines import sets
from harness.engines.catalogue import profiles
from harness.engines.install import set_up
from harness.engines.pins import binary_digest, is_installed
from harness.files import digest_of, file_digest, tree_digest
from harness.notices import notice
from harness.workspace import DATA, PACKAGE, Workspace
lazy from harness.build.doit_runs import build_run, forecast
lazy from harness.build.resource_rounds import build_pair
lazy from harness.store.runs import read_run

_MEASURED_FILES = ("run_manifest.json", "results.jsonl", "tasks.jsonl")


class Target(Protocol):
    @property
    def files(self) -> list[Path]: ...

    def stale(self) -> list[str]: ...

    def make(self) -> None: ...


def _engine_inputs(workspace: Workspace) -> dict[str, str]:
    engine_set = sets.load_set(workspace)
    inputs = {"the active set": engine_set.name}
    for name, pin in engine_set.engines.items():
        files = [pin.path(workspace), *(Path(word) for word in pin.launch or [] if word.startswith("/"))]
        digests = [binary_digest(workspace, path) for path in files if path.is_file()]
        inputs[name] = digest_of([pin.model_dump(), digests])
    return inputs


@dataclass
class Engines:
    workspace: Workspace
    asked_for: bool
    """Only then is an engine that could not be had tried again."""

    @property
    def files(self) -> list[Path]:
        return [sets.active_file(self.workspace)]

    def _inputs(self) -> dict[str, str]:
        paths = filter(None, (sets.conventional_path(self.workspace, name) for name in sorted(profiles())))
        placed = [(str(path.resolve()), path.exists()) for path in paths]
        return _engine_inputs(self.workspace) | {"a conventional path": digest_of(placed)}

    def stale(self) -> list[str]:
        stamp = Stamp(self.workspace, "engines")
        lacking = stamp.read().get("lacking", []) if self.asked_for else []
        return stamp.stale(self._inputs(), self.files) + [f"{name} is not installed" for name in lacking]

    def make(self) -> None:
        engine_set = set_up(self.workspace, None)
        sets.activate(self.workspace, engine_set)
        wanted = ("chrome", "chromedriver", "lightpanda") if engine_set.name == sets.DEFAULT else ()
        lacking = [name for name in wanted if not is_installed(self.workspace, engine_set, name)]
        Stamp(self.workspace, "engines").write(self._inputs(), self.files, lacking=lacking)


@dataclass
class Toolchain:
    workspace: Workspace
    name: str

    @property
    def files(self) -> list[Path]:
        return [Stamp(self.workspace, f"toolchain-{self.name}").path]

    def _inputs(self) -> dict[str, str]:
        return {"the toolchain": str(toolchains.find(self.workspace, self.name))}

    def stale(self) -> list[str]:
        return Stamp(self.workspace, f"toolchain-{self.name}").stale(self._inputs())

    def make(self) -> None:
        notice(f"Using {toolchains.obtain(self.workspace, self.name)}")
        Stamp(self.workspace, f"toolchain-{self.name}").write(self._inputs())


@dataclass
class Adapter:
    build: AdapterBuild
    asked_for: bool
    """On the way to a run, a failure costs only the driver's own subsets, and is not tried again."""

    @property
    def files(self) -> list[Path]:
        return [] if self.build.skipped else [self.build.stamp.path]

    def stale(self) -> list[str]:
        return self.build.stale() or ["its last build failed"] * (self.asked_for and self.build.failed)

    def make(self) -> None:
        try:
            self.build.obtain(retry=self.asked_for)
        except BuildError:
            if self.asked_for and not self.build.skipped:
                raise


@dataclass
class Packages:
    install: NpmInstall

    @property
    def files(self) -> list[Path]:
        return self.install.targets

    def stale(self) -> list[str]:
        return self.install.stale()

    def make(self) -> None:
        self.install.obtain()


@dataclass
class RunDirectory:
    """Stale when anything changed that could matter. Making it finds out exactly what does."""

    workspace: Workspace
    run_id: str
    needs: ClassVar[list[str]] = ["engines", "adapters"]

    @property
    def files(self) -> list[Path]:
        return [self.workspace.runs / self.run_id / name for name in _MEASURED_FILES]

    def _inputs(self) -> dict[str, str]:
        workspace = self.workspace
        code = [
            path for path in sorted(PACKAGE.iterdir()) if path.name not in ("reporting", "cli", "data", "__pycache__")
        ]
        builds = {name: AdapterBuild(workspace, driver) for name, driver in drivers().items()}
        return {
            "the harness": digest_of([tree_digest(code), os.geteuid() == 0]),
            "a task": tree_digest(workspace.sources("tasks")),
            "a fixture": tree_digest(workspace.sources("fixtures")),
            "an adapter": tree_digest([DATA / "adapters"]),
            **{name: digest_of([build.skipped, build.stamp.read()]) for name, build in builds.items()},
            **_engine_inputs(workspace),
        }

    def stale(self) -> list[str]:
        stamp = Stamp(self.workspace, f"run-{self.run_id}")
        return stamp.stale(self._inputs(), self.files) or stamp.read().get("unfinished", [])

    def details(self) -> list[str]:
        return forecast(self.workspace, self.run_id)

    def make(self) -> None:
        inputs = self._inputs()
        infra = build_run(self.workspace, self.run_id)
        unfinished = [f"{infra} attempts were infra"] * bool(infra)
        Stamp(self.workspace, f"run-{self.run_id}").write(inputs, self.files, unfinished=unfinished)


class ResourceRounds(RunDirectory):
    needs: ClassVar[list[str]] = ["engines"]

    @property
    def files(self) -> list[Path]:
        return [self.workspace.runs / run_id / name for run_id in RESOURCE_RUNS for name in _MEASURED_FILES]

    def details(self) -> list[str]:
        return []

    def make(self) -> None:
        inputs = self._inputs()
        build_pair(self.workspace)
        Stamp(self.workspace, f"run-{self.run_id}").write(inputs, self.files)


@dataclass
class Report:
    workspace: Workspace
    run_id: str

    @property
    def files(self) -> list[Path]:
        return list(published_paths(self.workspace, self.workspace.runs / self.run_id).values())

    def _inputs(self) -> dict[str, str]:
        measured = [file_digest(path) for path in RunDirectory(self.workspace, self.run_id).files if path.is_file()]
        code = tree_digest(PACKAGE / part for part in ("reporting", "scoring"))
        return {"the run": digest_of(measured), "a template or the code that reports": code}

    def stale(self) -> list[str]:
        return Stamp(self.workspace, f"report-{self.run_id}").stale(self._inputs(), self.files)

    def make(self) -> None:
        inputs, directory = self._inputs(), self.workspace.runs / self.run_id
        print(publish(self.workspace, directory, read_run(directory)))
        Stamp(self.workspace, f"report-{self.run_id}").write(inputs, self.files)
