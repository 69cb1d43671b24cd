"""Whether a verdict depends on how the run is scheduled.

python -m benchmarks.stability [--engines LIST] [--tasks N] [--seed TEXT]

A seeded sample runs once in each way. A verdict is pass or not; a status also tells fail, timeout and the others apart.
"""

import argparse
import random
from pathlib import Path
from typing import Any

from benchmarks.speed import harness, narrowed
from harness.build.planning import prepare
from harness.notices import notice
from harness.reporting.terminal import table
from harness.store.manifest import Parameters
from harness.workspace import Workspace

WAYS: dict[str, dict[str, Any]] = {
    "--jobs 8": {"jobs": 8},
    "--order other": {"order": "other"},
    "--isolation process": {"isolation": "process"},
}


def statuses(engine: str, way: dict[str, Any], options: argparse.Namespace) -> dict[str, str]:
    whole = prepare(Workspace(Path.cwd()), Parameters(engines=[engine], seed=options.seed, **way))
    chosen = set(random.Random(options.seed).sample([task.id for task in whole.plan.tasks], options.tasks))
    _, rows = harness(narrowed(whole, [task for task in whole.plan.tasks if task.id in chosen], 1))
    return {row.task_id: row.measured for row in rows}


def compare(engine: str, options: argparse.Namespace) -> list[list[str]]:
    serial, rows = statuses(engine, {"jobs": 1}, options), []
    for name, way in WAYS.items():
        seen = statuses(engine, way, options)
        changed = [task for task in serial if seen[task] != serial[task]]
        for task in changed:
            notice(f"{task} on {engine}: {serial[task]} at --jobs 1, {seen[task]} at {name}")
        verdicts = sum("pass" in (serial[task], seen[task]) for task in changed)
        rows.append([engine, name, str(len(serial)), str(verdicts), str(len(changed))])
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--engines", default="chrome,lightpanda")
    parser.add_argument("--tasks", type=int, default=500)
    parser.add_argument("--seed", default="stability")
    options = parser.parse_args()
    rows = [row for engine in options.engines.split(",") for row in compare(engine, options)]
    print(table([["engine", "against --jobs 1", "tasks", "verdicts changed", "statuses changed"], *rows]))


if __name__ == "__main__":
    main()
