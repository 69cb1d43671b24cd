"""Judging one answer against one step's checks."""

import json
import re
from collections.abc import Callable, Mapping
from typing import Any

from harness.corpus.queries import query
from harness.corpus.schema import Step
from harness.corpus.values import as_text, fill, fill_text
from harness.site.record import includes


class Mismatch(Exception):
    def __init__(self, expected: str, seen: str) -> None:
        self.expected = expected
        self.seen = seen


def show(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


def _equal(seen: Any, wanted: Any) -> bool:
    return bool(seen == wanted) and includes(seen, wanted)  # Python alone would take true for 1


def _holds(seen: Any, item: Any) -> bool:
    if isinstance(seen, str):
        return as_text(item) in seen
    if isinstance(seen, list):
        return any(includes(element, item) for element in seen)
    return isinstance(seen, dict) and (item in seen if isinstance(item, str) else includes(seen, item))


def _items(wanted: Any) -> list[Any]:
    return wanted if isinstance(wanted, list) else [wanted]


def _numbers(*values: Any) -> bool:
    return all(isinstance(value, int | float) and not isinstance(value, bool) for value in values)


_TESTS: dict[str, Callable[[Any, Any], bool]] = {
    "equals": _equal,
    "contains": lambda seen, wanted: all(_holds(seen, item) for item in _items(wanted)),
    "lacks": lambda seen, wanted: (
        isinstance(seen, str | list | dict) and not any(_holds(seen, item) for item in _items(wanted))
    ),
    "matches": lambda seen, wanted: isinstance(seen, str) and re.search(str(wanted), seen) is not None,
    "at_least": lambda seen, wanted: _numbers(seen, wanted) and seen >= wanted,
    "at_most": lambda seen, wanted: _numbers(seen, wanted) and seen <= wanted,
}


def _pick(expression: str, answer: Any, values: Mapping[str, Any]) -> Any:
    expression = fill_text(expression, values)
    try:
        return query(expression, answer)
    except Exception as error:  # an image or PDF library may raise anything at an engine's bytes
        raise Mismatch(f"an answer with {expression}", f"{show(answer)} ({type(error).__name__})") from None


def judge(step: Step, answer: Any, values: Mapping[str, Any]) -> dict[str, Any]:
    """Raise Mismatch at the first check that does not hold. Return the values that the step saves."""
    picked = _pick(step.pick, answer, values) if step.pick else answer
    for name, template in step.checks.items():
        if name == "expect":
            for expression, part in template.items():
                if not _equal(seen := _pick(expression, picked, values), wanted := fill(part, values)):
                    raise Mismatch(f"{fill_text(expression, values)} = {show(wanted)}", show(seen))
        elif not _TESTS[name](picked, wanted := fill(template, values)):
            relation = "" if name == "equals" else name.replace("_", " ") + " "
            raise Mismatch(f"{step.pick + ': ' if step.pick else ''}{relation}{show(wanted)}", show(picked))
    saved = {name: _pick(expression, answer, values) for name, expression in (step.save or {}).items()}
    for name, value in saved.items():
        if value is None:
            raise Mismatch(f"an answer with {(step.save or {})[name]}", show(answer))
    return saved
