"""Where a local trial plays: a new app, a new engine, and the toolset between the agent and the engine."""

import asyncio
import contextlib
import functools
from pathlib import Path
from urllib.parse import urlsplit

import aiohttp
import psutil
import tomli
from aiohttp import web

from harness.agents.apps.tasks import instantiate
from harness.agents.layout import Setting
from harness.agents.runtime.tools import Tools
from harness.documents import read_json
from harness.engines.launch import launch
from harness.engines.pins import Engine
from harness.processes.children import Nursery
from harness.workspace import Workspace


@functools.cache
def read_setting(path: str) -> Setting:
    return read_json(Setting, Path(path), Path(path).name)


@functools.cache
def _engine(path: str) -> Engine:
    """Once for each arm, since it asks the binary for its arguments."""
    setting = read_setting(path)
    assert setting.pin
    return Engine(setting.browser, setting.pin, Workspace(setting.workspace))


class Stage:
    """The app's state is in this process's memory, and no page or tool shows more of it than a user would see."""

    def __init__(self, setting: str, task: Path) -> None:
        self.setting, self._engine = read_setting(setting), _engine(setting)
        self.site: str = tomli.loads((task / "task.toml").read_text("utf-8"))["metadata"]["site"]
        self.app, self.task = instantiate(task.name, self.setting.seed)
        self.cleanup = contextlib.AsyncExitStack()

    async def start(self) -> None:
        nursery = self.cleanup.enter_context(Nursery())
        address, server = urlsplit(self.site), web.Server(self.app.handle, access_log=None)
        listener = await asyncio.get_running_loop().create_server(server, address.hostname, address.port or 80)
        self.cleanup.push_async_callback(server.shutdown, 1)
        self.cleanup.callback(listener.close)
        async with aiohttp.ClientSession() as http:
            self.process = await launch(self._engine, nursery, http)
        self.tools = Tools(self.setting, self.process.ws, self.site, nursery.new_directory())
        self.cleanup.push_async_callback(self.tools.close)
        self.cleanup.push_async_callback(self.process.child.kill)

    async def stop(self) -> None:
        await self.cleanup.aclose()

    def engine_cpu_seconds(self) -> float:
        """Since its launch, with its children that have exited."""
        total = 0.0
        for process in self.process.child.tree():
            with contextlib.suppress(psutil.NoSuchProcess):
                total += sum(process.cpu_times()[:4])
        return round(total, 2)
