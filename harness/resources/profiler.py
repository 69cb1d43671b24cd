"""What a process tree uses between two moments.

A PSS scan takes milliseconds and stalls the engine, so none is made while it works. Peaks between the scans come from
cheap samples of resident memory, and from the kernel's high-water marks for what falls between those.
"""

import asyncio
import contextlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from harness.resources import tree as kernel
from harness.resources.cgroup import Cgroup
from harness.resources.tree import Glance, Times, Tree
from harness.store.usage import Usage

Sample = Mapping[int, Glance]

_CPU = ("cpu_total_ms", "cpu_user_ms", "cpu_system_ms")
_PSS = ("pss_start_bytes", "pss_peak_bytes", "pss_end_bytes")
_COUNTS = ("processes_start", "processes_peak", "processes_end")


def peak_pss(samples: Sequence[Sample], scanned: Mapping[int, int], high_water: Mapping[int, int]) -> int:
    """`scanned` is each process's PSS at the last sample. What it had resident beyond that, it had to itself."""
    last = samples[-1]

    def estimate(sample: Sample) -> int:
        return sum(
            max(scanned[pid] + seen.resident - last[pid].resident, 0)
            if pid in scanned and pid in last
            else seen.anonymous
            for pid, seen in sample.items()
        )

    peaks = list(map(estimate, samples))
    for pid in high_water.keys() & last.keys():
        resident, index = max((sample[pid].resident, n) for n, sample in enumerate(samples) if pid in sample)
        peaks.append(peaks[index] + high_water[pid] - resident)
    return max(peaks)


def cpu_between(start: Mapping[int, Times], end: Mapping[int, Times], last_seen: Mapping[int, float]) -> list[float]:
    """Total, user and system seconds. A child that exited counts in its parent's times, or else as last seen."""
    own, reaped, user, system = (
        sum(each[part] for each in end.values()) - sum(each[part] for each in start.values()) for part in range(4)
    )
    return [own + max(reaped, sum(cpu for pid, cpu in last_seen.items() if pid not in end)), user, system]


class Profile:
    """Starts when it is made. It raises nothing: a fault leaves figures null, each with the reason."""

    def __init__(self, tree: Tree, cgroup: Cgroup | None, interval: float, *, from_birth: bool = False) -> None:
        self._tree = tree
        self._cgroup = cgroup
        self._interval = interval
        self._figures: dict[str, Any] = {}
        self._unread: dict[str, str] = {}
        self._samples: list[Sample] = []
        self._stale_marks: set[int] = set()
        self._start: dict[int, Times] = {}
        self._scanned = False
        if from_birth:
            self._unread["pss_start_bytes"] = "the engine had not started"
        else:
            self._begin()
        self._keep_sampling()

    @contextlib.contextmanager
    def _reading(self, *fields: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            reason = getattr(error, "strerror", None) or str(error) or type(error).__name__
            self._unread = dict.fromkeys(fields, reason) | self._unread

    def _begin(self) -> None:
        with self._reading(*_PSS):
            self._figures["pss_start_bytes"] = sum(self._tree.read(kernel.pss).values())
            for pid in self._tree.pids():
                try:
                    kernel.reset_high_water(pid)
                except OSError:
                    self._stale_marks.add(pid)
        with self._reading(*_CPU):
            if self._cgroup:
                self._cgroup_start = self._cgroup.cpu_seconds()
            else:
                self._start = self._tree.times()

    def _sample(self) -> None:
        with self._reading("pss_peak_bytes", *_COUNTS):
            self._samples.append(self._tree.read(kernel.glance))

    def _keep_sampling(self) -> None:
        self._sample()
        self._timer = asyncio.get_running_loop().call_later(self._interval, self._keep_sampling)

    def scan(self) -> None:
        """Call it when the work is done and its page is still open."""
        if not self._scanned:
            self._scanned = True
            self._sample()
            with self._reading(*_PSS):
                marks = self._tree.read(kernel.high_water)
                marks = {pid: marks[pid] for pid in marks.keys() - self._stale_marks}
                self._figures["pss_peak_bytes"] = peak_pss(self._samples, self._tree.read(kernel.pss), marks)

    def finish(self) -> Usage:
        self.scan()
        self._timer.cancel()
        self._sample()
        figures = self._figures
        with self._reading(*_CPU):
            self._count_cpu()
        with self._reading(*_COUNTS):
            counts = [len(sample) for sample in self._samples]
            figures |= zip(_COUNTS, (counts[0], max(counts), counts[-1]), strict=True)
        with self._reading(*_PSS[1:]):
            if not (end := sum(self._tree.read(kernel.pss).values())):
                raise ProcessLookupError("the engine had exited")
            figures["pss_end_bytes"] = end
            figures["pss_peak_bytes"] = max(figures.get(field, 0) for field in _PSS)
        read = {field: value for field, value in figures.items() if field not in self._unread}
        source = "cgroup" if self._cgroup else "psutil"
        return Usage.model_validate(
            read | {"cpu_source": source, "samples": len(self._samples), "unread": self._unread}
        )

    def _count_cpu(self) -> None:
        if self._cgroup:
            total, user, system = (b - a for a, b in zip(self._cgroup_start, self._cgroup.cpu_seconds(), strict=True))
        else:
            last_seen = {pid: seen.cpu for sample in self._samples for pid, seen in sample.items()}
            if not (end := self._tree.times()):
                raise ProcessLookupError("the engine had exited")
            total, user, system = cpu_between(self._start, end, last_seen)
        self._figures["cpu_total_ms"] = round(total * 1000, 3)
        if min(user, system) < 0 or user + system < 1e-6:
            self._unread |= dict.fromkeys(_CPU[1:], "the kernel splits CPU time by clock ticks, and counted none")
        else:
            self._figures["cpu_user_ms"] = round(total * 1000 * user / (user + system), 3)
            self._figures["cpu_system_ms"] = round(total * 1000 * system / (user + system), 3)
