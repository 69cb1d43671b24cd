"""From Harbor's result of a trial to a row."""

import json
from pathlib import Path

from harbor.models.trial.result import TrialResult

from harness.agents.keys import scrub
from harness.agents.record import UNGRADED, Record, Retry, Step, TrialRow
from harness.agents.runtime.trajectories import read_calls
from harness.agents.verdicts import Ending, Phase, verdict
from harness.reporting.text import clip

FAULTS = "faults.txt"
_KEPT_CHARACTERS = 400


class Outcome:
    def __init__(self, result: TrialResult, record: Record) -> None:
        self._result, self._record = result, record
        self.folder: Path = result.config.trials_dir / result.trial_name
        step = result.step_results[-1] if result.step_results else None
        self._stage = step or result
        self._logs = self.folder / "steps" / step.step_name if step else self.folder
        self.error = self._stage.exception_info or result.exception_info
        self.cancelled = bool(result.exception_info and result.exception_info.exception_type == "CancelledError")
        self._calls = read_calls(self._logs / "agent")
        self._out_of_steps = len(self._calls) >= record.limits.steps
        self._rewards = dict(result.verifier_result.rewards or {}) if result.verifier_result else {}
        self.verdict = verdict(
            Ending(
                self._rewards,
                self.error.exception_type if self.error else None,
                self._phase(),
                self._out_of_steps,
            )
        )

    def _phase(self) -> Phase:
        """The one in which the error came."""
        stage, error = self._stage, self.error
        if error and stage.verifier and stage.verifier.started_at and stage.verifier.started_at <= error.occurred_at:
            return "verifier"
        if stage.agent_execution:
            return "agent"
        return "install" if self._result.agent_setup and stage is self._result else "environment"

    def _reason(self) -> str | None:
        if self.verdict.status == "pass":
            return None
        notes = ["The engine exited"] * (self.verdict.status == "crash")
        notes += [f"The agent used all {self._record.limits.steps} steps"] * self._out_of_steps
        if self.error:
            message = self.error.exception_message.replace(str(self.folder), "<trial>")
            notes.append(f"{self.error.exception_type}: {_ends(scrub(message))}")
        if self._stage.agent_result and (note := (self._stage.agent_result.metadata or {}).get("gave_up")):
            notes.append(_short(note))
        if (faults := self._logs / "verifier" / FAULTS).exists():
            notes.append(_short(faults.read_text("utf-8")))
        if (judged := self._logs / "verifier/clawbench-result.json").exists():
            reason = json.loads(judged.read_bytes()).get("reason")
            notes.append(_short(reason.get("lenient") if isinstance(reason, dict) else reason))
        return ". ".join(notes) or None

    def row(self, arm: str, directory: Path, retries: list[Retry]) -> TrialRow:
        status, timing = self.verdict.status, self._stage.agent_execution
        read, cached, written, cost = self._result.compute_token_cost_totals()
        reward = 0.0 if status == "crash" else self._rewards.get("reward", 0.0)
        return TrialRow(
            run_id=self._record.run_id,
            arm=arm,
            task_id=self._result.config.task.get_local_path().name,
            status=status,
            reward=None if status in UNGRADED else reward,
            reason=self._reason(),
            metrics=self._rewards,
            agent_seconds=(timing.finished_at - timing.started_at).total_seconds()
            if timing and timing.finished_at and timing.started_at
            else None,
            input_tokens=read,
            cached_tokens=cached,
            output_tokens=written,
            cost_usd=cost,
            agent_version=self._result.agent_info.version,
            trial_directory=str(self.folder.relative_to(directory)),
            retries=retries,
            steps=[
                Step(tool=_short(call.tool), arguments=_short(call.arguments), result=_short(call.result))
                for call in self._calls
            ],
        )


def _short(value: object) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return clip(scrub(text).encode(errors="replace").decode(), _KEPT_CHARACTERS)


def _ends(message: str) -> str:
    """A failed command's message starts with the command, and ends with what went wrong."""
    return message if len(message) <= _KEPT_CHARACTERS else f"{message[:100]} … {message[100 - _KEPT_CHARACTERS :]}"
