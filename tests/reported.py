"""Made-up runs with particular failures, and a way to put them in a workspace."""

from harness.store import runs
from harness.store.rows import Failure
from tests.made_up import made_up_run

HOSTILE = "</script><img src=x onerror=alert(1)> <!-- | `a` [b](http://c) \\| \x1b[31m\x00\u202e\ufffe ]]> '\"\n# d"


def run_with(*failures, engine="toy"):
    """Each failure is a task's driver, its steps (the last one failed), the failure's class, and what was seen."""
    statuses = [kind if kind in ("unsupported", "timeout", "crash", "pass") else "fail" for _, _, kind, _ in failures]
    run = made_up_run([{engine: [status]} for status in statuses])
    for number, (task, row, (driver, steps, kind, seen)) in enumerate(zip(run.tasks, run.rows, failures, strict=True)):
        for record in (task, row):
            record.driver, record.subset_id, record.task_id = driver, f"l1.{driver}", f"l1.{driver}.family.t{number}"
        task.steps, step = steps, steps[-1] if steps else "connect"
        if row.failure:
            row.failure = Failure(
                kind=kind, origin="engine", step=step, step_number=len(steps), expected="x", seen=seen
            )
    return run


def hostile_run():
    run = run_with(("raw_cdp", [f"send {HOSTILE}"], "error", HOSTILE), ("rod", [], "handshake", HOSTILE))
    engine = run.manifest.engines["toy"]
    engine.version, engine.identity, run.tasks[0].about = HOSTILE, {"product": HOSTILE}, HOSTILE
    run.manifest.parameters.seed = HOSTILE
    return run


def save(place, run_id, run):
    directory = place.root / "runs" / run_id
    run.manifest.run_id = run_id
    runs.write_lines(directory / runs.TASKS, run.tasks)
    runs.write_lines(directory / runs.RESULTS, run.rows)
    runs.write_manifest(directory, run.manifest)
    return directory


def statuses(*tasks, engine="toy", **parameters):
    """A run of one engine. Each task is its attempts' statuses, separated by spaces."""
    return made_up_run([{engine: task.split()} for task in tasks], **parameters)
