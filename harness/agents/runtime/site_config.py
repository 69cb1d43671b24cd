"""The `site-config` configurator: what Kernel's config registry knows of each task's primary site."""

import asyncio
import sys
from pathlib import Path
from typing import Any

from kernel import AsyncKernel, KernelError
from kernel.types import Recommendation
from pydantic import BaseModel, Field
from pydantic_ai import Agent, AgentRunError

from harness.agents.declarations import TaskSettings
from harness.agents.keys import scrub
from harness.agents.record import read_record
from harness.agents.runtime.models import model_of
from harness.files import digest_of

_AT_ONCE = 8
_INSTRUCTIONS = (
    "The user's message is a task for a web agent. Do not carry it out. Name the site where most of it is done."
)


class Site(BaseModel):
    host: str | None = Field(
        pattern=r"^([A-Za-z0-9-]+\.)+[A-Za-z]{2,}$",
        description="The site's host name, such as www.example.com. Null if the task implies none.",
    )


class _Configurator:
    def __init__(self, model: str, client: AsyncKernel) -> None:
        self._agent = Agent(model_of(model), output_type=Site, instructions=_INSTRUCTIONS)
        self._kernel = client
        self._turns, self._proxy_turn = asyncio.Semaphore(_AT_ONCE), asyncio.Lock()
        self._proxies: dict[str, str] = {}

    async def fill(self, goal: str, settings: TaskSettings) -> None:
        try:
            async with self._turns:
                if host := (await self._agent.run(goal)).output.host:
                    settings.site = f"https://{host.lower()}"
                    known = await self._kernel.config_registry.lookup(url=settings.site)
                    if known.recommendation and known.recommendation.type == "recommendation":
                        kept = {k: v for k, v in settings.browser_create_overrides.items() if k != "proxy_id"}
                        settings.browser_create_overrides = kept | await self._overrides(known.recommendation)
                    settings.guidance = known.guidance
        except (AgentRunError, KernelError) as error:
            settings.error = scrub(f"{type(error).__name__}: {error}")[:300]

    async def _overrides(self, advice: Recommendation) -> dict[str, Any]:
        """Harbor's browsers are never headless, and a GPU is not ours to order."""
        proxy = advice.proxy
        route = {"mode": "direct"} if proxy.mode == "direct" else {"id": await self._proxy(proxy.create.to_dict())}
        return {"stealth": advice.browser.stealth, "viewport": advice.browser.viewport.to_dict(), "proxy": route}

    async def _proxy(self, given: dict[str, Any]) -> str:
        """The name follows from the recipe, so every task and run with that recipe finds the same proxy."""
        recipe = {key: value for key, value in given.items() if key != "name" and value is not None}
        name = f"hbench-{recipe['type']}-{digest_of(recipe)[:12]}"
        async with self._proxy_turn:
            if name not in self._proxies:
                found = [each.id async for each in self._kernel.proxies.list(name=name) if each.name == name]
                # The SDK would repeat a create that may have succeeded.
                once = self._kernel.with_options(max_retries=0)
                self._proxies[name] = str(found[0] if found else (await once.proxies.create(name=name, **recipe)).id)
        return self._proxies[name]


def configure(directory: Path, arm: str) -> None:
    """A task that cannot be configured keeps the arm's settings, and the record says why."""
    record = read_record(directory)
    own = record.arms[arm]

    async def fill_all() -> None:
        assert own.configurator
        async with AsyncKernel() as client:
            configurator = _Configurator(own.configurator.model, client)
            await asyncio.gather(*(configurator.fill(goal, own.settings[task]) for task, goal in record.tasks.items()))

    asyncio.run(fill_all())
    if all(errors := [settings.error for settings in own.settings.values()]):
        sys.exit(f"No task could be configured. {errors[0]}")
    record.save(directory)
