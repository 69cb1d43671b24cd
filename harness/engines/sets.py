"""Named sets of pinned engines, and which of them is active."""

import os
from pathlib import Path
from typing import Annotated

from pydantic import Field, StringConstraints

from harness.documents import Model, Stored, read_json, write_json
from harness.engines.catalogue import profile_of
from harness.errors import UsageError, unknown
from harness.workspace import Workspace, plain_name

DEFAULT = "default"
PUBLISHED = "published"
_PUBLISHED_VERSIONS = {
    "chrome": "151.0.7922.47",
    "moli": "0.1.1",
    "lightpanda": "1.0.0-dev.321+b04c99a9",
    "obscura": "0.1.11",
}


class Pin(Model):
    binary: str
    """Absolute, or relative to the workspace."""
    version: str
    sha256: Annotated[str, StringConstraints(strip_whitespace=True, to_lower=True, pattern=r"^[0-9a-fA-F]{64}$")]
    launch: list[str] | None = None
    """Replaces the engine's own arguments."""

    def path(self, workspace: Workspace) -> Path:
        return workspace.root / Path(self.binary).expanduser()


class EngineSet(Stored):
    name: str
    engines: dict[str, Pin] = Field(default_factory=dict)


class _Active(Stored):
    name: str


def _set_file(workspace: Workspace, name: str) -> Path:
    return workspace.artifacts / "sets" / plain_name("set", name) / "set.json"


def active_file(workspace: Workspace) -> Path:
    return workspace.artifacts / "active-set.json"


def set_names(workspace: Workspace) -> list[str]:
    return sorted({DEFAULT, PUBLISHED, *(path.parent.name for path in workspace.artifacts.glob("sets/*/set.json"))})


def active_name(workspace: Workspace) -> str:
    path = active_file(workspace)
    return read_json(_Active, path, workspace.show(path)).name if path.exists() else DEFAULT


def load_set(workspace: Workspace, name: str | None = None) -> EngineSet:
    name = name or active_name(workspace)
    path = _set_file(workspace, name)
    if path.exists():
        return read_json(EngineSet, path, workspace.show(path)).model_copy(update={"name": name})
    if name == DEFAULT:
        return EngineSet(name=name)
    if name == PUBLISHED:
        return EngineSet(name=name, engines={engine: _published(engine) for engine in _PUBLISHED_VERSIONS})
    raise UsageError(unknown("set", name, set_names(workspace)))


def _published(engine: str) -> Pin:
    profile, version = profile_of(engine), _PUBLISHED_VERSIONS[engine]
    return Pin(binary=f"build_artifacts/{profile.link}", version=version, sha256=profile.known[version])


def save_set(workspace: Workspace, engine_set: EngineSet) -> None:
    write_json(_set_file(workspace, engine_set.name), engine_set)
    if engine_set.name == active_name(workspace):
        activate(workspace, engine_set)


def activate(workspace: Workspace, engine_set: EngineSet) -> None:
    """Runs read the set and not the links, so the one rename of `active-set.json` is the switch."""
    if not _set_file(workspace, engine_set.name).exists():
        write_json(_set_file(workspace, engine_set.name), engine_set)
    for name, pin in engine_set.engines.items():
        if link := conventional_path(workspace, name):
            _link(link, pin.path(workspace))
    write_json(active_file(workspace), _Active(name=engine_set.name))


def conventional_path(workspace: Workspace, engine: str) -> Path | None:
    link = profile_of(engine).link
    return workspace.artifacts / link if link else None


def _link(link: Path, binary: Path) -> None:
    if link.is_symlink():
        if link == binary:
            return
        link.unlink(missing_ok=True)
    if not link.exists() and link != binary:  # a binary that was placed by hand stays
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(os.path.relpath(binary.parent.resolve() / binary.name, link.parent.resolve()))
