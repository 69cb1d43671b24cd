"""A task as the runner sees it: one definition, for one driver."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from harness.corpus.schema import Definition, FixtureSettings, Kind, Route, Step
from harness.drivers import vocabulary
from harness.files import digest_of, tree_digest

OPERATIONS: dict[Kind, dict[str, vocabulary.Operation]] = {
    "scenario": vocabulary.SCENARIO | vocabulary.HARNESS,
    "app": vocabulary.SCENARIO | vocabulary.HARNESS,
    "raw_cdp": vocabulary.RAW | vocabulary.HARNESS,
    "probe": vocabulary.RAW | vocabulary.HARNESS,
    "agent_browser_tool": vocabulary.SCENARIO | vocabulary.TOOL | vocabulary.HARNESS,
}


def flatten(steps: Iterable[Step]) -> Iterator[Step]:
    for step in steps:
        yield from flatten(step.steps) if step.steps else [step]


@dataclass(frozen=True)
class Fixture:
    folder: Path
    settings: FixtureSettings

    @cached_property
    def digest(self) -> str:
        return tree_digest([self.folder])


@dataclass(frozen=True)
class Source:
    """A definition with what its file and its fixture add."""

    definition: Definition
    kind: Kind
    family: str
    file: str
    built_in: bool
    fixture: Fixture | None

    @property
    def name(self) -> str:
        return f"{self.family}.{self.definition.name}"

    @cached_property
    def steps(self) -> list[Step]:
        """Every step in order, with the short forms written out."""
        definition = self.definition
        steps = list(definition.steps)
        if definition.script is not None:
            script = f"(async () => {{\n{definition.script}\n}})()"
            steps = steps or [Step.model_validate({"op": "goto", "url": "{site}/"})]
            steps.append(Step.model_validate({"op": "evaluate", "expression": script, "equals": definition.equals}))
        for request in definition.server_saw:
            steps.append(Step.model_validate({"op": "server_saw", "request": request.model_dump(exclude_none=True)}))
        for request in definition.server_never_saw:
            pattern = request.model_dump(exclude_none=True)
            steps.append(Step.model_validate({"op": "server_requests", "request": pattern, "equals": []}))
        return steps

    @cached_property
    def operations(self) -> frozenset[str]:
        return frozenset(step.op for step in flatten(self.steps))

    @cached_property
    def routes(self) -> list[Route]:
        """In order of precedence."""
        definition = self.definition
        pages = definition.pages | ({} if definition.page is None else {"/": definition.page})
        inline = [Route(path=path, body=body) for path, body in pages.items()]
        return [*definition.routes, *inline, *(self.fixture.settings.routes if self.fixture else [])]

    @cached_property
    def packages(self) -> list[str]:
        return sorted({*self.definition.packages, *(self.fixture.settings.packages if self.fixture else [])})

    @cached_property
    def digest(self) -> str:
        """Covers what can change a verdict, so rewording or retagging a task reruns nothing."""
        content = self.definition.model_dump(exclude={"about", "tags", "covers", "control"}, exclude_defaults=True)
        return digest_of([content, self.definition.deadline_ms, self.fixture and self.fixture.digest])


@dataclass(frozen=True)
class Task:
    source: Source
    subset: str
    driver: str

    @cached_property
    def id(self) -> str:
        return f"{self.subset}.{self.source.name}"

    @property
    def layer(self) -> str:
        return self.subset.partition(".")[0]

    @property
    def capability(self) -> str | None:
        return self.source.definition.covers[0] if self.source.kind == "probe" else None


def label(step: Step) -> str:
    """The operation and its main argument, unfilled, so that it reads the same in every attempt."""
    if step.steps:
        return f"repeat {step.times or 1} times: " + ", ".join(map(label, step.steps))
    args = step.args
    main = args.get("method") or args.get("selector") or next(iter(args.values()), "")
    if isinstance(main, dict):
        main = [main[part] for part in ("method", "path") if part in main] or list(main)
    words = " ".join(map(str, main)) if isinstance(main, list) else str(main)
    text = " ".join([step.op, *words.split()])
    return text if len(text) <= 100 else text[:99] + "…"
