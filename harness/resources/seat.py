"""A seat whose engine is always warmed up and at rest when an attempt starts, in either round."""

import contextlib
import time

from harness.corpus.task import Source
from harness.engines.launch import EngineProcess
from harness.resources.cgroup import Cgroup
from harness.resources.profiler import Profile
from harness.resources.traffic import CountedSite
from harness.resources.tree import Tree
from harness.resources.visits import FAILURES, Visitor
from harness.runner.rig import Rig
from harness.runner.seat import Seat
from harness.site.server import Site
from harness.store.usage import Resources, Traffic

SETTLE_SECONDS = 2
_DRIVER = ("driver_cpu_ms", "driver_pss_bytes")


class RoundSeat(Seat):
    def __init__(self, rig: Rig, driver: str, engine: str, interval: float | None) -> None:
        super().__init__(rig, driver, engine)
        self.interval = interval
        """Seconds between samples, or None with the profiler off."""
        self.resources: Resources | None = None
        """Of the last try."""
        self._known: EngineProcess | None = None
        self._profile: Profile | None = None
        self._traffic: Traffic | None = None

    def site(self, source: Source, seed: str) -> Site:
        if not self._profile:
            return super().site(source, seed)
        site = CountedSite(source, seed, self.rig.equipment.packages, self.rig.nursery)
        self._traffic = site.traffic
        return site

    async def prepare(self, *, fresh: bool) -> EngineProcess:
        self.resources = None
        process = await super().prepare(fresh=fresh)
        if process is not self._known:
            process = self._known = await self._warmed(process)
            self._tree = Tree(process.child.pid, process.child.directory)
            await self._settle()
            self._cgroup = Cgroup.around(self._tree.pids(), self.rig.nursery, self.engine)
        if self.interval is not None:
            self._age = process.attempts if self._warm else None
            worker = self.worker and Tree(self.worker.child.pid, self.worker.child.directory)
            self._driver_profile = Profile(worker, None, 3600) if worker else None
            self._profile = Profile(self._tree, self._cgroup, self.interval)
            self._harness_start = time.process_time()
        return process

    async def _warmed(self, process: EngineProcess) -> EngineProcess:
        try:
            await Visitor(self.rig, self.engine, process).visit("warm-up")
        except FAILURES:
            # The verdict must not suffer for it, so the attempt gets an untouched process, and is not compared.
            self._warm = False
            await self.drop_engine()
            return await super().prepare(fresh=False)
        self._warm = True
        return process

    async def _settle(self) -> None:
        with contextlib.suppress(OSError):
            await self._tree.settle(SETTLE_SECONDS)

    async def tidy(self) -> bool:
        if self._profile:
            self._profile.scan()
        clean = await super().tidy()
        await self._settle()
        self._finish()
        return clean

    async def drop_engine(self) -> None:
        self._finish()
        await super().drop_engine()

    def _finish(self) -> None:
        if not (profile := self._profile):
            return
        self._profile = None
        harness_cpu_ms = round((time.process_time() - self._harness_start) * 1000, 3)
        own = self.resources = Resources(**dict(profile.finish()), harness_cpu_ms=harness_cpu_ms, process_age=self._age)
        own.traffic = self._traffic and self._traffic.model_copy()
        if self._driver_profile:
            driver = self._driver_profile.finish()
            own.driver_cpu_ms, own.driver_pss_bytes = driver.cpu_total_ms, driver.pss_peak_bytes
            reason = next(iter(driver.unread.values()), "").replace("engine", "driver")
        else:
            reason = "raw CDP runs inside the harness"
        own.unread |= {field: reason for field in _DRIVER if getattr(own, field) is None}
        if self._age is None:
            own.unread["process_age"] = "the engine failed the warm-up page"
