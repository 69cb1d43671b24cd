"""Grouping one engine's failures by cause. docs/reading-a-report.md states the rules."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from harness.drivers.catalogue import RAW_CDP
from harness.scoring.results import Result
from harness.store.manifest import TaskRecord
from harness.store.rows import Failure

_CDP = r"[A-Z][A-Za-z]+\.[a-z]\w+"
_NAMED_AS_MISSING = re.compile(rf"({_CDP})\\?['\"]? wasn\\?'t found|unknown command: (\w+\.\w+)")
_NAMED_BY_DRIVER = re.compile(rf"(?:Protocol|CDP) error \(({_CDP})\): (.*)")
_THROWN = re.compile(r"\b(?:Reference|Type|Syntax|Range|NotSupported)Error: .*?(?=\\n|\n|['\"], ['\"]\w+['\"]:|$)")
_ABSENT_NAME = re.compile(r"([\w$]+) is not (?:defined|a function|a constructor)")
_SHORT_FORMS = {"goto": "Page.navigate", "evaluate": "Runtime.evaluate"}
_SHORTEST_TELLING_MESSAGE = 8


@dataclass(frozen=True, order=True)
class Fault:
    subject: str
    """A method, an event, an operation, a capability, a scenario or a driver."""
    problem: str
    """Goes on from the subject: "is missing"."""
    detail: str = ""
    """The engine's own words."""


@dataclass(frozen=True)
class Cause:
    fault: Fault
    blocked: list[Result]
    drivers: list[str]
    handshakes: list[str]
    """The drivers that it keeps from connecting."""

    @property
    def example(self) -> Result:
        """Raw CDP shows a fault with the least around it."""
        return min(self.blocked, key=lambda each: (each.task.driver != RAW_CDP, len(each.task.steps)))


def rank_causes(results: Sequence[Result]) -> list[Cause]:
    """`results` are one engine's. Each failed task has one cause: the first fault that it met."""
    failed = [(each, each.failure) for each in results if each.failure and each.verdict != "infra"]
    evidence = _Evidence(results, failed)
    groups: dict[Fault, list[Result]] = defaultdict(list)
    for result, failure in failed:
        groups[evidence.fault(result.task, failure)].append(result)
    causes = [
        Cause(
            fault,
            blocked,
            drivers=sorted({each.task.driver for each in blocked}),
            handshakes=sorted({each.task.driver for each in blocked if each.failure and not each.failure.step_number}),
        )
        for fault, blocked in groups.items()
    ]
    return sorted(causes, key=lambda cause: (-len(cause.blocked), -len(cause.drivers), cause.fault))


class _Evidence:
    """Drivers word one fault in many ways, and some hide its method or its code. What one tells serves for all."""

    def __init__(self, results: Sequence[Result], failed: Sequence[tuple[Result, Failure]]) -> None:
        passed = (each.task for each in results if each.verdict == "pass")
        self._proven = {(task.driver, _operation(step)) for task in passed for step in task.steps}
        self._uses = Counter(_operation(step) for each in results for step in each.task.steps)
        self._missing: set[str] = set()
        self._refusals: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
        """By the engine's message, then by method: the operations in which it came."""
        self._quoted: dict[str, list[str]] = {}
        for result, failure in failed:
            if refusal := _refusal(result.task, failure):
                method, message = refusal
                self._refusals[message][method].add(_operation(failure.step))
                if failure.kind == "unsupported":
                    self._missing.add(method)

    def fault(self, task: TaskRecord, failure: Failure) -> Fault:
        if failure.kind == "crash":
            return Fault(self._place(task, failure), "ends the engine's process", _gist(failure.seen))
        if failure.kind in ("unsupported", "error", "handshake") and (fault := self._error(task, failure)):
            return fault
        if not failure.step_number:
            return Fault(task.driver, "cannot finish its handshake", _gist(failure.seen))
        if failure.kind == "timeout":
            if event := re.match(r"the event (\S+)", failure.expected):
                return Fault(event[1], "does not arrive")
            return Fault(self._place(task, failure), "does not finish")
        if failure.kind == "wrong_result":
            return Fault(self._place(task, failure), "gives a wrong result")
        return Fault(self._place(task, failure), "fails", _gist(failure.seen))

    def _error(self, task: TaskRecord, failure: Failure) -> Fault | None:
        if named := _NAMED_AS_MISSING.search(failure.seen):
            return Fault(named[1] or named[2], "is missing")
        if refusal := _refusal(task, failure) or self._recognised(failure):
            method, message = refusal
            return Fault(method, "is missing") if method in self._missing else Fault(method, "is refused", message)
        if failure.kind == "unsupported":
            return Fault(_operation(failure.step), f"needs a command that is missing, through {task.driver}")
        if (thrown := _THROWN.search(failure.seen)) and (name := _ABSENT_NAME.search(thrown[0])):
            return Fault(name[1], "is missing from the page's JavaScript")
        if thrown and failure.step_number:
            return Fault(task.family, "has a script that throws", _gist(thrown[0]))
        return None

    def _recognised(self, failure: Failure) -> tuple[str, str] | None:
        """The method behind an error that quotes a known refusal, if only one method fits."""
        if (gist := _gist(failure.seen)) not in self._quoted:
            known = (each for each in self._refusals if len(each) >= _SHORTEST_TELLING_MESSAGE and each in gist)
            self._quoted[gist] = sorted(known, key=lambda each: (-len(each), each))
        for message in self._quoted[gist]:
            methods = self._refusals[message]
            fitting = [name for name, operations in methods.items() if _operation(failure.step) in operations]
            # An engine may use one message for all that it lacks, so that message alone names no method.
            if len(fitting := fitting or [name for name in methods if name not in self._missing]) == 1:
                return fitting[0], message
        return None

    def _place(self, task: TaskRecord, failure: Failure) -> str:
        """What a failure is about, where no error says so."""
        taken = task.steps[: failure.step_number]
        if not failure.step_number:
            return f"{task.driver}'s handshake"
        if task.capability:
            return task.capability
        if task.driver == RAW_CDP:
            methods = [_method(step) for step in reversed(taken)]
            if failure.kind != "wrong_result" and failure.step.startswith("send "):
                return str(_method(failure.step))
            if covered := [name for name in methods if name and name in task.covers] or task.covers:
                return covered[0]
        unproven = [name for name in map(_operation, reversed(taken)) if (task.driver, name) not in self._proven]
        return min(unproven, key=self._uses.__getitem__, default=task.task_id.removeprefix(f"{task.subset_id}."))


def _operation(step: str) -> str:
    return step.partition(" ")[0]


def _method(step: str) -> str | None:
    operation, _, argument = step.partition(" ")
    return argument if operation in ("send", "start", "event", "events") else _SHORT_FORMS.get(operation)


def _refusal(task: TaskRecord, failure: Failure) -> tuple[str, str] | None:
    """The method that the engine answered with an error, and its message, where the row has both."""
    if failure.kind not in ("unsupported", "error", "handshake"):
        return None
    if named := _NAMED_BY_DRIVER.search(failure.seen):
        return named[1], _gist(named[2])
    sent = failure.step.startswith("send ") or failure.kind == "unsupported"
    if task.driver == RAW_CDP and sent and (method := _method(failure.step)):
        return method, _gist(failure.seen)
    return None


def _gist(text: str) -> str:
    """The first line, without the ids and counts that differ from one attempt to the next."""
    line = text.strip().partition("\n")[0]
    return re.sub(r"\b[0-9A-Fa-f]{12,}\b|(?<![\w-])\d{3,}\b(?! ms)", "…", line)[:160].strip()
