"""Reads the metrics among the fields of a row."""

from functools import lru_cache

from sweepscope.records.metrics import split_statistic
from sweepscope.support.json_rows import Row, number


def numbers(row: Row, keys: dict[str, str]) -> dict[str, float]:
    """The numbers that the row has, renamed by `keys`, which maps its spelling to ours."""
    found = {ours: value if type(value := row.get(key)) is float else number(row, key) for key, ours in keys.items()}
    return {key: value for key, value in found.items() if value is not None}


@lru_cache(maxsize=256)
def statistic_keys(keys: tuple[str, ...]) -> dict[str, str]:
    """Those of `keys` that are statistics in the metric table, each with its spelling there."""
    return {key: "_".join(parts) for key in keys if (parts := split_statistic(key))}
