"""`hbench agents publish`."""

from pathlib import Path

from harness.agents import keys
from harness.agents.lane import Lane
from harness.agents.record import read_run
from harness.errors import UsageError
from harness.workspace import Workspace

_KEY = "BRAINTRUST_API_KEY"


def publish(workspace: Workspace, directory: Path, project: str) -> str | None:
    """What went wrong with the upload, if anything did."""
    keys.require({"publish": [_KEY]})
    if not read_run(directory).rows:
        raise UsageError(f"The run {directory.name} has no trial to publish.")
    lane = Lane(workspace).obtain()
    # Without this, the SDK prints a failed upload and goes on.
    environment = lane.environment([_KEY]) | {"BRAINTRUST_SYNC_FLUSH": "1"}
    child = lane.run("Publishing broke off.", lane.command("publish", directory, project), environment, status=1)
    return lane.last_words(child).rpartition("\n")[2] if child.exited.result() else None
