"""Runs as a script on the lane's Python: `start.py VERB RUN_DIRECTORY ...`."""

import importlib.util
import os
import pkgutil
import sys
from pathlib import Path

VERBS = {
    "check": "job:check",
    "job": "job:run",
    "configure": "site_config:configure",
    "tidy": "janitor:tidy",
    "publish": "publishing:publish",
}


def import_harness() -> None:
    """By its path, since the folder that holds it may be another Python's site-packages."""
    spec = importlib.util.spec_from_file_location("harness", Path(__file__).parents[2] / "__init__.py")
    assert spec
    sys.modules["harness"] = importlib.util.module_from_spec(spec)


def main(verb: str, directory: str, *arguments: str) -> None:
    from harness.agents.keys import scrub
    from harness.processes.reaper import MARK

    # The reapers of this process's own children must outlive it, and so must not be found by its reaper.
    os.environ.pop(MARK, None)
    try:
        pkgutil.resolve_name(f"harness.agents.runtime.{VERBS[verb]}")(Path(directory), *arguments)
    except Exception as error:
        cause: BaseException = error
        while isinstance(cause, BaseExceptionGroup):
            cause = cause.exceptions[0]
        sys.exit(scrub(f"{type(cause).__name__}: {cause}")[:1000])


if __name__ == "__main__":
    import_harness()
    main(*sys.argv[1:])
