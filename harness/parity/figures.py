"""Timing statistics. Pure functions."""

import math
import random
from collections.abc import Mapping
from dataclasses import dataclass
from statistics import median

FEWEST_FOR_AN_INTERVAL = 6
"""With fewer values, not even their whole range holds the median with 95% confidence."""
_RESAMPLES = 1000


@dataclass(frozen=True)
class Timing:
    count: int
    median_ms: float
    p95_ms: float
    ratio: float | None
    interval: tuple[float, float] | None


def percentile(values: list[float], percent: float) -> float:
    """By nearest rank, so it is always a value that was measured."""
    return sorted(values)[math.ceil(len(values) * percent / 100) - 1]


def timing(own: Mapping[int, float], oracle: Mapping[int, float]) -> Timing | None:
    """Both hold milliseconds by round. Whole rounds are resampled, since a slow spell of the host slows both."""
    if not own:
        return None
    pairs = [(own[number], oracle[number]) for number in own if number in oracle]
    interval = None
    if len(pairs) >= FEWEST_FOR_AN_INTERVAL:
        chance = random.Random(0)
        ratios = [_ratio(chance.choices(pairs, k=len(pairs))) for _ in range(_RESAMPLES)]
        interval = percentile(ratios, 2.5), percentile(ratios, 97.5)
    values = list(own.values())
    return Timing(len(values), median(values), percentile(values, 95), _ratio(pairs) if pairs else None, interval)


def _ratio(pairs: list[tuple[float, float]]) -> float:
    return median(own for own, _ in pairs) / median(oracle for _, oracle in pairs)
