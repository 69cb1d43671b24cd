"""One coordinator's memory and rate, with attempts replaced by no-ops.

python -m benchmarks.coordinator [--tasks N] [--k N] [--workers N] [--machine-rate N]

All else is real: a Dask scheduler and workers on loopback, their proofs, the rows and the reports. The coordinator and
the scheduler each use one core, so the CPU time of the busier one gives the rate, whatever else the host is doing.
"""

import argparse
import contextlib
import logging
import resource
import tempfile
import time
from pathlib import Path

import tomli_w
from distributed import Client, SubprocessCluster

from harness.build import machine
from harness.build.cluster import on_cluster
from harness.build.describing import describe
from harness.build.planning import prepare
from harness.build.publishing import publish
from harness.build.running import fill_run
from harness.corpus.select import Selection
from harness.engines.install import set_up
from harness.engines.pins import verified
from harness.engines.sets import DEFAULT, EngineSet, save_set
from harness.files import file_digest, write_atomically
from harness.reporting.terminal import table
from harness.runner.confirm import Confirmer
from harness.store import runs
from harness.store.manifest import Parameters
from harness.store.rows import Outcome
from harness.workspace import Workspace

ENGINES = ["a", "b", "c", "d"]


def furnish(workspace: Workspace, tasks: int) -> None:
    """Lightpanda under four names, which is launched only to be identified."""
    here = Workspace(Path.cwd())
    engine = verified(here, set_up(here, DEFAULT, ["lightpanda"]), "lightpanda")
    quiet = ["LIGHTPANDA_DISABLE_TELEMETRY=true", str(engine.binary), *engine.arguments]
    env = Path("/usr/bin/env")
    pin = engine.pin.model_copy(update={"binary": str(env), "sha256": file_digest(env), "launch": quiet})
    save_set(workspace, EngineSet(name=DEFAULT, engines=dict.fromkeys(ENGINES, pin)))
    step = {"op": "evaluate", "expression": "'{word1}'", "equals": "{word1}"}
    task = {"about": "Never runs.", "covers": ["Runtime.evaluate"], "tags": ["no_op"], "steps": [step]}
    content = tomli_w.dumps({"kind": "raw_cdp", "task": [task | {"name": f"t{number}"} for number in range(tasks)]})
    write_atomically(workspace.root / "tasks/no_op.toml", content)


def skip_attempts(batch: int) -> None:
    async def nothing(*_: object) -> Outcome:
        return Outcome(status="pass", duration_ms=0)

    Confirmer.measure = nothing  # type: ignore[assignment]
    machine.MAX_WAITING = batch


def peak_memory() -> str:
    return f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:,.0f} MiB"


def coordinate(client: Client, workspace: Workspace, k: int, batch: int) -> tuple[runs.Run, float, list[str]]:
    """Returns the run, the attempts for each second of CPU, and the peak memory at each quarter of the run."""
    client.run(skip_attempts, batch)
    prepared = prepare(workspace, Parameters(selection=Selection(tags=["no_op"]), engines=ENGINES, k=k))
    run, total = describe(prepared, f"batch{batch}"), len(prepared.plan.attempts)
    done, peaks, clocks = 0, [], []

    def keep(*_: object) -> None:
        nonlocal done
        done += 1
        if done in (1, total):
            clocks.append((time.process_time(), client.run_on_scheduler(time.process_time)))
        if done % (total // 4) == 0:
            peaks.append(peak_memory())

    measurer = on_cluster(client.scheduler_info()["address"], run.manifest)
    fill_run(workspace.runs / run.manifest.run_id, run, prepared.plan, {}, keep, measurer=measurer, hold_rows=False)
    return run, total / max(end - start for start, end in zip(*clocks, strict=True)), peaks


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=3_750, help="on each of four engines")
    parser.add_argument("--k", type=int, default=20)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--machine-rate", type=int, default=50, help="the attempts a second of one real machine")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="hbench-") as folder, contextlib.ExitStack() as stack:
        workspace = Workspace(Path(folder))
        furnish(workspace, options.tasks)
        stack.enter_context(contextlib.chdir(folder))
        quiet = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
        cluster = SubprocessCluster(
            host="127.0.0.1",
            n_workers=options.workers,
            threads_per_worker=1,
            scheduler_kwargs=quiet,
            worker_kwargs=quiet | {"local_directory": folder},
            silence_logs=logging.ERROR,
        )
        client = stack.enter_context(Client(stack.enter_context(cluster)))
        client.wait_for_workers(options.workers)
        run, rate, peaks = coordinate(client, workspace, options.k, machine.MAX_WAITING)
        complete = peak_memory()
        # A real machine reports once or twice a second, and small messages cost more for each attempt.
        _, paced, _ = coordinate(client, workspace, 1, options.machine_rate // 2)
        directory = workspace.runs / run.manifest.run_id
        publish(workspace, directory, whole := runs.read_run(directory))
    rows = [
        ["rows", f"{len(whole.rows):,}"],
        ["peak memory at each quarter of the run", ", ".join(peaks)],
        ["peak memory when the run is complete", complete],
        ["peak memory with its reports", peak_memory()],
        ["attempts a second, in large messages", f"{rate:,.0f}"],
        [f"attempts a second, in messages of up to {options.machine_rate // 2}", f"{paced:,.0f}"],
        [f"machines of {options.machine_rate} attempts a second", f"{paced / options.machine_rate:,.0f}"],
    ]
    print(table(rows))


if __name__ == "__main__":
    main()
