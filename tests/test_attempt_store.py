import sqlite3
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import pytest

from harness.errors import UsageError
from harness.store.attempts import AttemptStore, store_path
from harness.store.rows import Outcome
from harness.workspace import Workspace

PASS = Outcome(status="pass", duration_ms=1)


@pytest.fixture
def workspace(place):
    workspace = Workspace(place.root)
    with AttemptStore(workspace) as store:
        store.put("a", PASS)
        store.put("b", PASS)
    return workspace


def change(workspace, statement):
    database = sqlite3.connect(store_path(workspace), isolation_level=None)
    database.execute(statement)
    database.close()


def test_infra_is_never_stored(workspace):
    with AttemptStore(workspace) as store:
        store.put("c", Outcome(status="infra", duration_ms=1))
        assert (store.get("a"), store.get("c")) == (PASS, None)


def test_a_damaged_entry_counts_as_absent(workspace):
    change(workspace, "UPDATE attempts SET outcome = replace(outcome, 'pass', 'fail') WHERE key = 'a'")
    with AttemptStore(workspace) as store:
        assert (store.get("a"), store.get("b")) == (None, PASS)


def test_a_damaged_file_is_set_aside(workspace):
    store_path(workspace).write_bytes(b"rubbish" * 999)
    with AttemptStore(workspace) as store:
        store.put("c", PASS)
        assert (store.get("a"), store.get("c")) == (None, PASS)
    assert store_path(workspace).with_suffix(".damaged").exists()


def test_a_newer_store_is_refused_by_name(workspace):
    change(workspace, "PRAGMA user_version = 99")
    with pytest.raises(UsageError, match=r"attempts\.sqlite: has format version 99"), AttemptStore(workspace):
        pass


def put_many(workspace, prefix):
    with AttemptStore(workspace) as store:
        for number in range(500):
            store.put(f"{prefix}{number}", PASS)


def test_two_processes_write_at_once(place):
    workspace = Workspace(place.root)
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        list(pool.map(put_many, [workspace] * 2, "xy"))
    with AttemptStore(workspace) as store:
        assert all(store.get(f"{prefix}{number}") for prefix in "xy" for number in range(500))


def test_pruning_keeps_what_a_run_holds_and_what_is_recent(place, workspace):
    place.stand_in("toy")
    place.echo_tasks("fine")
    place.hbench("run --tag mine --engines toy --run-id r")
    with AttemptStore(workspace) as store:
        store.put(place.rows("r")[0]["inputs"], PASS)
    assert "Removed 0 attempts; 3 are left" in place.hbench("store prune --older-than 1")
    assert "Removed 2 attempts; 1 are left" in place.hbench("store prune")
