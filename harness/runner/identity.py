"""The identity gate: is the browser that a driver reached the one that we launched?"""

import asyncio
import contextlib
from dataclasses import dataclass
from typing import Any

import aiohttp

from harness.corpus.queries import query
from harness.drivers.link import Endpoint, OperationError
from harness.drivers.raw import RawLink
from harness.engines.launch import EngineProcess, get_json
from harness.runner.checks import Mismatch, show

_ASK_SECONDS = 10


class AnotherBrowser(Mismatch):
    pass


@dataclass(frozen=True)
class Identity:
    """What the engine says of itself on the port that its own process tree holds."""

    names: dict[str, str]
    speaks_webdriver: bool

    def admit(self, reported: Any) -> None:
        """Only a different answer shows another browser. No answer at all is the engine's failure."""
        given = {field: value for field, value in dict(reported or {}).items() if value and isinstance(value, str)}
        if not given:
            raise Mismatch("the engine's identity", show(reported))
        for field, value in given.items():
            if (own := self.names.get(field)) and value not in (own, own.partition("/")[2]):
                raise AnotherBrowser(f"{field} {show(own)}", show(value))


async def read_identity(process: EngineProcess, http: aiohttp.ClientSession) -> Identity:
    link = RawLink(http, query)
    names: dict[str, Any] = {}
    status = None
    with contextlib.suppress(OperationError, TimeoutError):
        async with asyncio.timeout(_ASK_SECONDS):
            status = await get_json(http, f"{process.http}/status")
            names |= await link.connect(Endpoint(process.http, process.ws))
            names["user_agent"] = await link.perform("evaluate", {"expression": "navigator.userAgent"})
    await process.child.kill()
    with contextlib.suppress(OperationError):
        await link.close()
    speaks_webdriver = query("value.ready", status) is not None
    return Identity({field: name for field, name in names.items() if name and isinstance(name, str)}, speaks_webdriver)
