"""The options that several verbs share."""

from typing import Annotated

from typer import Argument, Option

lazy from harness.corpus.select import Selection

Subsets = Annotated[list[str] | None, Option("--subset", metavar="ID", help="Only this subset. Repeatable.")]
Tags = Annotated[list[str] | None, Option("--tag", metavar="TAG", help="Only tasks with this tag. Repeatable.")]
Globs = Annotated[
    list[str] | None, Option("--task", metavar="GLOB", help="Only this task id, family.name or name. Repeatable.")
]
Engines = Annotated[str | None, Option(metavar="LIST", help="Separated by commas. Default: all that are installed.")]
SetName = Annotated[str | None, Option("--set", metavar="SET", help="The engine set. Default: the active one.")]
Jobs = Annotated[int | None, Option(min=1, max=1024, metavar="N", help="Attempts at once. Default: follow the load.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
RunName = Annotated[str, Argument(metavar="RUN", help="A run id or a run directory.")]


def selection_of(subsets: list[str] | None, tags: list[str] | None, globs: list[str] | None) -> Selection:
    return Selection(subsets=subsets or [], tags=tags or [], tasks=globs or [])


def names_in(text: str | None) -> list[str]:
    return list(dict.fromkeys((text or "").replace(",", " ").split()))
