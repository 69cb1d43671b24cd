"""How busy a command keeps the cores, and how much memory it takes.

python -m benchmarks.load hbench run --engines lightpanda
"""

import subprocess
import sys
import time
from contextlib import suppress

import psutil

from harness.resources.tree import high_water

_MIB = 1024 * 1024


def main() -> None:
    started, available = time.monotonic(), psutil.virtual_memory().available
    lowest, coordinator = available, 0
    psutil.cpu_percent()
    with subprocess.Popen(sys.argv[1:]) as process:
        while process.poll() is None:
            coordinator = max(coordinator, high_water(process.pid))
            lowest = min(lowest, psutil.virtual_memory().available)
            with suppress(subprocess.TimeoutExpired):
                process.wait(0.2)
    print(f"{time.monotonic() - started:.0f} s, cores {psutil.cpu_percent():.0f}% busy")
    print(f"peak memory: {coordinator // _MIB} MiB in the coordinator, {(available - lowest) // _MIB} MiB on the host")


if __name__ == "__main__":
    main()
