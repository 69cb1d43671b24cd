"""A real `dask scheduler` and `dask worker` processes, on loopback and without a dashboard."""

import json
import os
import subprocess
import sys
from pathlib import Path

from tests.support import until

QUIET = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


class Cluster:
    def __init__(self, folder):
        self.folder, self.processes, self._started = Path(folder), [], 0

    def __enter__(self):
        file = self.folder / "scheduler.json"
        self.scheduler = self._start(["scheduler", "--port", "0", "--scheduler-file", file], self.folder, self.folder)
        try:
            until(lambda: file.exists() and file.read_text().endswith("}"))
        except BaseException:
            self.__exit__()
            raise
        self.address = json.loads(file.read_text())["address"]
        return self

    def __exit__(self, *_):
        self.end_processes()
        self.scheduler.kill()
        self.scheduler.wait()

    def worker(self, place):
        """Its temporary files, and those of its engines, are in the place's `tmp`."""
        (place.root / "tmp").mkdir(exist_ok=True)
        arguments = ["worker", self.address, "--no-nanny", "--nthreads", "1", "--local-directory", self.folder]
        self.processes.append(self._start(arguments, place.root, place.root / "tmp"))
        self._started += 1
        return self.processes[-1]

    def await_workers(self):
        until(lambda: (self.folder / "dask.log").read_text().count("Starting worker compute stream") >= self._started)

    def end_processes(self):
        while self.processes:
            self.processes[-1].kill()
            self.processes.pop().wait()

    def _start(self, arguments, directory, temporary):
        environment = os.environ | {"TMPDIR": str(temporary), "DASK_TEMPORARY_DIRECTORY": str(self.folder)}
        with (self.folder / "dask.log").open("a") as log:
            command = [sys.executable, "-m", "dask", *arguments, *QUIET]
            return subprocess.Popen(command, cwd=directory, env=environment, stdout=log, stderr=log)
