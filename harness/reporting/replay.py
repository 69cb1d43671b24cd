"""Recorded traffic as the lines of a Python function that ends at the fault.

Ids differ in each run, so an id in a command becomes the expression that reads it from the answer or event that gave
it. All that came from an engine or a page is written with `repr`, so it stays data.
"""

import itertools
import re
from collections.abc import Callable, Iterator
from typing import Any, Literal

from harness.scoring.divergence import HOUSEKEEPING, Divergence
from harness.scoring.traffic import Message, Path, Recording, at, field_of, is_id, leaves, twins

_LONG = 1500
_SHORT_ID = 8
_BARRIERS = ("Page.loadEventFired", "Page.javascriptDialogOpening", "Page.fileChooserOpened")
_OPENS_PAGES = re.compile(r"Target\.(create|attach|setAutoAttach)|Runtime\.runIfWaiting|POST /session$")
_ONLY_READS = re.compile(r"GET |(?!DOM\.getDocument)\w+\.(get|describe)")
_NAMES_AN_EVENT = ("type", "name", "isDefault")
_ID_KINDS = {"backend": "backend", "node|parent": "node", "context|^id$": "context", "stream|handle": "stream"}

_PAGE_SCRIPTS = re.compile(r"Runtime\.(callFunctionOn|evaluate|addBinding)|DOM\.resolveNode")
_FINDS_PAGES = ("Target.setAutoAttach", "Target.setDiscoverTargets", "Runtime.runIfWaitingForDebugger")
_DRIVERS_OWN_PATH = re.compile(r"\n//# sourceURL=\S*file%3A\S*\n?")

Origin = tuple[Message, Path]
Extent = Literal["bare", "lean", "whole"]
"""Beside what the faulty command needs: only the opening of a page; all but the driver's scripts; or everything."""


