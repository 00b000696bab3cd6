"""The points on a chart. Its figure, its table and its CSV are three spellings of this one selection."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from sweepscope.catalog.hardware import HardwareTable
from sweepscope.publish.text.wording import for_hardware
from sweepscope.publish.viewer import address as url
from sweepscope.publish.viewer import styles
from sweepscope.publish.viewer.axes import choose_axes
from sweepscope.publish.viewer.choices import Choices
from sweepscope.publish.viewer.lines import (
    HOVER_COLUMNS,
    LEADING_COLUMNS,
    LINE_COLUMNS,
    POINT_COLUMNS,
    Cell,
    Line,
    point_cells,
    point_label,
)
from sweepscope.publish.viewer.sentences import say
from sweepscope.publish.viewer.styles import plotly_text
from sweepscope.records.metrics import Metric
from sweepscope.review.frontier import Placed, place

Figure = dict[str, Any]
Rows = tuple[list[str], list[list[Cell]]]


@dataclass(frozen=True)
class Plot:
    lines: Sequence[Line]
    x: Metric
    y: Metric
    hardware: HardwareTable
    frontier_only: bool
    log: bool
    labels: bool

    @cached_property
    def placed(self) -> list[tuple[Line, list[Placed]]]:
        return [(line, place(line.series, self.x, self.y, self.hardware)) for line in self.lines]

    @cached_property
    def shown(self) -> list[tuple[Line, list[Placed]]]:
        return [
            (line, [item for item in items if item.on_frontier or not self.frontier_only])
            for line, items in self.placed
            if items
        ]

    def worded(self, text: str) -> str:
        return for_hardware(text, (line.curve for line in self.lines))


def choose_plot(choices: Choices, lines: Sequence[Line], hardware: HardwareTable) -> Plot | None:
    if not (points := [point for line in lines for point in line.series.representatives]):
        return None
    x, y = choose_axes(choices, points, hardware)
    return Plot(lines, x, y, hardware, *map(choices.flag, (url.OPTIMAL_ONLY, url.LOG_SCALE, url.POINT_LABELS)))


def figure(plot: Plot) -> Figure:
    under_review = {line.curve for line, _ in plot.shown if line.overlaid}
    traces = []
    for line, items in plot.shown:
        # Beside an overlay, the curves that it does not stand against step back.
        opacity = styles.FADED if under_review and line.curve not in under_review else 1
        frontier, dominated = ([item for item in items if item.on_frontier is side] for side in (True, False))
        traces.append(_trace(plot, line, frontier, "lines+markers") | {"opacity": opacity})
        if dominated:
            traces.append(_trace(plot, line, dominated, "markers") | {"opacity": opacity / 2, "showlegend": False})
    scale = styles.LOG_AXIS if plot.log else styles.LINEAR_AXIS
    layout = styles.LAYOUT | {
        "height": styles.chart_height(len(plot.shown)),
        "xaxis": styles.axis(plot.worded(plot.x.title), **scale),
        "yaxis": styles.axis(plot.worded(plot.y.title), **scale),
        "annotations": stamp([line.series.run for line, _ in plot.shown if not line.official]),
    }
    return {"data": traces, "layout": layout}


def stamp(unofficial_runs: Sequence[str]) -> list[styles.Style]:
    """Inside the figure, so that an exported picture says it too."""
    text = plotly_text(say("stamp", runs=", ".join(dict.fromkeys(unofficial_runs))))
    return [styles.STAMP | {"text": text}] if unofficial_runs else []


def hover_text(name: str, headings: Sequence[str], cells: Sequence[Cell]) -> str:
    stated = ((heading, cell) for heading, cell in zip(headings, cells, strict=False) if cell not in (None, ""))
    facts = (plotly_text(f"{heading}: {cell}") for heading, cell in stated)
    return "<br>".join([f"<b>{plotly_text(name)}</b>", *facts])


def _trace(plot: Plot, line: Line, items: Sequence[Placed], mode: str) -> dict[str, Any]:
    marker, headings = line.style["marker"], [plot.worded(heading) for heading in HOVER_COLUMNS]
    symbols = [styles.DEGRADED_SYMBOL if item.point.status == "degraded" else marker["symbol"] for item in items]
    x_title, y_title = (plot.worded(one.title) for one in (plot.x, plot.y))
    trace = line.style | {
        "type": "scatter",
        "mode": mode,
        "name": plotly_text(line.name),
        "x": [item.x for item in items],
        "y": [item.y for item in items],
        "marker": marker | {"symbol": symbols} if styles.DEGRADED_SYMBOL in symbols else marker,
        "hovertext": [hover_text(line.name, headings, point_cells(item.point, line.series)) for item in items],
        "hovertemplate": f"%{{hovertext}}<br>{x_title}: %{{x:,.4~r}}<br>{y_title}: %{{y:,.4~r}}<extra></extra>",
        "legendrank": 1 if line.overlaid else 1000,
        "cliponaxis": False,
    }
    if plot.labels:
        labels = [plotly_text(point_label(item.point)) for item in items]
        trace |= {"mode": f"{mode}+text", "text": labels} | styles.POINT_LABELS
    return trace


def table(plot: Plot) -> Rows:
    lead = len(LEADING_COLUMNS)
    headings = ["Series", *LEADING_COLUMNS, plot.x.title, plot.y.title, "Frontier", *POINT_COLUMNS[lead:]]
    rows: list[list[Cell]] = []
    for line, items in sorted(plot.shown, key=lambda drawn: not drawn[0].overlaid):
        for item in items:
            cells = point_cells(item.point, line.series)
            rows.append([line.name, *cells[:lead], item.x, item.y, item.on_frontier, *cells[lead:], *line.cells])
    return [plot.worded(heading) for heading in (*headings, *LINE_COLUMNS)], rows


def captions(plot: Plot) -> Iterator[str]:
    """Accounts for every point that is not drawn."""
    placed, shown = (sum(len(items) for _, items in drawn) for drawn in (plot.placed, plot.shown))
    counts = {
        "no_value": sum(len(line.series.representatives) for line in plot.lines) - placed,
        "failed": sum(len(line.series.failed) for line in plot.lines),
        "dominated": placed - shown,
    }
    yield from (say(sentence, count=count) for sentence, count in counts.items() if count)
    if any(item.point.status == "degraded" for _, items in plot.shown for item in items):
        yield say("degraded")
    if derivation := plot.y.derivation:
        kinds = {line.curve.hardware for line in plot.lines}
        if lacking := sorted(kind for kind in kinds if not plot.hardware.figure(kind, derivation.figure)):
            yield say("no_figure", hardware=", ".join(lacking))
        yield say("credit", credit=plot.hardware.credit)
