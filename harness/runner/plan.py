"""Every attempt of a run, each with the digest of its inputs."""

import hashlib
from array import array
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from harness.corpus.load import package_pins
from harness.corpus.task import Task
from harness.corpus.values import attempt_seed
from harness.drivers.catalogue import RAW_CDP
from harness.engines.catalogue import BRIDGE
from harness.files import digest_of, tree_digest
from harness.runner.rig import Equipment
from harness.store.manifest import DriverRecord, Parameters
from harness.store.rows import Outcome, Row
from harness.workspace import PACKAGE

MEASURING_CODE = (
    "corpus/queries.py",
    "corpus/schema.py",
    "corpus/task.py",
    "corpus/values.py",
    "drivers",
    "engines/launch.py",
    "processes",
    "runner",
    "site",
    "store/rows.py",
)
"""The code that measures and judges. An edit to any other code reruns no attempt."""


def measuring_digest() -> str:
    return tree_digest(PACKAGE / part for part in MEASURING_CODE)


def task_digests(tasks: Sequence[Task]) -> dict[str, str]:
    pins = package_pins()
    return {task.id: digest_of([task.source.digest, [pins[name] for name in task.source.packages]]) for task in tasks}


def shard_of[T](tasks: Sequence[T], shard: tuple[int, int] | None) -> Sequence[T]:
    """Tasks are in the order of their ids, so dealing them out in turn splits every subset and family evenly."""
    return tasks[shard[0] - 1 :: shard[1]] if shard else tasks


@dataclass(frozen=True, slots=True)
class Attempt:
    task: Task
    engine: str
    number: int
    seed: str
    inputs: str

    def row(self, run_id: str, outcome: Outcome, *, reused: bool = False) -> Row:
        task = self.task
        return Row(
            **{name: getattr(outcome, name) for name in Outcome.model_fields},
            run_id=run_id,
            task_id=task.id,
            layer=task.layer,
            subset_id=task.subset,
            driver=task.driver,
            engine=self.engine,
            attempt=self.number,
            seed=self.seed,
            inputs=self.inputs,
            reused=reused,
        )


@dataclass(frozen=True)
class Plan:
    parameters: Parameters
    tasks: Sequence[Task]
    equipment: Equipment

    @cached_property
    def harness_digest(self) -> str:
        return measuring_digest()

    @cached_property
    def drivers(self) -> dict[str, DriverRecord]:
        return {name: self._driver(name) for name in sorted({task.driver for task in self.tasks})}

    def _driver(self, name: str) -> DriverRecord:
        if name == RAW_CDP:
            return DriverRecord(pin="built in", toolchain="python", digest=digest_of(name))
        adapter = self.equipment.adapters[name]
        bridge = self.equipment.engines.get(BRIDGE) if name == "selenium" else None
        return DriverRecord(
            pin=adapter.pin,
            toolchain=adapter.toolchain,
            source=adapter.source,
            compiled=adapter.compiled,
            digest=digest_of([adapter.source, adapter.toolchain, bridge and bridge.pin.sha256]),
            bridge=f"{BRIDGE} {bridge.pin.version} sha256 {bridge.pin.sha256}" if bridge else None,
        )

    @cached_property
    def task_digests(self) -> dict[str, str]:
        return task_digests(self.tasks)

    @property
    def attempts(self) -> Attempts:
        """Those of this run, which for a shard are a part of all."""
        parameters = self.parameters
        each = len(parameters.engines) * parameters.k
        tasks = shard_of(range(len(self.tasks)), parameters.shard)
        return Attempts(self, (position for task in tasks for position in range(task * each, (task + 1) * each)))

    def attempt(self, position: int) -> Attempt:
        """Positions count from 0 by task, then engine, then number, and are the same in every shard."""
        parameters = self.parameters
        series, earlier = divmod(position, parameters.k)
        task_index, engine_index = divmod(series, len(parameters.engines))
        task, engine, number = self.tasks[task_index], parameters.engines[engine_index], earlier + 1
        shared = [self.harness_digest, self.task_digests[task.id], self.drivers[task.driver].digest]
        prefix = " ".join([*shared, self.equipment.engines[engine].digest, parameters.isolation, task.id])
        seed = attempt_seed(parameters.seed, task.id, number)
        inputs = hashlib.sha256(f"{prefix} {seed} {number}".encode()).hexdigest()[:32]
        return Attempt(task, engine, number, seed, inputs)


class Attempts(Sequence[Attempt]):
    """Holds eight bytes for each attempt, and makes it again whenever it is read."""

    def __init__(self, plan: Plan, positions: Iterable[int]) -> None:
        self.plan = plan
        self.positions = array("q", positions)

    def __len__(self) -> int:
        return len(self.positions)

    def __getitem__(self, index: Any) -> Any:
        found = self.positions[index]
        return self.plan.attempt(found) if isinstance(found, int) else Attempts(self.plan, found)

    def __iter__(self) -> Iterator[Attempt]:
        return map(self.plan.attempt, self.positions)

    def without(self, inputs: Collection[str]) -> Attempts:
        kept = (position for position in self.positions if self.plan.attempt(position).inputs not in inputs)
        return Attempts(self.plan, kept) if inputs else self
