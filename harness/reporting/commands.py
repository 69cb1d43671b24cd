"""The commands that a report offers for one task."""

import shlex

from harness.scoring.comparable import Joined
from harness.store.manifest import Manifest


def rerun_options(manifest: Manifest) -> str:
    """What gives a new run this one's seeds and pins."""
    parameters = manifest.parameters
    words = ["--seed", parameters.seed, "--k", str(parameters.k)]
    words += ["--set", parameters.engine_set] if parameters.engine_set else []
    words += ["--isolation", parameters.isolation] if parameters.isolation != "origin" else []
    return shlex.join(words)


def remote_command(manifest: Manifest, engine: str) -> str:
    """What measures a remote engine again, before its selection."""
    parameters = manifest.parameters
    return shlex.join([*manifest.remotes[engine].command, "--seed", parameters.seed, "--k", str(parameters.k)])


def run_of(manifest: Manifest, engine: str) -> str:
    return manifest.joined[engine] if isinstance(manifest, Joined) else manifest.run_id


def reproduce_commands(manifest: Manifest) -> list[str]:
    selection = shlex.join(manifest.parameters.selection.arguments())
    local = {run_of(manifest, name): None for name in manifest.engines if name not in manifest.remotes}
    remote = [f"{remote_command(manifest, name)} {selection}".strip() for name in manifest.remotes]
    return [*(f"hbench reproduce {run}" for run in local), *remote]


def rerun_command(manifest: Manifest, task_id: str, engine: str) -> str:
    if engine in manifest.remotes:
        return f"{remote_command(manifest, engine)} --task {shlex.quote(task_id)}"
    return f"{shlex.join(['hbench', 'run', '--task', task_id, '--engines', engine])} {rerun_options(manifest)}"


def explain_command(manifest: Manifest, task_id: str, engine: str) -> str:
    """`explain` launches the engine, so a remote one is only run again."""
    if engine in manifest.remotes:
        return rerun_command(manifest, task_id, engine)
    return shlex.join(["hbench", "explain", run_of(manifest, engine), task_id, "--engine", engine])
