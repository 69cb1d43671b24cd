"""What a task must satisfy beyond its schema."""

import json
import re
from collections.abc import Iterator

from jmespath.exceptions import JMESPathError

from harness.corpus.queries import compiled
from harness.corpus.schema import Request, Step
from harness.corpus.task import OPERATIONS, Source, flatten
from harness.corpus.values import ADDRESSES, COUNT, PLACEHOLDER, SEEDED
from harness.documents import parse
from harness.errors import UsageError, unknown

MAX_OPERATIONS = 20_000


def problems(source: Source, *, strict: bool) -> Iterator[str]:
    """`strict` adds the rules for built-in tasks."""
    definition = source.definition
    if source.kind == "probe" and len(definition.covers) != 1:
        yield "covers: a probe covers exactly one capability. Name it."
    if source.kind == "raw_cdp" and not definition.covers:
        yield "covers: name the commands or events that the task proves."
    if (definition.script is None) != (definition.equals is None):
        yield "script: `script` and `equals` go together. Give both or neither."
    if source.kind == "probe" and strict and not definition.control:
        yield "control: a built-in probe needs the change under which it must fail. Add it."
    if _length(source.steps) > MAX_OPERATIONS:
        yield f"steps: more than {MAX_OPERATIONS:,} operations with the repeats. Lower `times`."
    for number, route in enumerate(source.routes, 1):
        if route.file and not (source.fixture and (source.fixture.folder / route.file).is_file()):
            yield f"routes[{number}].file: the task's fixture has no file {route.file!r}. Add it, or correct the name."
    for number, top in enumerate(source.steps, 1):
        for step in flatten([top]):
            yield from (f"steps[{number}].{problem}" for problem in _step_problems(source, step))
    yield from _evidence_problems(source, strict)


def _length(steps: list[Step]) -> int:
    return sum((step.times or 1) * _length(step.steps) if step.steps else 1 for step in steps)


def _step_problems(source: Source, step: Step) -> Iterator[str]:
    operations = OPERATIONS[source.kind]
    if step.op == "repeat" or step.times:
        yield 'op: write a loop as { op = "repeat", times = N, steps = [...] }.'
        return
    if step.op not in operations:
        yield f"op: {unknown(f'{source.kind} operation', step.op, operations)}"
        return
    operation = operations[step.op]
    for name in sorted(operation.required - step.args.keys()):
        yield f"{name}: is required by {step.op}. Add it."
    for name in sorted(step.args.keys() - operation.required - operation.optional):
        yield f"{name}: {unknown('field', name, [*operation.required, *operation.optional, *Step.model_fields])}"
    if "request" in step.args:
        try:
            parse(Request, step.args["request"], "request")
        except UsageError as error:
            yield str(error)
    for expression in filter(
        None, [step.pick, step.args.get("where"), *(step.expect or {}), *(step.save or {}).values()]
    ):
        try:
            compiled(PLACEHOLDER.sub(lambda match: "0" if _is_number(match[1]) else "x", str(expression)))
        except JMESPathError:
            yield f"op: {expression!r} is not valid JMESPath. Quote text as 'text' and numbers as `1`."
    if step.matches:
        try:
            re.compile(step.matches)
        except re.error as error:
            yield f"matches: not a valid regular expression: {error}. Correct it."


def _is_number(name: str) -> bool:
    return not re.match("word|color|rgb", name)


def _evidence_problems(source: Source, strict: bool) -> Iterator[str]:
    steps = list(flatten(source.steps))
    evidence = [[step.checks, step.args.get("where")] for step in steps if step.checks or "where" in step.args]
    at_server = "server_saw" in source.operations
    if not evidence and not at_server:
        yield "steps: nothing is checked, so any engine would pass. Add a check such as `equals`, or `server_saw`."
    elif strict and not at_server:
        saved = {name for step in steps for name in step.save or {}}
        used = {match[1] for match in PLACEHOLDER.finditer(json.dumps(evidence, default=str))}
        if not used & (SEEDED | ADDRESSES | saved):
            yield "steps: no check depends on the seed. Expect a value such as {word1} or {n1}."
    written = json.dumps([step.args for step in steps] + evidence, default=str)
    for name in sorted(set(re.findall(r"\{((?:word|n|color|rgb)\d+)\}", written)) - SEEDED):
        yield f"steps: there is no value {{{name}}}. They are numbered from 1 to {COUNT}."
