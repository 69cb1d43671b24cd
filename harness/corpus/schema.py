"""What a task file may hold. docs/writing-tasks.md explains each field."""

from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Field, StringConstraints, model_validator

from harness.documents import Model

Kind = Literal["scenario", "raw_cdp", "probe", "app", "agent_browser_tool"]
Name = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_-]+$", max_length=100)]
UrlPath = Annotated[str, StringConstraints(pattern=r"^/")]
Delay = Annotated[int, Field(ge=0, le=60_000)]

CHECKS = ("equals", "contains", "lacks", "matches", "at_least", "at_most", "expect")


class Request(Model):
    """Matches a request that has at least these values."""

    method: str | None = None
    path: UrlPath | None = None
    site: Literal["main", "cross"] | None = None
    query: dict[str, Any] | None = None
    headers: dict[str, Any] | None = None
    cookies: dict[str, Any] | None = None
    form: dict[str, Any] | None = None
    files: dict[str, Any] | None = None
    data: Any = Field(None, alias="json")
    body: str | None = None


class Chunk(Model):
    body: str
    wait_for: UrlPath | None = None
    delay_ms: Delay = 0


class Route(Model):
    path: UrlPath
    when: Request | None = None
    status: int = Field(200, ge=200, le=599)
    headers: dict[str, str | list[str]] = Field(default_factory=dict)
    body: str = ""
    body_base64: str | None = None
    file: str | None = None
    chunks: list[Chunk] = Field(default_factory=list)
    charset: str = "utf-8"
    compress: Literal["gzip", "deflate", "br"] | None = None
    wait_for: UrlPath | None = None
    delay_ms: Delay = 0
    drop: bool = False

    @model_validator(mode="after")
    def _has_a_known_charset(self) -> Self:
        try:
            "".encode(self.charset)
        except LookupError:
            raise ValueError(f"charset {self.charset!r} is unknown. Use a name such as shift_jis.") from None
        return self


class Step(Model):
    """An operation with its arguments, which are the extra fields, and the checks on its answer."""

    model_config = ConfigDict(extra="allow")

    op: str
    pick: str | None = None
    equals: Any = None
    contains: Any = None
    lacks: Any = None
    matches: str | None = None
    at_least: float | str | None = None
    at_most: float | str | None = None
    expect: dict[str, Any] | None = None
    fails: bool = False
    eventually: bool = False
    save: dict[str, str] | None = None
    key_action: bool = False
    times: int | None = Field(None, ge=1, le=10_000)
    steps: list[Step] | None = None

    @property
    def args(self) -> dict[str, Any]:
        return self.model_extra or {}

    @property
    def checks(self) -> dict[str, Any]:
        return {name: value for name in CHECKS if (value := getattr(self, name)) is not None}


class FixtureSettings(Model):
    """A fixture folder's optional `fixture.toml`."""

    routes: list[Route] = Field(default_factory=list)
    packages: list[str] = Field(default_factory=list)


class Control(Model):
    """The change under which a probe must fail."""

    remove: str | None = None
    page: str | None = None
    pages: dict[UrlPath, str] = Field(default_factory=dict)
    routes: list[Route] = Field(default_factory=list)


class Definition(FixtureSettings):
    name: Name
    about: str = Field(min_length=1)
    tags: list[str] = Field(default_factory=list)
    covers: list[str] = Field(default_factory=list)
    fixture: str | None = None
    page: str | None = None
    pages: dict[UrlPath, str] = Field(default_factory=dict)
    files: dict[Annotated[str, StringConstraints(pattern=r"^\w[\w. -]*$")], str] = Field(default_factory=dict)
    steps: list[Step] = Field(default_factory=list)
    script: str | None = None
    equals: Any = None
    control: Control | None = None
    server_saw: list[Request] = Field(default_factory=list)
    server_never_saw: list[Request] = Field(default_factory=list)
    deadline_ms: int = Field(5000, ge=100, le=300_000)
    browser_wide: bool = False


class TaskFile(Model):
    kind: Kind = "scenario"
    family: Name | None = None
    task: list[dict[str, Any]] = Field(min_length=1)
