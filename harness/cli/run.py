from typing import Annotated, Literal

from typer import Context, Option

from harness.cli.options import Engines, Globs, Jobs, SetName, Subsets, Tags, names_in, selection_of
lazy from harness.build.fresh_runs import resume_run, start_run
lazy from harness.build.publishing import publish
lazy from harness.build.shards import how_to_merge, parse_shard
lazy from harness.reporting.terminal import non_passes

_SHOWN_NON_PASSES = 40


def run(
    context: Context,
    subset: Subsets = None,
    tag: Tags = None,
    task: Globs = None,
    engines: Engines = None,
    engine_set: SetName = None,
    seed: Annotated[str | None, Option(metavar="TEXT", help="Decides every expected value. Default: default.")] = None,
    k: Annotated[int | None, Option("--k", min=1, max=1000, metavar="N", help="Attempts a task. Default: 1.")] = None,
    jobs: Jobs = None,
    order: Annotated[str | None, Option(metavar="TEXT", help="Shuffle the tasks with this seed.")] = None,
    run_id: Annotated[str | None, Option(metavar="ID", help="Names runs/ID/. Default: the time.")] = None,
    resume: Annotated[bool, Option("--resume", help="Go on with a run that was stopped.")] = False,
    score_mode: Annotated[
        Literal["baseline_checked", "independent"] | None, Option(help="Default: baseline_checked.")
    ] = None,
    chrome_baseline: Annotated[Literal["best_effort", "required"] | None, Option(help="Default: best_effort.")] = None,
    provenance_level: Annotated[Literal["minimal", "full"] | None, Option(help="Default: minimal.")] = None,
    isolation: Annotated[Literal["origin", "process"] | None, Option(help="Default: origin.")] = None,
    host_telemetry: Annotated[Literal["on", "off"] | None, Option(help="Default: on.")] = None,
    resource_profile: Annotated[
        Literal["baseline", "engine"] | None, Option(help="Round A, with the profiler off, or round B.")
    ] = None,
    resource_calibration_baseline: Annotated[str | None, Option(metavar="RUN", help="Round B's round A.")] = None,
    resource_max_observer_effect_pct: Annotated[float | None, Option(min=0, metavar="N", help="Default: 10.")] = None,
    resource_sample_interval_ms: Annotated[int | None, Option(min=1, metavar="N", help="Default: 25.")] = None,
    resource_pages: Annotated[
        int | None, Option(min=0, metavar="N", help="Pages for growth; 0 leaves out all but the tasks. Default: 500.")
    ] = None,
    shard: Annotated[str | None, Option(metavar="I/N", help="Only part I of N, for hbench merge.")] = None,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Measure on this Dask cluster.")] = None,
) -> None:
    """Measure tasks on engines, always afresh."""
    options = {
        "selection": selection_of(subset, tag, task) if subset or tag or task else None,
        "engines": names_in(engines) or None,
        "engine_set": engine_set,
        "seed": seed,
        "k": k,
        "jobs": jobs,
        "order": order,
        "score_mode": score_mode,
        "chrome_baseline": chrome_baseline,
        "provenance_level": provenance_level,
        "isolation": isolation,
        "host_telemetry": host_telemetry,
        "resource_profile": resource_profile,
        "resource_calibration_baseline": resource_calibration_baseline,
        "resource_max_observer_effect_pct": resource_max_observer_effect_pct,
        "resource_sample_interval_ms": resource_sample_interval_ms,
        "resource_pages": resource_pages,
        "shard": None if shard is None else parse_shard(shard),
    }
    given = {name: value for name, value in options.items() if value is not None}
    if resume:
        directory, measured = resume_run(context.obj, given, run_id, scheduler)
    else:
        directory, measured = start_run(context.obj, given, run_id, scheduler)
    summary = publish(context.obj, directory, measured)
    print(*non_passes(measured, _SHOWN_NON_PASSES), "", summary, *how_to_merge(measured.manifest), sep="\n")
