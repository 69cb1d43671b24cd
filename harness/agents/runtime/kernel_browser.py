"""Harbor's Kernel environment, with each task's own browser settings."""

import asyncio
import contextlib
import json
from pathlib import Path
from typing import Any

import kernel
import websockets
from harbor.environments.kernel import KernelEnvironment, KernelOptions
from harbor.models.verifier.result import VerifierResult
from harbor.verifier.verifier import Verifier

from harness.agents.guard import used_on
from harness.agents.layout import BROWSER_ID, OVERRIDES
from harness.agents.runtime.stage import read_setting
from harness.agents.runtime.tools import Tools
from harness.agents.runtime.trajectories import read_calls
from harness.processes.children import Nursery

_DELETE_MAILBOX = "/app/src/runtime-server/.venv/bin/python /app/src/harbor/cleanup-email.py"


class BrowserUnavailableError(Exception):
    """Kernel could not make a browser just now."""


class _Options(KernelOptions):
    setting: str


class KernelStage(KernelEnvironment):
    options_model = _Options  # type: ignore[assignment]  # mypy infers a constructor for the base

    def __init__(self, *, environment_dir: Path, **given: Any) -> None:
        overrides = json.loads((environment_dir.parent / OVERRIDES).read_text())
        super().__init__(environment_dir=environment_dir, browser_create_overrides=overrides, **given)
        self.setting, self.browser_id = read_setting(given["setting"]), ""
        self.graded = self._started = False
        self._cleanup = contextlib.AsyncExitStack()
        self._tools: Tools | None = None

    async def _create_browser(self) -> Any:
        try:
            browser = await super()._create_browser()
        except (kernel.RateLimitError, kernel.InternalServerError, kernel.APIConnectionError) as error:
            raise BrowserUnavailableError(str(error)) from error
        self.browser_id, self._cdp = browser.session_id, browser.cdp_ws_url
        self._cleanup.callback(asyncio.create_task(self._keep_awake()).cancel)
        return browser

    async def _keep_awake(self) -> None:
        """Kernel's timeout counts time without a connection. With this one, it can be shorter than an image build."""
        async for connection in websockets.connect(self._cdp):
            async with connection:
                await connection.wait_closed()
            await asyncio.sleep(1)  # not to hammer a server that hangs up at once

    async def start(self, force_build: bool) -> None:
        await super().start(force_build)
        self._started = True
        # Harbor reads a step's instruction when the step begins. A retry has another browser.
        for instruction in self.environment_dir.parent.glob("steps/*/instruction.md"):
            if not (template := instruction.with_name("template.md")).exists():
                instruction.rename(template)
            instruction.write_text(template.read_text("utf-8").replace(BROWSER_ID, self.browser_id), "utf-8")

    async def stop(self, delete: bool) -> None:
        try:
            if self._started and not self.graded:  # ClawBench's verifier would have done it
                with contextlib.suppress(kernel.KernelError):
                    await self.exec(_DELETE_MAILBOX, timeout_sec=20)
            await self._cleanup.aclose()
        finally:
            await super().stop(delete)

    async def tools(self) -> Tools:
        if not self._tools:
            home = self._cleanup.enter_context(Nursery()).new_directory()
            self._tools = Tools(self.setting, self._cdp, None, home)
            self._cleanup.push_async_callback(self._tools.close)
        await self._tools.open()
        return self._tools

    async def briefing(self) -> str:
        return f"\n\nYou cannot open files, so here they are:\n{(await self.exec('tail -vn+1 /my-info/*.json')).stdout}"


class ToolsetVerifier(Verifier):
    """The suite's own grading, and whether the agent really used its toolset on the trial's browser."""

    async def verify(self) -> VerifierResult:
        assert isinstance(self.environment, KernelStage)
        rewards = (await super().verify()).rewards or {}
        self.environment.graded = True
        toolset = self.environment.setting.toolset
        calls = [(call.tool, call.arguments) for call in read_calls(self.trial_paths.agent_dir)]
        valid = used_on(toolset, self.environment.browser_id, calls)
        return VerifierResult(rewards={**rewards, toolset.metric: int(valid)})
