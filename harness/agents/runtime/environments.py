"""Harbor environments for the local suite."""

import secrets
from pathlib import Path
from typing import Any, NoReturn, Protocol, runtime_checkable

from harbor.environments.base import BaseEnvironment
from harbor.environments.capabilities import EnvironmentCapabilities
from harbor.environments.docker.docker import DockerEnvironment, DockerOptions
from harbor.models.trial.config import ServiceVolumeConfig

from harness.agents.layout import RELAY_SOCKET
from harness.agents.runtime.stage import Stage
from harness.agents.runtime.tools import Tools
lazy from harness.agents.runtime.relay import serve


@runtime_checkable
class Equipped(Protocol):
    """An environment that can hand tools to an agent which runs in this process."""

    async def tools(self) -> Tools: ...

    async def briefing(self) -> str:
        """What an agent with a shell would read from files."""


class HostStage(BaseEnvironment):
    """Needs no Docker, since it has no shell and no files: nothing can run in it or write to `/logs` or `/tests`."""

    def __init__(self, *, setting: str, **given: Any) -> None:
        super().__init__(**given)
        self.stage = Stage(setting, self.environment_dir.parent)

    @staticmethod
    def type() -> str:
        return "hbench-host"

    @property
    def capabilities(self) -> EnvironmentCapabilities:
        return EnvironmentCapabilities()

    def is_path_mounted(self, *_: Any, **__: Any) -> bool:
        """The agent and the verifier write straight into the trial's directory, so there is nothing to fetch."""
        return True

    def _validate_definition(self) -> None:
        pass

    async def start(self, force_build: bool) -> None:
        await self.stage.start()

    async def stop(self, delete: bool) -> None:
        await self.stage.stop()

    async def tools(self) -> Tools:
        await self.stage.tools.open()
        return self.stage.tools

    async def briefing(self) -> str:
        return ""

    async def exec(self, *_: Any, **__: Any) -> NoReturn:
        raise PermissionError("Nothing runs on the host. An agent with a shell needs Docker or Kernel.")

    upload_file = upload_dir = download_file = download_dir = exec


class _DockerOptions(DockerOptions):
    setting: str


class DockerStage(DockerEnvironment):
    """The agent is in a container, and one socket leads from there to the guarded tools."""

    options_model = _DockerOptions  # type: ignore[assignment]  # mypy infers a constructor for the base

    def __init__(self, *, mounts: list[Any] | None = None, **given: Any) -> None:
        self._shared = Path.cwd() / secrets.token_hex(4)
        shared = ServiceVolumeConfig(type="bind", source=str(self._shared), target=str(RELAY_SOCKET.parent))
        super().__init__(mounts=[*(mounts or []), shared], **given)
        self.stage = Stage(given["setting"], self.environment_dir.parent)

    async def start(self, force_build: bool) -> None:
        self._shared.mkdir()
        await self.stage.start()
        await self.stage.tools.open()
        await self.stage.cleanup.enter_async_context(serve(self.stage.tools, self._shared / RELAY_SOCKET.name))
        await super().start(force_build)

    async def stop(self, delete: bool) -> None:
        try:
            await super().stop(delete)
        finally:
            await self.stage.stop()
