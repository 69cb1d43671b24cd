"""Recorded traffic as the lines of a Python function that ends at the fault.

Ids differ in each run, so an id in a command becomes the expression that reads it from the answer or event that gave
it. All that came from an engine or a page is written with `repr`, so it stays data.
"""

import re
from collections.abc import Callable, Iterator
from typing import Any

from harness.scoring.divergence import HOUSEKEEPING, Divergence
from harness.scoring.traffic import Message, Path, Recording, at, field_of, is_id, leaves, twins

_LONG = 1500
_SHORT_ID = 8
_BARRIERS = ("Page.loadEventFired", "Page.javascriptDialogOpening", "Page.fileChooserOpened")
_OPENS_PAGES = re.compile(r"Target\.(create|attach|setAutoAttach)|Runtime\.runIfWaiting|POST /session$")
_ONLY_READS = re.compile(r"GET |(?!DOM\.getDocument)\w+\.(get|describe)")
_NAMES_AN_EVENT = ("type", "name", "isDefault")
_ID_KINDS = {"backend": "backend", "node|parent": "node", "context|^id$": "context", "stream|handle": "stream"}

Origin = tuple[Message, Path]


class Replay:
    def __init__(self, own: Recording, reference: Recording, divergence: Divergence, *, bare: bool) -> None:
        """A `bare` replay only opens a page and gets the ids that the faulty command needs."""
        self.long_texts: list[str] = []
        self._own, self._divergence, self._bare = own, divergence, bare
        self._twins = twins(own, reference)
        self._reference = reference
        self._names: dict[Message, str] = {}
        self._lines: dict[Message, str] = {}
        self._places: dict[Message, float] = {}
        self._read: set[Message] = set()
        self._origins: dict[Any, list[Origin]] = {}
        for message in own.messages:
            for path, value in leaves(message.params if message.kind == "event" else message.result):
                if value and (is_id(path) or self._is_webdriver_id(message, path, value)):
                    self._origins.setdefault(self._key(message, path, value), []).append((message, path))

    def lines(self) -> tuple[list[str], list[str]]:
        """What leads up to the fault, and what shows it."""
        check = list(self._check())
        faulty = self._divergence.own if self._divergence.kind != "silent" else None
        for message in self._own.messages:
            if message is faulty:
                break
            if self._is_wanted(message, faulty):
                self._write(message, message.at)
        ordered = sorted(self._lines, key=self._places.__getitem__)
        lines = [f"{self._names[each]} = " * (each in self._read) + self._lines[each] for each in ordered]
        if self._divergence.kind == "silent" and (theirs := self._divergence.theirs) and theirs.step:
            # Only an event that the step itself causes may count.
            earlier = sum(each.step < theirs.step for each in ordered)
            if any(each.method == theirs.method and each.step < theirs.step for each in self._own.events):
                lines.insert(earlier, f"forget({theirs.method!r})")
        return lines, check

    def _check(self) -> Iterator[str]:
        divergence, message = self._divergence, self._divergence.message
        if divergence.kind == "silent":
            yield f"event({message.method!r}, {self._plain(divergence.wanted)})"
        elif message.kind == "server":
            function = "server_saw" if divergence.kind == "unrequested" else "server_never_saw"
            yield f"{function}({message.params['request']!r})"
        elif divergence.kind == "wrong":
            ((path, value),) = divergence.wanted.items()
            call = self._call("send", message)
            if self._is_polled(message):
                yield f"eventually(lambda: {call}, {path!r}, {self._plain(value)})"
            else:
                yield f"answer = {call}"
                yield f"expect(answer, {path!r}, {self._plain(value)})"
        else:
            yield self._call("refuses" if divergence.kind == "accepted" else "send", message)

    def _is_wanted(self, message: Message, faulty: Message | None) -> bool:
        if self._bare:
            return message.kind == "command" and bool(_OPENS_PAGES.match(message.method)) and not message.error
        if message.kind == "event":
            taken = any(message.params == answer for answer in self._own.answers.values()) and message.params
            return bool(message.step and (message.method in _BARRIERS or taken)) and message is not self._divergence.own
        if message.kind == "server":
            return message.method != "server_requests"
        if message.error or HOUSEKEEPING.match(message.method) or _ONLY_READS.match(message.method):
            return False
        repeats = self._repeats(message)
        return message is repeats[-1] and faulty not in repeats

    def _repeats(self, command: Message) -> list[Message]:
        """A driver that waits asks the same question until it likes the answer."""
        if not command.method.startswith("Runtime."):
            return [command]
        same_step = (each for each in self._own.commands if each.step == command.step)
        return [
            each
            for each in same_step
            if (each.method, each.params, each.session) == (command.method, command.params, command.session)
        ]

    def _is_polled(self, command: Message) -> bool:
        results = [each.result for each in self._repeats(command)]
        return len(results) > 2 or results[0] != results[-1]

    def _write(self, message: Message, place: float) -> None:
        if message in self._names:
            return
        stem = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", re.findall("[A-Za-z]+", f"m {message.method}")[-1]).lower()[:30]
        self._names[message], self._places[message] = f"{stem}_{len(self._names) + 1}", place
        if message.kind == "event":
            self._lines[message] = self._event(message, place)
        elif message.kind == "server":
            (argument,) = message.params.values()
            self._lines[message] = f"{'release' if message.method == 'release' else 'server_saw'}({argument!r})"
        elif self._is_polled(message) and (value := at(message.result, ("result", "value"))) is not None:
            call = self._call("send", message)
            self._lines[message] = f"eventually(lambda: {call}, ('result', 'value'), {self._plain(value)})"
        else:
            self._lines[message] = self._call("start" if self._overlaps(message) else "send", message)

    def _overlaps(self, command: Message) -> bool:
        """Whether its answer may have to wait for a later command, as a click's does for its dialog."""

        def overlapped(each: Message, recording: Recording) -> bool:
            end = each.replied_at
            return end is None or any(each.at < other.at < end for other in recording.commands)

        twin = self._twins.get(command)
        if self._own.protocol == "WebDriver":
            return False
        return overlapped(command, self._own) or bool(twin and overlapped(twin, self._reference))

    def _event(self, event: Message, place: float) -> str:
        fields = []
        for path, value in leaves(event.params):
            if is_id(path) and (origin := self._origin(event, path, value, place, answers_only=True)):
                fields.append(f"{path!r}: {self._use(origin, place)}")
            elif len(path) <= 3 and (
                field_of(path) in _NAMES_AN_EVENT or (field_of(path) == "url" and "<<" in str(value))
            ):
                fields.append(f"{path!r}: {value!r}")
        for command in self._own.commands:
            if command.method == f"{event.method.partition('.')[0]}.enable" and command.at < event.at:
                self._write(command, command.at)
        return f"event({event.method!r}, {{{', '.join(fields)}}})"

    def _call(self, function: str, command: Message) -> str:
        def literal(path: Path, value: Any) -> str:
            known = is_id(path) or self._own.protocol == "WebDriver"
            origin = known and value and self._origin(command, path, value, command.at)
            return self._use(origin, command.at) if origin else self._leaf(value)

        arguments = [repr(command.method)]
        if " /" in command.method:
            parts = [literal((), part) for part in command.method.split("/")]
            arguments = [" + '/' + ".join(parts).replace("' + '", "")]
        if command.params or command.session or (" /" in command.method and command.params is not None):
            arguments.append(_literal(command.params, (), literal))
        if command.session:
            arguments.append(literal(("sessionId",), command.session))
        return f"{function}({', '.join(arguments)})"

    def _origin(
        self, user: Message, path: Path, value: Any, before: float, *, answers_only: bool = False
    ) -> Origin | None:
        """The latest answer that gave this id, or failing that the first event."""
        origins = self._origins.get(self._key(user, path, value), [])
        answers = [each for each in origins if each[0].replied_at is not None and each[0].replied_at < before]
        events = [each for each in origins if each[0].kind == "event" and each[0].at < before and not answers_only]
        made = [each for each in answers if not _ONLY_READS.match(each[0].method)]
        announced = [
            each for each in events if each[0].method == "Runtime.executionContextCreated" and len(each[1]) == 2
        ]
        if isinstance(value, str) and len(value) >= _SHORT_ID:
            return next(iter(made + announced[::-1] + answers + events), None)
        return next(iter(announced[::-1] + answers[::-1] + events[::-1]), None)

    def _use(self, origin: Origin, place: float) -> str:
        message, path = origin
        # An event is taken just before its first use, when all that caused it has been sent.
        place = place - 1 / (2 + len(self._names)) if message.kind == "event" else message.at
        self._write(message, place)
        self._places[message] = min(self._places[message], place)
        self._read.add(message)
        return self._names[message] + "".join(f"[{key!r}]" for key in path)

    def _key(self, message: Message, path: Path, value: Any) -> Any:
        """A short id means something only for its kind of thing, and in its session."""
        if (isinstance(value, str) and len(value) >= _SHORT_ID) or self._own.protocol == "WebDriver":
            return value
        name = field_of(path).lower().removesuffix("s")
        return value, next((kind for words, kind in _ID_KINDS.items() if re.search(words, name)), name), message.session

    def _is_webdriver_id(self, message: Message, path: Path, value: Any) -> bool:
        named = re.match(r"(element|shadow)-\w+-|context$|userContext$", field_of(path)) or "/window" in message.method
        return self._own.protocol == "WebDriver" and isinstance(value, str) and bool(named)

    def _plain(self, value: Any) -> str:
        return _literal(value, (), lambda _, leaf: self._leaf(leaf))

    def _leaf(self, value: Any) -> str:
        if not isinstance(value, str) or len(value) <= _LONG:
            return repr(value)
        if value not in self.long_texts:
            self.long_texts.append(value)
        return f"LONG_TEXTS[{self.long_texts.index(value)}]"


def _literal(value: Any, path: Path, leaf: Callable[[Path, Any], str]) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key!r}: {_literal(item, (*path, key), leaf)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(_literal(item, (*path, index), leaf) for index, item in enumerate(value)) + "]"
    return leaf(path, value)
