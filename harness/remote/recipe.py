"""What a recipe may hold, and where recipes are found. docs/measuring-a-remote-engine.md explains each field."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from harness.corpus.select import Selection
from harness.documents import Model, Stored, parse, read_toml
from harness.engines.catalogue import profiles
from harness.errors import UsageError, unknown
from harness.workspace import Workspace, plain_name

BUILT_IN = Path(__file__).with_name("recipes")


class Fixtures(Model):
    url: str | None = None
    cross_url: str | None = None
    port: Annotated[int, Field(ge=1, le=65535)] | None = None


class Limits(Model):
    concurrency: int = Field(2, ge=1, le=1024)
    browsers_per_minute: Annotated[float, Field(ge=0.1, allow_inf_nan=False)] | None = None
    retries: int = Field(6, ge=0, le=20)
    max_wait_seconds: float = Field(120, ge=0, le=3600)


class Settings(Stored):
    name: str | None = None
    about: str = ""
    endpoint: str
    headers: dict[str, str] = Field(default_factory=dict)
    browser: Literal["per_connection", "shared"] | None = None
    """None lets the preflight find out."""
    fixtures: Fixtures = Field(default_factory=Fixtures)
    selection: Selection = Field(default_factory=Selection)
    limits: Limits = Field(default_factory=Limits)


@dataclass(frozen=True)
class Recipe:
    settings: Settings
    engine: str
    given_as: str | None
    """Its name or file. None for `--endpoint`."""
    built_in: bool = False
    options: tuple[str, ...] = ()
    """The command's options that went before its fields, as they may be shown."""

    def __post_init__(self) -> None:
        if plain_name("engine name", self.engine).lower() in profiles():
            raise UsageError(
                f"{self.engine} names a local engine. Give the remote one its own name: --name {self.engine}-remote"
            )

    def where(self, field: str) -> str:
        """How an error names a field: as the recipe has it, or as the option that stands for it."""
        option = "--" + re.sub(r"[._]", "-", re.sub(r"^headers.*", "header", field))
        return f"{self.given_as}: {field}" if self.given_as else option


def recipe_files(workspace: Workspace) -> dict[str, Path]:
    """The user's own, in `recipes/`, replace built-in ones of the same name."""
    paths = [path for folder in (BUILT_IN, workspace.root / "recipes") for path in sorted(folder.glob("*"))]
    return {path.stem: path for path in paths if path.suffix.lower() == ".toml" and not path.name.startswith(".")}


def load_recipe(workspace: Workspace, given: str, engine: str | None = None) -> Recipe:
    """`given` is a recipe's name or a file."""
    if "://" in given:
        raise UsageError("RECIPE is a name or a file, and this is a URL. Put --endpoint before it.")
    known = recipe_files(workspace)
    path = known.get(given) or next((each for each in (Path(given), workspace.root / given) if each.is_file()), None)
    if not path:
        raise UsageError(unknown("recipe", given, known) + "\nRECIPE may also be the path of a TOML file.")
    shown = given if path.parent == BUILT_IN else workspace.show(path.resolve())
    settings = parse(Settings, read_toml(path, shown), shown)
    engine = engine or settings.name or re.sub(r"[^\w.+-]+", "-", path.stem)
    return Recipe(settings, engine, shown, built_in=path.parent == BUILT_IN)
