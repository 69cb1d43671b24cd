"""An engine's processes, and what the kernel says of each. Nothing here needs privileges."""

import asyncio
import contextlib
import ctypes
import os
import re
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import psutil

from harness.processes.reaper import MARK

_LIBC = ctypes.CDLL(None)
_PAGE = os.sysconf("SC_PAGE_SIZE")
_QUIET_SECONDS = 0.02
_QUIET_SHARE = 0.05


class Glance(NamedTuple):
    """What can be read of a process in microseconds, without a lock that it would wait for."""

    cpu: float
    resident: int
    anonymous: int


class Times(NamedTuple):
    """In seconds. `own` is exact; the others move in clock ticks."""

    own: float
    reaped: float
    user: float
    system: float


def cpu_clock(pid: int) -> float:
    """psutil's CPU times move in 10 ms ticks, longer than a light engine's attempt."""
    clock = ctypes.c_int()
    if error := _LIBC.clock_getcpuclockid(pid, ctypes.byref(clock)):
        raise OSError(error, os.strerror(error))
    return time.clock_gettime(clock.value)


def glance(pid: int) -> Glance:
    _, resident, shared, *_ = map(int, Path(f"/proc/{pid}/statm").read_bytes().split())
    return Glance(cpu_clock(pid), resident * _PAGE, (resident - shared) * _PAGE)


def times(pid: int) -> Times:
    ticks = psutil.Process(pid).cpu_times()
    reaped = ticks.children_user + ticks.children_system
    return Times(cpu_clock(pid), reaped, ticks.user + ticks.children_user, ticks.system + ticks.children_system)


def pss(pid: int) -> int:
    return psutil.Process(pid).memory_full_info().pss


def high_water(pid: int) -> int:
    found = re.search(rb"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_bytes())
    return int(found[1]) * 1024 if found else 0  # a zombie has none


def reset_high_water(pid: int) -> None:
    Path(f"/proc/{pid}/clear_refs").write_text("5")


class Tree:
    """A process that leads its session, its descendants, and the daemons that inherited its mark."""

    def __init__(self, root: int, directory: Path) -> None:
        self._root = root
        self._mark = f"{directory}/"
        self._members: set[int] = set()
        self._strangers: set[int] = set()

    def pids(self) -> set[int]:
        present = set(psutil.pids())
        self._members &= present
        self._strangers &= present
        for pid in sorted(present - self._members - self._strangers):
            (self._members if self._belongs(pid) else self._strangers).add(pid)
        return set(self._members)

    def _belongs(self, pid: int) -> bool:
        with contextlib.suppress(OSError, psutil.Error):
            if self._root in (pid, os.getsid(pid)):
                return True
            process = psutil.Process(pid)
            return process.ppid() in self._members or process.environ().get(MARK) == self._mark
        return False

    def read[T](self, reader: Callable[[int], T]) -> dict[int, T]:
        """Leaves out a process that exits meanwhile. One that may not be read raises PermissionError."""
        readings = {}
        for pid in self.pids():
            try:
                readings[pid] = reader(pid)
            except psutil.AccessDenied, PermissionError:
                raise PermissionError("the kernel does not show one of the engine's processes to this user") from None
            except psutil.NoSuchProcess, OSError:
                continue
        return readings

    def times(self) -> dict[int, Times]:
        """Read again if a child was reaped meanwhile, since it would count twice or not at all."""
        for _ in range(5):
            before = self.pids()
            if (readings := self.read(times)).keys() == before == self.pids():
                break
        return readings

    async def settle(self, seconds: float) -> None:
        """An engine goes on tearing a page down after it has answered, and no event says when it is done."""
        end, before = time.monotonic() + seconds, self.read(cpu_clock)
        while time.monotonic() < end:
            await asyncio.sleep(_QUIET_SECONDS)
            after = self.read(cpu_clock)
            used = sum(after.values()) - sum(before.values())
            if after.keys() == before.keys() and used < _QUIET_SECONDS * _QUIET_SHARE:
                return
            before = after
