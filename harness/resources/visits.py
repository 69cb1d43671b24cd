"""Opening the standard page on an engine, outside any task."""

import functools
from pathlib import Path

from harness.corpus.queries import query
from harness.corpus.schema import Definition
from harness.corpus.task import Source
from harness.documents import parse, read_toml
from harness.drivers.link import Endpoint, OperationError
from harness.drivers.raw import RawLink
from harness.engines.launch import EngineProcess
from harness.runner.checks import Mismatch
from harness.runner.deadline import Deadline
from harness.runner.rig import Rig
from harness.runner.steps import Walk
from harness.site.server import Site

FAILURES = (Mismatch, OperationError, TimeoutError)
"""What an engine that cannot show the page causes."""


@functools.cache
def _page() -> Source:
    path = Path(__file__).with_name("page.toml")
    return Source(
        parse(Definition, read_toml(path, path.name), path.name), "raw_cdp", "resources", path.name, True, None
    )


class Visitor:
    """One client, with one page at a time."""

    def __init__(self, rig: Rig, engine: str, process: EngineProcess) -> None:
        self._rig = rig
        self._identity = rig.identities[engine]
        self._process = process
        self._link = RawLink(rig.http, query, alone=False)

    def _deadline(self) -> Deadline:
        return Deadline(_page().definition.deadline_ms / 1000, self._process.child, None)

    async def open(self, seed: str) -> None:
        rig, endpoint = self._rig, Endpoint(self._process.http, self._process.ws)
        async with Site(_page(), seed, rig.equipment.packages, rig.nursery) as site, self._deadline() as deadline:
            await Walk(self._link, endpoint, self._identity, site, deadline).run(_page().steps, None)

    async def close(self) -> None:
        async with self._deadline():
            await self._link.close()

    async def visit(self, seed: str) -> None:
        await self.open(seed)
        await self.close()
