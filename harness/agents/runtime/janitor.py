"""Tidies up after a paid run, however it ended."""

import sys
from pathlib import Path

lazy import kernel

from harness.agents.keys import scrub_files
from harness.agents.record import arm_folder, read_record


def tidy(directory: Path) -> None:
    record = read_record(directory)
    sys.stdin.read()
    try:
        if any(own.remote for own in record.arms.values()):
            _sweep(record.browser_tags)
    finally:
        for arm in record.arms:
            for name in ("job", "retried"):
                scrub_files(arm_folder(directory, arm) / name)


def _sweep(tags: dict[str, str]) -> None:
    """By tag, since a create whose answer was lost leaves a browser whose id no one knows."""
    failure = None
    with kernel.Kernel() as client:
        for browser in list(client.browsers.list(tags=tags)):
            try:
                if tags.items() <= (browser.tags or {}).items():
                    client.browsers.delete_by_id(browser.session_id)
            except kernel.NotFoundError:
                pass
            except kernel.KernelError as error:
                failure = error
    if failure:
        raise failure
