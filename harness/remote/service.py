"""Connecting to a hosted endpoint: within its limits, with bounded back-off, and with each refusal named."""

import asyncio
import contextlib
import math
import time
from collections import Counter
from collections.abc import AsyncIterator
from email.utils import mktime_tz, parsedate_tz
from typing import Any, Literal

import aiohttp
from yarl import URL

from harness.build.describing import now
from harness.drivers.link import MAX_MESSAGE_BYTES
from harness.engines.launch import LaunchError
from harness.notices import notice
from harness.processes.children import Child
from harness.remote.credentials import Access
from harness.remote.recipe import Limits
from harness.reporting.text import clip, printable
from harness.store.manifest import IdentityChange

Fault = Literal["rate_limited", "credentials", "transport"]

CONNECT_SECONDS = 60
CLOSE_SECONDS = 5
FIRST_PAUSE_SECONDS = 0.5
_BODY_BYTES = 64 * 1024


class Refused(LaunchError):
    """The service gave no browser. The message is safe to show."""

    def __init__(self, fault: Fault, message: str, *, lasting: bool = False, retry_after: float = 0) -> None:
        super().__init__(message)
        self.fault, self.lasting, self.retry_after = fault, lasting, retry_after


def retry_after(value: str, at: float) -> float:
    """The seconds that a Retry-After header asks for, as a number or as a date. 0 if it cannot be read."""
    with contextlib.suppress(ValueError):
        return 0 if math.isnan(seconds := float(value)) else max(0, seconds)
    with contextlib.suppress(ValueError, OverflowError, IndexError):
        return max(0, mktime_tz(date) - at) if (date := parsedate_tz(value)) else 0
    return 0


class Service:
    """What the preflight and every attempt share of one endpoint."""

    def __init__(self, access: Access, limits: Limits, shared: bool) -> None:
        self.access, self.limits = access, limits
        self.shared = shared
        """Whether every connection reaches one browser that outlives it."""
        self.identity: dict[str, str] | None = None
        self.identity_changes: list[IdentityChange] = []
        self.faults: Counter[str] = Counter()
        self.untidy = False
        """Whether a shared browser may still hold an attempt's pages."""
        self.browsers: set[Child] = set()
        self.connecting: set[asyncio.Task[Any]] = set()
        self._http: aiohttp.ClientSession
        self._not_before = 0.0

    @contextlib.asynccontextmanager
    async def session(self) -> AsyncIterator[None]:
        async with aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            headers=self.access.headers,
            timeout=aiohttp.ClientTimeout(),
            middlewares=[self._refusals],
        ) as self._http:
            try:
                yield
            finally:
                await self.close_browsers()

    async def close_browsers(self) -> None:
        if self.connecting:
            await asyncio.wait(set(self.connecting), timeout=CLOSE_SECONDS)
        await asyncio.gather(*(browser.kill() for browser in self.browsers))

    def safe(self, text: object) -> str:
        return clip(printable(self.access.redact(str(text))), 300)

    def saw_identity(self, identity: dict[str, str]) -> None:
        if self.identity is None:
            self.identity = identity
        elif identity not in (self.identity, *(change.identity for change in self.identity_changes)):
            self.identity_changes.append(IdentityChange(at=now(), identity=identity))
            notice(f"The engine's identity changed mid-run. It now says: {', '.join(identity.values()) or 'nothing'}")

    async def turn(self) -> None:
        """Wait until the rate limit and the last back-off allow a new browser."""
        while (wait := self._not_before - time.monotonic()) > 0:
            if wait > max(self.limits.max_wait_seconds, self._interval):
                raise Refused("rate_limited", self._too_long(wait), lasting=True)
            await asyncio.sleep(wait)
        self._not_before = time.monotonic() + self._interval

    def back_off(self, refusal: Refused, number: int) -> None:
        """Hold back every new connection, or raise the refusal if retry `number`, counted from 0, is one too many."""
        self.faults[refusal.fault] += 1
        pause = max(refusal.retry_after, min(FIRST_PAUSE_SECONDS * 2**number, self.limits.max_wait_seconds))
        if not refusal.lasting:
            self._hold(pause)
        if pause > self.limits.max_wait_seconds:
            raise Refused(refusal.fault, f"{refusal}; {self._too_long(pause)}", lasting=True)
        if refusal.lasting or number >= self.limits.retries:
            raise refusal

    def after_drop(self, number: int) -> None:
        """Shorter than after a refusal, since an engine that crashes on a task meets it several times."""
        self.faults["dropped"] += 1
        self._hold(min(FIRST_PAUSE_SECONDS * 2**number / 16, 2, self.limits.max_wait_seconds))

    def _hold(self, seconds: float) -> None:
        self._not_before = max(self._not_before, time.monotonic() + seconds)

    @property
    def _interval(self) -> float:
        return 60 / self.limits.browsers_per_minute if self.limits.browsers_per_minute else 0

    def _too_long(self, seconds: float) -> str:
        return f"the service asks to wait {seconds:.0f} s, and max_wait_seconds is {self.limits.max_wait_seconds:g}"

    async def connect(self) -> aiohttp.ClientWebSocketResponse:
        try:
            async with asyncio.timeout(CONNECT_SECONDS):
                return await self._http.ws_connect(await self._socket_url(), max_msg_size=MAX_MESSAGE_BYTES)
        except TimeoutError:
            raise Refused("transport", f"no connection in {CONNECT_SECONDS} s") from None
        except aiohttp.WSServerHandshakeError as error:
            raise Refused("transport", f"HTTP {error.status}, and no WebSocket", lasting=True) from None
        except aiohttp.ClientConnectorError as error:
            # Its own text names the host, which a variable may have given.
            cause = getattr(error.os_error, "verify_message", None) or type(error.os_error).__name__
            lasting = isinstance(error, aiohttp.ClientSSLError)
            raise Refused("transport", f"no connection: {self.safe(cause)}", lasting=lasting) from None
        except (aiohttp.ClientError, OSError) as error:
            raise Refused("transport", f"no connection: {type(error).__name__}") from None

    async def _socket_url(self) -> URL:
        url = self.access.url
        if url.scheme.startswith("ws"):
            return url
        path = url.raw_path.rstrip("/").removesuffix("/json/version") + "/json/version"
        async with self._http.get(url.with_path(path, encoded=True, keep_query=True)) as response:
            try:
                named = URL((await response.json(content_type=None))["webSocketDebuggerUrl"])
            except ValueError, TypeError, KeyError:
                raise Refused("transport", "/json/version names no webSocketDebuggerUrl", lasting=True) from None
        # The host stays the user's, so that an answer cannot send the credentials elsewhere.
        return url.with_path(named.raw_path, encoded=True, keep_query=True).update_query(named.query)

    async def _refusals(
        self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        """This also keeps aiohttp from following a redirect with the credentials."""
        response = await send(request)
        if (status := response.status) < 300:
            return response
        with contextlib.closing(response):
            body = b""
            with contextlib.suppress(aiohttp.ClientError):
                while len(body) < _BODY_BYTES and (more := await response.content.readany()):
                    body += more
        faults: dict[int, Fault] = {401: "credentials", 403: "credentials", 429: "rate_limited"}
        raise Refused(
            faults.get(status, "transport"),
            self.safe(f"HTTP {status} {body.decode(errors='replace')}"),
            lasting=status < 500 and status not in (408, 429),
            retry_after=retry_after(response.headers.get("Retry-After", ""), time.time()),
        )
