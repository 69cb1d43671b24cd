"""Intervals that hold up with few tasks, and at 0% and 100%."""

import math
from collections import Counter
from collections.abc import Sequence
from statistics import NormalDist
from typing import NamedTuple

_Z = NormalDist().inv_cdf(0.975)


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


def wilson(passed: int, total: int) -> Estimate:
    """A rate with its 95% interval."""
    rate, centre = passed / total, (passed + _Z**2 / 2) / (total + _Z**2)
    half = _Z * math.sqrt(passed * (total - passed) / total + _Z**2 / 4) / (total + _Z**2)
    return Estimate(rate, min(rate, max(0.0, centre - half)), max(rate, min(1.0, centre + half)))


def paired_difference(pairs: Sequence[tuple[bool, bool]]) -> Estimate:
    """The second rate less the first, with Newcombe's 95% score interval for paired samples."""
    counts, total = Counter(pairs), len(pairs)
    both, neither = counts[True, True], counts[False, False]
    firsts, seconds = both + counts[True, False], both + counts[False, True]
    first, second = wilson(firsts, total), wilson(seconds, total)
    agreement = float(both * neither - counts[True, False] * counts[False, True])
    if agreement > 0:
        agreement = max(agreement - total / 2, 0)
    margins = firsts * (total - firsts) * seconds * (total - seconds)
    correlation = agreement / math.sqrt(margins) if margins else 0

    def reach(one: float, other: float) -> float:
        return math.sqrt(max(0, one**2 - 2 * correlation * one * other + other**2))

    difference = second.value - first.value
    return Estimate(
        difference,
        difference - reach(second.value - second.low, first.high - first.value),
        difference + reach(second.high - second.value, first.value - first.low),
    )


def mcnemar(lost: int, won: int) -> float:
    """The exact two-sided chance of so uneven a split of the tasks on which two equal arms differ."""
    return min(1.0, 2 * sum(math.comb(lost + won, k) for k in range(min(lost, won) + 1)) / (1 << lost + won))
