"""Which CDP commands and events work, as far as the raw CDP tasks that cover them show."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Literal

from harness.drivers.catalogue import RAW_CDP
from harness.scoring.results import Result

Support = Literal["works", "partly", "fails", "missing"]


def cdp_coverage(results: Iterable[Result]) -> dict[str, Support]:
    """`results` are one engine's, on the tasks that count."""
    covering: dict[str, list[Result]] = defaultdict(list)
    for result in results:
        if result.task.driver == RAW_CDP and not result.task.capability:
            for method in result.task.covers:
                covering[method].append(result)
    return {method: _support(method, covering[method]) for method in sorted(covering)}


def _support(method: str, results: list[Result]) -> Support:
    if any(each.verdict == "pass" for each in results):
        return "works" if all(each.verdict == "pass" for each in results) else "partly"
    lacked = (each.failure.step for each in results if each.failure and each.failure.kind == "unsupported")
    return "missing" if f"send {method}" in lacked else "fails"
