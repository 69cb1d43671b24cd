"""What the report of a profiled round shows, as tables that every format shares."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

from harness.reporting.text import counted
from harness.reporting.view import View
from harness.scoring.costs import Costs, costs_of
from harness.scoring.spread import Spread

MIB = 1024 * 1024
_UNITS = {"ms": 1, "MiB": MIB, "KiB": 1024, "": 1}
_FIGURES = {
    "cpu_total_ms": ("CPU", "ms"),
    "pss_peak_bytes": ("Peak memory (PSS)", "MiB"),
    "duration_ms": ("Duration", "ms"),
    "pss_start_bytes": ("Memory before the attempt", "MiB"),
    "processes_peak": ("Processes", ""),
    "traffic_bytes": ("Fixture traffic", "KiB"),
    "harness_cpu_ms": ("The harness's own CPU", "ms"),
    "driver_cpu_ms": ("The driver's own CPU", "ms"),
}
_CHARTED = list(_FIGURES)[:3]

Table = list[list[str]]
"""Its first row holds the headings."""


@dataclass(frozen=True)
class Section:
    title: str
    table: Table
    unit: str = ""
    bars: dict[str, float] | None = None


def _amount(value: float | None, unit: str) -> str:
    return "–" if value is None else f"{value / _UNITS[unit]:,.1f} {unit}".strip()


def _median(own: Spread | None, unit: str) -> str:
    return _amount(own.median if own else None, unit)


def _interval(own: Spread, unit: str) -> str:
    return f"{own.low / _UNITS[unit]:,.1f} to {_amount(own.high, unit)}"


def _ratio(own: Spread | None) -> str:
    return f"{own.median:.3g}x ({own.low:.3g} to {own.high:.3g})" if own else ""


class CostView(View):
    templates = "costs/"

    @cached_property
    def document(self) -> Costs:
        return costs_of(self.run)

    @cached_property
    def scope(self) -> str:
        own, tasks = self.document, set(self.document.compared_tasks)
        subsets = Counter(task.subset_id for task in self.run.tasks if task.task_id in tasks)
        return (
            f"Medians for one attempt, over the {counted(own.compared_attempts, 'attempt')} that every engine passed, "
            f"in {len(tasks):,} of {counted(len(self.run.tasks), 'task')}: "
            f"{', '.join(f'{count:,} in {subset}' for subset, count in subsets.items())}."
        )

    @cached_property
    def headline(self) -> Table:
        costs = self.document.costs
        return [["Engine", *(_FIGURES[name][0] for name in _CHARTED)]] + [
            [engine, *(_median(costs[name][engine].figures, _FIGURES[name][1]) for name in _CHARTED)]
            for engine in self.manifest.engines
        ]

    @cached_property
    def sections(self) -> list[Section]:
        sections = []
        for name, (title, unit) in _FIGURES.items():
            costs = self.document.costs[name]
            figures = {engine: own for engine in self.manifest.engines if (own := costs[engine].figures)}
            table = [["Engine", "n", "Median", "95% interval", "p95", f"Against {self.document.reference}"]]
            for engine, own in figures.items():
                spread = [_median(own, unit), _interval(own, unit), _amount(own.p95, unit)]
                table.append([engine, f"{own.n:,}", *spread, _ratio(costs[engine].ratio)])
            bars = {engine: own.median / _UNITS[unit] for engine, own in figures.items()} if name in _CHARTED else None
            sections += [Section(title, table, unit, bars)] * bool(figures)
        return sections

    @cached_property
    def standing_sections(self) -> list[Section]:
        cold = [["Engine", "Launches", "Ready after", "CPU until at rest", "Peak memory"]]
        idle = [["Engine", "Idle CPU, each second", "Idle memory", "Growth for each page", "Pages"]]
        density = [["Engine", "Pages at once", "Pages a second", "Memory", "Pages in a GiB"]]
        for engine, standing in self.document.standing.items():
            own = standing.footprint
            starts = map(_median, standing.cold_start.values(), ("ms", "ms", "MiB"), strict=False)
            cold.append([engine, str(len(own.cold_starts)), *starts])
            resting = [_amount(own.idle_cpu_ms_per_second, "ms"), _amount(own.idle_pss_bytes, "MiB")]
            pages = f"{own.pss_after_pages[-1][0]:,}" if own.pss_after_pages else "–"
            idle.append([engine, *resting, _amount(standing.growth_bytes_per_page, "KiB"), pages])
            for each in own.density:
                fit = _amount(each.at_once * 1024 * MIB / each.pss_bytes if each.pss_bytes else None, "")
                rate = _amount(each.pages_per_second, "")
                density.append([engine, str(each.at_once), rate, _amount(each.pss_bytes, "MiB"), fit])
        tables = {"Cold start": cold, "Idle and growth": idle, "Density": density}
        return [Section(title, table) for title, table in tables.items() if table[1:]]

    @cached_property
    def growth(self) -> dict[str, list[tuple[int, float]]]:
        return {
            engine: [(pages, size / MIB) for pages, size in own.footprint.pss_after_pages]
            for engine, own in self.document.standing.items()
            if len(own.footprint.pss_after_pages) > 1
        }

    @cached_property
    def method_sections(self) -> list[Section]:
        calibration, standing = self.document.calibration, self.document.standing
        effects = [["Engine", "Profiler's effect on duration", "CPU counted by"]]
        for name, effect in calibration.observer_effect_pct.items():
            rows = (row.resources for row in self.run.rows if row.engine == name and row.resources)
            sources = ", ".join(sorted({own.cpu_source for own in rows if own.cpu_source}))
            effects.append([name, "–" if effect is None else f"{effect:+.1f}%", sources])
        reasons = Counter(
            (row.engine, field, reason)
            for row in self.run.rows
            if row.resources and row.measured == "pass"
            for field, reason in row.resources.unread.items()
            if not (field.startswith("driver") and row.driver == "raw_cdp")
        )
        reasons.update((name, *gap) for name, own in standing.items() for gap in own.footprint.unread.items())
        unread = [["Engine", "Figure", "Why", "Times"], *([*gap, f"{n:,}"] for gap, n in sorted(reasons.items()))]
        differing = f"{calibration.differing_statuses:,} of {calibration.attempts:,} statuses differ from round A"
        return [
            Section(f"Calibration: {differing}", effects),
            *[Section("What could not be read", unread)] * bool(reasons),
        ]
