"""Finding routines, and refusing those that cannot run. Only a worker ever executes one."""

import ast
import symtable
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, StrictBool, StringConstraints

from harness.corpus.schema import Definition, FixtureSettings
from harness.corpus.task import Fixture, Source
from harness.documents import Model, parse, read_toml
from harness.errors import UsageError, unknown
from harness.files import file_digest
from harness.parity.environments import SOURCE
from harness.parity.records import RoutineRecord
from harness.workspace import DATA, Workspace

BUILT_IN = SOURCE / "routines"
MAX_FILE_BYTES = 1024 * 1024


class Settings(Model):
    """The constants of a routine's module."""

    requires_js: StrictBool = Field(False, alias="REQUIRES_JS")
    compare_steps: list[str] | None = Field(None, alias="COMPARE_STEPS", min_length=1)
    fixture: str | None = Field(None, alias="FIXTURE", min_length=1)
    live_site: Annotated[str, StringConstraints(pattern=r"^https?://\S+$")] | None = Field(None, alias="LIVE_SITE")


@dataclass(frozen=True)
class RoutineFile:
    name: str
    path: Path
    shown: str
    """With no host path in it."""


@dataclass(frozen=True)
class Routine(RoutineFile):
    source: Source
    """What the fixture server serves for it."""
    live_site: str | None
    record: RoutineRecord


def own_folder(workspace: Workspace) -> Path:
    return workspace.root / "routines"


def find(workspace: Workspace, names: Sequence[str]) -> list[RoutineFile]:
    """Each name is a routine's or a file's. With none: the built-in routines, and those in `routines/`."""
    paths = [path for folder in (BUILT_IN, own_folder(workspace)) for path in sorted(folder.glob("[!_.]*.[pP][yY]"))]
    known = {_folded(path.stem): path for path in paths}
    chosen = dict.fromkeys(path.resolve() for path in [_path_of(name, known) for name in names] or known.values())
    files = [_described(workspace, path) for path in chosen]
    for name, count in Counter(file.name for file in files).items():
        if count > 1:
            raise UsageError(f"Two of the routines are named {name}. Rename one file, or run them one at a time.")
    for file in files:
        _check(file)
    return files


def settle(workspace: Workspace, file: RoutineFile, constants: dict[str, Any], *, live: bool) -> Routine:
    settings = parse(Settings, constants, file.shown)
    live_site = settings.live_site.rstrip("/") if live and settings.live_site else None
    fixture = None if live_site else _fixture(workspace, file, settings.fixture)
    record = RoutineRecord(
        file=file.shown,
        sha256=file_digest(file.path),
        site=live_site or (_shown(workspace, fixture.folder) if fixture else "a blank page"),
        fixture_digest=fixture.digest if fixture else None,
        requires_js=settings.requires_js,
        compare_steps=settings.compare_steps,
    )
    source = Source(Definition(name="routine", about=file.name), "scenario", "parity", file.shown, False, fixture)
    return Routine(file.name, file.path, file.shown, source, live_site, record)


def _folded(name: str) -> str:
    return name.lower().replace("_", "-")


def _path_of(name: str, known: dict[str, Path]) -> Path:
    if not name.lower().endswith(".py") and "/" not in name:
        if _folded(name) not in known:
            raise UsageError(f"{unknown('routine', name, known)}\nTo run a file, give its path, such as {name}.py")
        return known[_folded(name)]
    if not Path(name).is_file():
        raise UsageError(f"{name}: no such file. Give the path of a Python file that defines run(page, site).")
    return Path(name)


def _shown(workspace: Workspace, path: Path) -> str:
    shown = workspace.show(path)
    return path.name if Path(shown).is_absolute() else shown


def _described(workspace: Workspace, path: Path) -> RoutineFile:
    return RoutineFile(_folded(path.stem) if path.parent == BUILT_IN else path.stem, path, _shown(workspace, path))


def _check(file: RoutineFile) -> None:
    """Loading a plain script would run it, so the file is read for `run` first."""
    if file.path.stat().st_size > MAX_FILE_BYTES:
        raise UsageError(f"{file.shown}: larger than {MAX_FILE_BYTES >> 20} MiB. Move its data to another file.")
    try:
        tree = ast.parse(source := file.path.read_bytes(), file.shown)
        compile(tree, file.shown, "exec")
        names = symtable.symtable(source, file.shown, "exec")  # type: ignore[arg-type]
    except SyntaxError as error:
        raise UsageError(f"{file.shown}:{error.lineno or 1}: the routine does not load: {error.msg}") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{file.shown}: the routine does not load: {error}. Save it as UTF-8 text.") from None
    if not any(symbol.get_name() == "run" and symbol.is_local() for symbol in names.get_symbols()):
        helper = " If it is a helper, start its name with _." * (file.path.parent.name == "routines")
        raise UsageError(f"{file.shown}: has no `run`. Put the script's steps in `def run(page, site):`.{helper}")
    for node in tree.body:
        if isinstance(node, ast.AsyncFunctionDef) and node.name == "run":
            raise UsageError(f"{file.shown}:{node.lineno}: `run` is async. Write it with Playwright's sync API.")


def _fixture(workspace: Workspace, file: RoutineFile, named: str | None) -> Fixture | None:
    roots = [DATA / "fixtures"] if file.path.parent == BUILT_IN else workspace.sources("fixtures")[::-1]
    places = [file.path.parent, *roots]
    folder = next((place / named for place in places if named and (place / named).is_dir()), None)
    if not folder:
        if named:
            raise UsageError(
                f"{file.shown}: FIXTURE: no folder {named!r} beside the file or inside fixtures/. "
                "Create it, or correct the name."
            )
        return None
    path = folder / "fixture.toml"
    shown = workspace.show(path)
    return Fixture(folder.resolve(), parse(FixtureSettings, read_toml(path, shown) if path.is_file() else {}, shown))
