"""A toolset's MCP server on the host, behind the guard."""

import asyncio
import shutil
from pathlib import Path
from typing import Any

lazy from mcp import ClientSession, MCPError, StdioServerParameters, stdio_client, types
lazy from mcp.types import Tool

from harness.agents.guard import narrowed, refusal
from harness.agents.layout import Setting
from harness.agents.runtime.trajectories import ToolUse
from harness.corpus.values import fill
from harness.processes.reaper import MARK
from harness.processes.sealing import sealed_environment

_CALL_SECONDS = 90


class ToolsetError(Exception):
    pass


class Tools:
    def __init__(self, setting: Setting, cdp: str, site: str | None, home: Path) -> None:
        self.toolset, self.site = setting.toolset, site
        self.calls: list[ToolUse] = []
        self.answered = 0
        self.offered: list[Tool] = []
        self.steps, self._log = setting.limits.steps, home / "server.log"
        self._parameters: dict[str, Any] = {
            "command": shutil.which(str(self.toolset.program), path=setting.path) or str(self.toolset.program),
            "args": fill([*self.toolset.args, *(self.toolset.engine_args if site else [])], {"cdp": cdp}),
            "env": sealed_environment(home) | self.toolset.env | {"PATH": setting.path, MARK: f"{home}/"},
            "cwd": home,
        }
        self._ready, self._closing = asyncio.Event(), asyncio.Event()
        self._holder: asyncio.Task[None] | None = None

    async def open(self) -> None:
        self._holder = self._holder or asyncio.create_task(self._hold())
        await self._ready.wait()
        if not self.offered:
            said = self._log.read_text(errors="replace")[-300:]
            raise ToolsetError(f"{self.toolset.server}'s MCP server did not start, or has none of its tools. {said}")

    async def _hold(self) -> None:
        """The SDK's contexts must end in the task that began them, and Harbor gives each phase a task."""
        server = StdioServerParameters(**self._parameters)
        try:
            with self._log.open("w") as log:
                async with stdio_client(server, log) as (read, write), ClientSession(read, write) as session:
                    await session.initialize()
                    self._session, allowed = session, self.toolset.tools
                    self.offered = [
                        tool.model_copy(update={"input_schema": narrowed(tool.input_schema, allowed[tool.name])})
                        for tool in (await session.list_tools()).tools
                        if tool.name in allowed
                    ]
                    self._ready.set()
                    await self._closing.wait()
        finally:
            self._ready.set()

    async def close(self) -> None:
        if self._holder:
            self._closing.set()
            if not self._ready.is_set():
                self._holder.cancel()
            await asyncio.gather(self._holder, return_exceptions=True)

    @property
    def spent(self) -> bool:
        return len(self.calls) >= self.steps

    async def call(self, tool: str, arguments: dict[str, Any]) -> tuple[bool, str]:
        """Whether it worked, and its answer."""
        if self.spent:
            return False, "You have used all your steps. Stop now."
        self.calls.append(use := ToolUse(tool, arguments))
        worked = False
        if refused := refusal(self.toolset, self.site, tool, arguments):
            use.result = refused
        else:
            try:
                answer = await self._session.call_tool(tool, arguments, read_timeout_seconds=_CALL_SECONDS)
            except MCPError as error:
                use.result = str(error)
            else:
                worked = not answer.is_error
                use.result = "\n".join(part.text for part in answer.content if isinstance(part, types.TextContent))
        self.answered += worked
        use.result = use.result.replace(str(self._log.parent), "<ephemeral>")
        return worked, use.result
