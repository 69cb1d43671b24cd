"""Runs that were never measured, for the code that only reads runs."""

from harness.corpus.values import attempt_seed
from harness.store.manifest import EngineRecord, Manifest, Parameters, TaskRecord
from harness.store.rows import Failure, Row
from harness.store.runs import Run

FAILURE = Failure(kind="wrong_result", origin="engine", step="text h1", step_number=1, expected='"a"', seen='"b"')


def made_up_run(outcomes, **parameters):
    """`outcomes` has one table for each task, from engine to the statuses of its attempts."""
    engines, k = list(outcomes[0]), len(next(iter(outcomes[0].values())))
    manifest = Manifest(
        run_id="made-up",
        complete=True,
        started="2027-01-01T00:00:00Z",
        argv=["hbench", "run"],
        parameters=Parameters(engines=engines, k=k, **parameters),
        harness_version="0",
        corpus_version="0",
        engines={name: EngineRecord(version="1", sha256="0" * 64, arguments=[], digest=name) for name in engines},
        engines_not_installed={},
        drivers={},
        subsets_not_run={},
        inexpressible={},
        capabilities={},
        digests={},
        host={},
    )
    run = Run(manifest, [], [])
    for number, by_engine in enumerate(outcomes):
        driver = ("raw_cdp", "playwright")[number % 2]
        names = {
            "task_id": f"l1.{driver}.family.t{number}",
            "layer": "l1",
            "subset_id": f"l1.{driver}",
            "driver": driver,
        }
        described = {"family": "family", "about": "A task.", "tags": [], "covers": [], "steps": ["text h1"]}
        run.tasks.append(TaskRecord(**names, **described, capability=None, digest=str(number)))
        run.rows.extend(
            Row(
                **names,
                run_id="made-up",
                engine=engine,
                attempt=attempt,
                seed=attempt_seed(manifest.parameters.seed, names["task_id"], attempt),
                inputs=f"{number} {engine} {attempt}",
                status=status,
                duration_ms=1,
                failure=None if status == "pass" else FAILURE,
            )
            for engine, statuses in by_engine.items()
            for attempt, status in enumerate(statuses, 1)
        )
    return run
