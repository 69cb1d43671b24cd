"""Content digests and atomic writes."""

import contextlib
import hashlib
import json
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

_NOT_SOURCES = {"__pycache__", "node_modules", "target"}


@contextlib.contextmanager
def naming(path: Path) -> Iterator[None]:
    """A failed write, as on a full disk, does not say by itself which file it was."""
    try:
        yield
    except OSError as error:
        error.filename = error.filename or str(path)
        raise


def write_atomically(path: Path, content: str | bytes | Iterable[bytes]) -> None:
    content = content.encode() if isinstance(content, str) else content
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with naming(path), partial.open("wb") as file:
            file.writelines([content] if isinstance(content, bytes) else content)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def unfinished_writes(directory: Path) -> list[Path]:
    """What `write_atomically` is writing there, or was when its process was killed."""
    return [path for path in directory.glob(".?*.*") if path.suffix[1:].isdecimal() and path.is_file()]


def digest_of(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def source_files(root: Path) -> Iterator[Path]:
    """The files under `root`, in order, without hidden files and what tools leave behind."""
    if root.is_file():
        yield root
    for folder, folders, names in os.walk(root):
        folders[:] = sorted(name for name in folders if name not in _NOT_SOURCES and not name.startswith("."))
        yield from (Path(folder, name) for name in sorted(names) if not name.startswith("."))


def tree_digest(roots: Iterable[Path]) -> str:
    """A digest of names and contents that is the same wherever the roots are."""
    return digest_of(
        [[(str(path)[len(str(root)) :], file_digest(path)) for path in source_files(root)] for root in roots]
    )


def large_file_digest(path: Path, cache: Path) -> str:
    """Hash a browser's binary again only when its inode changed. Unlike mtime, ctime cannot be set back."""
    status = path.stat()
    entry = cache / digest_of([status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns])
    with contextlib.suppress(FileNotFoundError):
        if len(known := entry.read_text()) == 64:
            return known
    digest = file_digest(path)
    write_atomically(entry, digest)
    return digest
