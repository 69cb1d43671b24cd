from collections import Counter
from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Exit, Option

lazy from harness.corpus.validate import validate as check_corpus


def validate(
    context: Context,
    paths: Annotated[list[Path] | None, Argument(help="Task files or folders. Default: the whole corpus.")] = None,
    strict: Annotated[bool, Option("--strict", help="Hold your own tasks to the rules for built-in ones.")] = False,
) -> None:
    """Check task files, without running them."""
    corpus = check_corpus(context.obj, paths or [], strict=strict)
    if corpus.problems:
        print("\n".join(corpus.problems))
        raise Exit(1)
    subsets = Counter(task.subset for task in corpus.tasks)
    for subset, count in sorted(subsets.items()):
        print(f"{count:6,}  {subset}")
    scenarios = sum(source.kind == "scenario" for source in corpus.sources)
    capabilities = len({task.capability for task in corpus.tasks} - {None})
    print(f"{len(corpus.tasks):,} valid tasks in {len(subsets)} subsets", end="; ")
    print(f"{scenarios} scenarios, {capabilities} capabilities")
