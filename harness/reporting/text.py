"""Keeping text from engines, pages and users text, wherever it is shown."""

import re

from harness.scoring.scores import Tally


def printable(text: object) -> str:
    """One line, with no character that a terminal would obey."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in " ".join(str(text).split()))


def markdown(text: object) -> str:
    return re.sub(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", printable(text))


def share(tally: Tally | None) -> str:
    """Rounded down, so that 100% means every task."""
    if not tally or not tally.total:
        return "–"
    return f"{tally.passed * 1000 // tally.total / 10:.1f}% ({tally.passed:,}/{tally.total:,})"
