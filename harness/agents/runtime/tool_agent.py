"""What the oracle and the built-in agent share: they run in Harbor's process, and have MCP tools only."""

from harbor.agents.base import BaseAgent
from harbor.agents.capabilities import AgentCapabilities
from harbor.environments.base import BaseEnvironment
from harbor.models.agent.context import AgentContext

from harness.agents.runtime.environments import Equipped
from harness.agents.runtime.trajectories import write_calls


class GaveUp(Exception):
    """The agent stops short. What it has done is still graded."""


class ToolAgent(BaseAgent):
    capabilities = AgentCapabilities(atif=True)

    def version(self) -> str:
        return "1"

    async def setup(self, environment: BaseEnvironment) -> None:
        assert isinstance(environment, Equipped)
        self.tools = await environment.tools()

    async def run(self, instruction: str, environment: BaseEnvironment, context: AgentContext) -> None:
        assert isinstance(environment, Equipped)
        instruction += await environment.briefing()
        answer = ""
        try:
            answer = await self.work(instruction, environment, context)
        except GaveUp as reason:
            context.metadata = {"gave_up": str(reason)}
        finally:
            write_calls(self, instruction, self.tools.calls, answer)

    async def work(self, instruction: str, environment: BaseEnvironment, context: AgentContext) -> str:
        raise NotImplementedError
