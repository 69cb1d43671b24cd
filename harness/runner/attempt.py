"""One try at one task, and who is to blame if it does not pass."""

import asyncio
import contextlib
import re
import signal
import time
from collections.abc import Callable
from dataclasses import dataclass

from harness.corpus.task import Source
from harness.drivers.link import OperationError, WorkerLost
from harness.drivers.proxy import Tap, proxy
from harness.engines.launch import EngineProcess, LaunchError, get_json
from harness.processes.evidence import has_client, out_of_memory_kills
from harness.runner.checks import Mismatch
from harness.runner.deadline import Deadline
from harness.runner.identity import AnotherBrowser
from harness.runner.seat import Seat
from harness.runner.steps import UNSUPPORTED_CODES, Walk
from harness.site.server import Site
from harness.store.rows import Cause, Failure, Origin, Outcome, Status

MAX_TEXT = 800
_EXIT_SECONDS = 1


@dataclass(frozen=True)
class Finding:
    status: Status
    kind: str
    expected: str
    seen: str
    origin: Origin = "engine"


@dataclass(frozen=True)
class Try:
    outcome: Outcome
    doubts: tuple[Cause, ...] = ()
    """What, other than the task, may have caused a non-pass."""


async def try_once(
    seat: Seat, source: Source, seed: str, *, fresh: bool = False, tap: Tap | None = None, meant_to_fail: bool = False
) -> Try:
    """A failure that is meant says nothing against the engine, which is then kept if it can be tidied."""
    alone = source.definition.browser_wide or seat.rig.isolation == "process"
    try:
        process = await seat.prepare(fresh=fresh or alone)
        async with contextlib.AsyncExitStack() as stack:
            site = await stack.enter_async_context(seat.site(source, seed))
            endpoint = seat.endpoint(process, source.operations)
            if tap:
                endpoint = await stack.enter_async_context(proxy(endpoint, tap, seat.rig.http))
            deadline = seat.deadline(source.definition.deadline_ms / 1000)
            walk = Walk(seat.link, endpoint, seat.rig.identities[seat.engine], site, deadline)
            started = time.perf_counter()
            finding = await _walk(source, walk, deadline, tap)
            duration_ms = round((time.perf_counter() - started) * 1000, 2)
            used, had_worker = process.attempts > 0, seat.worker is not None
            process.attempts += 1
            finding = await _settle(seat, process, finding, site, keep=not alone, meant_to_fail=meant_to_fail)
            adapter = seat.rig.equipment.adapters.get(seat.driver)
            scripted = sorted(source.operations.intersection(adapter.scripted)) if adapter else []
            if not finding:
                return Try(Outcome(status="pass", duration_ms=duration_ms, scripted=scripted))
            hung = had_worker and not seat.worker and finding.status == "timeout"
            doubts: dict[Cause, bool] = {
                "lost_worker": finding.kind == "worker_lost" or hung,
                "starved_host": deadline.starved,
                "killed_engine": finding.kind == "crash" and process.child.exited.result() == -signal.SIGKILL,
                "used_engine": used,
            }
            failure = _failure(finding, walk, lambda text: _portable(text, seat, site, process))
            outcome = Outcome(status=finding.status, duration_ms=duration_ms, failure=failure, scripted=scripted)
            return Try(outcome, tuple(cause for cause, present in doubts.items() if present))
    except Exception as error:
        await seat.abandon()
        origin: Origin = "host" if isinstance(error, OSError | LaunchError) else "harness"
        failure = Failure(
            kind="not_started" if isinstance(error, LaunchError | WorkerLost) else "harness_error",
            origin="driver" if isinstance(error, WorkerLost) else origin,
            step="set-up",
            step_number=0,
            expected="a working harness",
            seen=_clip(seat.rig.scrub(f"{type(error).__name__}: {error}")),
        )
        return Try(Outcome(status="infra", duration_ms=0, failure=failure))


