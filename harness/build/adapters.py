"""Building an adapter, or the fixtures' packages, in a copy under `build_artifacts/`."""

import os
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from harness.build import toolchains
from harness.build.ecosystems import ECOSYSTEMS, Ecosystem, Node
from harness.build.stamps import Stamp
from harness.build.toolchains import BuildError, Toolchain
from harness.drivers.catalogue import Adapter, Driver
from harness.files import digest_of, file_digest, source_files, tree_digest, write_atomically
from harness.notices import notice
from harness.workspace import DATA, Workspace

SKIP_SETTING = "HBENCH_SKIP_DRIVERS"
_MADE_IN_THE_COPY = {"Gemfile.lock"}


@dataclass(frozen=True)
class AdapterBuild:
    workspace: Workspace
    driver: Driver

    @property
    def folder(self) -> Path:
        return self.workspace.artifacts / "adapters" / self.driver.name

    @property
    def stamp(self) -> Stamp:
        return Stamp(self.workspace, f"adapter-{self.driver.name}")

    @property
    def skipped(self) -> bool:
        return self.driver.name in os.environ.get(SKIP_SETTING, "").replace(",", " ").lower().split()

    @property
    def remedy(self) -> str:
        return f"unset {SKIP_SETTING}" if self.skipped else f"hbench doit adapters:{self.driver.name}"

    @property
    def pin(self) -> str:
        return self._kind.pin(self.driver.folder, self.driver.package)

    @property
    def pinned_in(self) -> str:
        return f"adapters/{self.driver.name}/{self._kind.manifest}"

    @property
    def targets(self) -> list[Path]:
        copies = [self._copy_of(path) for path in self._sources()]
        return copies + ([self.compiled] if self.compiled else [])

    @property
    def compiled(self) -> Path | None:
        return self.folder / self._kind.compiled if self._kind.compiled else None

    @property
    def failed(self) -> bool:
        return not self.skipped and bool(self.stamp.read().get("error"))

    def source_digest(self) -> str:
        """Leaves out which scenarios the driver can express, since that changes no attempt."""
        contents = [(path.name, file_digest(path)) for path in self._sources()]
        return digest_of([contents, self.driver.env, self.driver.scripted])

    def inputs(self) -> dict[str, str]:
        toolchain = None if self.skipped else toolchains.find(self.workspace, self.driver.toolchain)
        library = os.environ.get("RUBYLIB", "") if self.driver.toolchain == "ruby" else ""
        return {"the adapter": self.source_digest(), "the toolchain": f"{toolchain} {library}".strip()}

    def stale(self) -> list[str]:
        if self.skipped:
            return []
        if self.failed:
            return self.stamp.stale(self.inputs())
        reasons = self.stamp.stale(self.inputs(), self.targets)
        if not reasons and self.driver.toolchain in ("node", "python") and (found := self.installed()) != self.pin:
            return [f"{self.driver.package} is pinned to {self.pin}, but {found or 'none'} is installed"]
        return reasons

    def installed(self) -> str | None:
        toolchain = toolchains.find(self.workspace, self.driver.toolchain)
        return self._ecosystem(toolchain).installed(self.driver.package) if toolchain else None

    def obtain(self, *, retry: bool) -> Adapter:
        """Build if need be. Without `retry`, a build that failed is not tried again until its inputs change."""
        self.folder.mkdir(parents=True, exist_ok=True)
        with FileLock(self.folder.with_suffix(".lock")):
            if self.stale() or (retry and self.failed):
                self._build()
        return self.built()

    def built(self) -> Adapter:
        if self.skipped:
            raise BuildError(f"{SKIP_SETTING} names {self.driver.name}")
        stamp, toolchain = self.stamp.read(), toolchains.find(self.workspace, self.driver.toolchain)
        if stamp.get("error") or not (stamp and toolchain):
            raise BuildError(stamp.get("error", "not built yet"))
        ecosystem = self._ecosystem(toolchain)
        return Adapter(
            command=list(map(str, ecosystem.worker())),
            folder=self.folder,
            env=ecosystem.environment() | self.driver.env,
            pin=f"{self.driver.package} {self.pin}",
            toolchain=str(toolchain),
            source=stamp["inputs"]["the adapter"],
            compiled=stamp["targets"].get(self.workspace.show(self.compiled)) if self.compiled else None,
            scripted=self.driver.scripted,
        )

    def _build(self) -> None:
        inputs = self.inputs()
        try:
            toolchain = toolchains.obtain(self.workspace, self.driver.toolchain)
            inputs = self.inputs()
            self._copy()
            named = self._kind.install_inputs
            key = named and digest_of([tree_digest(self.folder / name for name in named), inputs["the toolchain"]])
            if not key or key != self.stamp.read().get("installed") or self.installed() != self.pin:
                notice(f"Installing {self.driver.package} {self.pin} into {self.workspace.show(self.folder)}/")
                self.stamp.path.unlink(missing_ok=True)
                self._ecosystem(toolchain).install()
            if (found := self.installed()) != self.pin:
                raise BuildError(f"{self.driver.package} is pinned to {self.pin}, but {found} is installed")
        except BuildError as error:
            self.stamp.write(inputs, error=str(error))
        else:
            self.stamp.write(inputs, self.targets, installed=key)

    def _copy(self) -> None:
        wanted = {self._copy_of(path): path.read_bytes() for path in self._sources()}
        for folder in (self.folder, self.folder.with_name(self.driver.loop_folder.name)):
            for path in source_files(folder):
                if path not in wanted and path.name not in _MADE_IN_THE_COPY:
                    path.unlink(missing_ok=True)
        for path, content in wanted.items():
            if not path.is_file() or path.read_bytes() != content:  # compilers go by mtime
                write_atomically(path, content)

    def _sources(self) -> list[Path]:
        folders = (self.driver.folder, self.driver.loop_folder)
        return [path for folder in folders for path in source_files(folder) if path.name != "driver.toml"]

    def _copy_of(self, source: Path) -> Path:
        return self.folder.parent / source.relative_to(self.driver.folder.parent)

    @property
    def _kind(self) -> type[Ecosystem]:
        return ECOSYSTEMS[self.driver.toolchain]

    def _ecosystem(self, toolchain: Toolchain) -> Ecosystem:
        return self._kind(self.folder, toolchain)


@dataclass(frozen=True)
class NpmInstall:
    """The packages that the lock file in `source` pins, under `build_artifacts/<name>/node_modules`."""

    workspace: Workspace
    source: Path
    name: str

    @property
    def modules(self) -> Path:
        return self.workspace.artifacts / self.name / "node_modules"

    @property
    def targets(self) -> list[Path]:
        return [self.modules / ".package-lock.json"]

    def _inputs(self) -> dict[str, str]:
        return {"the lock file": tree_digest(self.source / name for name in Node.install_inputs)}

    def stale(self) -> list[str]:
        return Stamp(self.workspace, self.name).stale(self._inputs(), self.targets)

    def obtain(self) -> None:
        folder, inputs = self.modules.parent, self._inputs()
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_suffix(".lock")):
            if self.stale():
                node = toolchains.obtain(self.workspace, "node")
                notice(f"Installing {self.source.name}/package.json into {self.workspace.show(folder)}/")
                for name in Node.install_inputs:
                    write_atomically(folder / name, (self.source / name).read_bytes())
                Node(folder, node).install()
                Stamp(self.workspace, self.name).write(inputs, self.targets)


def fixture_packages(workspace: Workspace) -> NpmInstall:
    return NpmInstall(workspace, DATA / "fixtures", "packages")
