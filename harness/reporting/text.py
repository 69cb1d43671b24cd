"""Keeping text from engines, pages and users text, wherever it is shown."""

import re

from harness.scoring.scores import Tally


def printable(text: object) -> str:
    """One line, with no character that a terminal would obey."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in " ".join(str(text).split()))


def markdown(text: object) -> str:
    return re.sub(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", visible(text))


def share(tally: Tally | None) -> str:
    """Rounded down, so that 100% means every task."""
    if not tally or not tally.total:
        return "–"
    return f"{tally.passed * 1000 // tally.total / 10:.1f}% ({tally.passed:,}/{tally.total:,})"


class Verbatim(str):
    """Markdown that is already safe."""


def visible(text: object) -> str:
    """As `printable`, but white space is kept or spelled out, since it may be the very difference."""
    whole = str(text)
    return whole if whole.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in whole)


def visible_lines(text: str) -> str:
    return "\n".join(map(visible, text.split("\n")))


def clip(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def code(text: object) -> Verbatim:
    """A Markdown code span, in which not even an address or a mention is live."""
    if not (content := visible(text)):
        return Verbatim()
    fence = "`" * (max(map(len, re.findall("`+", content)), default=0) + 1)
    pad = " " * (len(fence) > 1 or content != content.strip())
    return Verbatim(f"{fence}{pad}{content}{pad}{fence}")


def cell(text: object) -> Verbatim:
    """A code span for a table."""
    return Verbatim(code(text).replace("|", r"\|"))


def percent(tally: Tally | None) -> str:
    return share(tally).partition(" ")[0]


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
