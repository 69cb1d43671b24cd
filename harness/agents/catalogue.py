"""The shipped declarations, and those in the workspace's `agents/`, which win."""

from collections.abc import Mapping
from pathlib import Path

from pydantic import Field

from harness.agents.declarations import Arm, Benchmark, Configurator, Suite, Toolset
from harness.documents import Model, parse, read_toml
from harness.errors import UsageError, unknown
from harness.files import source_files
from harness.workspace import Workspace, plain_name


class Catalogue(Model):
    benchmark: dict[str, Benchmark] = Field(default_factory=dict)
    suite: dict[str, Suite] = Field(default_factory=dict)
    arm: dict[str, Arm] = Field(default_factory=dict)
    toolset: dict[str, Toolset] = Field(default_factory=dict)
    configurator: dict[str, Configurator] = Field(default_factory=dict)


def load_catalogue(workspace: Workspace) -> Catalogue:
    whole, origins = Catalogue(), dict[str, str]()
    for folder in (Path(__file__).with_name("shipped"), workspace.root / "agents"):
        own: dict[str, str] = {}
        for path in (path for path in source_files(folder) if path.suffix.lower() == ".toml"):
            shown = workspace.show(path)
            for kind, declared in parse(Catalogue, read_toml(path, shown), shown):
                for name in declared:
                    if "@" in plain_name(f"{shown}: {kind}", name):
                        raise UsageError(f"{shown}: {kind}.{name}: @ is kept for ARM@ENGINE. Choose another name.")
                    if own.setdefault(f"{kind}.{name}", shown) != shown:
                        raise UsageError(f"{shown}: {kind}.{name} is also in {own[f'{kind}.{name}']}. Rename one.")
                getattr(whole, kind).update(declared)
        origins |= own
    _refuse_loose_ends(whole, origins)
    return whole


def _refuse_loose_ends(catalogue: Catalogue, origins: Mapping[str, str]) -> None:
    def refer(owner: str, kind: str, name: str | None) -> None:
        if name is not None and name not in getattr(catalogue, kind):
            raise UsageError(f"{origins[owner]}: {owner}: {unknown(kind, name, getattr(catalogue, kind))}")

    for name, arm in catalogue.arm.items():
        refer(f"arm.{name}", "toolset", arm.toolset)
        refer(f"arm.{name}", "configurator", arm.configurator)
    for name, benchmark in catalogue.benchmark.items():
        refer(f"benchmark.{name}", "suite", benchmark.suite)
        for entry in benchmark.arms:
            refer(f"benchmark.{name}", "arm", entry.partition("@")[0])


def pick[T](what: str, name: str, declared: Mapping[str, T]) -> T:
    if name not in declared:
        raise UsageError(unknown(what, name, declared))
    return declared[name]
