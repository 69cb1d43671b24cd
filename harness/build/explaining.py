"""`hbench explain`: one task again, on the engine and on a reference, and a script that shows the fault."""

import asyncio
import re
import shlex
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.build.pages import pages_for
from harness.build.planning import prepare
from harness.build.recording import record
from harness.corpus.select import Selection
from harness.corpus.task import Task, label
from harness.corpus.values import attempt_seed, fill_text, seeded_values
from harness.drivers.catalogue import RAW_CDP
from harness.engines.launch import launch
from harness.errors import UsageError, unknown
from harness.files import write_atomically
from harness.reporting.explanation import explanation, in_words
from harness.reporting.replay import Extent
from harness.reporting.script import Setting, script
from harness.reporting.text import clip, visible
from harness.runner.plan import Plan
from harness.runner.rig import Rig, open_rig
from harness.scoring.divergence import Divergence, diverge
from harness.scoring.results import Result, results_of
from harness.scoring.traffic import Recording
from harness.store.manifest import Parameters
from harness.store.runs import Run
from harness.workspace import Workspace

_SHOWS, _DOES_NOT_SHOW = 1, 0
_SCRIPT_SECONDS = 120
_FRONT_PAGE = {"method": "GET", "path": "/", "raw_query": "", "site": "main", "headers": {}, "body": ""}


@dataclass(frozen=True)
class Question:
    run: Run
    task: str
    engine: str
    against: str
    engine_set: str | None
    output: Path | None
    width: int


@dataclass(frozen=True)
class _Trial:
    """A script, with what it gave on each engine that it was run on."""

    text: str
    confirmed: bool
    outputs: dict[str, str]


def explain(workspace: Workspace, question: Question) -> str:
    result, manifest = _result(question), question.run.manifest
    if question.against == question.engine:
        raise UsageError(f"{question.engine} cannot be its own reference. Name another engine with --against.")
    parameters = Parameters(
        selection=Selection(tasks=[result.task.task_id]),
        engines=[question.engine, question.against],
        engine_set=question.engine_set or manifest.parameters.engine_set,
    )
    plan = prepare(workspace, parameters).plan
    number = result.shown.attempt if result.shown else 1
    seed = attempt_seed(manifest.parameters.seed, result.task.task_id, number)
    lines = [
        f"{result.task.task_id}: {visible(result.task.about)}",
        f"In the run {visible(manifest.run_id)}: {result.status} on {question.engine}. "
        f"This is attempt {number} again, with its seed {seed}.",
        *_changes(question, result, plan),
        "",
    ]
    return "\n".join(lines + asyncio.run(_replay(question, result, plan, seed)))


def _result(question: Question) -> Result:
    results = results_of(question.run)
    if question.engine not in results:
        raise UsageError(f"In this run: {unknown('engine', question.engine, results)}")
    if question.engine in question.run.manifest.remotes:
        raise UsageError(f"{question.engine} is remote, and explain must launch the engine. Read the run's report.")
    own = results[question.engine]
    if not (ids := [each for each in own if f".{each}".endswith(f".{question.task}")]):
        raise UsageError(f"In this run: {unknown('task', question.task, own)}")
    if len(ids) > 1:
        raise UsageError(f"{question.task} names {len(ids)} tasks. Choose one: {', '.join(ids[:20])}")
    return own[ids[0]]


def _changes(question: Question, result: Result, plan: Plan) -> Iterator[str]:
    was, now = question.run.manifest.engines[question.engine], plan.equipment.engines[question.engine].pin
    if was.sha256 != now.sha256:
        yield visible(
            f"The pin has changed since the run: {was.version} ({was.sha256[:12]}) → {now.version} ({now.sha256[:12]})."
        )
    if plan.task_digests[result.task.task_id] != result.task.digest:
        yield "The task has changed since the run."


