"""The parity lane's adapter for the Python worker loop. It runs routines and reports; the harness judges."""

import asyncio
import functools
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from parity_worker.engines import Driver, driver_for
from parity_worker.routine import Routine

# Playwright's sync API belongs to the thread that started it, and the loop must stay free to answer `where`.
_THREAD = ThreadPoolExecutor(1)


class Session:
    driver: Driver
    page: object
    routine: Routine | None = None

    def unload(self) -> None:
        if self.routine:
            self.routine.unload()
        self.routine = None


def _aside(operation: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *session, **args: asyncio.wrap_future(_THREAD.submit(functools.partial(operation, *session, **args)))


def _milliseconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return (time.perf_counter() - start) * 1000


async def connect(session: Session, **how: Any) -> None:
    """Chooses the library, so that a routine can load before anything is launched."""
    session.driver = await _aside(driver_for)(**how)


def launch(session: Session, ws: str | None) -> dict[str, Any]:
    session.unload()
    driver_ms = _milliseconds(session.driver.start)
    launch_ms = _milliseconds(lambda: session.driver.launch(ws))
    return {"driver_ms": driver_ms, "launch_ms": launch_ms, "version": session.driver.version()}


def load(session: Session, path: str, env: dict[str, str]) -> dict[str, Any]:
    session.unload()
    session.routine = Routine(Path(path))
    return session.routine.load(env)


def open_page(session: Session) -> None:
    session.page = session.driver.new_page()


def iterate(session: Session, site: str) -> dict[str, Any]:
    assert session.routine
    return session.routine.run(session.page, site) | {"alive": session.driver.alive()}


def close(session: Session) -> None:
    """The harness ends the worker's whole process tree instead."""


def error_code(error: Exception) -> None:
    return None


QUESTIONS = {
    "launch": _aside(launch),
    "load": _aside(load),
    "iterate": _aside(iterate),
    "where": lambda session: session.routine and session.routine.current_line(),
}
ACTIONS = {"open_page": _aside(open_page), "close_page": _aside(lambda session: session.driver.close_page())}
