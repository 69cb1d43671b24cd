"""The step loop: one operation at a time, each answer judged before the next is asked."""

import asyncio
import contextlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from harness.corpus.schema import Step
from harness.corpus.task import label
from harness.corpus.values import as_text, fill
from harness.drivers.link import Endpoint, Link, OperationError
from harness.drivers.proxy import Tap
from harness.drivers.raw import RawLink
from harness.runner.checks import Mismatch, judge, show
from harness.runner.deadline import Deadline
from harness.runner.identity import Identity
from harness.site.server import Site

UNSUPPORTED_CODES = (-32601, "unknown command", "unknown method", "unsupported operation")
"""CDP's and WebDriver's codes for a method that the engine lacks."""

_TEXT_ARGUMENTS = {"text", "value", "body", "name", "key", "html", "expression", "username", "password"}


def arguments(step: Step, site: Site) -> dict[str, Any]:
    args = {name: fill(template, site) for name, template in step.args.items()}
    return args | {name: as_text(args[name]) for name in _TEXT_ARGUMENTS & args.keys()}


class Walk:
    """One pass through a task's steps. It knows where it stands, so that a failure can name the step."""

    def __init__(self, link: Link, endpoint: Endpoint, identity: Identity, site: Site, deadline: Deadline) -> None:
        self.step = "connect"
        self.number = 0
        self._link = link
        self._endpoint = endpoint
        self._identity = identity
        self._site = site
        self._deadline = deadline
        self._waiting: tuple[str, dict[str, Any]] = ("connect", {})
        self._unmet: Mismatch | None = None

    async def run(self, steps: Sequence[Step], tap: Tap | None) -> None:
        await self._connect()
        with tap.during_task() if tap else contextlib.nullcontext():
            for number, step in enumerate(steps, 1):
                self.number = number
                await self._take(step)

    @property
    def unmet(self) -> Mismatch | None:
        """The check that was still false when the deadline passed, if the engine had answered all it was asked."""
        op, args = self._waiting
        if op == "server_saw":
            return Mismatch(f"a request with {show(args['request'])}", show(self._site.record.nearest(args["request"])))
        return self._unmet

    @property
    def awaited(self) -> str:
        op, args = self._waiting
        if op == "event":
            return f"the event {args['method']}" + (f" where {args['where']}" if "where" in args else "")
        return "a finished handshake" if op == "connect" else "an answer"

    async def _connect(self) -> None:
        self._identity.admit(await self._link.connect(self._endpoint))
        if isinstance(self._link, RawLink):
            self._site.update(self._link.page)

    async def _take(self, step: Step) -> None:
        if step.steps:
            for index in range(1, (step.times or 1) + 1):
                for inner in step.steps:
                    self._site["i"] = index
                    await self._take(inner)
            return
        self._deadline.restart()
        args = arguments(step, self._site)
        self.step, self._waiting, self._unmet = label(step), (step.op, args), None
        pause = 0.002
        while True:
            answer = await self._answer(step, args)
            try:
                self._site.update(judge(step, answer, self._site))
                return
            except Mismatch as mismatch:
                if not step.eventually:
                    raise
                self._unmet = mismatch
            await asyncio.sleep(pause)  # no event tells when a read would give another answer
            pause = min(pause * 2, 0.25)

    async def _answer(self, step: Step, args: dict[str, Any]) -> Any:
        try:
            answer = await self._perform(step.op, args)
        except OperationError as error:
            if step.fails and error.code not in UNSUPPORTED_CODES:
                return {"message": str(error), "code": error.code}
            raise
        if step.fails:
            raise Mismatch("an error", show(answer))
        return answer

    async def _perform(self, op: str, args: dict[str, Any]) -> Any:
        match op:
            case "server_saw":
                return await self._site.record.first(args["request"])
            case "server_requests":
                return self._site.record.matching(args["request"])
            case "release":
                return self._site.record.release(args["path"])
            case "files":
                return _read_files(Path(self._site["dir"]))
            case "reconnect":
                await self._link.close()
                return await self._connect()
            case _:
                return await self._link.perform(op, args)


def _read_files(directory: Path) -> dict[str, str]:
    try:
        return {path.name: path.read_text("utf-8", "replace") for path in sorted(directory.iterdir()) if path.is_file()}
    except FileNotFoundError:
        return _read_files(directory) if directory.is_dir() else {}  # a download was renamed as it finished
