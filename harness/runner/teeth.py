"""Taking from a task the very thing that it exists to prove. A task that still passes has no teeth."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from harness.corpus.schema import Step
from harness.corpus.task import OPERATIONS, Source, Task, flatten, label
from harness.corpus.values import attempt_seed
from harness.drivers.proxy import DoNothing, Drop, Tap
from harness.engines.catalogue import CHROME
from harness.runner.attempt import try_once
from harness.runner.rig import Rig
from harness.runner.schedule import schedule
from harness.runner.seat import Seat
from harness.runner.slots import Slots
from harness.store.rows import Outcome

_REMOVAL = "Page.addScriptToEvaluateOnNewDocument"


@dataclass(frozen=True)
class Sabotage:
    task: Task
    what: str
    source: Source | None
    """None if the task offers nothing to take away."""
    tap: Tap | None = None
    engine: str = CHROME


def sabotages(task: Task) -> Iterator[Sabotage]:
    source = task.source
    if source.kind == "raw_cdp":
        for method in source.definition.covers:
            yield Sabotage(task, f"{method} dropped", source, Drop({method}))
    elif source.kind == "probe":
        yield Sabotage(task, "its control", _controlled(source))
    else:
        steps = list(flatten(source.steps))
        actions = [step for step in steps if OPERATIONS[source.kind][step.op].acts and not (step.checks or step.fails)]
        keys = [step for step in steps if step.key_action] or actions[-1:]
        if not keys:
            yield Sabotage(task, "no key action", None)
        for key in keys:
            yield Sabotage(
                task, f"`{label(key)}` left out", _changed(source, steps=_without(source.definition.steps, key))
            )


def idle_engine(task: Task) -> Iterator[Sabotage]:
    yield Sabotage(task, "an engine that does nothing", task.source, DoNothing())


def proves_nothing(outcome: Outcome) -> bool:
    """Whether the attempt failed before the task began, or through no doing of the sabotage."""
    return outcome.failure is not None and (outcome.status == "infra" or outcome.failure.step_number == 0)


def _changed(source: Source, **fields: object) -> Source:
    return dataclasses.replace(source, definition=source.definition.model_copy(update=fields))


def _without(steps: Sequence[Step], key: Step) -> list[Step]:
    kept = (
        step.model_copy(update={"steps": _without(step.steps, key)}) if step.steps else step
        for step in steps
        if step is not key
    )
    return [step for step in kept if step.steps != []]


def _controlled(source: Source) -> Source | None:
    definition, control = source.definition, source.definition.control
    if not control:
        return None
    steps = list(definition.steps) or [Step.model_validate({"op": "goto", "url": "{site}/"})]
    if control.remove:
        removal = [("Page.enable", {}), (_REMOVAL, {"source": control.remove})]
        steps[:0] = [Step.model_validate({"op": "send", "method": name, "params": given}) for name, given in removal]
    replaced = {*control.pages, *(route.path for route in control.routes), *([] if control.page is None else ["/"])}
    return _changed(
        source,
        steps=steps,
        page=definition.page if control.page is None and "/" not in replaced else control.page,
        pages=definition.pages | control.pages,
        routes=[*control.routes, *(route for route in definition.routes if route.path not in replaced)],
    )


async def bite(
    rig: Rig,
    work: Iterable[Sabotage],
    seed: str,
    jobs: int | None,
    finished: Callable[[Sabotage, Outcome | None], None],
) -> None:
    async def do(sabotage: Sabotage, seat: Seat, _: Slots) -> None:
        if not sabotage.source:
            return finished(sabotage, None)
        for _try in range(3):
            # A command that was dropped halfway through a task may leave the engine paused or holding a request.
            harmless = not isinstance(sabotage.tap, Drop)
            own_seed = attempt_seed(seed, sabotage.task.id, 1)
            tried = await try_once(seat, sabotage.source, own_seed, tap=sabotage.tap, meant_to_fail=harmless)
            if not proves_nothing(tried.outcome) and "starved_host" not in tried.doubts:
                break
        return finished(sabotage, tried.outcome)

    await schedule(rig, work, jobs, do)
