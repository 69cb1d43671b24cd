"""A workspace as a user meets it: through the command line and its files."""

import contextlib
import io
import json
import os
import shlex
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import psutil
import tomli_w

from harness.cli import main

ROOT = Path(__file__).resolve().parent.parent


@dataclass
class Result:
    status: int
    text: str


@dataclass
class Place:
    root: Path

    def hbench(self, line, status=0):
        output = io.StringIO()
        with contextlib.redirect_stdout(output), contextlib.redirect_stderr(output):
            try:
                main([*shlex.split(line), "--workspace", str(self.root)])
            except SystemExit as end:
                result = Result(end.code or 0, output.getvalue())
        assert result.status == status, result.text
        return result.text

    def spawn(self, *arguments, **options):
        """A process whose temporary directory is `tmp` in the workspace, so that a test can see what it leaves."""
        (self.root / "tmp").mkdir(exist_ok=True)
        environment = os.environ | {"TMPDIR": str(self.root / "tmp")} | options.pop("env", {})
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        return subprocess.Popen([sys.executable, "-m", *arguments], cwd=self.root, env=environment, **pipes, **options)

    def leftovers(self):
        mark = str(self.root / "tmp")
        processes = psutil.process_iter(["environ", "status"])
        living = [each for each in processes if mark in (each.info["environ"] or {}).get("TMPDIR", "")]
        return [each for each in living if each.info["status"] != "zombie"] + list((self.root / "tmp").iterdir())

    def write(self, name, content):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def json(self, name):
        return json.loads((self.root / name).read_text())

    def rows(self, run_id):
        path = self.root / "runs" / run_id / "results.jsonl"
        lines = path.read_text().splitlines(keepends=True) if path.exists() else []
        return [json.loads(line) for line in lines if line.endswith("\n")]

    def stand_in(self, name, options="--echo"):
        command = shlex.join([sys.executable, str(ROOT / "tests" / "stand_in.py")])
        binary = self.write(f"bin/{name}", f'#!/bin/sh\nexec {command} "$@"\n')
        binary.chmod(0o755)
        self.hbench(
            shlex.join(["engines", "add", name, "--binary", str(binary), "--launch", f"--port {{port}} {options}"])
        )
        return binary

    def echo_tasks(self, *names):
        """`mine.<name>` evaluates its name's first part and a seeded word, and expects the stand-in's echo."""
        tasks = [
            {
                "name": name,
                "about": "The engine echoes.",
                "covers": ["Runtime.evaluate"],
                "tags": ["mine"],
                "deadline_ms": 400 if name.startswith("hang") else 5000,
                "steps": [
                    {"op": "evaluate", "expression": (text := f"{name.split('-')[0]} {{word1}}"), "equals": text}
                ],
            }
            for name in names
        ]
        self.write("tasks/mine.toml", tomli_w.dumps({"kind": "raw_cdp", "task": tasks}))


def by_name(rows, engine=None):
    """Each task's rows, by its bare name."""
    named = {}
    for row in rows:
        if engine in (None, row["engine"]):
            named.setdefault(row["task_id"].rpartition(".")[2], []).append(row)
    return named


def verdicts(rows):
    return [(row["task_id"], row["engine"], row["attempt"], row["seed"], row["status"]) for row in rows]


def until(condition, seconds=60):
    end = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < end, "the condition never held"
        time.sleep(0.01)


def tamper(path, old, new):
    """Edit a file so that its size and mtime stay the same."""
    status, content = path.stat(), path.read_bytes()
    assert old in content and len(old) == len(new)
    path.write_bytes(content.replace(old, new, 1))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
