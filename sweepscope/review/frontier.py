"""The Pareto frontier."""

from collections.abc import Callable, Iterable
from itertools import groupby
from math import inf
from typing import NamedTuple, TypeVar

from sweepscope.catalog.hardware import HardwareTable
from sweepscope.records.metrics import Metric
from sweepscope.records.model import Point
from sweepscope.records.series import Series

T = TypeVar("T")


class Placed(NamedTuple):
    point: Point
    x: float
    y: float
    on_frontier: bool


def undominated(items: Iterable[T], merit: Callable[[T], tuple[float, float]]) -> list[T]:
    """The items that no other equals or beats in both merits while beating in one. Exact duplicates all stay."""
    kept: list[T] = []
    best_second = -inf
    for (_, second), equals in groupby(sorted(items, key=merit, reverse=True), key=merit):
        if second > best_second:
            best_second = second
            kept += equals
    return kept


def place(series: Series, x: Metric, y: Metric, hardware: HardwareTable | None = None) -> list[Placed]:
    """Places the series' representatives that have both metrics, in order of x.

    A suspect point may be on the frontier, but pushes no sound one off it.
    """
    values = ((point, x.value(point, hardware), y.value(point, hardware)) for point in series.representatives)
    drawn = [(point, across, up) for point, across, up in values if across is not None and up is not None]
    x_sign, y_sign = (1 if metric.higher_is_better else -1 for metric in (x, y))
    sound = [item for item in drawn if not item[0].suspect]
    winners = {
        id(point)
        for rivals in ((drawn, sound) if len(sound) < len(drawn) else (drawn,))
        for point, _, _ in undominated(rivals, lambda item: (x_sign * item[1], y_sign * item[2]))
    }
    placed = [Placed(point, across, up, id(point) in winners) for point, across, up in drawn]
    return sorted(placed, key=lambda item: (item.x, item.y))


def frontier(series: Series, x: Metric, y: Metric, hardware: HardwareTable | None = None) -> list[Placed]:
    return [placed for placed in place(series, x, y, hardware) if placed.on_frontier]
