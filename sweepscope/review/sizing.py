"""Buying and sizing: the best deployment of each hardware, how they compare, and the GPUs that a demand takes."""

from collections import defaultdict
from collections.abc import Iterable
from math import ceil
from typing import NamedTuple

from sweepscope.catalog.hardware import HardwareTable
from sweepscope.records.metrics import THROUGHPUT, Metric
from sweepscope.records.model import Point


class Best(NamedTuple):
    point: Point
    cost_ratio: float | None  # to the cheapest hardware; None without a price
    throughput_ratio: float  # per GPU, to the slowest hardware


class Fleet(NamedTuple):
    replicas: int
    gpus_needed: int


def best_by_hardware(cheapest_first: Iterable[Point], cost: Metric, hardware: HardwareTable) -> list[Best]:
    """Picks each hardware's first point, and compares those of one model and scenario."""
    charts: dict[tuple[str, str], dict[str, Point]] = defaultdict(dict)
    for point in cheapest_first:
        charts[point.curve.model, point.curve.scenario].setdefault(point.curve.hardware, point)
    best = []
    for _, by_hardware in sorted(charts.items()):
        points = list(by_hardware.values())
        prices = [cost.value(point, hardware) for point in points]
        lowest, slowest = min(filter(None, prices), default=1), min(point.metrics[THROUGHPUT] for point in points)
        for point, price in zip(points, prices, strict=True):
            best.append(Best(point, price / lowest if price else None, point.metrics[THROUGHPUT] / slowest))
    return best


def fleet_for(point: Point, tokens_per_second: float) -> Fleet:
    """Counts the whole copies of the point's deployment that serve so many input and output tokens."""
    replicas = ceil(tokens_per_second / (point.metrics[THROUGHPUT] * point.deployment.gpus))
    return Fleet(replicas, replicas * point.deployment.gpus)
