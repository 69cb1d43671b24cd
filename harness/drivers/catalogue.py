"""The drivers, as their `driver.toml` files declare them."""

import functools
from dataclasses import dataclass, field
from pathlib import Path

import tomli

from harness.workspace import DATA

RAW_CDP = "raw_cdp"
"""The driver that lives inside the harness and has no adapter."""

ADAPTERS = DATA / "adapters"


@dataclass(frozen=True)
class Driver:
    name: str
    subset: str
    toolchain: str
    package: str
    scripted: list[str] = field(default_factory=list)
    env: dict[str, str] = field(default_factory=dict)
    missing: dict[str, str] = field(default_factory=dict)
    cannot: dict[str, str] = field(default_factory=dict)

    @property
    def folder(self) -> Path:
        return ADAPTERS / self.name

    @property
    def loop_folder(self) -> Path:
        return ADAPTERS / f"_{self.toolchain}"


@dataclass(frozen=True)
class Adapter:
    """A driver that is built and ready to start."""

    command: list[str]
    folder: Path
    env: dict[str, str]
    pin: str
    toolchain: str
    source: str
    """The digest of the adapter, its worker loop and its lock file."""
    compiled: str | None
    scripted: list[str]


@functools.cache
def drivers() -> dict[str, Driver]:
    declared = {path.parent.name: tomli.loads(path.read_text()) for path in sorted(ADAPTERS.glob("*/driver.toml"))}
    return {name: Driver(name=name, **{"subset": f"l1.{name}", **fields}) for name, fields in declared.items()}
