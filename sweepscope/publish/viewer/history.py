"""One official curve over time."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from sweepscope.archive.official import Official
from sweepscope.archive.store import Archive
from sweepscope.publish.viewer import address as url
from sweepscope.publish.viewer import styles
from sweepscope.publish.viewer.choices import Choices
from sweepscope.publish.viewer.lines import Line
from sweepscope.publish.viewer.plot import Figure, Plot, choose_plot
from sweepscope.publish.viewer.sentences import say
from sweepscope.publish.viewer.subjects import choose_subjects, official_subjects
from sweepscope.records.series import Series

TREND_TRACE = styles.VERSION_STYLES[0] | {
    "type": "scatter",
    "mode": "lines+markers",
    "hovertemplate": "%{hovertext}<br>%{y:,.4~r}<extra></extra>",
    "cliponaxis": False,
}
TREND_LAYOUT = styles.LAYOUT | {"height": 300, "showlegend": False}


@dataclass(frozen=True)
class History:
    every: Plot  # all publications, oldest first
    compared: Plot  # those of the chosen dates, newest first


def choose_history(archive: Archive, choices: Choices) -> History | None:
    ledger = archive.ledger()
    if not (candidates := official_subjects(ledger)):
        return None
    subjects = choose_subjects(choices, candidates, url.SCENARIO)
    curves = {
        curve.label + (f" ({curve.model})" if len(subjects) > 1 else ""): curve
        for curve in ledger.curves()
        if (curve.model, curve.scenario) in subjects
    }
    most_published = max(curves, key=lambda name: len(ledger.history(curves[name])))
    curve = curves[choices.one(url.CURVE, {name: name for name in curves}, most_published)]
    lines = [Line(series, version_name(series), {}) for _, series in Official(archive).history(curve)]
    if not (every := choose_plot(choices, lines, archive.hardware())):
        return None
    return History(every, replace(every, lines=_compared(choices, lines[::-1])))


def version_name(series: Series) -> str:
    # A fetch of InferenceX publishes a curve's last day twice: in its history, and whole in its snapshot.
    is_snapshot = any(point.response == "snapshot" for point in series.points)
    return f"{series.date} · {series.run}" + (" (snapshot)" if is_snapshot else "")


def _compared(choices: Choices, newest_first: Sequence[Line]) -> list[Line]:
    dates = choices.many(url.DATES, {str(line.series.date): str(line.series.date) for line in newest_first})
    looks = styles.VERSION_STYLES
    chosen = [line for line in newest_first if str(line.series.date) in dates] or newest_first[: len(looks)]
    return [replace(line, style=looks[index % len(looks)]) for index, line in enumerate(chosen)]


def trend_figure(plot: Plot) -> Figure:
    best = max if plot.y.higher_is_better else min
    dates = [str(line.series.date) for line, _ in plot.shown]
    trace = TREND_TRACE | {
        "x": dates,
        "y": [best(item.y for item in items) for _, items in plot.shown],
        "hovertext": [styles.plotly_text(line.name) for line, _ in plot.shown],
    }
    layout = TREND_LAYOUT | {
        # A time axis with a single day on it would count milliseconds.
        "xaxis": styles.axis(say("published"), type="date" if len(set(dates)) > 1 else "category"),
        "yaxis": styles.axis(plot.worded(plot.y.unit), rangemode="tozero"),
    }
    return {"data": [trace], "layout": layout}
