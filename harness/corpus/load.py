"""Reading task files, and expanding them over the drivers."""

import fnmatch
import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from harness.corpus import rules
from harness.corpus.schema import Definition, FixtureSettings, TaskFile
from harness.corpus.task import Fixture, Source, Task
from harness.documents import Model, parse, read_toml
from harness.drivers.catalogue import RAW_CDP, drivers
from harness.errors import UsageError, unknown
from harness.files import source_files
from harness.workspace import DATA, Workspace

MANIFEST = DATA / "tasks" / "corpus.toml"

_FIXED_SUBSETS = {
    "raw_cdp": {"l1.raw_cdp": RAW_CDP},
    "probe": {"l2.web_platform": RAW_CDP},
    "app": {"l2.playwright": "playwright", "l2.puppeteer": "puppeteer"},
    "agent_browser_tool": {"l1.agent_browser_tool": "agent_browser"},
}


def subsets_of(kind: str) -> dict[str, str]:
    """The subsets that a kind of definition joins, each with its driver."""
    return _FIXED_SUBSETS.get(kind) or {driver.subset: name for name, driver in drivers().items()}


def all_subsets() -> dict[str, str]:
    return {subset: driver for kind in ("scenario", *_FIXED_SUBSETS) for subset, driver in subsets_of(kind).items()}


class CorpusManifest(Model):
    version: str
    capabilities: int
    subsets: dict[str, int]


def corpus_manifest() -> CorpusManifest:
    return parse(CorpusManifest, read_toml(MANIFEST, "tasks/corpus.toml"), "tasks/corpus.toml")


def package_pins() -> dict[str, str]:
    """The npm packages that fixtures may use, each with the checksum of its pinned version."""
    lock = json.loads((DATA / "fixtures" / "package-lock.json").read_text())["packages"]
    return {name: lock[f"node_modules/{name}"]["integrity"] for name in lock[""]["dependencies"]}


@dataclass
class Corpus:
    sources: list[Source] = field(default_factory=list)
    tasks: list[Task] = field(default_factory=list)
    inexpressible: list[tuple[Task, str]] = field(default_factory=list)
    """The scenarios that are no task for a driver, each with the reason."""
    problems: list[str] = field(default_factory=list)


def task_files(roots: Iterable[Path]) -> list[Path]:
    return [
        path for root in roots for path in source_files(root) if path.suffix.lower() == ".toml" and path != MANIFEST
    ]


def read_corpus(workspace: Workspace, files: Sequence[Path] | None = None, *, strict: bool = False) -> Corpus:
    """Read everything that can be read, and list what is wrong with the rest."""
    corpus = Corpus()
    reader = _Reader(workspace, corpus.problems, strict)
    seen: dict[str, Source] = {}
    for path in task_files(workspace.sources("tasks")) if files is None else files:
        for source in reader.sources(path):
            tasks = [Task(source, subset, driver) for subset, driver in subsets_of(source.kind).items()]
            if (first := seen.setdefault(tasks[0].id, source)) is not source:
                corpus.problems.append(
                    f"{source.file}: task {source.definition.name}: name: {source.name} is already defined in "
                    f"{first.file}. Rename one of them."
                )
                continue
            corpus.sources.append(source)
            for task in tasks:
                if reason := _inexpressible(task):
                    corpus.inexpressible.append((task, reason))
                else:
                    corpus.tasks.append(task)
    corpus.tasks.sort(key=lambda task: task.id)
    return corpus


def load_corpus(workspace: Workspace) -> Corpus:
    corpus = read_corpus(workspace)
    if corpus.problems:
        raise UsageError("\n".join(corpus.problems))
    return corpus


def _inexpressible(task: Task) -> str | None:
    if task.driver == RAW_CDP:
        return None
    driver = drivers()[task.driver]
    if lacking := task.source.operations & driver.missing.keys():
        return f"{min(lacking)}: {driver.missing[min(lacking)]}"
    return next((why for pattern, why in driver.cannot.items() if fnmatch.fnmatchcase(task.source.name, pattern)), None)


class _Reader:
    def __init__(self, workspace: Workspace, problems: list[str], strict: bool) -> None:
        self._strict = strict
        self._workspace = workspace
        self._problems = problems
        self._fixtures: dict[tuple[str, bool], Fixture] = {}
        self._packages = package_pins()

    def sources(self, path: Path) -> Iterator[Source]:
        shown = self._workspace.show(path)
        built_in = path.is_relative_to(DATA / "tasks")
        try:
            file = parse(TaskFile, read_toml(path, shown), shown)
        except UsageError as error:
            self._problems.append(str(error))
            return
        family = file.family or "_".join(path.stem.split())
        for number, data in enumerate(file.task, 1):
            where = f"{shown}: task {data.get('name', number)}"
            try:
                definition = parse(Definition, data, where)
                fixture = self._fixture(definition.fixture, built_in, where) if definition.fixture else None
            except UsageError as error:
                self._problems.append(str(error))
                continue
            source = Source(definition, file.kind, family, shown, built_in, fixture)
            found = [*rules.problems(source, strict=self._strict or built_in)]
            found += [
                f"packages: {unknown('package', name, self._packages)}"
                for name in source.packages
                if name not in self._packages
            ]
            self._problems += [f"{where}: {problem}" for problem in found]
            if not found:
                yield source

    def _fixture(self, name: str, built_in: bool, where: str) -> Fixture:
        if (name, built_in) not in self._fixtures:
            # A user's folder wins for their own tasks, and never changes a built-in one.
            roots = [DATA / "fixtures"] if built_in else self._workspace.sources("fixtures")[::-1]
            inside = not Path(name).is_absolute() and ".." not in Path(name).parts
            folder = next((root / name for root in roots if inside and (root / name).is_dir()), None)
            if folder is None:
                raise UsageError(
                    f"{where}: fixture: no folder {name!r} inside fixtures/. Create it, or correct the name."
                )
            path = folder / "fixture.toml"
            shown = self._workspace.show(path)
            settings = parse(FixtureSettings, read_toml(path, shown) if path.is_file() else {}, shown)
            self._fixtures[name, built_in] = Fixture(folder, settings)
        return self._fixtures[name, built_in]
