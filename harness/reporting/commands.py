"""The commands that a report offers for one task."""

import shlex

from harness.store.manifest import Manifest


def rerun_options(manifest: Manifest) -> str:
    """What gives a new run this one's seeds and pins."""
    parameters = manifest.parameters
    words = ["--seed", parameters.seed, "--k", str(parameters.k)]
    words += ["--set", parameters.engine_set] if parameters.engine_set else []
    words += ["--isolation", parameters.isolation] if parameters.isolation != "origin" else []
    return shlex.join(words)


def rerun_command(manifest: Manifest, task_id: str, engine: str) -> str:
    return f"{shlex.join(['hbench', 'run', '--task', task_id, '--engines', engine])} {rerun_options(manifest)}"


def explain_command(manifest: Manifest, task_id: str, engine: str) -> str:
    return shlex.join(["hbench", "explain", manifest.run_id, task_id, "--engine", engine])
