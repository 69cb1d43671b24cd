"""What the kernel can tell about who is to blame."""

import contextlib
from collections.abc import Iterable
from pathlib import Path

import psutil

from harness.processes.children import Child


def owns_port(child: Child, port: int) -> bool:
    """Whether the listener on this port belongs to the child's process tree."""
    listeners = {f"socket:[{inode}]" for inode in _listening_inodes(port)}
    return _holds(child.pid, listeners) or any(_holds(process.pid, listeners) for process in child.tree())


def _listening_inodes(port: int) -> Iterable[str]:
    # The kernel lists listeners first. psutil would go on through a run's many thousand closed connections.
    for table in Path("/proc/net").glob("tcp*"):
        with table.open() as lines:
            next(lines)
            for fields in map(str.split, lines):
                if fields[3] != "0A":
                    break
                if int(fields[1].rpartition(":")[2], 16) == port:
                    yield fields[9]


def _holds(pid: int, sockets: set[str]) -> bool:
    for descriptor in _entries(f"/proc/{pid}/fd"):
        with contextlib.suppress(OSError):
            if str(descriptor.readlink()) in sockets:
                return True
    return False


def _entries(folder: str) -> list[Path]:
    with contextlib.suppress(OSError):
        return list(Path(folder).iterdir())
    return []


def has_client(port: int) -> bool:
    return any(
        connection.status == psutil.CONN_ESTABLISHED and connection.laddr and connection.laddr.port == port
        for connection in psutil.net_connections("tcp")
    )


def queue_times(pids: Iterable[int]) -> dict[Path, float]:
    """For each thread of these processes, the seconds that it has been ready to run without getting a core."""
    times = {}
    for pid in pids:
        for thread in _entries(f"/proc/{pid}/task"):
            with contextlib.suppress(OSError):
                times[thread] = int((thread / "schedstat").read_bytes().split()[1]) / 1e9
    return times


def out_of_memory_kills() -> int:
    return int(dict(map(str.split, Path("/proc/vmstat").read_text().splitlines())).get("oom_kill", 0))
