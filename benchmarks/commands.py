"""How long the commands that launch no engine take, also on a corpus ten times the size.

python -m benchmarks.commands [--rounds N]

A doit report is timed only if it has been built, and after a call that brings it up to date.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import tomli_w

from harness.build.presets import PRESETS
from harness.corpus.load import task_files
from harness.documents import read_toml
from harness.reporting.terminal import table
from harness.workspace import DATA


def median_seconds(line: str, directory: Path, rounds: int) -> str:
    program, *arguments = line.split()
    seconds = []
    for _ in range(rounds + 1):
        started = time.perf_counter()
        subprocess.run(
            [Path(sys.executable).with_name(program), *arguments], cwd=directory, capture_output=True, check=True
        )
        seconds.append(time.perf_counter() - started)
    return f"{statistics.median(seconds[1:]):.2f}"


def copy_tasks(workspace: Path, copies: int) -> None:
    (workspace / "tasks").mkdir()
    for number, path in enumerate(task_files([DATA / "tasks"])):
        tasks = read_toml(path, path.name)
        for copy in range(copies):
            (workspace / f"tasks/copy_{number}_{copy}.toml").write_text(
                tomli_w.dumps(tasks | {"family": f"f{number}_{copy}"})
            )


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    rounds, here = parser.parse_args().rounds, Path.cwd()
    reports = [f"doit report:{name}" for name in PRESETS if (here / "reports" / f"{name}.md").exists()]
    rows = [["command", "seconds", "at ten times the corpus"]]
    with tempfile.TemporaryDirectory() as large:
        copy_tasks(Path(large), 9)
        for line in ("hbench list", "hbench validate"):
            rows.append([line, median_seconds(line, here, rounds), median_seconds(line, Path(large), 1)])
    for line in ("hbench --help", "doit list", "nox --list", *reports):
        rows.append([line, median_seconds(line, here, rounds), ""])
    print(table(rows))


if __name__ == "__main__":
    main()
