"""From a run's rows to the tables that the terminal and both reports show."""

import itertools
from collections import Counter
from collections.abc import Callable, Iterable
from statistics import median

from harness.agents.record import AgentRun, TrialRow
from harness.agents.statistics import mcnemar, paired_difference, wilson
from harness.reporting.text import share
from harness.scoring.scores import Tally

Table = list[list[str]]
"""The first row holds the headings."""
_NONE = "–"
_MEASURES: dict[str, Callable[[TrialRow], float | None]] = {
    "agent time": lambda row: row.agent_seconds,
    "engine CPU": lambda row: row.metrics.get("engine_cpu_seconds"),
    "tokens": lambda row: row.tokens,
    "cost": lambda row: row.cost_usd,
}


def _rows(run: AgentRun, arm: str) -> list[TrialRow]:
    return [row for row in run.rows if row.arm == arm]


def pass_rates(run: AgentRun) -> Table:
    table = [["arm", "pass rate", "95% interval", "failed", "infra", "judge errors", "unfinished"]]
    for arm in run.record.arms:
        rows = _rows(run, arm)
        counts, graded = Counter(row.status for row in rows), sum(row.graded for row in rows)
        interval = "{0.low:.1%} to {0.high:.1%}".format(wilson(counts["pass"], graded)) if graded else _NONE
        rest = [graded - counts["pass"], counts["infra"], counts["judge_error"], len(run.record.tasks) - len(rows)]
        table.append([arm, share(Tally(passed=counts["pass"], total=graded)), interval, *map(str, rest)])
    return table


def _figure(combine: Callable[[list[float]], float], values: Iterable[float | None], form: str) -> str:
    known = [value for value in values if value is not None]
    return form.format(combine(known)) if known else _NONE


def costs(run: AgentRun) -> Table:
    table = [
        ["arm", "agent time", "engine CPU", "steps", "tokens in", "tokens out", "cost", "retries", "used the toolset"]
    ]
    for arm, own in run.record.arms.items():
        rows = _rows(run, arm)
        graded = [row for row in rows if row.graded]
        retries = [retry for row in rows for retry in row.retries]
        used = sum(bool(row.metrics.get(own.toolset.metric)) for row in graded)
        table.append(
            [
                arm,
                _figure(median, map(_MEASURES["agent time"], graded), "{:.1f} s"),
                _figure(median, map(_MEASURES["engine CPU"], graded), "{:.2f} s"),
                _figure(median, (len(row.steps) for row in graded), "{:g}"),
                _figure(sum, (row.input_tokens for row in rows), "{:,}"),
                _figure(sum, (row.output_tokens for row in rows), "{:,}"),
                _figure(sum, [row.cost_usd for row in rows] + [retry.cost_usd for retry in retries], "${:,.4f}"),
                str(len(retries)),
                f"{used}/{len(graded)}",
            ]
        )
    return table


def differences(run: AgentRun) -> Table:
    """Pass rates on the tasks that both arms have graded, and costs on those that both pass."""
    table = [["arm", "against", "tasks", "points", "95% interval", "won", "lost", "p", *_MEASURES]]
    graded = {arm: {row.task_id: row for row in _rows(run, arm) if row.graded} for arm in run.record.arms}
    for base, other in itertools.combinations(graded, 2):
        if pairs := [(row, graded[other][task]) for task, row in graded[base].items() if task in graded[other]]:
            passes = [(first.status == "pass", second.status == "pass") for first, second in pairs]
            won, lost = passes.count((False, True)), passes.count((True, False))
            points, low, high = (f"{100 * each:+.1f}" for each in paired_difference(passes))
            both = [pair for pair, passed in zip(pairs, passes, strict=True) if all(passed)]
            ratios = [_ratio(measure, both) for measure in _MEASURES.values()]
            split = [str(won), str(lost), f"{mcnemar(lost, won):.2g}"]
            table.append([other, base, str(len(pairs)), points, f"{low} to {high}", *split, *ratios])
    return table


def _ratio(measure: Callable[[TrialRow], float | None], pairs: list[tuple[TrialRow, TrialRow]]) -> str:
    measured = [(measure(first), measure(second)) for first, second in pairs]
    known = [(first, second) for first, second in measured if first is not None and second is not None]
    base = sum(first for first, _ in known)
    return f"×{sum(second for _, second in known) / base:.2f}" if base else _NONE


def setup(run: AgentRun) -> Table:
    table = [["arm", "agent", "model", "toolset", "browser", "job directory", "exit status"]]
    for name, own in run.record.arms.items():
        arm, status = own.arm, "did not end" if own.exit_status is None else str(own.exit_status)
        toolset = f"{arm.toolset} {own.toolset_version or ''}".strip()
        browser = f"{arm.browser} {own.engine.version}" if own.engine else arm.browser
        table.append([name, arm.agent, arm.model or _NONE, toolset, browser, own.job_directory, status])
    return table


def warnings(run: AgentRun) -> list[str]:
    record, found = run.record, []
    if record.dry_run:
        found.append("This was a dry run: no trial was started.")
    elif not record.complete:
        planned = len(record.tasks) * len(record.arms)
        found.append(f"This run was cut off, or is still going: {len(run.rows)} of {planned} trials have ended.")
    for arm, own in record.arms.items():
        passes = [row for row in _rows(run, arm) if row.status == "pass"]
        if bypassed := sum(not row.metrics.get(own.toolset.metric) for row in passes):
            found.append(f"{arm}: {bypassed} of its passes did not use its toolset on the trial's browser.")
        if unconfigured := sum(bool(settings.error) for settings in own.settings.values()):
            found.append(f"{arm}: the configurator failed on {unconfigured} of its tasks, which kept the defaults.")
        if own.error:
            found.append(f"{arm}: Harbor ended early. {own.error}")
    return found
