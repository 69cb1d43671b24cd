"""One round's workspace, and what must hold in it after any fault."""

import contextlib
import gc
import multiprocessing
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
import tomli_w

from harness.cli import main
from tests.support import ROOT, Place, Result, until

ROUND_SECONDS = 180
PAGE = {
    "about": "The page has the seed's title.",
    "tags": ["mine"],
    "page": "<title>{word1}</title>",
    "steps": [
        {"op": "goto", "url": "{site}/"},
        {"op": "evaluate", "expression": "document.title", "equals": "{word1}"},
    ],
}


class NotAllowed(Exception):
    """This machine does not let the fault be made."""


class Scene:
    def __init__(self, seed):
        self.chance = random.Random(seed)
        self._processes = []

    def __enter__(self):
        self.place = Place(Path(tempfile.mkdtemp(prefix="hb é ")).resolve())
        (self.place.root / "tmp").mkdir()
        return self

    def __exit__(self, error, *_):
        try:
            for process in self._processes:
                process.kill()
                process.join()
            if not error:
                until(lambda: not self.place.leftovers())
        finally:
            shutil.rmtree(self.place.root, ignore_errors=True)

    def pages(self, engine="lightpanda", subset="l1.raw_cdp", k=5):
        """Four tasks that a real engine passes. Returns the command that runs them."""
        (self.place.root / "build_artifacts").symlink_to(ROOT / "build_artifacts")
        kind, more = ("raw_cdp", {"covers": ["Page.navigate"]}) if subset == "l1.raw_cdp" else ("scenario", {})
        tasks = [PAGE | more | {"name": f"page{number}"} for number in range(4)]
        self.place.write("tasks/mine.toml", tomli_w.dumps({"kind": kind, "task": tasks}))
        self.attempts = len(tasks) * k
        return f"run --tag mine --subset {subset} --engines {engine} --k {k} --jobs {self.chance.randint(1, 2)}"

    def start(self, line, under=(), first=lambda: None):
        """`hbench` in a process and a group of its own. `first` is called in it, and `under` is a command that runs it.

        The process is a fork of this one, since importing the harness again would be most of a round's cost.
        """
        log = self.place.write(f"output{len(self._processes)}", "")

        def command():
            os.setpgrp()
            signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
            os.chdir(self.place.root)
            os.environ["TMPDIR"] = tempfile.tempdir = str(self.place.root / "tmp")
            for stream in (1, 2):
                os.dup2(os.open(log, os.O_WRONLY | os.O_APPEND), stream)
            first()
            if under:
                os.execvp(under[0], [*under, sys.executable, "-m", "harness", *line.split()])
            try:
                main(line.split())
            finally:
                signal.signal(signal.SIGINT, signal.SIG_DFL)
                gc.collect()  # as at an interpreter's exit, so that asyncio reports the tasks that were dropped

        self._processes.append(process := multiprocessing.get_context("fork").Process(target=command, name=str(log)))
        process.start()
        return process

    def end(self, process, *statuses):
        process.join(ROUND_SECONDS)
        text = Path(process.name).read_text()
        assert process.exitcode in (statuses or [0]) and "Traceback" not in text, f"{process.exitcode}: {text}"
        assert "\x1b" not in text and len(text) < 20_000, text[:2000]
        return Result(process.exitcode, text)

    def moment(self, process):
        """Returns at some point from the making of the run's directory to the writing of its reports."""
        directory = self.place.root / "runs/r"
        rows = self.chance.choice([0, self.attempts, *self.chance.choices(range(self.attempts), k=4)])
        end = time.monotonic() + ROUND_SECONDS
        while process.is_alive() and not (directory.exists() and len(self.place.rows("r")) >= rows):
            assert time.monotonic() < end, "the run stands still"
            time.sleep(0.005)
        time.sleep(self.chance.random() ** 3 * (0.02 if 0 < rows < self.attempts else 0.2))

    def kill_child(self, process, word):
        """Kills one of the run's own processes that has this word in its command, as soon as there is one."""
        while process.is_alive():
            with contextlib.suppress(psutil.Error):
                if found := [each for each in psutil.Process(process.pid).children() if word in str(each.cmdline())]:
                    return found[int(self.chance.random() * len(found))].kill()
            time.sleep(0.005)

    def go_on(self, line):
        """As a user would after a run was cut short. Every row that it had finished must be kept."""
        directory, before = self.place.root / "runs/r", self.place.rows("r")
        self.end(self.start("run --resume --run-id r" if (directory / "run_manifest.json").exists() else line))
        self.all_pass(before)
        assert not [*directory.glob(".*"), *self.place.root.glob("reports/.*")], "a half-written file is left"

    def all_pass(self, kept=(), run_id="r"):
        rows = self.place.rows(run_id)
        assert len({(row["task_id"], row["engine"], row["attempt"]) for row in rows}) == len(rows) == self.attempts
        assert not (others := [row for row in rows if row["status"] != "pass"]), others[0]
        assert all(row in rows for row in kept), "a finished row was lost"
        assert self.place.json(f"runs/{run_id}/run_manifest.json")["complete"]
        assert (self.place.root / f"reports/{run_id}.html").exists()

    def small_disk(self, path, kib, afterwards=":"):
        """A command that runs another with a tmpfs of this size at `path`, in a mount namespace of its own."""
        private = ["unshare", "--mount", *(["--map-root-user"] if os.geteuid() else [])]
        mount = f'mount -t tmpfs -o size={kib}k tmpfs "{path}"'
        if subprocess.run([*private, "sh", "-c", mount], cwd=self.place.root, capture_output=True).returncode:
            raise NotAllowed("this machine allows no private mount namespace")
        return [*private, "sh", "-c", f'{mount} && "$@"; status=$?; {afterwards}; exit $status', "sh"]
