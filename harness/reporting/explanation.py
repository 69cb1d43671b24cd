"""What `hbench explain` prints: two recordings of one task, side by side."""

import difflib
import itertools
import json
import re
import textwrap
from collections.abc import Iterator, Sequence
from typing import Any

from harness.reporting.terminal import failure_lines
from harness.reporting.text import clip, visible
from harness.scoring.divergence import Divergence, survived
from harness.scoring.traffic import Message, Recording, at

_BEFORE, _AFTER = 3, 10
"""How many messages are shown around the one that differs."""
_LINES_FOR_THE_FAULT = 6


def _shown(value: Any) -> str:
    return visible(re.sub(r"<<(\w+)>>", r"{\1}", json.dumps(value, ensure_ascii=False)[:2000]))


def in_words(divergence: Divergence, own: Recording, reference: Recording) -> str:
    message, engine = divergence.message, own.engine
    method, fields = (
        visible(re.sub(r"/[0-9a-f-]{20,}", "/…", message.method)),
        {".".join(map(str, path)): v for path, v in divergence.wanted.items()},
    )
    match divergence.kind:
        case "refused":
            answers = f" {reference.engine} answers it." * bool(divergence.theirs)
            return f"{engine} refuses {method}: {clip(_shown(message.error), 200)}.{answers}"
        case "unanswered":
            return f"{engine} {'exits at' if own.outcome.status == 'crash' else 'does not answer'} {method}."
        case "accepted":
            return f"{engine} accepts a call of {method} that {reference.engine} refuses."
        case "wrong":
            ((path, wanted),), (name,) = divergence.wanted.items(), fields
            seen, wanted = (clip(_shown(each), 160) for each in (at(message.result, path), wanted))
            return f"{method} gives {visible(name)} = {seen} on {engine}, and {wanted} on {reference.engine}."
        case "rejected":
            return f"{engine}'s answer to {method} fails the task's check, and {reference.engine}'s passes it."
        case "silent":
            such = f" with {clip(_shown(fields), 200)}" * bool(fields)
            return f"{engine} sends no {method} event{such}. {reference.engine} does."
        case _:
            verb = "never makes" if divergence.kind == "unrequested" else "makes, unlike the reference,"
            return f"{engine} {verb} the request {clip(_shown(message.params['request']), 200)}."


def explanation(
    steps: Sequence[str], own: Recording, reference: Recording, divergence: Divergence | None, width: int
) -> Iterator[str]:
    column = max((width - 5) // 2, 30)
    yield from _steps(steps, own, reference, width)
    for recording in (own, reference):
        if failure := recording.outcome.failure:
            yield "\n    ".join([f"\n{recording.outcome.status} on {recording.engine}", *failure_lines(failure)])
    if not (failure := own.outcome.failure):
        return
    step = min(divergence.message.step, failure.step_number) if divergence else failure.step_number
    if divergence:
        yield f"\nThe first difference that matters, at step {step}:\n    {in_words(divergence, own, reference)}"
    elif reference.outcome.failure:
        yield f"\n{reference.engine} does not get further, so it shows nothing to compare with."
    else:
        yield "\nNo single message shows the fault. This is the traffic of the step that failed."
    yield "\n" + _pair(" ", f"{own.engine} ({own.protocol})", f"{reference.engine} ({reference.protocol})", column)
    yield _pair(" ", "─" * column, "─" * column, column)
    yield from _traffic(own, reference, divergence, step, column)
    if others := survived(own, reference, divergence):
        yield f"\nOnly {own.engine} refused these too, and the driver went on:"
        yield from (clip(f"    {visible(method)}: {visible(error)}", width) for method, error in others.items())


def _steps(steps: Sequence[str], own: Recording, reference: Recording, width: int) -> Iterator[str]:
    def state(recording: Recording, number: int) -> str:
        failure = recording.outcome.failure
        answer = f" {_shown(recording.answers[number])}" if recording.answers.get(number) is not None else ""
        if failure and number >= failure.step_number:
            return f"✗{answer or ' ' + recording.outcome.status}" if number == failure.step_number else "·"
        return f"✓{answer}"

    labels = ["connect", *map(visible, steps)]
    first = min(max(map(len, labels)), max(width // 2 - 4, 20))
    column = max((width - first - 8) // 2, 14)
    rows = [("", "step", own.engine, reference.engine)]
    rows += [(str(number), label, state(own, number), state(reference, number)) for number, label in enumerate(labels)]
    for number, label, left, right in rows:
        yield f"{number:>3} {clip(label, first):{first}}  {clip(left, column):{column}}  {clip(right, column)}"


def _pair(sign: str, left: str, right: str, column: int) -> str:
    return f"{sign} {clip(left, column):{column}} │ {clip(right, column)}".rstrip()


def _traffic(
    own: Recording, reference: Recording, divergence: Divergence | None, step: int, column: int
) -> Iterator[str]:
    marked = (divergence.own, divergence.theirs) if divergence else ()
    start = min([step, *(each.step for each in marked if each)])
    end = max(step, own.outcome.failure.step_number if own.outcome.failure else step)
    sides = [[each for each in recording.messages if start <= each.step <= end] for recording in (own, reference)]
    rows = list(_aligned(*sides))
    first = next((index for index, row in enumerate(rows) if any(each and each in marked for each in row)), 0)
    shown = rows[max(first - _BEFORE, 0) : first + _AFTER]
    for row in shown:
        is_fault = any(each and each in marked for each in row)
        cells = [_lines(each, column, whole=is_fault) for each in row]
        for left, right in itertools.zip_longest(*cells, fillvalue=""):
            yield _pair(">" if is_fault else " ", left, right, column)
    if len(rows) > len(shown):
        yield f"  … {len(rows) - len(shown):,} more rows in these steps"


def _aligned(left: list[Message], right: list[Message]) -> Iterator[tuple[Message | None, Message | None]]:
    matcher = difflib.SequenceMatcher(None, [each.method for each in left], [each.method for each in right], False)
    for _, left_start, left_end, right_start, right_end in matcher.get_opcodes():
        yield from itertools.zip_longest(left[left_start:left_end], right[right_start:right_end])


def _lines(message: Message | None, column: int, *, whole: bool) -> list[str]:
    if not message:
        return []
    sign = {"command": "→", "event": "◆", "server": "server:"}[message.kind]
    parts = [f"{sign} {visible(message.method)} {_shown(message.params) if message.params else ''}"]
    if message.kind == "command":
        error = f"error {_shown(at(message.reply, ('error',)))}"
        parts.append(f"  ← {'no answer' if not message.reply else error if message.error else _shown(message.result)}")
    if not whole:
        return parts
    wrap = textwrap.TextWrapper(column, subsequent_indent="    ", max_lines=_LINES_FOR_THE_FAULT, placeholder=" …")
    return [line for part in parts for line in wrap.wrap(part)]
