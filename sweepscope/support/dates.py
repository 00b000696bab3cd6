"""Dates as files and people spell them."""

from contextlib import suppress
from datetime import UTC, date, datetime
from functools import lru_cache

from dateutil import parser


@lru_cache(maxsize=4096)
def parse_date(text: str) -> date:
    """Raises ValueError for anything but one certain day."""
    with suppress(ValueError):
        return datetime.fromisoformat(text.strip()).date()
    # Parsed under two sets of assumptions, an incomplete or ambiguous date gives two answers.
    may_start_with_day = not text.strip()[:4].isdigit()
    try:
        month_first = parser.parse(text, default=datetime(2001, 1, 1), ignoretz=True).date()
        day_first = parser.parse(text, default=datetime(2002, 3, 3), ignoretz=True, dayfirst=may_start_with_day).date()
    except (ValueError, OverflowError):
        raise ValueError(f"{text!r} is not a date; write it as YYYY-MM-DD") from None
    if month_first != day_first:
        raise ValueError(f"the date {text!r} can be read in more than one way; write it as YYYY-MM-DD")
    return month_first


def now() -> datetime:
    return datetime.now(UTC).replace(microsecond=0)
