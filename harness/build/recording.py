"""One attempt through a recording proxy. It is never scored or stored."""

import dataclasses
import json
from typing import Any

from harness.build.relays import ClassicRelay, Recorder
from harness.corpus.schema import Step
from harness.corpus.task import Source, Task
from harness.drivers.link import Endpoint, Link
from harness.drivers.raw import RawLink
from harness.runner.attempt import try_once
from harness.runner.rig import Rig
from harness.runner.seat import Seat
from harness.scoring.traffic import Recording
from harness.store.rows import Outcome

ADDRESSES = ("site", "cross", "ws", "origin", "cross_origin", "dead", "base", "host", "cross_host", "dir")
"""Each before those that it holds."""

_MARK = "explain_mark"
_AT_THE_SERVER = ("server_saw", "server_requests", "release")


def generalised(text: str, addresses: dict[str, str]) -> str:
    for name in ADDRESSES:
        text = text.replace(addresses[name], f"<<{name}>>") if name in addresses else text
    return text


class _Watcher(RawLink):
    """Stands between the step loop and any driver, and takes the marks out of the steps."""

    def __init__(self, driver: Link, recorder: Recorder, relay: ClassicRelay) -> None:
        self._driver, self._recorder, self._relay = driver, recorder, relay

    @property
    def page(self) -> dict[str, str]:
        return self._driver.page if isinstance(self._driver, RawLink) else {}

    async def connect(self, endpoint: Endpoint) -> Any:
        self._recorder.on = True
        return await self._driver.connect(self._relay.in_front_of(endpoint))

    async def close(self) -> None:
        self._recorder.on = False
        await self._driver.close()

    async def perform(self, op: str, args: dict[str, Any]) -> Any:
        recorder = self._recorder
        if op != _MARK:
            recorder.answers[recorder.step] = answer = await self._driver.perform(op, args)
            return answer
        recorder.step = args["step"]
        recorder.marks |= args
        if "at_server" in args:
            recorder.add("server", *args["at_server"])
        return None


class _WatchedSeat(Seat):
    def __init__(self, rig: Rig, driver: str, engine: str, recorder: Recorder, relay: ClassicRelay) -> None:
        super().__init__(rig, driver, engine)
        self._recorder, self._relay = recorder, relay

    @property
    def link(self) -> Link:
        return _Watcher(super().link, self._recorder, self._relay)


def _marked(source: Source) -> Source:
    """A mark before each step tells the recorder where the attempt stands, and what its addresses are."""

    def mark(number: int, **more: Any) -> Step:
        return Step.model_validate({"op": _MARK, "step": number, **more})

    steps, addresses = [], {name: f"{{{name}}}" for name in ADDRESSES}
    for number, step in enumerate(source.steps, 1):
        at_server = {"at_server": [step.op, step.args]} if step.op in _AT_THE_SERVER else {}
        steps += [mark(number, addresses=addresses, **at_server), step]
    steps.append(Step.model_validate({"op": "server_requests", "request": {}, "save": {_MARK: "@"}}))
    steps.append(mark(len(source.steps), requests=f"{{{_MARK}}}"))
    fields = {"steps": steps, "script": None, "server_saw": [], "server_never_saw": []}
    return dataclasses.replace(source, definition=source.definition.model_copy(update=fields))


def _unmarked(outcome: Outcome) -> Outcome:
    if outcome.failure:
        outcome.failure.step_number = (outcome.failure.step_number + 1) // 2
    return outcome


async def record(rig: Rig, task: Task, engine: str, seed: str) -> Recording:
    recorder = Recorder()
    async with (
        ClassicRelay(recorder, rig.http) as relay,
        _WatchedSeat(rig, task.driver, engine, recorder, relay) as seat,
    ):
        tried = await try_once(seat, _marked(task.source), seed, tap=recorder)

    def portable(value: Any) -> Any:
        return json.loads(rig.scrub(generalised(json.dumps(value), recorder.marks.get("addresses", {}))))

    for message in recorder.messages:
        message.params, message.reply = portable([message.params, message.reply])
    return Recording(
        engine,
        _unmarked(tried.outcome),
        "WebDriver" if relay.carried_webdriver else "CDP",
        recorder.messages,
        {step: portable(answer) for step, answer in recorder.answers.items()},
        portable(recorder.marks.get("requests", [])),
    )
