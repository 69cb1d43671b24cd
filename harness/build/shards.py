"""Splitting a run for a CI matrix, and putting its parts together again.

A shard lists every task of the whole run and holds rows for its own, so whatever reads it sees that it lacks the rest.
"""

import re
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from harness.build.assembling import assemble
from harness.build.describing import add_machine, command_line, differences, essentials
from harness.build.fresh_runs import new_run, refuse_taken
from harness.errors import UsageError
from harness.reporting.text import clip, visible
from harness.store import runs
from harness.store.manifest import Manifest, TaskRecord
from harness.store.runs import Run
from harness.workspace import Workspace

MAX_SHARDS = 10_000


def parse_shard(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"\s*(\d{1,9})\s*/\s*(\d{1,9})\s*", text)
    if not (found and 1 <= int(found[1]) <= int(found[2]) <= MAX_SHARDS):
        raise UsageError(
            f"--shard {text!r}: write I/N, such as 2/3. I counts from 1 up to N, and N is at most {MAX_SHARDS:,}."
        )
    return int(found[1]), int(found[2])


def how_to_merge(manifest: Manifest) -> Iterator[str]:
    if shard := manifest.parameters.shard:
        yield f"This is shard {shard[0]} of {shard[1]}. To score them all: hbench merge RUN... --run-id ID"


def merge_shards(workspace: Workspace, names: Sequence[str], run_id: str) -> tuple[Path, Run]:
    refuse_taken(workspace, run_id)
    shards = [_Shard(name, runs.find_run(workspace, name)) for name in names]
    if problems := [*_differences(shards)] or [*_gaps(shards)]:
        raise UsageError("\n".join(map(visible, problems)))
    shards.sort(key=lambda shard: shard.number)
    run = Run(_merged(workspace, [shard.manifest for shard in shards], run_id), shards[0].tasks(), [])
    rows = (row.model_copy(update={"run_id": run_id}) for shard in shards for row in runs.read_rows(shard.directory))
    with new_run(workspace, run_id) as directory:
        try:
            runs.write_lines(directory / runs.TASKS, run.tasks)
            runs.write_lines(directory / runs.RESULTS, rows)
            assemble(directory, run)
        except BaseException:
            shutil.rmtree(directory)  # the shards still hold every row
            raise
    return directory, runs.read_run(directory)


class _Shard:
    def __init__(self, name: str, directory: Path) -> None:
        self.name, self.directory, self.manifest = name, directory, runs.read_manifest(directory)
        if not self.manifest.parameters.shard:
            raise UsageError(f"{name} is a whole run, and no shard. Name only runs that were made with --shard I/N.")
        if not self.manifest.complete:
            raise UsageError(f"{name} is incomplete. To finish it: hbench run --resume --run-id {directory.name}")
        if edited := runs.edited_files(directory):
            raise UsageError(f"{name}: {edited[0]} was edited or removed after the run. Restore it, or run it again.")
        self.number, self.count = self.manifest.parameters.shard

    def tasks(self) -> list[TaskRecord]:
        return runs.read_tasks(self.directory)

    def inputs(self) -> dict[str, Any]:
        tasks = {task.task_id: task.model_dump() for task in self.tasks()}
        return {"number of shards": self.count, **essentials(self.manifest), "tasks": tasks}


def _differences(shards: Sequence[_Shard]) -> Iterator[str]:
    first = shards[0]
    for shard in shards:
        if (shard.count, shard.manifest.digests.get("plan")) != (first.count, first.manifest.digests.get("plan")):
            yield f"{first.name} and {shard.name} differ in their inputs"
            yield from differences(first.inputs(), shard.inputs())
            yield "Make every shard with the same options, tasks, pins and release."
            return


def _gaps(shards: Sequence[_Shard]) -> Iterator[str]:
    count, seen = shards[0].count, dict[int, _Shard]()
    for shard in shards:
        if (first := seen.setdefault(shard.number, shard)) is not shard:
            yield f"{first.name} and {shard.name} overlap: both are shard {shard.number}/{count}. Name one of them."
    if missing := [f"{number}/{count}" for number in range(1, min(count, MAX_SHARDS) + 1) if number not in seen]:
        shown = clip(", ".join(missing), 200)
        yield f"Missing: shard {shown}. Name every shard. To make one, add to the run's options: --shard {missing[0]}"


def _merged(workspace: Workspace, manifests: Sequence[Manifest], run_id: str) -> Manifest:
    merged = manifests[0].model_copy(deep=True, update={"run_id": run_id, "argv": command_line(workspace)})
    merged.parameters.shard = merged.telemetry = None
    merged.started = min(each.started for each in manifests)
    merged.finished = max(each.finished or "" for each in manifests)
    merged.host["machines"] = []
    for manifest in manifests:
        for facts in manifest.host.get("machines", [manifest.host]):
            add_machine(merged, facts)
    return merged
