"""The arms of a prepared run, side by side, each a Harbor job in a process of its own."""

import asyncio
import contextlib
import os
import signal
import subprocess
import tempfile
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from harness.agents.keys import scrub
from harness.agents.lane import Lane
from harness.agents.record import Record, TrialRow
from harness.build.describing import now
from harness.notices import notice
from harness.processes.children import Child, Nursery
from harness.processes.sealing import sealed_environment
from harness.reporting.progress import Advance, progress
from harness.reporting.text import printable
from harness.store.runs import RESULTS, as_line

_GRACE_SECONDS = 60
_MAX_ROW_BYTES = 1 << 26


class _Trial(NamedTuple):
    engine: str
    """The progress display's name for a line. Here it is an arm."""


@dataclass
class Ended:
    interrupted: bool = False
    tidy: bool = True


def run_arms(lane: Lane, directory: Path, record: Record) -> Ended:
    ended = Ended()
    with (
        _janitor(lane, directory, record, ended) as leash,
        Nursery() as nursery,
        progress(_Trial(arm) for arm in record.arms for _ in record.tasks) as advance,
    ):
        asyncio.run(_Arms(lane, directory, record, nursery, leash, advance, ended).run())
    record.complete, record.finished = not ended.interrupted, now()
    record.save(directory)
    return ended


@contextlib.contextmanager
def _janitor(lane: Lane, directory: Path, record: Record, ended: Ended) -> Iterator[list[int]]:
    """It deletes browsers and hides keys once the harness and every arm have let go of its pipe, even by dying."""
    if not record.paid:
        yield []
        return
    keys = [name for own in record.arms.values() for name in (*own.keys, *record.suite.keys)]
    janitor = subprocess.Popen(
        lane.command("tidy", directory),
        env=sealed_environment(Path(tempfile.gettempdir())) | lane.environment(keys),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    )
    assert janitor.stdin
    try:
        yield [janitor.stdin.fileno()]
    finally:
        said = janitor.communicate()[0].decode(errors="replace")
        if janitor.returncode:
            ended.tidy = False
            tags = ", ".join(map("=".join, record.browser_tags.items()))
            notice(f"Tidying up failed: {printable(scrub(said))}\nDelete any Kernel browser that has the tag {tags}.")


@dataclass
class _Arms:
    lane: Lane
    directory: Path
    record: Record
    nursery: Nursery
    leash: list[int]
    advance: Advance
    ended: Ended

    async def run(self) -> None:
        self._stop = asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, self._interrupt)
        await asyncio.gather(*map(self._arm, self.record.arms))

    def _interrupt(self) -> None:
        if not self.ended.interrupted:
            notice("Stopping the trials and deleting their browsers")
        self.ended.interrupted = True
        self._stop.set()

    async def _arm(self, name: str) -> None:
        own, suite = self.record.arms[name], self.record.suite
        ours, theirs = os.pipe()
        child = await self.nursery.spawn(
            self.lane.command("job", self.directory, name, theirs),
            self.nursery.new_directory(),
            self.lane.environment([*own.keys, *suite.keys, *suite.settings]),
            pass_fds=[theirs, *self.leash],
        )
        os.close(theirs)
        stopper = asyncio.create_task(self._stop_when_told(child))
        done = {row.task_id async for row in self._rows(ours)}
        own.exit_status, own.finished = await child.exited, now()
        stopper.cancel()
        await child.kill()
        if not self.ended.interrupted and (lost := [task for task in self.record.tasks if task not in done]):
            own.error = self.nursery.without_paths(self.lane.last_words(child))
            notice(f"{name}: Harbor ended early, with status {own.exit_status}\n{own.error}")
            reason = f"Harbor ended with status {own.exit_status} before this trial did"
            for task in lost:
                self._keep(
                    TrialRow(
                        run_id=self.record.run_id, arm=name, task_id=task, status="infra", reward=None, reason=reason
                    )
                )
        self.record.save(self.directory)

    async def _stop_when_told(self, child: Child) -> None:
        await self._stop.wait()
        for number in (signal.SIGTERM, signal.SIGKILL):
            if child.alive():
                os.kill(child.pid, number)
            await asyncio.wait([child.exited], timeout=_GRACE_SECONDS)

    async def _rows(self, descriptor: int) -> AsyncIterator[TrialRow]:
        reader = asyncio.StreamReader(limit=_MAX_ROW_BYTES)
        protocol = asyncio.StreamReaderProtocol(reader)
        await asyncio.get_running_loop().connect_read_pipe(lambda: protocol, os.fdopen(descriptor, "rb"))
        async for line in reader:
            if line.endswith(b"\n"):  # an arm that is killed may have written half a row
                yield self._keep(TrialRow.model_validate_json(line))

    def _keep(self, row: TrialRow) -> TrialRow:
        with (self.directory / RESULTS).open("ab") as results:
            results.write(as_line(row))
        self.advance(row.arm, row.status)
        return row
