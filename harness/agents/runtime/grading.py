"""The local suite's verifier."""

from harbor.models.verifier.result import VerifierResult
from harbor.verifier.base import BaseVerifier

from harness.agents.apps.tasks import faults
from harness.agents.runtime.environments import DockerStage, HostStage
from harness.agents.runtime.outcomes import FAULTS


class StateVerifier(BaseVerifier):
    """Grades by the app's state alone. Nothing that the agent says or writes is read."""

    async def verify(self) -> VerifierResult:
        assert isinstance(self.environment, HostStage | DockerStage)
        stage = self.environment.stage
        if stage.app.fault:
            raise RuntimeError(f"The app broke: {stage.app.fault!r}")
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
