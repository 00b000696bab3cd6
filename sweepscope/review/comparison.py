"""The verdict on one curve."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, get_args

from sweepscope.records.model import Curve
from sweepscope.records.series import Series
from sweepscope.review.bands import Bands
from sweepscope.review.coverage import Coverage, coverage
from sweepscope.review.differences import Difference, differences
from sweepscope.review.estimate import Estimate, estimate, knots
from sweepscope.review.matching import (
    ENOUGH_POINTS,
    VOTING,
    Movement,
    Pair,
    lone_outliers,
    matched,
    median_change,
    movements,
)

# From what most needs a reviewer's eye to what least does.
Verdict = Literal["worse", "mixed", "not-comparable", "better", "new", "unchanged"]
VERDICTS: tuple[Verdict, ...] = get_args(Verdict)


@dataclass(frozen=True)
class Comparison:
    before: Series | None
    after: Series
    verdict: Verdict
    coverage: Coverage
    bands: Bands
    pairs: Sequence[Pair] = ()
    differences: Sequence[Difference] = ()
    movements: Sequence[Movement] = ()
    reruns: Sequence[Pair] = ()  # lone points far out of their band
    estimate: Estimate | None = None  # wherever the run has points that the baseline lacks
    estimated: bool = False  # too few points matched for a firm verdict
    change: float | None = None  # of throughput
    interactivity_change: float | None = None
    ttft_change: float | None = None
    ttft_flagged: bool = False

    @property
    def curve(self) -> Curve:
        return self.after.curve


def compare(before: Series | None, after: Series, bands: Bands, *, extends: bool = False) -> Comparison:
    covered = coverage(before, after, extends=extends)
    if before is None or not before.representatives:
        return Comparison(None, after, "new", covered, bands)
    pairs = matched(before, after)
    unjudged = Comparison(before, after, "not-comparable", covered, bands, pairs, differences(before, after, pairs))
    if any(difference.blocks_comparison for difference in unjudged.differences):
        return unjudged
    if not after.representatives:
        return replace(unjudged, verdict="worse")
    guess = estimate(knots(before), knots(after), bands.throughput) if covered.gained else None
    if pairs and guess and guess.left_out and len(guess.samples) < ENOUGH_POINTS:
        guess = None  # all that is left of it lies beside the matched points, which say it better
    loads = min(len({point.slot for point in side.representatives}) for side in (before, after))
    too_few = len(pairs) < ENOUGH_POINTS or 2 * len(pairs) < loads
    return _judged(replace(unjudged, estimate=guess, estimated=too_few)) if pairs or guess else unjudged


def _judged(comparison: Comparison) -> Comparison:
    pairs, bands = comparison.pairs, comparison.bands
    guess = comparison.estimate if comparison.estimated else None
    # Measured points keep their vote beside an estimate, unless there is only one.
    voting = () if guess and len(pairs) == 1 else pairs
    moved = [found for measure in VOTING for found in movements(voting, measure, getattr(bands, measure))]
    fell, rose = (any(sign * one.change > 0 for one in moved) or bool(guess and guess.moved(sign)) for sign in (-1, 1))
    return replace(
        comparison,
        verdict=_verdict(fell=fell, rose=rose),
        movements=moved,
        reruns=lone_outliers(pairs, bands, moved),
        change=guess.change if guess else median_change(pairs, "throughput"),
        interactivity_change=median_change(voting, "interactivity"),
        ttft_change=median_change(voting, "ttft"),
        ttft_flagged=any(found.whole_curve for found in movements(voting, "ttft", bands.ttft)),
    )


def _verdict(*, fell: bool, rose: bool) -> Verdict:
    if fell:
        return "mixed" if rose else "worse"
    return "better" if rose else "unchanged"
