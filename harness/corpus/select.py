"""Choosing tasks by subset, tag and id."""

import fnmatch
from collections.abc import Sequence

from pydantic import Field

from harness.corpus.load import Corpus, all_subsets
from harness.corpus.task import Task
from harness.documents import Model
from harness.errors import UsageError, unknown


class Selection(Model):
    """A task must match one entry of each list that has any."""

    subsets: list[str] = Field(default_factory=list)
    tags: list[str] = Field(default_factory=list)
    tasks: list[str] = Field(default_factory=list)

    def admits(self, task: Task) -> bool:
        return (
            (not self.subsets or task.subset in self.subsets)
            and (not self.tags or not set(self.tags).isdisjoint(task.source.definition.tags))
            and (not self.tasks or any(_names(pattern, task) for pattern in self.tasks))
        )

    def arguments(self) -> list[str]:
        options: dict[str, Sequence[str]] = {"--subset": self.subsets, "--tag": self.tags, "--task": self.tasks}
        return [word for option, values in options.items() for value in values for word in (option, value)]


def _names(pattern: str, task: Task) -> bool:
    return any(fnmatch.fnmatchcase(name, pattern) for name in (task.id, task.source.name, task.source.definition.name))


def select(corpus: Corpus, selection: Selection) -> list[Task]:
    tags = {tag for source in corpus.sources for tag in source.definition.tags}
    for what, given, known in (("subset", selection.subsets, set(all_subsets())), ("tag", selection.tags, tags)):
        for name in given:
            if name not in known:
                raise UsageError(unknown(what, name, known))
    tasks = [task for task in corpus.tasks if selection.admits(task)]
    if not tasks:
        reasons = [f"\n  {task.id} is no task: {why}" for task, why in corpus.inexpressible if selection.admits(task)]
        raise UsageError(
            f"no task matches {' '.join(selection.arguments())}{''.join(reasons[:5])}\nTo see every task: hbench list"
        )
    return tasks