class Replay:
    def __init__(self, own: Recording, reference: Recording, divergence: Divergence, extent: Extent) -> None:
        self.long_texts: list[str] = []
        self._own, self._divergence, self._extent = own, divergence, extent
        self._twins = twins(own, reference)
        self._reference = reference
        self._names: dict[Message, str] = {}
        self._lines: dict[Message, str] = {}
        self._places: dict[Message, float] = {}
        in_use = {each.session for each in own.commands if each.step}
        self._sessions_in_use = in_use and in_use | {None}
        self._read: set[Message] = set()
        # Engines differ in how they hand a driver its page. Unless that is the fault, the script simply attaches.
        about_targets = divergence.kind == "silent" and divergence.message.method.startswith("Target.")
        self._attaches = bool(divergence.message.step) and not (about_targets or self._follows_a_new_target())
        self._origins: dict[Any, list[Origin]] = {}
        for message in own.messages:
            given = leaves(message.params if message.kind == "event" else message.result)
            for path, value in sorted(given, key=lambda leaf: len(leaf[0])):
                if value and (is_id(path) or self._is_webdriver_id(message, path, value)):
                    origins = self._origins.setdefault(self._key(message, path, value), [])
                    origins += [(message, path)] if not origins or origins[-1][0] is not message else []

    def _follows_a_new_target(self) -> bool:
        """Whether the task goes on in a session that the engine opened by itself."""
        attached = (each for each in self._own.events if each.step and each.method == "Target.attachedToTarget")
        asked_for = [at(each.result, ("sessionId",)) for each in self._own.commands]
        sessions = [at(each.params, ("sessionId",)) for each in attached]
        return any(each.session in sessions and each.session not in asked_for for each in self._own.commands)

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
        elif divergence.kind == "rejected":
            ((path, value),) = divergence.wanted.items()
            assert self._own.outcome.failure
            yield f"answer = {self._call('send', message)}"
            yield f"reject(answer, {path!r}, {self._plain(value)}, {self._own.outcome.failure.expected!r})"
        else:
            yield self._call("refuses" if divergence.kind == "accepted" else "send", message)

    def _is_wanted(self, message: Message, faulty: Message | None) -> bool:
        if not message.step and message.method in _FINDS_PAGES:
            return not self._attaches and not message.error
        if self._sessions_in_use and message.session not in self._sessions_in_use:
            return False  # the driver set up a page that the task never touched
        if self._extent == "lean" and _PAGE_SCRIPTS.match(message.method):
            return False
        if self._extent == "bare":
            return message.kind == "command" and bool(_OPENS_PAGES.match(message.method)) and not message.error
        if message.kind == "event":
            if self._divergence.kind == "silent" and message.step >= self._divergence.message.step:
                return False  # the engine went its own way here
            taken = any(message.params == answer for answer in self._own.answers.values()) and message.params
            return bool(message.step and (message.method in _BARRIERS or taken))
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
        stem = "page" if message.method.startswith("Target.attach") else stem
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
        fields = {}
        theirs = (each.params for each in self._reference.events if each.method == event.method)
        shared = {path for params in theirs for path, _ in leaves(params)}
        for path, value in leaves(event.params):
            if shared and path not in shared:
                continue
            name = field_of(path)
            if is_id(path) and (origin := self._origin(event, path, value, place, answers_only=True)):
                fields[path] = self._use(origin, place)
            elif len(path) <= 3 and (name in _NAMES_AN_EVENT or (name == "url" and "<<" in str(value))):
                fields[path] = repr(value)
        if (
            self._attaches
            and event.method == "Target.attachedToTarget"
            and (target := fields.get(("targetInfo", "targetId")))
        ):
            return f"send('Target.attachToTarget', {{'targetId': {target}, 'flatten': True}})"
        enabling = (f"{event.method.partition('.')[0]}.enable", event.session)
        for command in self._own.commands:
            if (command.method, command.session) == enabling and command.at < event.at:
                self._write(command, command.at)
        return f"event({event.method!r}, {{{', '.join(f'{path!r}: {value}' for path, value in fields.items())}}})"

    def _call(self, function: str, command: Message) -> str:
        def literal(path: Path, value: Any) -> str:
            twin = self._twins.get(command)
            if command.method.startswith("Input.") and field_of(path) in ("x", "y") and twin:
                theirs = at(twin.params, path)
                return repr(value) if theirs in (None, value) else f"aim({value!r}, {theirs!r})"
            known = is_id(path) or self._own.protocol == "WebDriver"
            origin = known and value and self._origin(command, path, value, command.at)
            return self._use(origin, command.at) if origin else self._leaf(value)

        arguments = [repr(command.method)]
        if " /" in command.method:
            parts = re.split("(/)", command.method)
            runs = itertools.groupby(parts, lambda part: bool(self._origin(command, (), part, command.at)))
            arguments = [" + ".join(literal((), "".join(run)) for _, run in runs)]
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
        answers = [each for each in answers if each[0].at < user.at]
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
        """A short id means something only for its kind of thing, and a number only in its session."""
        if (isinstance(value, str) and len(value) >= _SHORT_ID) or self._own.protocol == "WebDriver":
            return value
        name = field_of(path).lower().removesuffix("s")
        kind = next((kind for words, kind in _ID_KINDS.items() if re.search(words, name)), name)
        return value, kind, message.session if isinstance(value, int) else None

    def _is_webdriver_id(self, message: Message, path: Path, value: Any) -> bool:
        named = re.match(r"(element|shadow)-\w+-|context$|userContext$", field_of(path)) or "/window" in message.method
        return self._own.protocol == "WebDriver" and isinstance(value, str) and bool(named)

    def _plain(self, value: Any) -> str:
        return _literal(value, (), lambda _, leaf: self._leaf(leaf))

    def _leaf(self, value: Any) -> str:
        if isinstance(value, str):
            value = _DRIVERS_OWN_PATH.sub("", value.replace("<ephemeral>", "<<dir>>"))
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
