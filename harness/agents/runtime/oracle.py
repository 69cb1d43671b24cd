"""The ceiling: each task's scripted solution, through the tools and snapshots that any agent gets."""

import asyncio
import re
from typing import Any

from harbor.environments.base import BaseEnvironment
from harbor.models.agent.context import AgentContext

from harness.agents.runtime.environments import HostStage
from harness.agents.runtime.tool_agent import GaveUp, ToolAgent
from harness.corpus.values import fill

_ROLES = {
    "click": ("link", "button", "checkbox", "radio"),
    "fill": ("textbox", "searchbox", "spinbutton"),
    "select": ("combobox",),
}
_PAUSES = (0, 0.02, 0.05, 0.1, 0.2, 0.4, 0.8, 1.6, 3.2)
"""A page that is still loading sends no event through MCP, so the oracle looks again, as an agent would."""


class OracleAgent(ToolAgent):
    @staticmethod
    def name() -> str:
        return "hbench-oracle"

    async def work(self, instruction: str, environment: BaseEnvironment, context: AgentContext) -> str:
        assert isinstance(environment, HostStage) and self.tools.toolset.script
        self._script = self.tools.toolset.script
        self._values: dict[str, Any] = {"url": f"{environment.stage.site}/"}
        opened = await self._do("open")
        if self._script.page and (page := re.search(self._script.page, opened)):
            self._values["page"] = int(page[1])
        for verb, name, *value in environment.stage.task.solution:
            ref = await self._find(verb, name)
            if verb != "see":
                await self._do(verb, ref=ref, value="".join(value))
        return "Done."

    async def _do(self, verb: Any, *, must_work: bool = True, **values: str) -> str:
        call = self._script.calls[verb]
        worked, text = await self.tools.call(call.tool, fill(call.arguments, self._values | values))
        if must_work and not worked:
            raise GaveUp(f"{call.tool} failed: {text}")
        return text

    async def _find(self, verb: str, name: str) -> str:
        for pause in _PAUSES:
            await asyncio.sleep(pause)
            snapshot = await self._do("snapshot", must_work=False)
            if verb == "see" and name in snapshot:
                return ""
            for element in re.finditer(self._script.element, snapshot):
                if element["role"] in _ROLES.get(verb, ()) and element["name"].strip() == name:
                    return element["ref"]
        raise GaveUp(f"The snapshot has no {name!r} to {verb}")
