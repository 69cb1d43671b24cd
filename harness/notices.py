"""Lines for the person at the terminal that are not a command's result."""

import sys


def notice(text: str) -> None:
    # doit replaces sys.stderr while an action runs, and would hold the line back.
    print(text, file=sys.__stderr__, flush=True)