async def _settle(
    seat: Seat, process: EngineProcess, finding: Finding | None, site: Site, *, keep: bool, meant_to_fail: bool
) -> Finding | None:
    """Leave the seat ready for the next attempt, and give the last word on this one."""
    finding = finding or _elsewhere(seat, process)
    clean = (not finding or meant_to_fail) and await seat.tidy()
    waited = finding is not None and finding.status == "timeout"
    if exited := await _exit(seat, process, settled=clean or waited):
        finding, clean = exited, False
    if finding and site.fault:
        finding = Finding("infra", "harness_error", "a working fixture server", str(site.fault), "host")
    if not clean:
        await seat.abandon()
    elif not keep:
        await seat.drop_engine()
    return finding


def _failure(finding: Finding, walk: Walk, portable: Callable[[str], str]) -> Failure:
    return Failure(
        kind=finding.kind,
        origin=finding.origin,
        step=walk.step,
        step_number=walk.number,
        expected=portable(finding.expected),
        seen=portable(finding.seen),
    )


def _portable(text: str, seat: Seat, site: Site, process: EngineProcess) -> str:
    text = site.generalise(text[: MAX_TEXT * 4]).replace(f":{process.port}", ":{engine_port}")
    return _clip(seat.rig.scrub(text))


async def _walk(source: Source, walk: Walk, deadline: Deadline, tap: Tap | None) -> Finding | None:
    try:
        async with deadline:
            await walk.run(source.steps, tap)
    except AnotherBrowser as error:
        return Finding("infra", "another_browser", error.expected, error.seen, "driver")
    except Mismatch as error:
        return Finding("fail", "wrong_result" if walk.number else "handshake", error.expected, error.seen)
    except OperationError as error:
        if error.code in UNSUPPORTED_CODES and walk.number:
            return Finding("unsupported", "unsupported", "the method to exist", str(error))
        return Finding("fail", "error" if walk.number else "handshake", "no error", str(error))
    except WorkerLost as error:
        return Finding("fail", "worker_lost", "an answer", str(error))
    except RecursionError:
        return Finding("fail", "wrong_result", "an answer that can be read", "one that is nested too deeply")
    except TimeoutError:
        if unmet := walk.unmet:
            return Finding("fail", "wrong_result", unmet.expected, unmet.seen)
        return Finding("timeout", "timeout", walk.awaited, f"nothing in {source.definition.deadline_ms} ms")
    return None


def _elsewhere(seat: Seat, process: EngineProcess) -> Finding | None:
    """Two builds can give the same identity, so each worker's first pass must also show on the engine's port."""
    over_http = seat.driver == "selenium" and seat.endpoint(process).webdriver
    if not seat.worker or seat.seen_on_port or over_http:
        return None
    seat.seen_on_port = has_client(process.port)
    if seat.seen_on_port:
        return None
    return Finding("infra", "another_browser", "a connection to the engine's port", "a pass without one", "driver")


async def _exit(seat: Seat, process: EngineProcess, *, settled: bool) -> Finding | None:
    """An engine's exit overrides whatever else was found."""
    child = process.child
    if child.alive() and not settled:
        # A dying engine drops its connections a moment before it is gone.
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_EXIT_SECONDS):
                if await get_json(seat.rig.http, f"{process.http}/json/version") is None:
                    await asyncio.wait([child.exited])
    if child.alive():
        return None
    status = await asyncio.shield(child.exited)
    if status == -signal.SIGKILL and out_of_memory_kills() > process.memory_kills_at_start:
        return Finding("infra", "out_of_memory", "a host with memory to spare", "the kernel killed the engine", "host")
    how = f"signal {-status}" if status < 0 else f"status {status}"
    return Finding("crash", "crash", "a running engine", f"it exited with {how}\n{child.last_output[-600:]}".strip())


def _clip(text: str) -> str:
    text = re.sub(r"\x1b\[[0-9;]*m", "", text).encode(errors="backslashreplace").decode()
    return text if len(text) <= MAX_TEXT else text[:MAX_TEXT] + "…"
