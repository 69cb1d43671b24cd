"""What a report costs to render and to open, at two sizes.

python -m benchmarks.reports [--rows N] [--rounds N] [--keep DIR]

The rows are made up: four engines and k=3, a third of the attempts failing, each failure with a text of its own.
"Render" reads the run from disk and makes scores, scorecard, Markdown and HTML. "Usable" runs from the start of the
navigation until Chrome has drawn a frame with the list of tasks ready. "Search" is the first search, drawn.
"""

import argparse
import asyncio
import random
import statistics
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.viewer import Viewer, viewing
from harness.drivers.catalogue import RAW_CDP, drivers
from harness.reporting.render import render_all
from harness.reporting.terminal import table
from harness.store import runs
from harness.store.manifest import EngineRecord, Manifest, Parameters, TaskRecord
from harness.store.rows import Failure, Row, Status
from harness.workspace import Workspace

K = 3
FAILING = {"chrome": 0.01, "moli": 0.2, "lightpanda": 0.45, "obscura": 0.7}
_KINDS: dict[Status, str] = {"fail": "wrong_result", "unsupported": "unsupported", "timeout": "timeout"}
_DRAWN = "new Promise(done => requestAnimationFrame(() => setTimeout(() => done(performance.now()))))"
_SEARCH = f"""(async () => {{
  const [start, box] = [performance.now(), document.querySelector("[name=q]")];
  box.value = "method7";
  box.dispatchEvent(new Event("input", {{ bubbles: true }}));
  return await {_DRAWN} - start;
}})()"""


def made_up_task(number: int) -> TaskRecord:
    names = [*drivers(), *[RAW_CDP] * 5]
    driver, scenario = names[number % len(names)], number // len(names)
    probe, method = number % len(names) >= len(names) - 2, f"Domain{'ABCDEFGH'[scenario % 8]}.method{scenario % 400}"
    capability = f"capability{scenario % 160}" if probe else None
    subset, family = "l2.web_platform" if probe else f"l1.{driver}", f"family{scenario % 20}"
    return TaskRecord(
        task_id=f"{subset}.{family}.made_up_task_{number}",
        layer=subset[:2],
        subset_id=subset,
        driver=driver,
        family=family,
        about=f"Scenario {scenario} is made up, with a description of the usual length.",
        tags=[],
        covers=[capability or method] if driver == RAW_CDP else [],
        capability=capability,
        steps=["goto {site}/", f"click #open{scenario}", f"send {method}", f"text #answer{scenario}", "server_saw /"],
        digest=str(number),
    )


def made_up_rows(task: TaskRecord, chance: random.Random) -> Iterator[Row]:
    for engine, share in FAILING.items():
        fails, status = chance.random() < share, chance.choice(list(_KINDS))
        seen = f"'{task.steps[2][5:]}' wasn't found" if status == "unsupported" else chance.randbytes(60).hex()
        failure = Failure(
            kind=_KINDS[status], origin="engine", step=task.steps[2], step_number=3, expected='"a"', seen=seen
        )
        for attempt in range(1, K + 1):
            failed = fails != (chance.random() < 0.003)
            yield Row(
                **task.model_dump(include={"task_id", "layer", "subset_id", "driver"}),
                run_id="made-up",
                engine=engine,
                attempt=attempt,
                seed=chance.randbytes(6).hex(),
                inputs=chance.randbytes(16).hex(),
                status=status if failed else "pass",
                duration_ms=100,
                failure=failure if failed else None,
            )


def write_run(directory: Path, rows: int) -> None:
    tasks, chance = [made_up_task(number) for number in range(rows // K // len(FAILING))], random.Random(rows)
    capabilities = [task.capability for task in tasks if task.capability]
    manifest = Manifest(
        run_id="made-up",
        complete=True,
        started="2027-01-01T00:00:00Z",
        argv=[],
        parameters=Parameters(engines=list(FAILING), k=K),
        harness_version="0",
        corpus_version="0",
        engines={name: EngineRecord(version="0", sha256="0" * 64, arguments=[], digest=name) for name in FAILING},
        engines_not_installed={},
        drivers={},
        subsets_not_run={},
        inexpressible={},
        capabilities={name: capabilities.count(name) for name in sorted(set(capabilities))},
        digests={},
        host={},
    )
    runs.write_lines(directory / runs.TASKS, tasks)
    runs.write_lines(directory / runs.RESULTS, (row for task in tasks for row in made_up_rows(task, chance)))
    runs.write_manifest(directory, manifest)


def render(directory: Path) -> tuple[float, float]:
    """Seconds on the clock and of CPU."""
    clock, cpu = time.perf_counter(), time.process_time()
    for name, content in render_all(runs.read_run(directory)).items():
        (directory / name).write_text(content, "utf-8")
    return time.perf_counter() - clock, time.process_time() - cpu


async def use(viewer: Viewer, page: Path) -> tuple[float, float, float]:
    """Seconds until the page is usable, of its main thread's CPU until then, and for a search."""

    async def thread_time() -> float:
        metrics = (await viewer.send("Performance.getMetrics"))["metrics"]
        return float(next(each["value"] for each in metrics if each["name"] == "ThreadTime"))

    await viewer.open(page)
    usable = await viewer.evaluate(_DRAWN) / 1000
    return usable, await thread_time(), await viewer.evaluate(_SEARCH) / 1000


async def open_afresh(page: Path) -> tuple[float, float, float]:
    async with viewing(Workspace(Path.cwd())) as viewer:
        await viewer.send("Performance.enable")
        figures = await use(viewer, page)
        if problems := await viewer.problems():
            raise RuntimeError(problems)
        return figures


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--rows", type=int, default=30_000)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--keep", type=Path)
    options = parser.parse_args()
    lines = [["rows", "HTML MB", "render s", "render CPU s", "usable s", "usable CPU s", "search s"]]
    with tempfile.TemporaryDirectory() as scratch:
        for rows in (options.rows, options.rows * 10):
            directory = (options.keep or Path(scratch)) / str(rows)
            write_run(directory, rows)
            page = directory / "report.html"
            rounds = [(*render(directory), *asyncio.run(open_afresh(page))) for _ in range(options.rounds)]
            medians = (f"{statistics.median(each):.2f}" for each in zip(*rounds, strict=True))
            lines.append([f"{rows:,}", f"{page.stat().st_size / 1e6:.1f}", *medians])
    print(table(lines))


if __name__ == "__main__":
    main()
