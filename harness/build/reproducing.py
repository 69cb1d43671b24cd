"""The commands that measure a run again, from its manifest."""

import shlex
from collections.abc import Iterator

from harness.engines.catalogue import profile_of, profiles
from harness.reporting.commands import reproduce_commands
from harness.store.manifest import EngineRecord, Manifest


def commands(manifest: Manifest, run: str) -> Iterator[str]:
    if manifest.remotes:
        yield from reproduce_commands(manifest)
        return
    again, parameters = f"{manifest.run_id}-again", manifest.parameters
    if manifest.round and (baseline := manifest.round.baseline):
        yield from list(commands(baseline, baseline.run_id))[:-1]
        parameters = parameters.model_copy(update={"resource_calibration_baseline": f"{baseline.run_id}-again"})
    for name, engine in manifest.engines.items():
        yield shlex.join(["hbench", "engines", "add", name, *_origin(name, engine), "--set", again])
    options = parameters.model_dump(exclude={"selection", "engines", "engine_set"}, exclude_none=True)
    options |= {"shard": "{}/{}".format(*parameters.shard)} if parameters.shard else {}
    flags = [word for name, value in options.items() for word in (f"--{name.replace('_', '-')}", str(value))]
    engines = ["--set", again, "--engines", ",".join(manifest.engines)]
    yield shlex.join(["hbench", "run", *engines, *parameters.selection.arguments(), *flags, "--run-id", again])
    yield shlex.join(["hbench", "diff", run, again])


def _origin(name: str, engine: EngineRecord) -> list[str]:
    profile = profile_of(name)
    released = profile.known.get(engine.version) == engine.sha256 and "+" not in engine.version
    own_arguments = name not in profiles() or not set(profile.arguments) <= set(engine.arguments)
    return [
        *(["--version", engine.version] if released else ["--binary", "PATH"]),
        *["--sha256", engine.sha256],
        *(["--launch", shlex.join(engine.arguments)] if own_arguments else []),
    ]
