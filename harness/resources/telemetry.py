"""Watching the host during a run. It flags a disturbed run, and never changes a result."""

import asyncio
import contextlib
import os
import time
from collections.abc import AsyncIterator
from pathlib import Path

import psutil

from harness.processes.children import Nursery
from harness.processes.reaper import marked
from harness.store.manifest import Manifest
from harness.store.usage import Telemetry

_SAMPLE_SECONDS = 5
_MIB = 1024 * 1024
MAX_OTHERS_PCT = 10
MAX_STEAL_PCT = 5
MAX_MEMORY_PRESSURE_PCT = 1
MAX_SWAPPED_BYTES = 16 * _MIB
MIN_AVAILABLE_BYTES = 256 * _MIB


def _stalled_seconds(resource: str) -> float | None:
    with contextlib.suppress(OSError):
        return int(Path("/proc/pressure", resource).read_text().splitlines()[0].rpartition("=")[2]) / 1e6
    return None


def _swapped_bytes() -> int:
    swap = psutil.swap_memory()
    return swap.sin + swap.sout


class Others:
    """The processes that are not this command's."""

    def __init__(self, nursery: Nursery) -> None:
        self._nursery = nursery
        self._own: set[psutil.Process] = set()
        # The remains of an engine that was killed lose their mark and their parent, and wait for one of these.
        self._adopters = {1, *(parent.pid for parent in psutil.Process().parents())}

    def cpu_seconds(self) -> dict[int, float]:
        """By pid, with the children that each has reaped."""
        me, processes = psutil.Process(), list(psutil.process_iter(["cpu_times", "status", "ppid"]))
        pids = {me.pid, *marked(str(self._nursery.directory)), *(child.pid for child in me.children(recursive=True))}
        self._own = {
            process
            for process in processes
            if process.pid in pids
            or process in self._own
            or (process.info["status"] == psutil.STATUS_ZOMBIE and process.info["ppid"] in self._adopters)
        }
        return {
            process.pid: sum(times[: 2 if process.pid in self._adopters else 4])
            for process in processes
            if process not in self._own and (times := process.info["cpu_times"])
        }


class _Watch:
    def __init__(self, nursery: Nursery) -> None:
        self._foreign = Others(nursery)
        self._started = time.monotonic()
        self._stalled = {resource: _stalled_seconds(resource) for resource in ("cpu", "memory", "io")}
        self._swapped = _swapped_bytes()
        self._steal = psutil.cpu_times().steal
        self._loads: list[float] = []
        self._available: list[int] = []
        self._others: list[float] = []
        self.sample()

    def sample(self) -> None:
        self._loads.append(os.getloadavg()[0])
        self._available.append(psutil.virtual_memory().available)
        self._others.append(sum(self._foreign.cpu_seconds().values()))

    def summary(self) -> Telemetry:
        self.sample()
        seconds = time.monotonic() - self._started
        # Clock ticks are too coarse to give a share of less than a second.
        core_seconds = max(seconds, 1) * (os.cpu_count() or 1)
        others = sum(max(after - before, 0) for before, after in zip(self._others, self._others[1:], strict=False))
        telemetry = Telemetry(
            seconds=round(seconds, 1),
            samples=len(self._loads),
            load_max=round(max(self._loads), 2),
            available_min_bytes=min(self._available),
            swapped_bytes=_swapped_bytes() - self._swapped,
            steal_pct=round(100 * (psutil.cpu_times().steal - self._steal) / core_seconds, 1),
            other_processes_cpu_pct=round(100 * others / core_seconds, 1),
            pressure_pct={
                resource: None
                if before is None
                else round(100 * ((_stalled_seconds(resource) or 0) - before) / seconds, 1)
                for resource, before in self._stalled.items()
            },
            disturbances=[],
        )
        telemetry.disturbances = disturbances(telemetry)
        return telemetry


def disturbances(host: Telemetry) -> list[str]:
    pressure = host.pressure_pct["memory"] or 0
    found = {
        f"other processes took {host.other_processes_cpu_pct}% of the CPU": host.other_processes_cpu_pct
        > MAX_OTHERS_PCT,
        f"the hypervisor took {host.steal_pct}% of the CPU": host.steal_pct > MAX_STEAL_PCT,
        f"processes waited for memory {pressure}% of the time": pressure > MAX_MEMORY_PRESSURE_PCT,
        f"{host.swapped_bytes // _MIB} MiB were swapped": host.swapped_bytes > MAX_SWAPPED_BYTES,
        f"available memory fell to {host.available_min_bytes // _MIB} MiB": host.available_min_bytes
        < MIN_AVAILABLE_BYTES,
    }
    return [text for text, present in found.items() if present]


@contextlib.asynccontextmanager
async def watching(nursery: Nursery, manifest: Manifest) -> AsyncIterator[None]:
    watch = _Watch(nursery)

    async def keep_sampling() -> None:
        while True:
            await asyncio.sleep(_SAMPLE_SECONDS)
            watch.sample()

    sampling = asyncio.create_task(keep_sampling())
    try:
        yield
    finally:
        sampling.cancel()
    manifest.telemetry = watch.summary()
