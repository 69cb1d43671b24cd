"""What a trial's ending means, and whether it may be tried again."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from harness.agents.record import Status

Phase = Literal["environment", "install", "agent", "verifier"]
TRANSIENT_API, AGENT_INSTALL = "TransientApiError", "AgentInstallError"
"""The only two names that Harbor is told to retry."""

_TRANSIENT = {
    "ApiRateLimitError",
    "ApiInternalServerError",
    "ApiOverloadedError",
    "ApiConnectionClosedError",
    "ApiResponseStalledError",
    "ApiConnectionError",
    "NetworkConnectionError",
}
_AGENTS_OWN = {
    "NonZeroAgentExitCodeError",
    "ContextWindowExceededError",
    "ContextLengthExceededError",
    "OutputTokenExceededError",
    "OutputLengthExceededError",
    "AgentSafetyRefusalError",
    "ContentPolicyViolationError",
}
"""The errors after which Harbor holds the reward valid, but for a timeout."""
_VERIFIERS_OWN = {"VerifierTimeoutError", "RewardFileNotFoundError", "RewardFileEmptyError", "VerifierOutputParseError"}


@dataclass(frozen=True)
class Ending:
    rewards: Mapping[str, float] = field(default_factory=dict)
    error: str | None = None
    """The name of the first exception."""
    phase: Phase = "agent"
    out_of_steps: bool = False


@dataclass(frozen=True)
class Verdict:
    status: Status
    retry_as: str | None = None


def verdict(ending: Ending) -> Verdict:
    rewards = ending.rewards
    if rewards.get("engine_exited"):
        return Verdict("crash")
    if rewards.get("reward", 0) >= 1:
        return Verdict("pass")
    if rewards.get("intercepted"):
        # The agent gave its answer. ClawBench scores 0 also when its judge gave none.
        return Verdict("fail" if "judge_match" in rewards else "judge_error")
    if not ending.error:
        return Verdict("fail" if "reward" in rewards else "judge_error")
    if ending.phase == "environment":
        return Verdict("infra", TRANSIENT_API if ending.error == "BrowserUnavailableError" else None)
    if ending.phase == "install":
        return Verdict("infra", AGENT_INSTALL)
    if ending.phase == "verifier":
        return Verdict("judge_error" if ending.error in _VERIFIERS_OWN else "infra")
    return _after_agent_error(ending)


def _after_agent_error(ending: Ending) -> Verdict:
    graded = "reward" in ending.rewards
    if ending.error == "AgentTimeoutError":
        return Verdict("timeout" if graded else "infra")
    # Harbor names an error from words in the agent's output, where a page's "rate limit" also stands.
    if ending.out_of_steps or ending.error in _AGENTS_OWN:
        return Verdict("fail" if graded else "infra")
    return Verdict("infra", TRANSIENT_API if ending.error in _TRANSIENT else None)
