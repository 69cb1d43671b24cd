"""Checking a pin against the binary on disk, and what it takes to start that binary."""

import os
import re
import shlex
import subprocess
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from harness.engines.catalogue import BRIDGE, profile_of, profiles, roster_order
from harness.engines.sets import EngineSet, Pin, active_name, conventional_path
from harness.errors import UsageError, unknown
from harness.files import digest_of, large_file_digest
from harness.processes.children import Nursery
from harness.processes.reaper import MARK
from harness.processes.sealing import sealed_environment
from harness.workspace import Workspace


@dataclass(frozen=True)
class Engine:
    """An engine whose binary is the pinned one."""

    name: str
    pin: Pin
    workspace: Workspace

    @property
    def binary(self) -> Path:
        return self.pin.path(self.workspace)

    @cached_property
    def arguments(self) -> list[str]:
        profile = profile_of(self.name)
        if self.pin.launch is not None:
            return self.pin.launch
        offered = ask(self.name, self.binary, profile.help_arguments) if profile.optional_arguments else ""
        offered += " {profile}"
        optional = [group for group in profile.optional_arguments if all(word in offered for word in group)]
        as_root = profile.root_arguments if os.geteuid() == 0 else []
        return [*as_root, *profile.arguments, *(word for group in optional for word in group)]

    @cached_property
    def digest(self) -> str:
        """Covers the files that the arguments name: an engine may be a script that its binary runs."""
        words = [
            binary_digest(self.workspace, Path(word)) if word.startswith("/") and Path(word).is_file() else word
            for word in self.arguments
        ]
        return digest_of([self.name, self.pin.sha256, words, profile_of(self.name).env])


def binary_digest(workspace: Workspace, path: Path) -> str:
    return large_file_digest(path, workspace.artifacts / "digests")


def ask(name: str, binary: Path, arguments: list[str]) -> str:
    """What the binary prints for `--version` or the like; empty if it does not take the question."""
    with Nursery() as nursery:
        home = nursery.directory
        environment = sealed_environment(home) | profile_of(name).env | {MARK: f"{home}/"}
        try:
            answer = subprocess.run(
                [binary, *arguments], env=environment, cwd=home, input=b"", capture_output=True, timeout=20
            )
        except OSError, subprocess.TimeoutExpired:
            return ""
    return (answer.stdout + answer.stderr).decode(errors="replace")


def read_version(name: str, binary: Path) -> str:
    """An engine that we have never heard of is not asked: it might take any argument as the order to start."""
    answer = ask(name, binary, profile_of(name).version_arguments) if name in profiles() else ""
    found = re.search(r"\d+\.\d+[\w.+-]*", answer)
    return found[0] if found else "unversioned"


def install_command(workspace: Workspace, engine_set: EngineSet, name: str) -> str:
    pin, placed = engine_set.engines.get(name), conventional_path(workspace, name)
    words = ["hbench", "engines", "add", name]
    if placed and placed.is_file() and not placed.is_symlink():
        words += ["--binary", workspace.show(placed)]
    elif name not in profiles() or (pin and "+" in pin.version):
        words += ["--binary", "PATH"]
    elif pin and pin.version in profile_of(name).known:
        words += ["--version", pin.version]
    return shlex.join(words + _set_option(workspace, engine_set))


def _set_option(workspace: Workspace, engine_set: EngineSet) -> list[str]:
    return [] if engine_set.name == active_name(workspace) else ["--set", engine_set.name]


def is_installed(workspace: Workspace, engine_set: EngineSet, name: str) -> bool:
    return name in engine_set.engines and engine_set.engines[name].path(workspace).is_file()


def engine_names(engine_set: EngineSet) -> list[str]:
    return sorted({*profiles(), *engine_set.engines} - {BRIDGE}, key=roster_order)


def verified(workspace: Workspace, engine_set: EngineSet, name: str) -> Engine:
    if name not in profiles() and name not in engine_set.engines:
        raise UsageError(unknown("engine", name, engine_names(engine_set)))
    if not is_installed(workspace, engine_set, name):
        raise UsageError(
            f"{name}: not installed in set {engine_set.name}\n"
            f"To install it: {install_command(workspace, engine_set, name)}"
        )
    pin = engine_set.engines[name]
    binary = pin.path(workspace)
    if (found := binary_digest(workspace, binary)) != pin.sha256:
        remedy = ["hbench", "engines", "add", name, "--binary", workspace.show(binary)]
        versions = {digest: version for version, digest in profile_of(name).known.items()}
        raise UsageError(
            f"{name}: the binary is not the pinned build\n"
            f"  pinned  {pin.version}  sha256 {pin.sha256[:12]}…\n"
            f"  found   {versions.get(found, 'another build')}  sha256 {found[:12]}…\n"
            f"To measure this build: {shlex.join(remedy + _set_option(workspace, engine_set))}"
        )
    return Engine(name, pin, workspace)
