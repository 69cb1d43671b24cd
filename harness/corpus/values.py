"""The values that an attempt's seed gives, and how they fill a task's placeholders."""

import base64
import hashlib
import json
import operator
import re
from collections.abc import Callable, Mapping
from typing import Any

COUNT = 8
ADDRESSES = frozenset(
    {"site", "origin", "host", "port", "base", "ws", "cross", "cross_origin", "cross_host", "dead", "dir"}
)
"""Values that the attempt's surroundings give."""

_OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul}
_FILTERS: dict[str, Callable[[Any], str]] = {"text": str, "upper": lambda value: str(value).upper()}
PLACEHOLDER = re.compile(r"\{([A-Za-z_][\w.]*)(?:([-+*])(\w+))?(?:\|(text|upper))?\}")
_SYLLABLES = [consonant + vowel for consonant in "bdfghklmnprstvzj" for vowel in "aeiu"]


def attempt_seed(run_seed: str, task_id: str, attempt: int) -> str:
    return hashlib.sha256(f"{run_seed}:{task_id}:{attempt}".encode()).hexdigest()[:12]


def seeded_values(seed: str) -> dict[str, Any]:
    """Words, numbers and colours. No two of a kind are equal, so a task can tell them apart under every seed."""
    noise = hashlib.shake_256(seed.encode()).digest(COUNT * 8 + 1)
    values: dict[str, Any] = {}
    for index in range(COUNT):
        own, number = noise[index * 8 : index * 8 + 8], index + 1
        lead = (noise[-1] + index * 8) % len(_SYLLABLES)
        values[f"word{number}"] = _SYLLABLES[lead] + "".join(_SYLLABLES[byte % len(_SYLLABLES)] for byte in own[:3])
        values[f"n{number}"] = 100 + index * 50 + own[3] % 40
        corner = (noise[-1] + index) % 8
        red, green, blue = (24 + 144 * (corner >> bit & 1) + own[4 + bit] % 64 for bit in range(3))
        values[f"color{number}"] = f"#{red:02x}{green:02x}{blue:02x}"
        values[f"rgb{number}"] = f"rgb({red}, {green}, {blue})"
    return values


SEEDED = frozenset(seeded_values(""))


def fill(template: Any, values: Mapping[str, Any]) -> Any:
    """Fill placeholders at any depth. A string that is one placeholder takes the value's own type."""
    if isinstance(template, str):
        whole = PLACEHOLDER.fullmatch(template)
        return _resolve(whole, values) if whole else fill_text(template, values)
    if isinstance(template, list):
        return [fill(item, values) for item in template]
    if isinstance(template, dict):
        if template.keys() == {"$base64"}:
            return base64.b64encode(fill_text(template["$base64"], values).encode()).decode()
        return {fill_text(key, values): fill(item, values) for key, item in template.items()}
    return template


def fill_text(template: str, values: Mapping[str, Any]) -> str:
    return PLACEHOLDER.sub(lambda match: as_text(_resolve(match, values)), template)


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def _resolve(match: re.Match[str], values: Mapping[str, Any]) -> Any:
    name, sign, operand, filter_name = match.groups()
    try:
        value = values[name]
        if sign:
            other = int(operand) if operand.isdecimal() else values[operand]
            value = _OPERATORS[sign](value + 0, other + 0)
    except KeyError, TypeError:
        return match[0]  # braces that belong to the page's own script
    return _FILTERS[filter_name](value) if filter_name else value
