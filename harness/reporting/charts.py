"""Charts as inline SVG. Each has one series and its own labels, so none depends on colour. CSS paints them."""

import itertools
import math
import re
from collections.abc import Sequence
from typing import Any
from xml.etree import ElementTree

import leather
from markupsafe import Markup

from harness.reporting.text import clip, percent, printable
from harness.scoring.causes import Cause
from harness.scoring.differences import Point
from harness.scoring.scores import Tally

_WIDTH = 420
_FIXES = 20
_PERCENTS = {"ticks": [0, 25, 50, 75, 100], "tick_formatter": lambda value, *_: f"{value}%"}


class _Unlisted:
    """Keeps a shape out of the legend, which leather adds to any chart that has two."""

    def legend_to_svg(self, *_: object) -> list[Any]:
        return []


class _Line(_Unlisted, leather.Line):  # type: ignore[misc]
    pass


class _Dots(_Unlisted, leather.Dots):  # type: ignore[misc]
    pass


def _plain(value: float, *_: object) -> str:
    return f"{value:,g}"


def _rate(tally: Tally) -> float:
    return 100 * (tally.rate or 0)


def _svg(chart: Any, height: int, description: str) -> Markup:
    attributes = {"viewBox": f"0 0 {_WIDTH} {height}", "role": "img", "aria-label": printable(description)}
    root = ElementTree.Element("svg", attributes | {"class": "chart"})
    root.append(chart.to_svg_group(_WIDTH, height))
    for element in root.iter():
        for name in element.attrib.keys() & {"x", "y", "x1", "x2", "y1", "y2", "cx", "cy", "width", "height", "d"}:
            element.set(name, re.sub(r"(\.\d\d)\d+", r"\1", element.attrib[name]))
    return Markup(ElementTree.tostring(root, "unicode"))


def _line(
    rates: Sequence[float], labels: dict[int, str], name: str | None, description: str, margin: float = 0
) -> Markup:
    chart, points = leather.Chart(), list(enumerate(rates))
    chart.add_x_scale(-margin, len(rates) - 1 + margin)
    chart.add_y_scale(0, 100)
    chart.add_x_axis(list(labels), lambda value, *_: labels[value], name)
    chart.add_y_axis(**_PERCENTS)
    for shape in (_Line("currentColor"), _Dots("currentColor", 3.5)):
        chart.add_series(leather.Series(points), shape)
    return _svg(chart, 250, description)


def _bars(values: dict[str, float], most: float, axis: dict[str, Any], description: str) -> Markup:
    chart = leather.Chart()
    chart.add_x_scale(0, most)
    chart.set_y_scale(leather.Ordinal(list(values)[::-1]))
    chart.add_x_axis(**axis)
    chart.add_y_axis(tick_formatter=lambda name, *_: clip(printable(name), 16))
    chart.add_bars([(value, name) for name, value in values.items()], fill_color="currentColor")
    return _svg(chart, 66 + 26 * len(values), description)


def _steps_to(most: float) -> list[float]:
    """Round ticks from zero that cover `most`."""
    size = 10 ** math.floor(math.log10(most or 1) - 1)
    step = next(size * factor for factor in (2, 5, 10, 20, 50) if size * factor * 5 >= most)
    return [step * number for number in range(math.ceil((most or 1) / step) + 1)]


def rates_chart(tallies: dict[str, Tally]) -> Markup:
    description = ", ".join(f"{name} {percent(tally)}" for name, tally in tallies.items())
    return _bars({name: _rate(tally) for name, tally in tallies.items()}, 100, _PERCENTS, description)


def amounts_chart(amounts: dict[str, float], unit: str) -> Markup:
    ticks = _steps_to(max(amounts.values()))
    description = ", ".join(f"{name} {amount:,.1f} {unit}" for name, amount in amounts.items())
    return _bars(amounts, ticks[-1], {"ticks": ticks, "tick_formatter": _plain}, description)


def growth_chart(mebibytes: Sequence[tuple[int, float]]) -> Markup:
    chart = leather.Chart()
    across, up = (_steps_to(max(values)) for values in zip(*mebibytes, strict=True))
    chart.add_x_scale(0, across[-1])
    chart.add_y_scale(0, up[-1])
    chart.add_x_axis(across, _plain, "pages")
    chart.add_y_axis(up, _plain)
    chart.add_series(leather.Series(list(mebibytes)), _Line("currentColor"))
    return _svg(chart, 220, f"From {mebibytes[0][1]:,.0f} to {mebibytes[-1][1]:,.0f} MiB")


def fixes_chart(overall: Tally, causes: Sequence[Cause]) -> Markup:
    """The most that the pass rate can reach as the causes are fixed in order."""
    passed = itertools.accumulate((len(cause.blocked) for cause in causes[:_FIXES]), initial=overall.passed)
    tallies = [Tally(passed=count, total=overall.total) for count in passed]
    labels = {number: str(number) for number in range(0, len(tallies), 1 if len(tallies) <= 11 else 5)}
    description = f"From {percent(overall)} to at most {percent(tallies[-1])} with {len(tallies) - 1} fixed"
    return _line(list(map(_rate, tallies)), labels, "causes fixed", description)


def trend_chart(engine: str, points: Sequence[Point]) -> Markup:
    versions = [printable(point.manifest.engines[engine].version) for point in points]
    names = versions if len(set(versions)) > 1 else [printable(point.manifest.run_id) for point in points]
    shown = range(len(points) - 1, -1, -((len(points) + 3) // 4))
    labels = {index: clip(names[index], 10) for index in reversed(shown)}
    description = ", ".join(f"{name} {percent(point.tally)}" for name, point in zip(names, points, strict=True))
    return _line([_rate(point.tally) for point in points], labels, None, description, margin=0.4)
