"""What a report must say where an engine is remote."""

from collections.abc import Iterator

from harness.reporting.text import counted
from harness.scoring.comparable import Joined
from harness.store.manifest import Manifest


def notes(manifest: Manifest) -> Iterator[str]:
    if manifest.not_comparable:
        yield f"Not comparable, and removed for every engine: {counted(len(manifest.not_comparable), 'task')}."
    for name, record in manifest.remotes.items():
        first = manifest.engines[name].identity
        for change in record.identity_changes:
            fields = [field for field in first | change.identity if first.get(field) != change.identity.get(field)]
            how = "; ".join(f"{field} {first.get(field)} → {change.identity.get(field)}" for field in fields)
            yield f"The identity of {name} changed mid-run, at {change.at} ({how}), so its figures mix builds."
    if isinstance(manifest, Joined):
        yield from manifest.caveats


def facts(manifest: Manifest) -> Iterator[tuple[str, str]]:
    for name, record in manifest.remotes.items():
        yield f"{name} endpoint", record.endpoint
        yield f"{name} fixtures URL", record.fixtures_url
        yield f"{name} round trip", f"{record.round_trip_ms:g} ms"
        yield f"{name} connection faults", ", ".join(f"{n:,} {fault}" for fault, n in record.faults.items()) or "none"
        yield from ((f"{name} preflight, {check}", found) for check, found in record.preflight.items())
