"""A review as the script shows it: a card, the detail under the chart, and the points to tie together."""

from collections import defaultdict
from collections.abc import Sequence

from sweepscope.archive.ledger import Ledger
from sweepscope.publish.text.comment import opening_words
from sweepscope.publish.text.links import baseline_ids
from sweepscope.publish.text.numbers import change
from sweepscope.publish.text.review_words import verdict_word
from sweepscope.publish.viewer.fragments import card_html, deltas_html, review_html
from sweepscope.publish.viewer.lines import curve_id, packed_line, point_id
from sweepscope.publish.viewer.subjects import ChartKey, Data
from sweepscope.records.metrics import interactivity
from sweepscope.review.comparison import Comparison
from sweepscope.review.review import Review

_MOVED = ("worse", "mixed", "better")


def packed_verdict(review: Review, ledger: Ledger) -> Data:
    # A run that stands in for the official curves brings its own lines.
    baselines = [] if review.against else [one.before for one in review.curves if one.before]
    return {
        "baseline": baseline_ids(review)[review.run_ids[0]],
        "said": opening_words(review),
        "card": card_html(review, ledger),
        "details": review_html(review),
        "charts": [_chart(key, comparisons) for key, comparisons in _by_chart(review).items()],
        "comparisons": [_comparison(one) for one in review.curves],
        "lines": [packed_line(series) for series in baselines],
    }


def _by_chart(review: Review) -> dict[ChartKey, list[Comparison]]:
    """Groups the comparisons, from the chart that moved most."""
    charts = defaultdict(list)
    for comparison in sorted(review.curves, key=_movement, reverse=True):
        charts[ChartKey.of(comparison.curve)].append(comparison)
    return charts


def _movement(comparison: Comparison) -> tuple[bool, bool, float]:
    has_moved = comparison.verdict in _MOVED
    sizes = [comparison.change, comparison.interactivity_change, *(one.change for one in comparison.movements)]
    return has_moved, not has_moved and bool(comparison.coverage.lost), max(abs(size or 0) for size in sizes)


def _chart(key: ChartKey, comparisons: Sequence[Comparison]) -> Data:
    verdicts = ", ".join(dict.fromkeys(one.verdict for one in comparisons))
    return {"subject": key.id, "verdicts": verdicts, "deltas": deltas_html(comparisons)}


def _comparison(comparison: Comparison) -> Data:
    curve, across = comparison.curve, interactivity(comparison.curve.scenario)
    pairs = [
        {
            "before": point_id(pair.before),
            "after": point_id(pair.after),
            "label": pair.after.label,
            "load": pair.after.load,
            "change": change(pair.change("throughput")),
            "at": _rounded(across.value(pair.before)),
            "throughput": _rounded(pair.change("throughput")),
            "interactivity": _rounded(pair.change("interactivity")),
        }
        for pair in comparison.pairs
    ]
    size = "" if comparison.change is None else f", throughput {change(comparison.change)}"
    return {
        "curve": curve_id(curve),
        "subject": ChartKey.of(curve).id,
        "label": curve.label,
        "comparable": comparison.verdict != "not-comparable",
        "outcome": verdict_word(comparison) + size,
        "bands": {"throughput": comparison.bands.throughput, "interactivity": comparison.bands.interactivity},
        "pairs": pairs,
        "estimate": comparison.estimate.changes if comparison.estimated and comparison.estimate else [],
    }


def _rounded(value: float | None) -> float | None:
    """Keeps the digits that a plot can show."""
    return value and round(value, 7)
