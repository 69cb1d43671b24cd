"""From what each engine observed to a status for each iteration. Pure functions."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from harness.parity.records import ORACLE, Outcome, Row, Status

Observations = Mapping[str, Any]
MISSING: Any = object()


@dataclass(frozen=True)
class Divergence:
    """The first place at which two values differ. Either side may be MISSING."""

    path: tuple[str | int, ...]
    expected: Any
    seen: Any


def diverge(expected: Any, seen: Any, path: tuple[str | int, ...] = ()) -> Divergence | None:
    """None for equal values. 1 equals 1.0, as in the page, but not true; and what is missing equals nothing."""
    if type(expected) is type(seen) and isinstance(expected, dict | list):
        ours, theirs = (each if isinstance(each, dict) else dict(enumerate(each)) for each in (expected, seen))
        inner = (diverge(ours.get(key, MISSING), theirs.get(key, MISSING), (*path, key)) for key in ours | theirs)
        return next(filter(None, inner), None)
    equal = expected is not MISSING and expected == seen and isinstance(expected, bool) == isinstance(seen, bool)
    return None if equal else Divergence(path, expected, seen)


class Reference:
    """What the oracle observed in all its iterations, the warm-up included."""

    def __init__(self, oracle: Iterable[Outcome], compare_steps: Sequence[str] | None) -> None:
        self._all = [each.observations for each in oracle if each.observations is not None]
        self._named = compare_steps
        self._names = list(dict.fromkeys(compare_steps or (name for each in self._all for name in each)))
        self.values: Observations = self._all[0] if self._all else {}
        self.never_seen = [name for name in self._names if not any(name in each for each in self._all)]
        self.unstable = {name: found for name in self._names if (found := self._disagreement(name))}

    def _disagreement(self, name: str) -> Divergence | None:
        given = [each.get(name, MISSING) for each in self._all]
        others = (value for value in given if value is not given[0])
        return next(filter(None, (diverge(given[0], value, (name,)) for value in others)), None)

    def differences(self, seen: Observations) -> list[Divergence]:
        """An unstable observation may have any value, but must be there if the oracle always had it."""
        names = dict.fromkeys([*self._names, *([] if self._named else seen)])
        scored = (
            name
            for name in names
            if name not in self.unstable or (name not in seen and all(name in each for each in self._all))
        )
        found = (diverge(self.values.get(name, MISSING), seen.get(name, MISSING), (name,)) for name in scored)
        return list(filter(None, found))

    def judge(self, outcome: Outcome) -> tuple[Status, list[str]]:
        if outcome.failure:
            return outcome.failure.status, []
        if differing := self.differences(outcome.observations or {}):
            return "mismatch", [str(each.path[0]) for each in differing]
        return "match" if len(self.unstable) < len(self._names) else "unstable", []


def rows_of(
    run_id: str, routine: str, outcomes: Mapping[str, Sequence[Outcome]], compare_steps: Sequence[str] | None
) -> list[Row]:
    """If the oracle failed, there is nothing to hold the other engines to, so only its own rows are kept."""
    reference = Reference(outcomes[ORACLE], compare_steps)
    sound = not any(outcome.failure for outcome in outcomes[ORACLE])
    rows = []
    for engine in outcomes if sound else [ORACLE]:
        for number, outcome in enumerate(outcomes[engine]):
            status, differing = reference.judge(outcome)
            fields = dict(outcome) | ({} if sound and status == "match" else {"duration_ms": None})
            where = {"run_id": run_id, "routine": routine, "engine": engine, "iteration": number}
            rows.append(Row(**fields, **where, status=status, differing=differing))
    return rows
