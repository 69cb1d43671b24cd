"""The lane's own Python environment, which holds Harbor and the SDKs, and the processes that run on it."""

import asyncio
import os
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock
from uv import find_uv_bin

from harness.agents.keys import scrub
from harness.build import toolchains
from harness.build.adapters import NpmInstall
from harness.build.ecosystems import Python
from harness.build.stamps import Stamp
from harness.errors import UsageError
from harness.files import file_digest
from harness.notices import notice
from harness.processes.children import Child, Nursery
from harness.reporting.text import visible_lines
from harness.workspace import Workspace

PINS = Path(__file__).with_name("environment")
_START = Path(__file__).with_name("runtime") / "start.py"
_SWITCHES = {
    "HARBOR_TELEMETRY": "0",
    "PYTHON_DOTENV_DISABLED": "1",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "PYDANTIC_AI_NO_BANNER": "1",
}
_ROUTES = (
    *("OPENAI_BASE_URL", "ANTHROPIC_BASE_URL", "KERNEL_BASE_URL", "BRAINTRUST_APP_URL", "BRAINTRUST_API_URL"),
    *("HTTPS_PROXY", "https_proxy", "NO_PROXY", "no_proxy", "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"),
    *("BRAINTRUST_ORG_NAME", "DOCKER_HOST", "DOCKER_CONTEXT", "XDG_RUNTIME_DIR"),
)
"""How to reach the services. Besides these, a process gets only the keys that it needs."""


def toolset_packages(workspace: Workspace) -> NpmInstall:
    return NpmInstall(workspace, PINS, "agent-toolsets")


@dataclass(frozen=True)
class Lane:
    workspace: Workspace

    @property
    def folder(self) -> Path:
        return self.workspace.artifacts / "agents"

    @property
    def python(self) -> Path:
        return self.folder / ".venv/bin/python"

    @property
    def tools(self) -> Python:
        """Runs installers, which need the user's own settings to reach an index."""
        return Python(self.folder, toolchains.obtain(self.workspace, "python"))

    def obtain(self) -> Lane:
        lock, stamp = PINS / "requirements.lock", Stamp(self.workspace, "agents")
        inputs = {"the lock file": file_digest(lock), "the toolchain": str(self.tools.toolchain)}
        self.folder.mkdir(parents=True, exist_ok=True)
        with FileLock(self.folder.with_suffix(".lock")):
            if stamp.stale(inputs) or not self.python.exists():
                stamp.path.unlink(missing_ok=True)
                interpreter, uv = self.tools.toolchain.program, Path(find_uv_bin())
                notice(f"Installing Harbor and the services' SDKs into {self.workspace.show(self.folder)}/")
                self.tools.run(uv, "venv", "--clear", "--no-project", "--python", interpreter, ".venv")
                self.tools.run(uv, "pip", "sync", "--require-hashes", "--python", self.python, lock)
                stamp.write(inputs)
        return self

    def command(self, *arguments: object) -> list[str]:
        return [str(self.python), "-I", str(_START), *map(str, arguments)]

    def environment(self, keys: Iterable[str]) -> dict[str, str]:
        given = {name: os.environ[name].strip() for name in (*_ROUTES, *keys) if os.environ.get(name)}
        docker = os.environ.get("DOCKER_CONFIG", str(Path.home() / ".docker"))
        # Not a folder within our own temporary one, which would be too deep for Chrome's sockets.
        return _SWITCHES | given | {"TMPDIR": tempfile.gettempdir(), "DOCKER_CONFIG": docker}

    def run(self, what: str, command: Sequence[str], environment: Mapping[str, str], status: int = 0) -> Child:
        """Wait for one process. It must succeed, or end with `status`."""

        async def wait(nursery: Nursery) -> Child:
            child = await nursery.spawn(command, nursery.new_directory(), environment)
            try:
                await asyncio.wait([child.exited])
            finally:
                await child.kill()
            return child

        with Nursery() as nursery:
            child = asyncio.run(wait(nursery))
        if child.exited.result() not in (0, status):
            raise UsageError(f"{what}\n{self.last_words(child)}")
        return child

    def last_words(self, child: Child) -> str:
        return visible_lines(self.workspace.without_paths(scrub("\n".join(child.last_output.splitlines()[-8:]))))
