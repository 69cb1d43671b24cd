"""A run in Braintrust: an experiment for each arm, which Braintrust compares by each task's input."""

from collections.abc import Mapping
from pathlib import Path

import braintrust
from braintrust.git_fields import GitMetadataSettings

from harness.agents.record import read_run
from harness.files import digest_of


def _known(figures: Mapping[str, float | None]) -> dict[str, float]:
    return {name: value for name, value in figures.items() if value is not None}


def publish(directory: Path, project: str) -> None:
    run = read_run(directory)
    record = run.record
    for arm, own in record.arms.items():
        if not (rows := [row for row in run.rows if row.arm == arm]):
            continue
        shared = record.model_dump(mode="json", include={"run_id", "benchmark", "seed", "complete", "provenance"})
        experiment = braintrust.init(
            project=project,
            # With the run's own tag, since a run id such as "nightly" may be used again in another workspace.
            experiment=f"{record.run_id}/{arm}/{digest_of(record.browser_tags)[:6]}",
            metadata=shared | own.model_dump(mode="json", include={"arm", "engine", "toolset_version"}),
            git_metadata_settings=GitMetadataSettings(collect="none"),
            update=True,
        )
        _ = experiment.id  # logs in now. Left to the flush, a failure would not say why.
        for row in rows:
            metrics = {
                "prompt_tokens": row.input_tokens,
                "completion_tokens": row.output_tokens,
                "tokens": row.tokens,
                "cost_usd": row.cost_usd,
                "agent_seconds": row.agent_seconds,
            }
            settings = own.settings.get(row.task_id)
            experiment.log(
                id=digest_of([record.browser_tags, arm, row.task_id]),  # so that publishing again adds no rows
                input={"task_id": row.task_id, "goal": record.tasks[row.task_id]},
                output=row.model_dump(include={"status", "reason", "steps"}),
                scores=_known({"reward": row.reward, own.toolset.metric: row.metrics.get(own.toolset.metric)}),
                error=None if row.graded else row.reason or row.status,
                metrics=_known(metrics),
                metadata=row.model_dump(include={"arm", "task_id", "status", "metrics", "retries"})
                | {"settings": settings and settings.model_dump()},
            )
        experiment.flush()
