"""A point's requests for the terminal and as JSON: their distributions and their timeline."""

from collections.abc import Iterator, Sequence
from typing import Any

from sweepscope.publish.text.numbers import figure
from sweepscope.records.details import Request
from sweepscope.records.metrics import FAMILIES
from sweepscope.review.requests import Distribution, Slice, distributions, timeline
from sweepscope.support.terminal import aligned

_BARS = " ▁▂▃▄▅▆▇█"


def requests_json(requests: Sequence[Request]) -> dict[str, Any] | None:
    if not requests:
        return None
    return {
        "distributions": [one._asdict() for one in distributions(requests)],
        "timeline": [one._asdict() for one in timeline(requests)],
    }


def requests_text(requests: Sequence[Request]) -> Iterator[str]:
    if found := distributions(requests):
        headings = ["Per request", "count", *found[0].statistics, "from min to max"]
        yield aligned(headings, map(_distribution_cells, found), range(1, len(headings) - 1))
    if slices := timeline(requests):
        headings = ["Seconds", "started", "completed", "failed", "in flight", "output tok/s", "median TTFT, s"]
        yield aligned(headings, map(_slice_cells, slices), range(len(headings)))
    else:
        yield "No timeline: these records have no start times."


def _distribution_cells(one: Distribution) -> list[str]:
    family, tallest = FAMILIES[one.field], max(one.counts)
    # Rounding up keeps a single late request visible.
    bars = "".join(_BARS[-(-count * (len(_BARS) - 1) // tallest)] for count in one.counts)
    shape = f"|{bars}|" + (" log scale" if one.is_logarithmic else "")
    return [f"{family.label}, {family.unit}", f"{sum(one.counts):,}", *map(figure, one.statistics.values()), shape]


def _slice_cells(one: Slice) -> list[str]:
    counts = (f"{count:,}" for count in (one.started, one.completed, one.failed))
    figures = map(figure, (one.in_flight, one.output_throughput, one.median_ttft))
    return [f"{figure(one.start)} to {figure(one.end)}", *counts, *figures]