async def _replay(question: Question, result: Result, plan: Plan, seed: str) -> list[str]:
    task = next(each for each in plan.tasks if each.id == result.task.task_id)
    async with open_rig(plan.equipment) as rig:
        await rig.identify_all([question.engine, question.against])
        own, reference = [await record(rig, task, name, seed) for name in (question.engine, question.against)]
        divergence = diverge(own, reference) if own.outcome.status != "infra" else None
        lines = list(explanation(list(map(label, task.source.steps)), own, reference, divergence, question.width))
        if not own.outcome.failure:
            why = " It may be flaky, need a used engine process, or have been fixed." * bool(result.shown)
            return [*lines, f"\nThe task passes on {own.engine} this time, so there is no fault to show.{why}"]
        if not divergence:
            return [*lines, "\nNo script is written, since no message stands for the fault."]
        workspace = plan.equipment.workspace
        path = question.output or workspace.reports / "explain" / f"{own.engine}-{task.id}.py"
        setting = await _setting(rig, task, seed, path.name, own, reference, divergence)
        trial = await _shortest_script(rig, own, reference, divergence, setting, is_raw=task.driver == RAW_CDP)
    write_atomically(path, trial.text)
    verdict = "shows the fault" if trial.confirmed else "is NOT confirmed to show the fault"
    return [
        *lines,
        f"\nThis script {verdict}: {workspace.show(path)}",
        *(clip(f"    on {name}: {visible(output)}", 300) for name, output in trial.outputs.items()),
    ]


async def _setting(
    rig: Rig, task: Task, seed: str, file: str, own: Recording, reference: Recording, divergence: Divergence
) -> Setting:
    engine, definition = rig.equipment.engines[own.engine], task.source.definition
    arguments = shlex.join(map(engine.workspace.portable, engine.arguments))
    header = [
        in_words(divergence, own, reference),
        f"Engine:    {own.engine} {engine.pin.version}, sha256 {engine.pin.sha256}",
        f"Arguments: {arguments}",
        f"Reference: {reference.engine} {rig.equipment.engines[reference.engine].pin.version}",
        f"Task:      {task.id}, seed {seed}. {definition.about}",
    ]
    files = {name: fill_text(text, seeded_values(seed)) for name, text in definition.files.items()}
    pages = await pages_for(rig, task.source, seed, reference.requests or [_FRONT_PAGE])
    return Setting(file, header, pages, files, definition.deadline_ms / 1000)


async def _shortest_script(
    rig: Rig, own: Recording, reference: Recording, divergence: Divergence, setting: Setting, *, is_raw: bool
) -> _Trial:
    """A script counts only if it was seen to fail on the engine and to pass on the reference."""
    extents: list[Extent] = ["bare"] if divergence.kind == "refused" else []
    extents += ["lean", "whole"] if own.protocol == reference.protocol and not is_raw else ["whole"]
    # Out of its context, a command may be refused for another reason.
    words = re.findall(r"\w+", str(divergence.message.error)[:100], re.ASCII) if divergence.kind == "refused" else []
    *shorter, whole = dict.fromkeys(script(own, reference, divergence, setting, extent) for extent in extents)
    for text in shorter:
        if (trial := await _try(rig, text, own, reference, words)).confirmed:
            return trial
    return await _try(rig, whole, own, reference, [])


async def _try(rig: Rig, text: str, own: Recording, reference: Recording, words: Sequence[str]) -> _Trial:
    status, output = await _run_script(rig, text, own.engine)
    shows = status == _SHOWS and output.startswith("The fault shows") and all(word in output for word in words)
    if not shows:
        return _Trial(text, False, {own.engine: output})
    if own.protocol != reference.protocol:
        return _Trial(text, True, {own.engine: output, reference.engine: f"not run: it has no {own.protocol} port"})
    status, theirs = await _run_script(rig, text, reference.engine, "--reference")
    return _Trial(text, status == _DOES_NOT_SHOW, {own.engine: output, reference.engine: theirs})


async def _run_script(rig: Rig, text: str, engine: str, *options: str) -> tuple[int | None, str]:
    """On a new engine process, and in a Python that sees no package."""
    process, directory = await launch(rig.equipment.engines[engine], rig.nursery, rig.http), rig.nursery.new_directory()
    write_atomically(file := directory / "script.py", text)
    child = await rig.nursery.spawn([sys.executable, "-I", "-S", str(file), process.http, *options], directory, {})
    await asyncio.wait([child.exited], timeout=_SCRIPT_SECONDS)
    status = child.exited.result() if child.exited.done() else None
    await asyncio.gather(child.kill(), process.child.kill())
    return status, rig.scrub(child.last_output.strip()) or "it did not end"
