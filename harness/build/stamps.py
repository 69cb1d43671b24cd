"""What a target was built from, and what came out. doit's own state trusts mtimes and does not hash targets."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.files import file_digest, large_file_digest, write_atomically
from harness.workspace import Workspace

_LARGE_BYTES = 1 << 20


@dataclass(frozen=True)
class Stamp:
    workspace: Workspace
    name: str

    @property
    def path(self) -> Path:
        return self.workspace.artifacts / "stamps" / f"{self.name}.json"

    def read(self) -> dict[str, Any]:
        try:
            return dict(json.loads(self.path.read_text()))
        except FileNotFoundError, ValueError, TypeError:
            return {}

    def write(self, inputs: Mapping[str, str], targets: Iterable[Path] = (), **notes: object) -> None:
        """`inputs` must have been read before the build began, so that an edit during it leaves the target stale."""
        write_atomically(self.path, json.dumps({"inputs": inputs, "targets": self._digests(targets), **notes}))

    def stale(self, inputs: Mapping[str, str], targets: Iterable[Path] = ()) -> list[str]:
        """Why the targets must be built again. Empty if they need not be."""
        if not (stamp := self.read()):
            return ["not built yet"]
        before, built = stamp.get("inputs", {}), stamp.get("targets", {})
        return [f"{name} changed" for name in {**before, **inputs} if before.get(name) != inputs.get(name)] + [
            f"{name} {'was edited' if digest else 'is missing'}"
            for name, digest in self._digests(targets).items()
            if built.get(name) != digest
        ]

    def _digests(self, targets: Iterable[Path]) -> dict[str, str | None]:
        return {self.workspace.show(path): self._digest(path) if path.is_file() else None for path in targets}

    def _digest(self, path: Path) -> str:
        if path.stat().st_size < _LARGE_BYTES:
            return file_digest(path)
        return large_file_digest(path, self.workspace.artifacts / "digests")
