"""Adding an engine to a set: from a path, a URL or a release, or from what this machine has."""

import os
import platform
import re
import shlex
import shutil
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from harness.engines import sets
from harness.engines.catalogue import BRIDGE, CHROME, INSTALLED_AT_SET_UP, profile_of, profiles
from harness.engines.pins import binary_digest, is_installed, read_version
from harness.engines.sets import EngineSet, Pin
from harness.errors import UsageError
from harness.notices import notice
from harness.workspace import Workspace, plain_name
lazy from harness.engines import download


@dataclass(frozen=True)
class Origin:
    """Where to take an engine from. With nothing given, it is found as at set-up."""

    binary: Path | None = None
    url: str | None = None
    version: str | None = None
    sha256: str | None = None


def add(workspace: Workspace, name: str, origin: Origin, launch: str | None = None, set_name: str | None = None) -> Pin:
    plain_name("engine", name)
    set_name = plain_name("set", set_name or sets.active_name(workspace))
    if sum(given is not None for given in (origin.binary, origin.url, origin.version)) > 1:
        raise UsageError("Give only one of --binary, --url and --version.")
    if origin.sha256 and not re.fullmatch("[0-9a-f]{64}", origin.sha256):
        raise UsageError("--sha256 takes 64 hexadecimal digits, as sha256sum prints them.")
    workspace.artifacts.mkdir(parents=True, exist_ok=True)
    with FileLock(workspace.artifacts / "sets.lock"):
        engine_set = sets.load_set(workspace, set_name if set_name in sets.set_names(workspace) else None)
        earlier = engine_set.engines.get(name)
        arguments = _arguments(launch) if launch is not None else earlier.launch if earlier else None
        if arguments is None and name not in profiles():
            raise UsageError(
                f"{name} is a new engine. Say how it starts: --launch 'serve --host {{host}} --port {{port}}'"
            )
        if launch is not None and earlier and origin == Origin():
            origin = Origin(binary=earlier.path(workspace))
        binary = _obtain(workspace, name, origin, engine_set)
        version = read_version(name, binary) if origin.version is None else origin.version
        stored = str(binary.relative_to(workspace.root) if binary.is_relative_to(workspace.root) else binary)
        pin = Pin(binary=stored, version=version, sha256=binary_digest(workspace, binary), launch=arguments)
        sets.save_set(workspace, EngineSet(name=set_name, engines=engine_set.engines | {name: pin}))
    return pin


def set_up(workspace: Workspace, set_name: str | None, wanted: Iterable[str] = INSTALLED_AT_SET_UP) -> EngineSet:
    """Complete the default set. An engine that cannot be had does not stop the others."""
    engine_set = sets.load_set(workspace, set_name)
    if engine_set.name != sets.DEFAULT:
        return engine_set
    for name in profiles().keys() - engine_set.engines.keys():
        if placed := _placed_by_hand(workspace, name):
            add(workspace, name, Origin(binary=placed), set_name=sets.DEFAULT)
    for name in (name for name in INSTALLED_AT_SET_UP if name in wanted):
        if not is_installed(workspace, sets.load_set(workspace, sets.DEFAULT), name):
            try:
                add(workspace, name, Origin(), set_name=sets.DEFAULT)
            except UsageError as error:
                notice(str(error))
    return sets.load_set(workspace, sets.DEFAULT)


def _arguments(launch: str) -> list[str]:
    try:
        words = shlex.split(launch)
    except ValueError as error:
        raise UsageError(f"--launch: {error}. Quote it as for a shell.") from None
    if not any("{port}" in word for word in words):
        raise UsageError("--launch must hold {port}, where the engine is told which port to listen on.")
    # The engine starts in a directory of its own, where a relative path would name nothing.
    return [str(Path(word).absolute()) if "." in word[:100] and os.path.isfile(word) else word for word in words]  # noqa: PTH113


def _placed_by_hand(workspace: Workspace, name: str) -> Path | None:
    path = sets.conventional_path(workspace, name)
    return path if path and path.is_file() and not path.is_symlink() else None


def _obtain(workspace: Workspace, name: str, origin: Origin, engine_set: EngineSet) -> Path:
    profile = profile_of(name)
    if origin.url:
        return download.from_url(workspace, name, origin.url, origin.sha256)
    version = origin.version or _wanted_version(name, engine_set)
    binary = origin.binary or (None if origin.version else _on_this_machine(workspace, name, engine_set))
    if binary:
        if not (binary.is_file() and os.access(binary, os.X_OK)):
            raise UsageError(f"{name}: {binary} is not an executable file. Check the path, or run chmod +x on it.")
        binary = _unwrapped(workspace, name, binary)
        download.require_digest(name, origin.sha256, binary_digest(workspace, binary))
        return binary
    if not version:
        raise UsageError(f"{name}: say where it is, with --binary PATH or --url URL.")
    if not re.fullmatch(r"\d[\w.+-]*", version):
        raise UsageError(f"{name}: --version {version!r} is not a release's number, such as {profile.version}.")
    sha256 = origin.sha256 or (profile.known.get(version) if platform.machine() == "x86_64" else None)
    if profile.wheel:
        notice(f"Installing {name} {version} from its makers' wheel, into build_artifacts/engines/")
        return download.from_wheel(workspace, name, f"{profile.wheel}=={version}", sha256)
    if not profile.release_url:
        raise UsageError(f"{name}: we know of no releases. Use --binary PATH or --url URL.")
    url = os.environ.get(f"HBENCH_{name.upper()}_RELEASES", profile.release_url).replace("{version}", version)
    notice(f"Downloading {name} {version} into build_artifacts/engines/")
    return download.from_url(workspace, name, url, sha256)


def _wanted_version(name: str, engine_set: EngineSet) -> str | None:
    chrome = engine_set.engines.get(CHROME)
    return chrome.version if name == BRIDGE and chrome else profile_of(name).version


def _on_this_machine(workspace: Workspace, name: str, engine_set: EngineSet) -> Path | None:
    if setting := os.environ.get(f"HBENCH_{name.upper()}"):
        return Path(setting)
    profile = profile_of(name)
    found = _placed_by_hand(workspace, name) or _on_path(name)
    if not found and profile.system_package and os.geteuid() == 0 and shutil.which("apt-get"):
        notice(f"Installing the system package {profile.system_package} with apt-get")
        quiet = os.environ | {"DEBIAN_FRONTEND": "noninteractive"}
        for command in (["update"], ["install", "--yes", "--no-install-recommends", profile.system_package]):
            subprocess.run(["apt-get", "-qq", *command], env=quiet, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
        found = _on_path(name)
    if found and name == BRIDGE and CHROME in engine_set.engines:
        return found if same_major(read_version(name, found), engine_set.engines[CHROME].version) else None
    return found


def same_major(one: str, other: str) -> bool:
    return one.partition(".")[0] == other.partition(".")[0]


def _on_path(name: str) -> Path | None:
    found = (Path(path) for path in map(shutil.which, profile_of(name).commands) if path)
    return next((path for path in found if read_version(name, path) != "unversioned"), None)


def _unwrapped(workspace: Workspace, name: str, binary: Path) -> Path:
    """Pin the real program: not one of our links, which activation moves, nor a distribution's shell wrapper."""
    binary = binary.absolute()
    if binary.is_relative_to(workspace.artifacts) or name in profiles():
        binary = binary.resolve()
    if binary.stat().st_size < 100_000 and binary.parts[1] in ("opt", "usr"):
        version = read_version(name, binary)
        real = (Path(path) for path in profile_of(name).wrapped if Path(path).is_file())
        return next((path for path in real if read_version(name, path) == version), binary)
    return binary
