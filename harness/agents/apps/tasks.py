"""The local suite's tasks, and their grading."""

import functools
from pathlib import Path
from typing import Literal

from harness.agents.apps.app import App, State
from harness.agents.apps.booking import Booking
from harness.agents.apps.forms import Forms
from harness.agents.apps.mail import Mail
from harness.agents.apps.shop import Shop
from harness.corpus.values import attempt_seed, fill
from harness.documents import Model, parse, read_toml

APPS: dict[str, type[App]] = {app.name: app for app in (Shop, Booking, Mail, Forms)}
FOLDER = Path(__file__).parent

Move = tuple[Literal["click", "see"], str] | tuple[Literal["fill", "select"], str, str]
"""One step of the oracle: a verb, an element's accessible name or some text, and a value."""


class LocalTask(Model):
    goal: str
    expect: State
    """Every change to the app's state. One that is not listed fails the task."""
    solution: list[Move]


@functools.cache
def _declared() -> dict[str, LocalTask]:
    return {
        f"{app}.{name}": parse(LocalTask, table, f"{app}.toml: {name}")
        for app in APPS
        for name, table in read_toml(FOLDER / f"{app}.toml", f"{app}.toml").items()
    }


def task_ids() -> list[str]:
    """The apps take turns, so that the first few tasks are a sample of all four."""
    ids = list(_declared())
    turn = {task: [other for other in ids if _app(other) == _app(task)].index(task) for task in ids}
    return sorted(ids, key=turn.__getitem__)


def _app(task_id: str) -> type[App]:
    return APPS[task_id.partition(".")[0]]


def instantiate(task_id: str, run_seed: str) -> tuple[App, LocalTask]:
    """A new app, and the task with its placeholders filled. Every arm of a run gets the same."""
    app = _app(task_id)(attempt_seed(run_seed, task_id, 1))
    return app, LocalTask.model_validate(fill(_declared()[task_id].model_dump(mode="json"), app.facts))


def faults(expected: State, changes: State) -> list[str]:
    """Empty for a pass. Letter case and a closing full stop are not held against an agent."""
    wanted, found = _flat(expected), _flat(changes)
    return [
        f"{key}: expected {_shown(wanted.get(key))}, found {_shown(found.get(key))}"
        for key in {**wanted, **found}
        if _plain(wanted.get(key)) != _plain(found.get(key))
    ]


def _flat(state: State) -> dict[str, str]:
    return {f"{table}[{key}]": value for table, entries in state.items() for key, value in entries.items()}


def _plain(value: str | None) -> str | None:
    return value and value.casefold().removesuffix(".")


def _shown(value: str | None) -> str:
    return "no change" if value is None else repr(value) if value else "its removal"
