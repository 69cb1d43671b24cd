"""The short form of the fault suite, and the limits on files that docs/limits.md states."""

import subprocess
import sys

import pytest

from harness.store.attempts import AttemptStore
from harness.store.rows import Outcome
from harness.workspace import Workspace
from tests.faults.rounds import FAULTS
from tests.support import ROOT

SHORT = [fault for fault in FAULTS if fault != "dask_worker_killed"]
TASK = """kind = "raw_cdp"
[[task]]
name = "own"
about = "A task."
covers = ["Runtime.evaluate"]
steps = [{ op = "evaluate", expression = "'{word1}'", equals = %s }]
"""


@pytest.mark.real
def test_one_round_of_each_fault(checkout):
    command = [sys.executable, "-m", "tests.faults", "--rounds", str(len(SHORT)), *SHORT]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert all(f"{fault}: held" in done.stdout or f"{fault}: not tried" in done.stdout for fault in SHORT)


def test_a_full_attempt_store_is_named_and_keeps_what_it_had(place):
    workspace, outcome = Workspace(place.root), Outcome(status="pass", duration_ms=1)
    with pytest.raises(OSError, match=r"disk is full.*attempts\.sqlite"), AttemptStore(workspace) as store:
        store._database.execute("PRAGMA max_page_count = 8")
        for number in range(10_000):
            store.put(str(number), outcome)
    with AttemptStore(workspace) as store:
        assert all(store.get(str(earlier)) for earlier in range(number)) and number > 0


def nested(levels):
    return "[" * levels + '"{word1}"' + "]" * levels


@pytest.mark.parametrize(
    ("content", "status", "message"),
    [
        (TASK % nested(95) + "#" * 8_000_000, 0, "1 valid task"),
        (TASK % nested(1) + "#" * (8 << 20), 1, "own.toml: larger than 8 MiB"),
        (TASK % nested(100_000), 1, "own.toml: not valid TOML"),
        (TASK % f"{{ {'a.' * 600}a = 1 }}", 1, "own.toml: tables and lists are nested more than 100 deep"),
    ],
    ids=["at the limits", "too large", "too deep", "too deep by its keys"],
)
def test_a_task_file_under_a_cap_on_memory_and_time(place, content, status, message):
    path = place.write("own.toml", content)
    command = ["prlimit", f"--data={300 << 20}", "--cpu=20", sys.executable, "-m", "harness", "validate", path]
    done = subprocess.run(command, cwd=place.root, capture_output=True, text=True)
    assert (done.returncode, message in done.stdout + done.stderr) == (status, True), done.stdout + done.stderr
