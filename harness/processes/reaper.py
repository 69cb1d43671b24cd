"""Outlives the harness just long enough to end what it started, even after `kill -9`.

Runs as a script. It reads `+PGID` and `-PGID` lines and the paths of cgroups, and cleans up when its input closes.
"""

import contextlib
import os
import shutil
import signal
import sys
from pathlib import Path

MARK = "HBENCH_OWNER"


def kill_group(group: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(group, signal.SIGKILL)


def marked(owner: str) -> list[int]:
    """The processes that inherited this mark. It finds the daemons that leave their process group."""
    needle = f"{MARK}={owner}/".encode()
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if needle in (process / "environ").read_bytes():
                found.append(int(process.name))
    return found


def kill_marked(owner: str) -> None:
    for pid in marked(owner):
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.kill(pid, signal.SIGKILL)


def main(directory: str) -> None:
    groups: set[int] = set()
    cgroups: set[Path] = set()
    for line in sys.stdin:
        if line[0] == "/":
            cgroups.add(Path(line.rstrip("\n")))
        else:
            (groups.add if line[0] == "+" else groups.discard)(int(line[1:]))
    for group in groups:
        kill_group(group)
    # A process that is being killed can still fork or write a file.
    for _ in range(1000):
        kill_marked(directory)
        shutil.rmtree(directory, ignore_errors=True)
        for cgroup in cgroups:
            with contextlib.suppress(OSError):
                cgroup.rmdir()
        if not marked(directory) and not any(path.exists() for path in (Path(directory), *cgroups)):
            break


if __name__ == "__main__":
    main(sys.argv[1])
