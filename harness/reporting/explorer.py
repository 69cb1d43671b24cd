"""The data behind the HTML report's list of tasks. The page builds only the rows that it shows."""

import json
from typing import Any

from markupsafe import Markup

from harness.reporting.commands import remote_command, rerun_options, run_of
from harness.reporting.text import visible_lines
from harness.reporting.view import View
from harness.scoring.results import Result
from harness.store.rows import Failure


class _Texts(dict[str, int]):
    """Numbers each distinct text, since a scenario's steps and an engine's errors repeat over every driver."""

    def __missing__(self, text: str) -> int:
        self[text] = len(self)
        return self[text]


def explorer_data(view: View) -> Markup:
    """JSON that is safe inside a script element. report.js names the fields of each list."""
    texts = _Texts()
    ranks = {
        (engine, each.task.task_id): rank
        for engine, causes in view.causes.items()
        for rank, cause in enumerate(causes, 1)
        for each in cause.blocked
    }

    def failure(found: Failure | None) -> list[int] | None:
        return [found.step_number, texts[found.step], texts[found.expected], texts[found.seen]] if found else None

    def result(own: Result) -> list[Any]:
        repeats = [
            [row.attempt, texts[first.status], texts[first.cause], failure(first.failure)]
            for row in own.attempts
            if (first := row.first_outcome) and row.measured == "pass"
        ]
        return [
            texts[own.status],
            texts[", ".join(row.measured for row in own.attempts)],
            texts[", ".join(own.attempts[0].scripted if own.attempts else [])],
            ranks.get((own.engine, own.task.task_id), 0),
            failure(own.failure),
            repeats,
        ]

    reasons = {each.task_id: each.why for each in view.exclusions}
    tasks = [
        [
            task.task_id,
            texts[task.driver],
            texts[task.about],
            texts[" ".join(task.covers)],
            [texts[step] for step in task.steps],
            int(task.task_id in view.chrome_fails),
            texts[reasons.get(task.task_id, "")],
            [result(view.results[engine][task.task_id]) for engine in view.engines],
        ]
        for task in view.run.tasks
    ]
    causes = [
        [texts[f"{cause.fault.subject} {cause.fault.problem}"] for cause in view.causes[engine]]
        for engine in view.engines
    ]
    data = {
        "runs": [run_of(view.manifest, engine) for engine in view.engines],
        "remote": [
            engine in view.manifest.remotes and remote_command(view.manifest, engine) for engine in view.engines
        ],
        "options": rerun_options(view.manifest),
        "engines": view.engines,
        "causes": causes,
        "tasks": tasks,
        "texts": list(map(visible_lines, texts)),
    }
    return Markup(json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"))
