"""Numbers as people read them."""

from math import floor, log10

MISSING = "-"


def figure(value: float | None) -> str:
    """Three significant digits or the whole part, whichever is longer, and never an exponent."""
    if value is None:
        return MISSING
    return f"{value:,.{max(0, 2 - floor(log10(abs(value))))}f}" if value else "0"


def change(share: float | None) -> str:
    return MISSING if share is None else f"{share:+z.1%}"
