"""What the harness and the processes in the lane's environment agree on."""

from pathlib import Path, PurePosixPath

from harness.agents.declarations import Limits, Toolset
from harness.documents import Stored
from harness.engines.sets import Pin

IMAGE = Path(__file__).with_name("image")
RELAY_SOCKET = PurePosixPath("/hbench/tools.sock")
BROWSER_ID = "@BROWSER_ID@"
"""Stands in an instruction until the trial's browser exists."""
JOB, SETTING, OVERRIDES = "job.json", "setting.json", "browser_create_overrides.json"


class Setting(Stored):
    """What an arm's environment needs to know."""

    workspace: Path
    seed: str
    limits: Limits
    toolset: Toolset
    browser: str
    pin: Pin | None
    path: str
    """Finds Node and the toolsets' programs."""
