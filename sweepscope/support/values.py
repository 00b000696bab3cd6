"""Reads numbers and switches as people write them."""

import math
from typing import Any

SWITCH_WORDS = {
    **dict.fromkeys(("true", "t", "yes", "y", "on", "1"), True),
    **dict.fromkeys(("false", "f", "no", "n", "off", "0"), False),
}


def as_integer(value: Any) -> int | None:
    """Read a count as the loaders upstream do: digit strings count, booleans do not."""
    if type(value) is int:
        return value
    number = as_number(value)
    return None if number is None else int(number)


def as_number(value: Any) -> float | None:
    if isinstance(value, bool) or not isinstance(value, int | float | str):
        return None
    try:
        number = float(value)
    except ValueError:
        return None
    return number if math.isfinite(number) and abs(number) < 1e18 else None


def as_switch(value: Any) -> bool | None:
    return SWITCH_WORDS.get(str(value).lower()) if isinstance(value, int | str) else None
