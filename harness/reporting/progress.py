"""Live counts for each engine: bars on a terminal, plain lines elsewhere."""

import contextlib
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Protocol

lazy from rich.console import Console
lazy from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

from harness.notices import notice

_LINE_SECONDS = 15
Advance = Callable[[str, str], None]


class _OnEngine(Protocol):
    @property
    def engine(self) -> str: ...


def _in_words(statuses: Counter[str]) -> str:
    return ", ".join(f"{count:,} {status}" for status, count in statuses.most_common())


@contextlib.contextmanager
def progress(work: Iterable[_OnEngine]) -> Iterator[Advance]:
    """Yields a function to call with the engine and the status of each piece that finishes."""
    totals = Counter(piece.engine for piece in work)
    counts: dict[str, Counter[str]] = {engine: Counter() for engine in totals}
    display = _bars if sys.__stderr__ and sys.__stderr__.isatty() else _lines
    with display(totals, counts) as show:

        def advance(engine: str, status: str) -> None:
            counts[engine][status] += 1
            show(engine)

        yield advance


@contextlib.contextmanager
def _lines(totals: Counter[str], counts: dict[str, Counter[str]]) -> Iterator[Callable[[str], None]]:
    last = dict.fromkeys(totals, time.monotonic())

    def show(engine: str) -> None:
        done = counts[engine].total()
        if done == totals[engine] or time.monotonic() > last[engine] + _LINE_SECONDS:
            last[engine] = time.monotonic()
            notice(f"{engine}: {done:,}/{totals[engine]:,} ({_in_words(counts[engine])})")

    yield show


@contextlib.contextmanager
def _bars(totals: Counter[str], counts: dict[str, Counter[str]]) -> Iterator[Callable[[str], None]]:
    columns = (
        "{task.description}",
        BarColumn(24),
        MofNCompleteColumn(),
        TimeRemainingColumn(),
        "{task.fields[counts]}",
    )
    with Progress(*columns, console=Console(file=sys.__stderr__), refresh_per_second=4) as bars:
        ids = {engine: bars.add_task(engine, total=total, counts="") for engine, total in totals.items()}
        yield lambda engine: bars.update(ids[engine], advance=1, counts=_in_words(counts[engine]))
