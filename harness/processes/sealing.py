"""The environment that engines and drivers start in."""

import os
from pathlib import Path

_INHERITED = ("PATH", "LD_LIBRARY_PATH", "FONTCONFIG_FILE", "FONTCONFIG_PATH")


def sealed_environment(home: Path) -> dict[str, str]:
    """No proxy setting or secret is passed on, and the locale and time zone are the same on every host."""
    inherited = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    return {**inherited, "HOME": str(home), "TMPDIR": str(home), "LANG": "C.UTF-8", "TZ": "UTC"}
