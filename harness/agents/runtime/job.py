"""One arm's Harbor job."""

import asyncio
import contextlib
import json
import os
import shutil
import signal
import sys
from collections import defaultdict
from pathlib import Path
from typing import BinaryIO

from harbor.job import Job
from harbor.job_plan import JobPlan
from harbor.models.job.config import JobConfig
from harbor.models.task.task import Task
from harbor.trial.hooks import TrialHookEvent
from harbor.trial.trial import Trial

from harness.agents.layout import JOB
from harness.agents.record import Retry, arm_folder, read_record
from harness.agents.runtime.outcomes import Outcome
from harness.store.runs import as_line


def _config(directory: Path, arm: str) -> JobConfig:
    return JobConfig.model_validate(json.loads((arm_folder(directory, arm) / JOB).read_text()))


def check(directory: Path) -> None:
    """Harbor loads every task and each job, and sets up each job's first trial without starting it."""

    async def load(config: JobConfig) -> None:
        for task in config.tasks:
            Task(task.get_local_path())
        job = await Job.create(config)
        await Trial.create(JobPlan.build_trial_configs(config, config.tasks[:1], job_id=job.id)[0])

    for arm in read_record(directory).arms:
        try:
            asyncio.run(load(_config(directory, arm).model_copy(update={"jobs_dir": Path(arm).absolute()})))
        except ValueError as error:
            sys.exit(f"Arm {arm}: {error}")


def run(directory: Path, arm: str, descriptor: str) -> None:
    async def job(rows: BinaryIO) -> None:
        this = asyncio.current_task()
        assert this
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, this.cancel)
        created = await Job.create(_config(directory, arm))
        await created.on_trial_ended(_Judge(directory, arm, rows).trial_ended).run()

    with os.fdopen(int(descriptor), "wb") as rows, contextlib.suppress(asyncio.CancelledError):
        return asyncio.run(job(rows))
    sys.exit(128 + signal.SIGINT)


class _Judge:
    """Turns each ended trial into a row, or into a retry."""

    def __init__(self, directory: Path, arm: str, rows: BinaryIO) -> None:
        self._directory, self._arm, self._rows = directory, arm, rows
        self._record = read_record(directory)
        self._retries: dict[str, list[Retry]] = defaultdict(list)

    async def trial_ended(self, event: TrialHookEvent) -> None:
        outcome, retries = Outcome(event.result, self._record), self._retries[event.trial_name]
        if outcome.cancelled:
            return
        row = outcome.row(self._arm, self._directory, retries)
        if outcome.error and outcome.verdict.retry_as and len(retries) < self._record.limits.retries:
            # Harbor retries by the names of a trial's exceptions, and knows no phases.
            for error in event.result.recorded_exceptions():
                error.exception_type = outcome.verdict.retry_as
            retries.append(Retry(reason=str(row.reason), cost_usd=row.cost_usd))
            kept = arm_folder(self._directory, self._arm) / "retried" / f"{row.task_id}.{len(retries)}"
            shutil.copytree(outcome.folder, kept, symlinks=True)  # Harbor deletes it
        else:
            self._rows.write(as_line(row))
            self._rows.flush()
