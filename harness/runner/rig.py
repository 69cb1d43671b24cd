"""What every attempt of one command shares."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import aiohttp

from harness.drivers.catalogue import Adapter
from harness.engines.catalogue import BRIDGE
from harness.engines.launch import LaunchError, launch
from harness.engines.pins import Engine
from harness.errors import UsageError
from harness.processes.children import Nursery
from harness.runner.identity import Identity, read_identity
from harness.store.manifest import Isolation
from harness.workspace import Workspace


@dataclass(frozen=True)
class Equipment:
    """What has been installed, built and verified."""

    workspace: Workspace
    engines: Mapping[str, Engine]
    """The engines to measure, and beside them Chrome and the bridge where the set has them."""
    adapters: Mapping[str, Adapter]
    packages: Path
    remote: frozenset[str] = frozenset()
    """The engines that a service hosts, and that are never launched here."""


@dataclass
class Rig:
    equipment: Equipment
    isolation: Isolation
    nursery: Nursery
    http: aiohttp.ClientSession
    identities: dict[str, Identity] = field(default_factory=dict)

    @property
    def bridge(self) -> str | None:
        bridge = self.equipment.engines.get(BRIDGE)
        return str(bridge.binary) if bridge else None

    async def identify(self, name: str) -> Identity:
        if name not in self.identities:
            for _ in range(2):  # the first process may be killed while it is asked
                process = await launch(self.equipment.engines[name], self.nursery, self.http)
                if "user_agent" in (identity := await read_identity(process, self.http)).names:
                    break
            self.identities[name] = identity
        return self.identities[name]

    async def identify_all(self, names: list[str]) -> None:
        """An engine that cannot start at all is an error of set-up, and not a score of zero."""
        names = [name for name in names if name not in self.equipment.remote]
        for name, result in zip(
            names, await asyncio.gather(*map(self.identify, names), return_exceptions=True), strict=True
        ):
            if isinstance(result, LaunchError):
                raise UsageError(
                    f"{self.scrub(str(result)).strip()}\nTo use another build, or other arguments: "
                    f"hbench engines add {name} --binary PATH --launch ARGS"
                )
            if isinstance(result, BaseException):
                raise result

    def scrub(self, text: str) -> str:
        return self.equipment.workspace.without_paths(self.nursery.without_paths(text))


@contextlib.asynccontextmanager
async def open_rig(equipment: Equipment, isolation: Isolation = "origin") -> AsyncIterator[Rig]:
    with Nursery() as nursery:
        connector = aiohttp.TCPConnector(limit=0, force_close=True)
        async with aiohttp.ClientSession(connector=connector, timeout=aiohttp.ClientTimeout()) as http:
            yield Rig(equipment, isolation, nursery, http)
