"""Node, Go, Rust, Ruby and Python: the one on PATH if it is new enough, otherwise conda-forge's."""

import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from harness.notices import notice
from harness.workspace import Workspace


class BuildError(Exception):
    """Something could not be installed or built. It costs only the subsets that need it."""


@dataclass(frozen=True)
class _Need:
    probe: tuple[str, ...]
    """Prints the version and, where a version manager may hide it behind a shim, the real program's path."""
    minimum: tuple[int, int]
    conda: tuple[str, ...]


NEEDS = {
    "node": _Need(("node", "-p", "process.version + '\\n' + process.execPath"), (26, 0), ("nodejs 26.*",)),
    "go": _Need(("go", "version"), (1, 27), ("go-nocgo >=1.27",)),
    "rust": _Need(("cargo", "--version"), (1, 100), ("rust >=1.100", "c-compiler")),
    "ruby": _Need(
        ("ruby", "--disable-gems", "-rrbconfig", "-e", "puts RUBY_VERSION, RbConfig.ruby"),
        (3, 1),
        ("ruby >=3.1", "c-compiler", "make"),
    ),
}


@dataclass(frozen=True)
class Toolchain:
    name: str
    version: str
    program: Path

    def __str__(self) -> str:
        return f"{self.name} {self.version}"

    @property
    def path(self) -> str:
        return os.pathsep.join([str(self.program.parent), os.environ.get("PATH", os.defpath)])


_found: dict[tuple[Workspace, str], Toolchain] = {}


def prefix_of(workspace: Workspace, name: str) -> Path:
    return workspace.artifacts / "toolchains" / name


def find(workspace: Workspace, name: str) -> Toolchain | None:
    if name == "python":
        return Toolchain(name, "{}.{}.{}".format(*sys.version_info), Path(sys.executable))
    prefix = prefix_of(workspace, name)
    ours = [str(prefix / "bin")] if (prefix / "complete").exists() else []
    for path in [*ours, None]:
        if found := _found.get((workspace, name)) or _probe(name, path):
            return _found.setdefault((workspace, name), found)
    return None


def _probe(name: str, path: str | None) -> Toolchain | None:
    need = NEEDS[name]
    if not (program := shutil.which(need.probe[0], path=path)):
        return None
    answer = subprocess.run([program, *need.probe[1:]], capture_output=True, text=True, cwd="/").stdout
    version = re.search(r"(\d+)\.(\d+)[.\d]*", answer)
    if not version or (int(version[1]), int(version[2])) < need.minimum:
        return None
    return Toolchain(name, version[0], Path([program, *answer.splitlines()[1:]][-1]))


def obtain(workspace: Workspace, name: str) -> Toolchain:
    if found := find(workspace, name):
        return found
    prefix = prefix_of(workspace, name)
    prefix.parent.mkdir(parents=True, exist_ok=True)
    wanted = "{} {}.{} or later".format(name, *NEEDS[name].minimum)
    with FileLock(prefix.with_suffix(".lock")):
        if not find(workspace, name):
            notice(f"PATH has no {wanted}. Installing it from conda-forge, into {workspace.show(prefix)}/")
            install_packages(prefix, NEEDS[name].conda, wanted)
    if found := find(workspace, name):
        return found
    raise BuildError(f"conda-forge's {name} does not run here. Put {wanted} on PATH.")


def install_packages(prefix: Path, specs: tuple[str, ...], wanted: str) -> None:
    shutil.rmtree(prefix, ignore_errors=True)
    # In a process of its own, since rattler's threads can abort an interpreter that is exiting.
    command = [sys.executable, "-I", str(Path(__file__).with_name("conda.py")), str(prefix), *specs]
    done = subprocess.run(command, capture_output=True, text=True)
    if not (prefix / "complete").exists():
        cause = done.stderr.strip().rpartition("\n")[2]
        raise BuildError(f"PATH has no {wanted}, and conda-forge's could not be installed: {cause}")
