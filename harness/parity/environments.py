"""One locked Python environment for each library that the lane drives, under `build_artifacts/parity/`."""

import json
import os
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from harness.build import toolchains
from harness.build.ecosystems import Python
from harness.build.stamps import Stamp
from harness.drivers.catalogue import ADAPTERS, Adapter
from harness.files import tree_digest, write_atomically
from harness.notices import notice
from harness.workspace import Workspace

SOURCE = ADAPTERS / "_parity"
FIREFOX_SETTING = "HBENCH_FIREFOX"
LOOP = ADAPTERS / "_python" / "worker.py"
PACKAGES = {
    "playwright": "playwright",
    "patchright": "patchright",
    "rebrowser": "rebrowser-playwright",
    "turbo-surf": "turbo-surf",
    "stock-firefox": "playwright",
}
"""Each environment, and the package that it exists for."""


def browsers_folder() -> Path:
    """Where Playwright keeps the browsers that it downloads. A worker has no home in which to find it."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("PLAYWRIGHT_BROWSERS_PATH") or cache / "ms-playwright").absolute()


@dataclass(frozen=True)
class Environment:
    workspace: Workspace
    name: str

    @property
    def folder(self) -> Path:
        return self.workspace.artifacts / "parity" / self.name

    @property
    def python(self) -> Path:
        return self.folder / ".venv/bin/python"

    @property
    def library(self) -> str:
        return PACKAGES[self.name].replace("-", "_")

    def pin(self, package: str | None = None) -> str:
        package = package or PACKAGES[self.name]
        return f"{package} {Python.pin(self._source, package)}"

    @property
    def present(self) -> bool:
        """Whether it was ever installed. One that is out of date is brought up to its lock file on use."""
        return bool(self._stamp.read())

    def obtain(self) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        ecosystem, package = self._ecosystem, PACKAGES[self.name]
        locked = [self._source / name for name in Python.install_inputs]
        inputs = {"the lock file": tree_digest(locked), "the toolchain": str(ecosystem.toolchain)}
        with FileLock(self.folder.with_suffix(".lock")):
            if self._stamp.stale(inputs) or f"{package} {ecosystem.installed(package)}" != self.pin():
                notice(f"Installing {self.pin()} into {self.workspace.show(self.folder)}/")
                self._stamp.path.unlink(missing_ok=True)
                for path in locked:
                    write_atomically(self.folder / path.name, path.read_bytes())
                ecosystem.install()
                self._stamp.write(inputs)

    def has_browser(self, name: str) -> bool:
        """Whether Playwright has downloaded the build of this browser that its version was made for."""
        for listing in self.folder.glob(".venv/lib/*/site-packages/playwright/driver/package/browsers.json"):
            entry = next(each for each in json.loads(listing.read_text())["browsers"] if each["name"] == name)
            revisions = [entry["revision"], *entry.get("revisionOverrides", {}).values()]
            return any(any(browsers_folder().glob(f"{name}*-{each}/INSTALLATION_COMPLETE")) for each in revisions)
        return False

    def download_browser(self, name: str) -> None:
        notice(f"Downloading Playwright's {name} into {browsers_folder()}/")
        self._ecosystem.run(self.python, "-m", "playwright", "install", name)

    def adapter(self) -> Adapter:
        """A routine works in the directory that the user is in, as a script does, and leaves no bytecode there."""
        return Adapter(
            command=[str(self.python), "-B", str(LOOP), str(SOURCE / "parity_adapter.py")],
            folder=Path.cwd(),
            env={"PLAYWRIGHT_BROWSERS_PATH": str(browsers_folder()), "PYTHONHASHSEED": "0"},
            pin=self.pin(),
            toolchain=str(self._ecosystem.toolchain),
            source=tree_digest([SOURCE, LOOP]),
            compiled=None,
            scripted=[],
        )

    @property
    def _source(self) -> Path:
        return SOURCE / "environments" / self.name

    @property
    def _stamp(self) -> Stamp:
        return Stamp(self.workspace, f"parity-{self.name}")

    @property
    def _ecosystem(self) -> Python:
        return Python(self.folder, toolchains.obtain(self.workspace, "python"))
