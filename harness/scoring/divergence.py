"""Where an engine's traffic first differs from the reference's in a way that matters.

Any two engines differ from their first message: in ids, times, order and optional fields. A difference matters when
the failure follows from it, so the search starts from the failure.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

from harness.scoring.traffic import Message, Path, Recording, at, field_of, is_id, leaves, twins
from harness.store.rows import Failure

HOUSEKEEPING = re.compile(r"Runtime\.releaseObject|Target\.detachFromTarget|DOM\.discardSearchResults")
AWAITED_EVENTS = (
    "Page.javascriptDialogOpening",
    "Page.fileChooserOpened",
    "Browser.downloadWillBegin",
    "Fetch.authRequired",
    "Fetch.requestPaused",
    "Input.dragIntercepted",
    "Target.attachedToTarget",
    "Target.targetCreated",
    "Page.frameAttached",
    "Page.loadEventFired",
    "Page.navigatedWithinDocument",
    "Runtime.consoleAPICalled",
    "Runtime.exceptionThrown",
    "Runtime.bindingCalled",
    "Network.responseReceived",
    "Network.loadingFinished",
)
"""The events that drivers wait for, the most telling first."""

_NO_SUCH_METHOD = -32601
_BY_VALUE: Path = ("result", "value")


@dataclass(frozen=True)
class Divergence:
    kind: Literal["refused", "unanswered", "accepted", "wrong", "rejected", "silent", "unrequested", "requested"]
    own: Message | None
    theirs: Message | None
    wanted: dict[Path, Any] = field(default_factory=dict)
    """For `wrong`, the field that differs, with the reference's value. For `rejected`, the field that failed its check,
    with the engine's value. For `silent`, the fields that the event must have."""

    @property
    def message(self) -> Message:
        found = self.own or self.theirs
        assert found
        return found


def diverge(own: Recording, reference: Recording) -> Divergence | None:
    """None if the engine passed, if the reference did not get further, or if no message shows the difference."""
    failure, theirs = own.outcome.failure, reference.outcome.failure
    if not failure or (theirs and theirs.step_number <= failure.step_number):
        return None
    return next(_Search(own, reference, failure).candidates(), None)


def survived(own: Recording, reference: Recording, divergence: Divergence | None) -> dict[str, str]:
    """The other commands that only this engine refused, each with its error."""
    named = divergence.message.method if divergence else None
    return {each.method: str(each.error) for each in _refusals(own, reference) if each.method != named}


def _refusals(own: Recording, reference: Recording) -> list[Message]:
    pairs = twins(own, reference)
    refused = (each for each in own.commands if each.error and not HOUSEKEEPING.match(each.method))
    return [each for each in refused if each not in pairs or not pairs[each].error]


