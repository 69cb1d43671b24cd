"""The attempt store: outcomes by the digest of their inputs, in one SQLite file that processes can share."""

import errno
import hashlib
import json
import sqlite3
import time
from collections.abc import Collection
from pathlib import Path
from typing import Self

from filelock import FileLock

from harness.documents import FORMAT_VERSION
from harness.errors import NewerFormat
from harness.notices import notice
from harness.store.rows import Outcome
from harness.workspace import Workspace

_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_DISK = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR)


def store_path(workspace: Workspace) -> Path:
    return workspace.artifacts / "attempts.sqlite"


def _checksum(key: str, outcome: bytes) -> bytes:
    return hashlib.sha256(key.encode() + outcome).digest()[:16]


class AttemptStore:
    def __init__(self, workspace: Workspace) -> None:
        self._path = store_path(workspace)

    def __enter__(self) -> Self:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        # SQLite does not wait for a busy file while it turns on the write-ahead log.
        with FileLock(self._path.with_suffix(".lock")):
            if not self._open():
                notice(f"{self._path.name} is damaged. It is kept as attempts.damaged, and a new store is started.")
                self._path.replace(self._path.with_suffix(".damaged"))
                self._open()
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        self._database.close()
        if isinstance(error, sqlite3.OperationalError) and error.sqlite_errorcode & 0xFF in _DISK:
            raise OSError(errno.EIO, str(error), str(self._path)) from None

    def _open(self) -> bool:
        database = self._database = sqlite3.connect(self._path, timeout=60, isolation_level=None)
        try:
            if (version := database.execute("PRAGMA user_version").fetchone()[0]) > FORMAT_VERSION:
                raise NewerFormat(f"build_artifacts/{self._path.name}", version, FORMAT_VERSION)
            database.executescript(
                f"""PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA user_version = {FORMAT_VERSION};
                CREATE TABLE IF NOT EXISTS attempts (key TEXT PRIMARY KEY, outcome BLOB, checksum BLOB, stored REAL);
                CREATE TABLE IF NOT EXISTS identities (engine TEXT PRIMARY KEY, names TEXT)"""
            )
            whole = database.execute("PRAGMA quick_check(1)").fetchone() == ("ok",)
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorcode & 0xFF not in _DAMAGE:
                raise
            whole = False
        if not whole:
            database.close()
        return bool(whole)

    def get(self, key: str) -> Outcome | None:
        """A damaged entry counts as absent, so it is measured again."""
        query = "SELECT CAST(outcome AS BLOB), checksum FROM attempts WHERE key = ?"
        found = self._database.execute(query, [key]).fetchone()
        if found and found[0] and found[1] == _checksum(key, found[0]):
            return Outcome.model_validate_json(found[0])
        return None

    def put(self, key: str, outcome: Outcome) -> None:
        if outcome.status != "infra":
            content = outcome.model_dump_json(include=set(Outcome.model_fields)).encode()
            entry = [key, content, _checksum(key, content), time.time()]
            self._database.execute("INSERT OR REPLACE INTO attempts VALUES (?, ?, ?, ?)", entry)

    def identity(self, engine_digest: str) -> dict[str, str]:
        """What the engine said of itself when it was measured, for a run that need not launch it."""
        query = "SELECT names FROM identities WHERE engine = ? AND json_valid(names)"
        found = self._database.execute(query, [engine_digest]).fetchone()
        return json.loads(found[0]) if found else {}

    def put_identity(self, engine_digest: str, names: dict[str, str]) -> None:
        self._database.execute("INSERT OR REPLACE INTO identities VALUES (?, ?)", [engine_digest, json.dumps(names)])

    def prune(self, keep: Collection[str], older_than_days: float) -> tuple[int, int]:
        """Return how many entries were removed, and how many are left."""
        database = self._database
        database.create_function("kept", 1, keep.__contains__)
        before = time.time() - older_than_days * 86_400
        removed = database.execute("DELETE FROM attempts WHERE stored <= ? AND NOT kept(key)", [before]).rowcount
        database.execute("VACUUM")
        return removed, database.execute("SELECT count(*) FROM attempts").fetchone()[0]
