"""Matched points of two versions of a curve, and whether they moved by more than noise."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from math import expm1, log, log1p
from statistics import median
from typing import Literal

from sweepscope.records.metrics import THROUGHPUT, default_statistic
from sweepscope.records.model import Point
from sweepscope.records.pairing import paired
from sweepscope.records.series import Series
from sweepscope.review.bands import Bands

Measure = Literal["throughput", "interactivity", "ttft"]
VOTING: tuple[Measure, ...] = ("throughput", "interactivity")

ENOUGH_POINTS = 3
# The fewer the points, the further each must be out, in bands.
FAR_OUT = 4
_STRETCHES = {3: 2, 2: FAR_OUT}
_TOO_FEW_FOR_A_MEDIAN = {2: 2, 1: FAR_OUT}


@dataclass(frozen=True, eq=False)
class Pair:
    before: Point
    after: Point

    def key(self, measure: Measure) -> str:
        if measure == "throughput":
            return THROUGHPUT
        return f"{default_statistic(self.after.curve.scenario)}_{'ttft' if measure == 'ttft' else 'intvty'}"

    def log_ratio(self, measure: Measure) -> float | None:
        before, after = self.before.metrics.get(self.key(measure)), self.after.metrics.get(self.key(measure))
        return log(after) - log(before) if before and after else None

    def change(self, measure: Measure) -> float | None:
        ratio = self.log_ratio(measure)
        return None if ratio is None else share(ratio)


@dataclass(frozen=True)
class Movement:
    """Points that moved together by more than noise: the whole curve, or a stretch of neighbouring loads."""

    measure: Measure
    pairs: Sequence[Pair]
    change: float
    whole_curve: bool


def share(log_ratio: float) -> float:
    return expm1(min(log_ratio, 700))  # any larger and it overflows


def matched(before: Series, after: Series) -> list[Pair]:
    """Pairs the standing points of two versions of a curve, in order of load."""
    pairs = [Pair(old, new) for old, new in paired(before.representatives, after.representatives)]
    return sorted(
        pairs, key=lambda pair: (pair.after.concurrency or 0, pair.after.request_rate or 0, pair.after.deployment.label)
    )


def median_change(pairs: Iterable[Pair], measure: Measure) -> float | None:
    ratios = _log_ratios(pairs, measure)
    return share(median(ratios.values())) if ratios else None


def movements(pairs: Sequence[Pair], measure: Measure, band: float) -> list[Movement]:
    ratios = _log_ratios(pairs, measure)
    found = []
    for sign in (-1, 1) if ratios else ():
        distances = {pair: sign * ratio / log1p(band) for pair, ratio in ratios.items()}
        if len(ratios) >= ENOUGH_POINTS:
            whole_curve = median(distances.values()) > 1
        else:
            whole_curve = min(distances.values()) > _TOO_FEW_FOR_A_MEDIAN[len(ratios)]
        if moved := list(ratios) if whole_curve else _stretches(distances):
            found.append(Movement(measure, moved, share(median(ratios[pair] for pair in moved)), whole_curve))
    return found


def lone_outliers(pairs: Sequence[Pair], bands: Bands, moved: Sequence[Movement]) -> list[Pair]:
    """The points that are far out of a band, unless that is part of a movement of the curve."""
    together = {(pair, found.measure, found.change > 0) for found in moved for pair in found.pairs if len(pairs) > 1}
    far_out = {
        (pair, measure, ratio > 0)
        for measure in VOTING
        for pair, ratio in _log_ratios(pairs, measure).items()
        if abs(ratio) > FAR_OUT * log1p(getattr(bands, measure))
    }
    lone = {pair for pair, _, _ in far_out} - {pair for pair, _, _ in far_out & together}
    return [pair for pair in pairs if pair in lone]


def _log_ratios(pairs: Iterable[Pair], measure: Measure) -> dict[Pair, float]:
    return {pair: ratio for pair in pairs if (ratio := pair.log_ratio(measure)) is not None}


def _stretches(distances: dict[Pair, float]) -> list[Pair]:
    """Neighbouring loads, of one deployment or of the whole curve, that are all well out of the band."""
    by_deployment = defaultdict(list)
    for pair in distances:
        by_deployment[pair.after.deployment].append(pair)
    inside: set[Pair] = set()
    for sequence in (list(distances), *by_deployment.values()):
        for length, bands in _STRETCHES.items():
            for window in _windows(sequence, length):
                if all(distances[pair] > bands for pair in window):
                    inside.update(window)
    return [pair for pair in distances if pair in inside]


def _windows(pairs: Sequence[Pair], length: int) -> Iterator[Sequence[Pair]]:
    return (pairs[start : start + length] for start in range(len(pairs) - length + 1))
