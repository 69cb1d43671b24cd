"""An agent's tool calls, in Harbor's trajectory format, which its viewer and every installed agent use."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harbor.agents.base import BaseAgent
from harbor.models.trajectories import Trajectory

_FILE = "trajectory.json"


@dataclass
class ToolUse:
    tool: str
    arguments: dict[str, Any]
    result: str = ""


def write_calls(agent: BaseAgent, instruction: str, calls: Sequence[ToolUse], answer: str) -> None:
    steps: list[dict[str, Any]] = [{"source": "user", "message": instruction}]
    for number, call in enumerate(calls):
        steps.append(
            {
                "tool_calls": [{"tool_call_id": str(number), "function_name": call.tool, "arguments": call.arguments}],
                "observation": {"results": [{"source_call_id": str(number), "content": call.result}]},
            }
        )
    steps.append({"message": answer})
    trajectory = {
        "agent": {"name": agent.name(), "version": agent.version(), "model_name": agent.model_name},
        "steps": [{"step_id": n, "source": "agent", "message": "", **step} for n, step in enumerate(steps, 1)],
    }
    (agent.logs_dir / _FILE).write_text(json.dumps(Trajectory.model_validate(trajectory).to_json_dict(), indent=2))


def read_calls(logs: Path) -> list[ToolUse]:
    """An agent that was cut off may have left no trajectory, or half of one."""
    try:
        trajectory = Trajectory.model_validate_json((logs / _FILE).read_bytes())
    except OSError, ValueError:
        return []
    calls = []
    for step in trajectory.steps:
        results = {each.source_call_id: each.content for each in step.observation.results} if step.observation else {}
        for call in step.tool_calls or []:
            content = results.get(call.tool_call_id) or ""
            text = content if isinstance(content, str) else " ".join(part.text or f"[{part.type}]" for part in content)
            calls.append(ToolUse(call.function_name, call.arguments, text))
    return calls