class _Search:
    def __init__(self, own: Recording, reference: Recording, failure: Failure) -> None:
        self._own, self._reference, self._failure = own, reference, failure
        self._twins = twins(own, reference)
        self._step = failure.step_number
        self._last = [each for each in own.commands if each.step == self._step and not HOUSEKEEPING.match(each.method)]

    def candidates(self) -> Iterator[Divergence]:
        """From the most direct evidence to the least."""
        refusals, seen = _refusals(self._own, self._reference), self._failure.seen
        quoted = [each for each in refusals if str(each.error).partition("\n")[0][:60] in seen]
        # An engine may give one message for all that it lacks, so the method's name counts first, then the step.
        quoted.sort(key=lambda each: (each.method not in seen, each.step != self._step))
        yield from (self._of("refused", each) for each in quoted)
        if self._failure.kind in ("timeout", "crash", "error", "handshake", "worker_lost"):
            yield from (self._of("unanswered", each) for each in self._unanswered())
        lacking = (each for each in refusals if at(each.reply, ("error", "code")) == _NO_SUCH_METHOD)
        yield from (self._of("refused", each) for each in lacking if each.step or not self._step)
        yield from self._at_the_server()
        yield from self._awaited_event()
        waited = self._failure.kind == "timeout"
        for search in (self._missing_events, self._wrong_results)[:: 1 if waited else -1]:
            yield from search()
        yield from self._rejected_results()
        yield from (self._of("refused", each) for each in refusals if each.step or not self._step)

    def _of(self, kind: Any, command: Message, wanted: dict[Path, Any] | None = None) -> Divergence:
        return Divergence(kind, command, self._twins.get(command), wanted or {})

    def _unanswered(self) -> Iterator[Message]:
        pending = [each for each in self._own.commands if not each.reply and not HOUSEKEEPING.match(each.method)]
        if self._failure.step.startswith("finish ") or self._failure.kind == "crash":
            yield from (each for each in pending if each.step != self._step and each.step)
        for command in pending:
            twin = self._twins.get(command)
            if command.step == self._step and (not twin or twin.reply):
                yield command

    def _at_the_server(self) -> Iterator[Divergence]:
        for message in self._own.messages:
            if message.kind == "server" and message.step == self._step:
                if message.method == "server_saw":
                    yield Divergence("unrequested", message, None)
                elif message.method == "server_requests" and self._failure.expected == "[]":
                    yield Divergence("requested", message, None)

    def _awaited_event(self) -> Iterator[Divergence]:
        """A raw task names the event that it waits for, and the reference's answer is that event."""
        operation, _, method = self._failure.step.partition(" ")
        if operation not in ("event", "events"):
            return
        answer = self._reference.answers.get(self._step)
        for theirs in self._reference.events:
            if theirs.method == method and theirs.params in (answer if isinstance(answer, list) else [answer]):
                sent = [each for each in self._own.events if each.method == method]
                taken = next((each for each in sent if each.params == self._own.answers.get(self._step)), None)
                if (wanted := self._telling(theirs, sent)) is not None:
                    yield Divergence("silent", taken, theirs, wanted)

    def _telling(self, theirs: Message, sent: list[Message]) -> dict[Path, Any] | None:
        """Fields of the reference's event that none of the engine's has all of: first those that the task checks."""
        fields = [leaf for leaf in leaves(theirs.params) if not is_id(leaf[0])]
        checked = dict(leaf for leaf in fields if self._is_checked(*leaf))
        more = [leaf for leaf in fields if self._is_named(leaf[0])] + [
            leaf for leaf in fields if isinstance(leaf[1], str)
        ]
        for wanted in (checked, *(checked | dict([leaf]) for leaf in more)):
            if not any(all(at(each.params, path) == value for path, value in wanted.items()) for each in sent):
                return wanted
        return None

    def _missing_events(self) -> Iterator[Divergence]:
        if self._own.protocol != self._reference.protocol:
            return
        for method in AWAITED_EVENTS:
            latest = max((each.step for each in self._own.events if each.method == method), default=-1)
            for theirs in self._reference.events:
                if theirs.method == method and latest < theirs.step <= self._step and (theirs.step or not self._step):
                    yield Divergence("silent", None, theirs)

    def _wrong_results(self) -> Iterator[Divergence]:
        answered = [each for each in self._last if each.reply and not each.error]
        if self._failure.step.startswith("finish "):
            answered = [each for each in self._own.commands if each.result == self._own.answers.get(self._step)]
        for command in reversed(answered):
            if twin := self._twins.get(command):
                if twin.error and self._failure.expected == "an error":
                    yield self._of("accepted", command)
                elif twin.reply and not twin.error and (path := self._differing(command.result, twin.result)):
                    yield self._of("wrong", command, {path: at(twin.result, path)})
            elif self._step in self._own.answers and at(command.result, ("value",)) == self._own.answers[self._step]:
                yield self._of("wrong", command, {("value",): self._reference.answers.get(self._step)})

    def _rejected_results(self) -> Iterator[Divergence]:
        """Where no value of the reference's is the one right answer, as with a picture."""
        judged = self._own.answers.get(self._step)
        for command in reversed(self._last if self._failure.kind == "wrong_result" and judged is not None else []):
            twin = self._twins.get(command)
            for path, value in [((), command.result), *leaves(command.result)]:
                if value == judged and not (twin and at(twin.result, path) == value):
                    yield self._of("rejected", command, {path: value})

    def _differing(self, own: Any, theirs: Any) -> Path | None:
        if at(own, ("exceptionDetails",)) and not at(theirs, ("exceptionDetails",)):
            return ("exceptionDetails",)
        if at(own, _BY_VALUE) != at(theirs, _BY_VALUE) and at(theirs, _BY_VALUE) is not None:
            return _BY_VALUE
        own_values = [value for _, value in leaves(own)]
        differing = [(path, value) for path, value in leaves(theirs) if at(own, path) != value]
        checked = [(path, value) for path, value in differing if self._is_checked(path, value)]
        named = [(path, value) for path, value in differing if not is_id(path) and self._is_named(path)]
        # A value that is only somewhere else, in a list of another order, is less likely to be the fault.
        ranked = sorted(checked, key=lambda leaf: leaf[1] in own_values) + named
        if self._failure.kind in ("error", "handshake"):
            # The driver itself gave up on an answer: for a field that it names, or for an empty list.
            absent = [(path, value) for path, value in differing if not is_id(path) and at(own, path) is None]
            ranked += [
                leaf for leaf in absent if re.search(rf"[`'\"]{re.escape(field_of(leaf[0]))}\b", self._failure.seen)
            ]
            ranked += [leaf for leaf in absent if at(own, leaf[0][:1]) == []]
        return ranked[0][0] if ranked else None

    def _is_named(self, path: Path) -> bool:
        return bool(re.search(rf"\b{re.escape(field_of(path))}\b", self._failure.expected))

    def _is_checked(self, path: Path, value: Any) -> bool:
        """Whether the check that failed holds this value."""
        text = re.sub(r"<<(\w+)>>", r"{\1}", json.dumps(value, ensure_ascii=False)).strip('"')
        if is_id(path) or not text or text not in self._failure.expected:
            return False
        return self._is_named(path) or (isinstance(value, str) and len(value) > 3)
