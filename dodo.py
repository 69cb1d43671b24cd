"""`doit list` shows the targets. They are declared in the package, so that `hbench doit` has them too."""

from pathlib import Path

from harness.graph import tasks

globals().update(tasks(Path.cwd()))
