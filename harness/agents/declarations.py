"""The five things that the lane is made of, as they are written in TOML."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, JsonValue, StringConstraints, field_validator, model_validator

from harness.documents import Model

KERNEL = "kernel"
"""The browser that is no engine."""
PROVIDER_KEYS = {"openai": "OPENAI_API_KEY", "openai-chat": "OPENAI_API_KEY", "anthropic": "ANTHROPIC_API_KEY"}
SHELL_AGENTS = ("codex", "claude-code")


def _checked_model(model: str | None) -> str | None:
    provider, _, name = (model or "").partition("/")
    if model is not None and not (provider in PROVIDER_KEYS and name):
        raise ValueError(f"write it as PROVIDER/NAME. The providers are {', '.join(PROVIDER_KEYS)}.")
    return model


class Declaration(Model):
    about: str = ""


class Suite(Declaration):
    kind: Literal["local", "clawbench"]
    version: Annotated[str, StringConstraints(pattern=r"^\w[\w.]*$")]
    sha256: Annotated[str, StringConstraints(to_lower=True, pattern=r"^[0-9a-fA-F]{64}$")] | None = None
    keys: list[str] = Field(default_factory=list)
    """Environment variables that its tasks cannot do without."""
    settings: list[str] = Field(default_factory=list)
    """Those that they take if they are set."""

    @model_validator(mode="after")
    def _pinned(self) -> Self:
        if self.kind == "clawbench" and not self.sha256:
            raise ValueError("sha256 is required. Add that of the version's wheel.")
        return self


class Call(Model):
    tool: str
    arguments: dict[str, JsonValue] = Field(default_factory=dict)


class Script(Model):
    """How the oracle speaks to a toolset."""

    page: str | None = None
    """Finds the page's number in what `open` answers."""
    element: str
    """Finds `ref`, `role` and `name` in a line of a snapshot."""
    calls: dict[Literal["open", "snapshot", "click", "fill", "select"], Call] = Field(min_length=5)


class Build(Model):
    """A server that is built from source into the task's image."""

    repository: str
    ref: str
    url: str
    browser_argument: str
    """The argument by which its tools name a browser."""


class Toolset(Declaration):
    server: Annotated[str, StringConstraints(pattern=r"^[\w-]+$")]
    program: str | None = None
    args: list[str] = Field(default_factory=list)
    engine_args: list[str] = Field(default_factory=list)
    """Added when the browser is an engine."""
    build: Build | None = None
    env: dict[Annotated[str, StringConstraints(pattern=r"^[A-Za-z_]\w*$")], str] = Field(default_factory=dict)
    tools: dict[str, list[str]] = Field(min_length=1)
    """The tools that drive the browser. On the host there are no others, and they take only these arguments."""
    metric: str = "toolset_valid"
    script: Script | None = None

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if (self.program is None) == (self.build is None):
            raise ValueError("give either program or build.")
        return self


class Configurator(Declaration):
    kind: Literal["site-config"]
    model: str

    _model = field_validator("model")(_checked_model)


class Arm(Declaration):
    agent: Literal["builtin", "oracle", "null", "codex", "claude-code"]
    model: str | None = None
    options: dict[str, JsonValue] = Field(default_factory=dict)
    toolset: str = "playwright-mcp"
    browser: str = "chrome"
    browser_settings: dict[str, JsonValue] = Field(default_factory=dict)
    configurator: str | None = None

    _model = field_validator("model")(_checked_model)

    @model_validator(mode="after")
    def _has_a_model_if_it_thinks(self) -> Self:
        baseline = self.agent in ("oracle", "null")
        if baseline and (self.model or self.options):
            raise ValueError(f"the {self.agent} agent takes no model and no options. Remove them.")
        if not baseline and not self.model:
            raise ValueError("model is required. Add it, as PROVIDER/NAME.")
        return self

    @property
    def has_shell(self) -> bool:
        return self.agent in SHELL_AGENTS


class Limits(Model):
    steps: int = Field(default=60, ge=1, le=1000)
    """Tool calls in a trial."""
    seconds: int = Field(default=600, ge=1, le=3000)
    """The agent's time in a trial. Harbor's Kernel environment ends any command after an hour."""
    retries: int = Field(default=2, ge=0, le=5)
    retry_wait_seconds: float = Field(default=10, ge=0, le=60)
    jobs: int = Field(default=2, ge=1, le=64)
    """Trials at once in each arm."""


class Benchmark(Declaration):
    suite: str
    arms: list[str] = Field(min_length=1)
    seed: str = "default"
    limits: Limits = Field(default_factory=Limits)


class TaskSettings(Model):
    """What a configurator decided for one task."""

    site: str | None = None
    browser_create_overrides: dict[str, Any] = Field(default_factory=dict)
    guidance: str | None = None
    error: str | None = None
