"""A run and its reports as one archive, with checksums. The same run always gives the same bytes."""

import gzip
import hashlib
import io
import tarfile
import zlib
from pathlib import Path

from harness.errors import UsageError
from harness.files import write_atomically
from harness.reporting.render import render_all
from harness.store import runs

MEASURED = (runs.MANIFEST, runs.RESULTS, runs.TASKS)
RENDERED = (runs.SCORES, runs.SCORECARD, "report.md", "report.html")
CHECKSUMS = "SHA256SUMS"
MAX_FILE_BYTES = 1 << 30


def _checksums(files: dict[str, bytes]) -> dict[str, str]:
    return {name: hashlib.sha256(files[name]).hexdigest() for name in sorted(files)}


def pack(directory: Path, output: Path) -> None:
    run = runs.read_run(directory)
    if not run.manifest.complete:
        raise UsageError(f"{directory.name}: the run is incomplete. Let it finish first.")
    if edited := runs.edited_files(directory):
        raise UsageError(f"{directory.name}/{edited[0]}: was edited after the run. Restore it, or make the run again.")
    files = {name: (directory / name).read_bytes() for name in MEASURED}
    files |= {name: text.encode() for name, text in render_all(run).items()}
    files[CHECKSUMS] = "".join(f"{sha256}  {name}\n" for name, sha256 in _checksums(files).items()).encode()
    archive = io.BytesIO()
    with gzip.GzipFile(fileobj=archive, mode="wb", mtime=0) as stream, tarfile.open(fileobj=stream, mode="w") as tar:
        for name, content in sorted(files.items()):
            member = tarfile.TarInfo(f"{run.manifest.run_id}/{name}")
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    write_atomically(output, archive.getvalue())


def unpack(bundle: Path, directory: Path) -> list[str]:
    """Return what is wrong with the bundle. No path from the archive is ever used."""
    files: dict[str, bytes] = {}
    try:
        with tarfile.open(bundle) as tar:
            for member in (member for member in tar if not member.isdir()):
                name = member.name.rpartition("/")[2]
                if name in files or name not in (*MEASURED, *RENDERED, CHECKSUMS) or not member.isfile():
                    return [f"{bundle.name}: {member.name!r} does not belong in a bundle"]
                if member.size > MAX_FILE_BYTES:
                    return [f"{bundle.name}: {name} is larger than {MAX_FILE_BYTES >> 30} GiB"]
                files[name] = content.read() if (content := tar.extractfile(member)) else b""
    except tarfile.TarError, EOFError, zlib.error, gzip.BadGzipFile:
        raise UsageError(
            f"{bundle}: not a whole tar archive. Copy it again, or make it with: hbench bundle RUN"
        ) from None
    lines = files.pop(CHECKSUMS, b"").decode(errors="replace").splitlines()
    stated, found = {line[66:]: line[:64] for line in lines}, _checksums(files)
    directory.mkdir()
    for name, data in files.items():
        (directory / name).write_bytes(data)
    return [
        f"{bundle.name}: {name} {f'does not match {CHECKSUMS}' if name in found else 'is missing'}"
        for name in (*MEASURED, *RENDERED)
        if name not in found or stated.get(name) != found[name]
    ]
