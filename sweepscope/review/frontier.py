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
    """Places the series' representatives that have both metrics, in order of x."""
    values = ((point, x.value(point, hardware), y.value(point, hardware)) for point in series.representatives)
    drawn = [(point, across, up) for point, across, up in values if across is not None and up is not None]
    x_sign, y_sign = (1 if metric.higher_is_better else -1 for metric in (x, y))
    winners = {id(point) for point, _, _ in undominated(drawn, lambda item: (x_sign * item[1], y_sign * item[2]))}
    placed = [Placed(point, across, up, id(point) in winners) for point, across, up in drawn]
    return sorted(placed, key=lambda item: (item.x, item.y))


def behind_suspects(series: Series, x: Metric, y: Metric, hardware: HardwareTable | None = None) -> list[Point]:
    """Finds the sound points that only suspect ones keep off the frontier."""
    if not any(point.suspect for point in series.representatives):
        return []
    shown = {item.point.identity for item in frontier(series, x, y, hardware)}
    sound = frontier(series.where(lambda point: not point.suspect), x, y, hardware)
    return [item.point for item in sound if item.point.identity not in shown]


def frontier(series: Series, x: Metric, y: Metric, hardware: HardwareTable | None = None) -> list[Placed]:
    return [placed for placed in place(series, x, y, hardware) if placed.on_frontier]
