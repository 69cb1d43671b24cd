"""The series that no machine holds, and who gets which."""

import itertools
import random
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from harness.runner.plan import Attempts

MAX_LOSSES = 3
"""A series that was on this many lost machines is given up. It had the last one to itself."""

Kind = tuple[str, str]
"""A driver and an engine: what a seat keeps warm."""


@dataclass
class Hand:
    """What one machine has been given, as positions in the plan, and has not reported."""

    positions: set[int] = field(default_factory=set)
    kind: Kind | None = None
    alone: bool = False


class Backlog:
    def __init__(self, attempts: Attempts, order: str | None) -> None:
        self.unfinished = len(attempts)
        self._plan = attempts.plan
        self._queues: dict[Kind, deque[Sequence[int]]] = defaultdict(deque)
        self._suspects: deque[Sequence[int]] = deque()
        self._losses: Counter[int] = Counter()
        self._hands: dict[str, Hand] = {}
        self._add(attempts.positions)
        if order is not None:
            for queue in self._queues.values():
                random.Random(order).shuffle(queue)

    def take(self, machine: str, room: int) -> list[Sequence[int]]:
        hand = self._hands.setdefault(machine, Hand())
        hand.alone = hand.alone and bool(hand.positions)
        work: list[Sequence[int]] = []
        if self._suspects and not hand.positions:
            hand.alone, work = True, [self._suspects.popleft()]
        elif not hand.alone:
            # Shares shrink towards the end, so that no machine sits on work while the others idle.
            share = sum(map(len, self._queues.values())) // (2 * len(self._hands))
            while len(work) < min(room, max(share, 1)) and (queue := self._queue_for(hand)):
                work.append(queue.popleft())
        hand.positions.update(*work)
        return work

    def held_by(self, machine: str) -> int:
        return len(self._hands.get(machine, Hand()).positions)

    def finish(self, machine: str, position: int) -> None:
        """Raises KeyError for an attempt that this machine does not hold, so none is ever finished twice."""
        self._hands[machine].positions.remove(position)
        self.unfinished -= 1

    def lose(self, machine: str) -> list[int]:
        """Take back what the machine held. Returns the positions that are given up."""
        held = sorted(self._hands.pop(machine, Hand()).positions)
        self._losses.update(held)
        given_up = [position for position in held if self._losses[position] >= MAX_LOSSES]
        self._add(position for position in held if self._losses[position] < MAX_LOSSES)
        self.unfinished -= len(given_up)
        return given_up

    def _add(self, positions: Iterable[int]) -> None:
        k = self._plan.parameters.k
        for _, group in itertools.groupby(positions, lambda position: position // k):
            own = list(group)
            series = range(own[0], own[-1] + 1) if own[-1] - own[0] < len(own) else own
            first = self._plan.attempt(own[0])
            suspect = self._losses[own[0]] == MAX_LOSSES - 1
            (self._suspects if suspect else self._queues[first.task.driver, first.engine]).append(series)

    def _queue_for(self, hand: Hand) -> deque[Sequence[int]] | None:
        """A machine stays with its kind. It then takes one that nobody serves, the longest of them first."""
        if not (hand.kind and self._queues[hand.kind]):
            serving = Counter(each.kind for each in self._hands.values())
            kinds = [kind for kind, queue in self._queues.items() if queue]
            hand.kind = min(
                kinds,
                key=lambda kind: (serving[kind] > 0, -len(self._queues[kind]) / (serving[kind] + 1)),
                default=None,
            )
        return self._queues[hand.kind] if hand.kind else None
