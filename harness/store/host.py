"""Facts about the machine, for a run's manifest."""

import os
import platform
import re
from pathlib import Path
from typing import Any

import psutil

from harness.store.manifest import Provenance


def cores() -> int:
    return len(os.sched_getaffinity(0))


def host_facts(level: Provenance) -> dict[str, Any]:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    facts = {
        "cpu": model[1] if model else platform.machine(),
        "architecture": platform.machine(),
        "cores": cores(),
        "memory_bytes": psutil.virtual_memory().total,
        "kernel": platform.release(),
        "python": platform.python_version(),
    }
    if level == "full":
        facts["cgroups"] = Path("/proc/self/cgroup").read_text().splitlines()
        facts["cpu_affinity"] = sorted(os.sched_getaffinity(0))
        facts["libc"] = " ".join(platform.libc_ver())
        facts["root"] = os.geteuid() == 0
    return facts
