"""Numbers as people read them."""

from math import floor, log10

from sweepscope.records.metrics import SHARE, Metric

MISSING = "-"


def figure(value: float | None) -> str:
    """Three significant digits or the whole part, whichever is longer, and never an exponent."""
    if value is None:
        return MISSING
    return f"{value:,.{max(0, 2 - floor(log10(abs(value))))}f}" if value else "0"


def measured(value: float | None, metric: Metric) -> str:
    """Gives a metric's figure, and a share as a percentage."""
    return f"{value:.1%}" if value is not None and metric.unit == SHARE else figure(value)


def change(share: float | None) -> str:
    return MISSING if share is None else f"{share:+z.1%}"
