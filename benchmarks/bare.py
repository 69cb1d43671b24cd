"""An attempt with no harness: a task's operations go straight to the driver, with no gate, deadline, check or row.

As a script, it is one whole process for one raw CDP attempt, which it reads from its argument.
"""

import asyncio
import json
import sys
from typing import Any

import aiohttp

from harness.drivers.link import Endpoint, Link
from harness.drivers.raw import RawLink

Operations = list[tuple[str, dict[str, Any]]]


async def attempt(link: Link, endpoint: Endpoint, operations: Operations) -> None:
    await link.connect(endpoint)
    for op, args in operations:
        await link.perform(op, args)
    await link.close()


def raw_link(http: aiohttp.ClientSession) -> RawLink:
    return RawLink(http, lambda *_: True)


async def main(address: str, ws: str, operations: Operations) -> None:
    async with aiohttp.ClientSession() as http:
        await attempt(raw_link(http), Endpoint(address, ws), operations)


if __name__ == "__main__":
    asyncio.run(main(*json.loads(sys.argv[1])))
