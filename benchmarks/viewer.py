"""A report in the workspace's Chrome, with all that it logged and asked of the network."""

import asyncio
import base64
import contextlib
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

from harness.corpus.queries import query
from harness.drivers.link import Endpoint
from harness.drivers.raw import RawLink
from harness.engines import sets
from harness.engines.catalogue import CHROME
from harness.engines.launch import launch
from harness.engines.pins import verified
from harness.runner.rig import Equipment, open_rig
from harness.workspace import Workspace

_SECONDS = 120


class Viewer:
    def __init__(self, link: RawLink) -> None:
        self._link = link

    async def send(self, method: str, **params: Any) -> Any:
        return await self._perform("send", method=method, params=params)

    async def evaluate(self, expression: str) -> Any:
        return await self._perform("evaluate", expression=expression)

    async def open(self, page: Path, *, width: int = 1280, height: int = 900, scheme: str = "light") -> None:
        await self._perform("goto", url="about:blank")
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        await self.send("Emulation.setDeviceMetricsOverride", **size)
        await self.send("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}])
        await self._perform("goto", url=page.resolve().as_uri())

    async def problems(self) -> list[Any]:
        """Console output, uncaught errors, the browser's own complaints, and requests for anything but the file."""
        logged = ("Runtime.consoleAPICalled", "Runtime.exceptionThrown", "Log.entryAdded")
        events = [event for method in logged for event in await self._perform("events", method=method)]
        requests = await self._perform("events", method="Network.requestWillBeSent")
        return events + [each for each in requests if each["request"]["url"] not in (each["documentURL"], "data:,")]

    async def picture(self, top: float, bottom: float, scale: float = 1) -> bytes:
        clip = {"x": 0, "y": top, "width": await self.evaluate("innerWidth"), "height": bottom - top, "scale": scale}
        return base64.b64decode(
            (await self.send("Page.captureScreenshot", clip=clip, captureBeyondViewport=True))["data"]
        )

    async def _perform(self, op: str, **args: Any) -> Any:
        return await asyncio.wait_for(self._link.perform(op, args), _SECONDS)


@contextlib.asynccontextmanager
async def viewing(workspace: Workspace) -> AsyncIterator[Viewer]:
    chrome = verified(workspace, sets.load_set(workspace, None), CHROME)
    async with open_rig(Equipment(workspace, {CHROME: chrome}, {}, workspace.root)) as rig:
        process, link = await launch(chrome, rig.nursery, rig.http), RawLink(rig.http, query)
        try:
            await link.connect(Endpoint(process.http, process.ws))
            viewer = Viewer(link)
            for domain in ("Runtime", "Log", "Network"):
                await viewer.send(f"{domain}.enable")
            await viewer.send("Emulation.setScrollbarsHidden", hidden=True)
            yield viewer
            await link.close()
        finally:
            await process.child.kill()
