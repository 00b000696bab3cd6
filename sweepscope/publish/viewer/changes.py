"""The plot of change against interactivity, with the noise band."""

from collections.abc import Iterator, Sequence

from sweepscope.archive.ledger import Ledger
from sweepscope.publish.text.wording import for_hardware
from sweepscope.publish.viewer import styles
from sweepscope.publish.viewer.plot import Figure, hover_text
from sweepscope.publish.viewer.subjects import ChartKey
from sweepscope.records.metrics import default_statistic, interactivity
from sweepscope.review.comparison import Comparison
from sweepscope.review.matching import Measure
from sweepscope.review.review import Review

_PANELS: dict[Measure, str] = {"throughput": "y", "interactivity": "y2"}
_BAND = {"type": "rect", "xref": "paper", "x0": 0, "x1": 1, "layer": "below", "line": {"width": 0}}


def comparisons_of(review: Review, subject: ChartKey) -> list[Comparison]:
    return [one for one in review.curves if (one.curve.model, one.curve.scenario) == subject]


def change_figure(review: Review, subject: ChartKey, ledger: Ledger) -> Figure | None:
    """None where nothing can be compared. Curves of another workload are left out: their change means nothing."""
    looks = styles.curve_styles(ledger.curves(), (one.curve for one in review.curves))
    comparable = [one for one in comparisons_of(review, subject) if one.verdict != "not-comparable"]
    if not (traces := [trace for one in comparable for trace in _traces(one, looks[one.curve])]):
        return None
    change_axis = {"tickformat": "+~%", "zeroline": True, "zerolinecolor": styles.NEUTRAL, "rangemode": "tozero"}
    layout = styles.LAYOUT | {
        "height": styles.chart_height(len(comparable)),
        "xaxis": styles.axis(f"Baseline's {default_statistic(subject.topic)} tok/s/user", anchor="y2"),
        "yaxis": styles.axis("Throughput change", domain=[0.54, 1], **change_axis),
        "yaxis2": styles.axis("Interactivity change", domain=[0, 0.46], **change_axis),
        "shapes": [
            _band(measure, width)
            for measure in _PANELS
            for width in sorted({getattr(one.bands, measure) for one in comparable})
        ],
    }
    return {"data": traces, "layout": layout}


def _band(measure: Measure, width: float) -> styles.Style:
    # The verdict weighs ratios, so the band reaches less far down than up.
    edges = {"yref": _PANELS[measure], "y0": 1 / (1 + width) - 1, "y1": width}
    legend = {"showlegend": True, "name": f"{measure} noise band, {100 * width:g}%"}
    return _BAND | edges | legend | {"fillcolor": "rgba(128, 132, 149, 0.22)"}


def _traces(comparison: Comparison, style: styles.Style) -> Iterator[styles.Style]:
    name, across = comparison.curve.label, interactivity(comparison.curve.scenario)
    for measure, panel in _PANELS.items():
        pairs = [pair for pair in comparison.pairs if across.value(pair.before) and pair.change(measure) is not None]
        if pairs:
            places = [(across.value(pair.before), pair.change(measure)) for pair in pairs]
            hover = [hover_text(name, ["Point"], [for_hardware(p.after.label, [comparison.curve])]) for p in pairs]
            marks = {"mode": "markers", "marker": style["marker"] | {"size": 10}, "hovertext": hover}
            yield _trace(name, places) | marks | {"yaxis": panel, "showlegend": measure == "throughput"}
    if comparison.estimated and (guess := comparison.estimate):
        name = f"{name}, estimate (band {guess.band:.0%})"
        look = {
            "mode": "lines+markers",
            "line": style["line"] | {"dash": "dot"},
            "marker": style["marker"] | {"size": 6},
        }
        yield _trace(name, guess.changes) | look | {"hovertext": hover_text(name, [], [])}


def _trace(name: str, places: Sequence[tuple[float | None, float | None]]) -> styles.Style:
    return {
        "type": "scatter",
        "name": styles.plotly_text(name),
        "x": [x for x, _ in places],
        "y": [y for _, y in places],
        "hovertemplate": "%{hovertext}<br>%{y:+.1%} at %{x:,.3~r} tok/s/user<extra></extra>",
        "cliponaxis": False,
    }
