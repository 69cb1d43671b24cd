"""A cgroup of an engine's own, where the harness may make one. It counts every child, however it exits."""

import contextlib
from collections.abc import Iterable
from pathlib import Path
from typing import Self

import psutil

from harness.processes.children import Nursery


def _own() -> Path | None:
    mounts = [mount.mountpoint for mount in psutil.disk_partitions(all=True) if mount.fstype == "cgroup2"]
    lines = Path("/proc/self/cgroup").read_text().splitlines()
    paths = [line.removeprefix("0::/") for line in lines if line.startswith("0::/")]
    return Path(mounts[0], paths[0]) if mounts and paths else None


class Cgroup:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    @classmethod
    def around(cls, pids: Iterable[int], nursery: Nursery, name: str) -> Self | None:
        """A child of the harness's own cgroup, so every limit on that still holds. None where it is not delegated."""
        if not (own := _own()):
            return None
        folder = own / f"{nursery.directory.name}-{name}"
        try:
            folder.mkdir(exist_ok=True)
            nursery.tell(str(folder))
            for pid in pids:
                with contextlib.suppress(ProcessLookupError):
                    (folder / "cgroup.procs").write_text(str(pid))
        except OSError:
            return None
        return cls(folder)

    def cpu_seconds(self) -> list[float]:
        """Total, user and system."""
        fields = dict(map(str.split, (self._folder / "cpu.stat").read_text().splitlines()))
        return [int(fields[f"{part}_usec"]) / 1e6 for part in ("usage", "user", "system")]
