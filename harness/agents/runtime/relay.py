"""The guarded tools as an MCP server on a Unix socket."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any, cast

from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from harness.agents.runtime.tools import Tools


class _Lines:
    """A connection, as the text file that the SDK's line transport reads and writes."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer

    async def __aiter__(self) -> AsyncIterator[str]:
        async for line in self._reader:
            yield line.decode(errors="replace")

    async def write(self, text: str) -> None:
        self._writer.write(text.encode())

    async def flush(self) -> None:
        await self._writer.drain()


@contextlib.asynccontextmanager
async def serve(tools: Tools, path: Path) -> AsyncIterator[None]:
    async def offer(*_: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=tools.offered)

    async def call(_: object, asked: types.CallToolRequestParams) -> types.CallToolResult:
        worked, text = await tools.call(asked.name, asked.arguments or {})
        return types.CallToolResult(content=[types.TextContent(text=text)], is_error=not worked)

    async def converse(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        server = Server(tools.toolset.server, on_list_tools=offer, on_call_tool=call)
        lines = cast(Any, _Lines(reader, writer))
        with contextlib.closing(writer):
            async with stdio_server(lines, lines) as (read, write):
                await server.run(read, write, server.create_initialization_options())

    with contextlib.closing(await asyncio.start_unix_server(converse, path)):
        yield
