"""A sample's median with its uncertainty."""

from collections.abc import Sequence

import numpy as np

from harness.documents import Model

_RESAMPLES = 1000
_MIN_GROUPS = 5
"""Fewer would give an interval of next to no width, so their values are drawn singly."""


class Spread(Model):
    n: int
    median: float
    p95: float
    low: float
    high: float
    """With `low`, the median's 95% interval."""


def spread(groups: Sequence[Sequence[float]]) -> Spread | None:
    """The bootstrap draws whole groups, since one task's attempts resemble each other."""
    if not (groups := [group for group in groups if group]):
        return None
    if len(groups) < _MIN_GROUPS:
        groups = [[value] for group in groups for value in group]
    values = np.concatenate(groups).astype(float)
    order = np.argsort(values, kind="stable")
    ordered, owners = values[order], np.repeat(np.arange(len(groups)), list(map(len, groups)))[order]
    random = np.random.RandomState(0)  # the one generator whose stream NumPy never changes
    medians = []
    for _ in range(_RESAMPLES):
        drawn = np.bincount(random.randint(len(groups), size=len(groups)), minlength=len(groups))[owners].cumsum()
        medians.append(ordered[drawn.searchsorted([(drawn[-1] + 1) // 2, drawn[-1] // 2 + 1])].sum() / 2)
    median, p95, low, high = (
        round(float(figure), 4) for figure in (*np.percentile(values, [50, 95]), *np.percentile(medians, [2.5, 97.5]))
    )
    return Spread(n=len(values), median=median, p95=p95, low=low, high=high)
