"""A seat whose engine is remote. Its tries are a local seat's, each on a new connection."""

import asyncio
import contextlib
import dataclasses
import signal
from collections.abc import AsyncIterator
from dataclasses import dataclass

from harness.corpus.task import Source
from harness.remote.browser import RemoteBrowser, open_browser
from harness.remote.gateway import Exposure, Gateway, PublicSite, open_gateway
from harness.remote.service import CLOSE_SECONDS, Refused, Service
from harness.runner.deadline import Deadline
from harness.runner.identity import Identity
from harness.runner.rig import Rig
from harness.runner.seat import Seat

ROUND_TRIPS_PER_STEP = 50
"""Added to each deadline: a driver's one operation is many commands, and distance is no fault of the engine's."""
MAX_ALLOWANCE_SECONDS = 30


@dataclass(kw_only=True)
class RemoteRig(Rig):
    service: Service
    gateway: Gateway

    @property
    def origins(self) -> list[str]:
        return [str(url) for url in (self.gateway.url, self.gateway.cross_url) if url]

    def scrub(self, text: str) -> str:
        return super().scrub(self.service.access.redact(text))


@contextlib.asynccontextmanager
async def open_remote(local: Rig, service: Service, exposure: Exposure) -> AsyncIterator[RemoteRig]:
    async with _stopping_in_order(), service.session(), open_gateway(local.equipment.workspace, exposure) as gateway:
        rig = RemoteRig(local.equipment, "process", local.nursery, local.http, service=service, gateway=gateway)
        try:
            yield rig
        finally:
            await service.close_browsers()
            if service.untidy:
                with contextlib.suppress(Refused, TimeoutError):
                    # Opening a shared browser sweeps up what a dropped connection left.
                    await asyncio.wait_for(open_browser(service, rig.origins), 3 * CLOSE_SECONDS)


@contextlib.asynccontextmanager
async def _stopping_in_order() -> AsyncIterator[None]:
    """A cancelled CI job or a closed terminal is an interrupt too: no watcher here can close a remote browser."""
    loop, task, signals = asyncio.get_running_loop(), asyncio.current_task(), (signal.SIGTERM, signal.SIGHUP)
    assert task
    before = {number: signal.getsignal(number) for number in signals if signal.getsignal(number) != signal.SIG_IGN}
    for number in before:
        loop.add_signal_handler(number, task.cancel)
    try:
        yield
    except asyncio.CancelledError:
        raise KeyboardInterrupt from None
    finally:
        for number, handler in before.items():
            loop.remove_signal_handler(number)
            signal.signal(number, handler)


class RemoteSeat(Seat):
    rig: RemoteRig

    def __init__(self, rig: Rig, driver: str, engine: str) -> None:
        # Each connection has its own identity to hold the driver to, since a service may change mid-run.
        super().__init__(dataclasses.replace(rig, identities={}), driver, engine)
        self.browser: RemoteBrowser | None = None
        """The last try's, as are the two below."""
        self.refusal: Refused | None = None
        self.last_site: PublicSite | None = None

    def site(self, source: Source, seed: str) -> PublicSite:
        self.last_site = PublicSite(source, seed, self.rig, self.rig.gateway)
        return self.last_site

    def deadline(self, seconds: float) -> Deadline:
        assert self.browser
        return super().deadline(seconds + min(ROUND_TRIPS_PER_STEP * self.browser.round_trip, MAX_ALLOWANCE_SECONDS))

    async def _start_engine(self) -> None:
        service = self.rig.service
        try:
            self.browser = await open_browser(service, self.rig.origins)
        except Refused as refusal:
            self.refusal = refusal
            raise
        self.process = await self.browser.relayed()
        service.untidy = service.shared
        self.rig.identities[self.engine] = Identity({"product": self.browser.product}, speaks_webdriver=False)
