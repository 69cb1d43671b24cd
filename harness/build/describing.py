"""What a run will say about itself, and how that differs from an earlier run."""

import sys
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

from harness.build.planning import Prepared
from harness.corpus.load import corpus_manifest
from harness.corpus.task import label
from harness.engines.pins import Engine, engine_names, install_command, is_installed
from harness.files import digest_of, tree_digest
from harness.reporting.text import clip, visible
from harness.runner.plan import Attempt, Plan
from harness.store.host import host_facts
from harness.store.manifest import EngineRecord, Manifest, TaskRecord
from harness.store.runs import Run
from harness.workspace import PACKAGE, Workspace


def now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def describe(prepared: Prepared, run_id: str) -> Run:
    """The run before its first row."""
    plan, workspace, engine_set = prepared.plan, prepared.workspace, prepared.engine_set
    tasks = _task_records(plan)
    selection = plan.parameters.selection
    manifest = Manifest(
        run_id=run_id,
        started=now(),
        argv=command_line(workspace),
        parameters=plan.parameters,
        harness_version=version("headless-bench"),
        corpus_version=corpus_manifest().version,
        engines={name: engine_record(plan.equipment.engines[name]) for name in plan.parameters.engines},
        engines_not_installed={
            name: install_command(workspace, engine_set, name)
            for name in engine_names(engine_set)
            if not is_installed(workspace, engine_set, name)
        },
        drivers=plan.drivers,
        subsets_not_run=prepared.not_run,
        inexpressible={task.id: why for task, why in prepared.corpus.inexpressible if selection.admits(task)},
        capabilities=dict(
            sorted(Counter(task.capability for task in prepared.corpus.tasks if task.capability).items())
        ),
        digests={
            "harness": plan.harness_digest,
            "scoring": tree_digest([PACKAGE / "scoring"]),
            "corpus": digest_of(plan.task_digests),
            "fixtures": digest_of(sorted({task.source.fixture.digest for task in plan.tasks if task.source.fixture})),
            "adapters": digest_of([(record.digest, record.compiled) for record in plan.drivers.values()]),
        },
        host=host_facts(plan.parameters.provenance_level),
    )
    manifest.digests["plan"] = digest_of([essentials(manifest), [task.model_dump() for task in tasks]])
    return Run(manifest, tasks, [])


def essentials(manifest: Manifest) -> dict[str, Any]:
    """What the run follows from. It is the same before and after measuring, and in every shard."""
    incidental: dict[str, Any] = {
        **dict.fromkeys(["run_id", "complete", "started", "finished", "argv", "host", "telemetry", "files"], True),
        "parameters": {"jobs", "order", "shard", "host_telemetry"},
        "engines": {"__all__": {"identity"}},
        "digests": {"plan"},
    }
    return manifest.model_dump(exclude=incidental)


def differences(one: Mapping[str, Any], other: Mapping[str, Any]) -> list[str]:
    """Indented lines for the first few fields that differ, such as "engines moli version: 1.0 against 1.1"."""

    def walk(path: str, left: Any, right: Any) -> Iterator[str]:
        if isinstance(left, dict) and isinstance(right, dict):
            for name in left | right:
                yield from walk(f"{path} {name}", left.get(name), right.get(name))
        elif left != right:
            yield f" {visible(path)}: {shown(left)} against {shown(right)}"

    def shown(value: Any) -> str:
        return "none" if value is None else "present" if isinstance(value, dict) else clip(visible(value), 70)

    lines = list(walk("", one, other))
    return lines if len(lines) <= 10 else [*lines[:9], f"  and {len(lines) - 9:,} more"]


def add_machine(manifest: Manifest, facts: Mapping[str, Any]) -> None:
    """`host.machines` lists each kind of machine that measured, with a count."""
    machines, kind = manifest.host.setdefault("machines", []), {**facts, "count": 0}
    if not (entry := next((each for each in machines if each | {"count": 0} == kind), None)):
        machines.append(entry := kind)
    entry["count"] += facts.get("count", 1)


def command_line(workspace: Workspace) -> list[str]:
    return [Path(sys.argv[0]).name, *map(workspace.portable, sys.argv[1:])]


def engine_record(engine: Engine) -> EngineRecord:
    arguments = list(map(engine.workspace.portable, engine.arguments))
    return EngineRecord(version=engine.pin.version, sha256=engine.pin.sha256, arguments=arguments, digest=engine.digest)


def _task_records(plan: Plan) -> list[TaskRecord]:
    return [
        TaskRecord(
            task_id=task.id,
            layer=task.layer,
            subset_id=task.subset,
            driver=task.driver,
            family=task.source.family,
            about=task.source.definition.about,
            tags=task.source.definition.tags,
            covers=task.source.definition.covers,
            capability=task.capability,
            steps=[label(step) for step in task.source.steps],
            digest=plan.task_digests[task.id],
        )
        for task in plan.tasks
    ]


def why_stale(before: Run | None, after: Run, missing: Sequence[Attempt]) -> Iterator[str]:
    """One line for each cause, such as "lightpanda: pin changed, 2,514 attempts"."""
    tasks = {task.task_id: task.digest for task in before.tasks} if before else {}
    changed = {task.task_id for task in after.tasks if tasks.get(task.task_id, task.digest) != task.digest}

    def cause(attempt: Attempt) -> str:
        if not before:
            return f"{attempt.engine}: not measured yet"
        old, new, engine, driver = before.manifest, after.manifest, attempt.engine, attempt.task.driver
        if engine not in old.engines:
            return f"{engine}: new engine"
        if old.engines[engine].digest != new.engines[engine].digest:
            same_pin = old.engines[engine].sha256 == new.engines[engine].sha256
            return f"{engine}: {'arguments' if same_pin else 'pin'} changed"
        if old.digests["harness"] != new.digests["harness"]:
            return "harness: the code that measures changed"
        if driver in old.drivers and (was := old.drivers[driver]).digest != (record := new.drivers[driver]).digest:
            fields = {"pin": "pin", "source": "adapter", "toolchain": "toolchain", "bridge": "bridge"}
            what = next(word for field, word in fields.items() if getattr(was, field) != getattr(record, field))
            return f"{driver}: {what} changed"
        if attempt.task.id not in tasks:
            return f"{attempt.task.source.name}: new task"
        if attempt.task.id in changed:
            return f"{attempt.task.source.name}: task or fixture changed"
        return f"{engine}: not in the attempt store"

    causes = Counter(map(cause, missing)).most_common()
    if len(causes) > 10:
        causes[9:] = [(f"{len(causes) - 9} more causes", sum(count for _, count in causes[9:]))]
    for text, count in causes:
        yield f"{text}, {count:,} attempt{'s' * (count != 1)}"
