"""Installs conda-forge packages into a prefix. Runs as a script: `conda.py PREFIX SPEC...`."""

import asyncio
import sys
from pathlib import Path

from rattler import VirtualPackage, install, solve


async def main(prefix: str, *specs: str) -> None:
    records = await solve(["conda-forge"], specs, virtual_packages=VirtualPackage.detect())
    await install(records, prefix, show_progress=False)
    Path(prefix, "complete").touch()


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
