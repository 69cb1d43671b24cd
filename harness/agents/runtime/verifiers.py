"""Each records, besides the reward, whether the agent really used its toolset on the trial's browser."""

from harbor.models.verifier.result import VerifierResult
from harbor.verifier.base import BaseVerifier
from harbor.verifier.verifier import Verifier

from harness.agents.apps.tasks import faults
from harness.agents.guard import used_on
from harness.agents.runtime.environments import DockerStage, HostStage
from harness.agents.runtime.kernel_browser import KernelStage
from harness.agents.runtime.outcomes import FAULTS
from harness.agents.runtime.trajectories import read_calls


class StateVerifier(BaseVerifier):
    """Grades by the app's state alone. Nothing that the agent says or writes is read."""

    async def verify(self) -> VerifierResult:
        assert isinstance(self.environment, HostStage | DockerStage)
        stage = self.environment.stage
        # In Docker the agent could have put a link there.
        (report := self.trial_paths.verifier_dir / FAULTS).unlink(missing_ok=True)
        if found := faults(stage.task.expect, stage.app.changes()):
            with report.open("x", encoding="utf-8") as file:
                file.write("; ".join(found))
        return VerifierResult(
            rewards={
                "reward": int(not found),
                stage.setting.toolset.metric: int(bool(stage.tools.answered and stage.app.requests)),
                "engine_exited": int(not stage.process.child.alive()),
                "engine_cpu_seconds": stage.engine_cpu_seconds(),
            }
        )


class ToolsetVerifier(Verifier):
    """The suite's own grading, unchanged."""

    async def verify(self) -> VerifierResult:
        assert isinstance(self.environment, KernelStage)
        rewards = (await super().verify()).rewards or {}
        self.environment.graded = True
        toolset = self.environment.setting.toolset
        calls = [(call.tool, call.arguments) for call in read_calls(self.trial_paths.agent_dir)]
        valid = used_on(toolset, self.environment.browser_id, calls)
        return VerifierResult(rewards={**rewards, toolset.metric: int(valid)})
