"""The local suite as Harbor tasks."""

import secrets
import shutil
from pathlib import Path

from harness.agents.apps.tasks import instantiate, task_ids
from harness.agents.layout import IMAGE, RELAY_SOCKET
from harness.agents.record import ArmRecord, Record
from harness.agents.task_files import append, configuration
from harness.engines.launch import free_port

_TEST = """#!/bin/sh
echo "This task is graded from its app's state, which only hbench agents run holds." >&2
exit 1
"""


class LocalSuite:
    def __init__(self, record: Record) -> None:
        self._record = record

    def goals(self) -> dict[str, str]:
        return {task: instantiate(task, self._record.seed)[1].goal for task in task_ids()}

    def generate(self, folder: Path) -> None:
        for task, goal in self._record.tasks.items():
            append(folder / task / "instruction.md", f"{goal}\n")
            append(folder / task / "tests/test.sh", _TEST)
            (folder / task / "environment").mkdir()
            with configuration(folder / task) as document:
                document["agent"] = {"timeout_sec": self._record.limits.seconds}

    def prepare(self, task: Path, own: ArmRecord) -> None:
        # An address of its own keeps each trial's app apart from the others.
        site = f"http://127.{'.'.join(str(1 + secrets.randbelow(250)) for _ in range(3))}:{free_port()}"
        append(task / "instruction.md", f"\nDo this in the browser, at {site}/ and change nothing else there.\n")
        with configuration(task) as document:
            document["metadata"] = {"site": site}
            if own.arm.has_shell:
                shutil.copy(IMAGE / "local.Dockerfile", task / "environment/Dockerfile")
                relay = {"command": "socat", "args": ["STDIO", f"UNIX-CONNECT:{RELAY_SOCKET}"]}
                document["environment"] = {"mcp_servers": [{"name": own.toolset.server, "transport": "stdio", **relay}]}
