"""One attempt as `hbench explain` records it."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from harness.store.rows import Outcome

Path = tuple[str | int, ...]
_ID = re.compile(r"(^id|Id|Ids|^identifier|^stream|^handle)$")


@dataclass(eq=False)
class Message:
    """A command with its reply, an event, or a step that the harness took at the fixture server."""

    kind: Literal["command", "event", "server"]
    step: int
    at: int
    """Its place among all messages and replies."""
    method: str
    params: Any
    session: str | None = None
    reply: dict[str, Any] | None = None
    replied_at: int | None = None

    @property
    def error(self) -> str | None:
        if not self.reply or "error" not in self.reply:
            return None
        if isinstance(error := self.reply["error"], dict):
            return str(error.get("message"))
        return f"{error}: {self.reply['message']}" if self.reply.get("message") else str(error)  # WebDriver's form

    @property
    def result(self) -> Any:
        return (self.reply or {}).get("result")

    @property
    def gist(self) -> str:
        """The same for the same command on any engine."""
        return json.dumps([self.method, [leaf for leaf in leaves(self.params) if not is_id(leaf[0])]])


@dataclass
class Recording:
    """The attempt's addresses are written `<<site>>`, `<<origin>>` and so on, so that recordings compare."""

    engine: str
    outcome: Outcome
    protocol: Literal["CDP", "WebDriver"]
    messages: list[Message]
    answers: dict[int, Any]
    """What the driver answered, by step."""
    requests: list[dict[str, Any]]
    """What the fixture server saw. Known only where the attempt passed."""

    @property
    def commands(self) -> list[Message]:
        return [message for message in self.messages if message.kind == "command"]

    @property
    def events(self) -> list[Message]:
        return [message for message in self.messages if message.kind == "event"]


def leaves(value: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(item, (*path, key))
    else:
        yield path, value


def at(value: Any, path: Path) -> Any:
    try:
        for key in path:
            value = value[key]
    except LookupError, TypeError:
        return None
    return value


def field_of(path: Path) -> str:
    return next((key for key in reversed(path) if isinstance(key, str)), "")


def is_id(path: Path) -> bool:
    """Whether the engine makes up this field's value."""
    return bool(_ID.search(field_of(path)))


def twins(own: Recording, reference: Recording) -> dict[Message, Message]:
    """For each command, the one that the driver sent to the reference in its place."""
    theirs: dict[tuple[int, str], list[Message]] = defaultdict(list)
    for command in reference.commands if own.protocol == reference.protocol else []:
        theirs[command.step, command.gist].append(command)
        theirs[command.step, command.method].append(command)
    taken: dict[tuple[int, str], int] = defaultdict(int)
    pairs = {}
    for command in own.commands:
        keys = [(command.step, command.gist), (command.step, command.method)]
        if key := next((key for key in keys if theirs[key]), None):
            pairs[command] = theirs[key][min(taken[key], len(theirs[key]) - 1)]
        for key in keys:
            taken[key] += 1
    return pairs
