"""An arm's Harbor job configuration."""

from pathlib import Path
from typing import Any

from harness.agents.layout import SETTING
from harness.agents.record import ArmRecord, Record
from harness.agents.verdicts import AGENT_INSTALL, TRANSIENT_API

_RUNTIME = "harness.agents.runtime"
_OWN_AGENTS = {"builtin": "builtin:BuiltinAgent", "oracle": "oracle:OracleAgent"}


def job_config(record: Record, own: ArmRecord, folder: Path) -> dict[str, Any]:
    limits = record.limits
    if own.remote:
        environment, verifier = "kernel_browser:KernelStage", "kernel_browser:ToolsetVerifier"
    else:
        environment = "environments:DockerStage" if own.arm.has_shell else "environments:HostStage"
        verifier = "grading:StateVerifier"
    return {
        "job_name": "job",
        "jobs_dir": str(folder),
        "quiet": True,
        "n_concurrent_trials": limits.jobs,
        "retry": {
            "max_retries": limits.retries,
            "include_exceptions": [TRANSIENT_API, AGENT_INSTALL],
            "min_wait_sec": limits.retry_wait_seconds,
            "wait_multiplier": 3,
        },
        "environment": {"import_path": f"{_RUNTIME}.{environment}", "kwargs": {"setting": str(folder / SETTING)}},
        "verifier": {"import_path": f"{_RUNTIME}.{verifier}"},
        "agents": [_agent(own, limits.steps) | {"max_timeout_sec": limits.seconds}],
        "tasks": [{"path": str(folder / "tasks" / task), "source": record.suite_name} for task in record.tasks],
    }


def _agent(own: ArmRecord, steps: int) -> dict[str, Any]:
    arm = own.arm
    if arm.agent == "null":
        return {"name": "nop"}
    if arm.agent in _OWN_AGENTS:
        options = {"model_settings": arm.options} if arm.options else {}
        # Harbor would import LiteLLM, which takes seconds, to parse a name that is not meant for it.
        model = {"model_name": arm.model, "skip_model_parsing": True}
        return {"import_path": f"{_RUNTIME}.{_OWN_AGENTS[arm.agent]}", "kwargs": options, **model}
    cap = {"max_turns": steps} if arm.agent == "claude-code" else {}
    return {"name": arm.agent, "model_name": arm.model, "kwargs": arm.options | cap}
