"""The verdict on one curve."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, get_args

from sweepscope.records.model import Curve
from sweepscope.records.series import Series
from sweepscope.review.bands import TAILS, Bands
from sweepscope.review.coverage import Coverage, coverage
from sweepscope.review.differences import Difference, differences
from sweepscope.review.estimate import Estimate, estimate, frontiers
from sweepscope.review.matching import Pair, log_ratios, matched, median_change, median_margin, share
from sweepscope.review.movements import (
    ENOUGH_POINTS,
    VOTING,
    Movement,
    applied_band,
    deciding_change,
    lone_outliers,
    movements,
    queueing,
)

# From what most needs a reviewer's eye to what least does.
Verdict = Literal["worse", "mixed", "not-comparable", "better", "new", "unchanged"]
VERDICTS: tuple[Verdict, ...] = get_args(Verdict)
MOVED: tuple[Verdict, ...] = ("worse", "mixed", "better")


class Ground(NamedTuple):
    """A change that the verdict rests on, and the band that it was held against."""

    measure: str
    change: float
    band: float
    moved: bool
    whole_curve: bool = True
    estimate: bool = False


@dataclass(frozen=True)
class Comparison:
    before: Series | None
    after: Series
    verdict: Verdict
    coverage: Coverage
    bands: Bands  # as repeats widen them
    pairs: Sequence[Pair] = ()  # suspect ones too
    differences: Sequence[Difference] = ()
    grounds: Sequence[Ground] = ()
    movements: Sequence[Movement] = ()
    queueing: Movement | None = None
    tails: Sequence[Movement] = ()  # those that grew
    reruns: Sequence[Pair] = ()  # lone points far out of their band
    estimate: Estimate | None = None  # wherever the run has points that the baseline lacks
    estimated: bool = False  # too few points matched for a firm verdict
    change: float | None = None  # of throughput
    interactivity_change: float | None = None
    ttft_change: float | None = None
    ttft_flagged: bool = False
    newly_missing_slo: Sequence[Pair] = ()

    @property
    def curve(self) -> Curve:
        return self.after.curve

    @property
    def sound_pairs(self) -> list[Pair]:
        return [pair for pair in self.pairs if not pair.is_suspect]

    @property
    def has_other_workload(self) -> bool:
        return any(difference.blocks_comparison for difference in self.differences)

    @property
    def worst_change(self) -> float:
        """Gives the deepest fall that decided the verdict or, where nothing fell, the smallest rise."""
        return min((ground.change for ground in self.grounds if ground.moved), default=0)


def compare(before: Series | None, after: Series, bands: Bands, *, extends: bool = False) -> Comparison:
    """Judges a curve against its baseline. `extends` is for an append-only run, which replaces nothing."""
    covered = coverage(before, after, extends=extends)
    if before is None or not before.representatives:
        return Comparison(None, after, "new", covered, bands)
    pairs = matched(before, after, loosely=not extends)
    unjudged = Comparison(before, after, "not-comparable", covered, bands, pairs, differences(before, after, pairs))
    if unjudged.has_other_workload:
        return unjudged
    if not after.representatives:
        return replace(unjudged, verdict="worse")
    sound = unjudged.sound_pairs
    guess = estimate(*frontiers(before, after, pairs), _widened(bands, sound).throughput) if covered.gained else None
    if sound and guess and guess.left_out and len(guess.samples) < ENOUGH_POINTS:
        guess = None  # all that is left of it lies beside the matched points, which say it better
    if guess and guess.is_blind:
        guess = None
    loads = min(len({point.slot for point in side.representatives}) for side in (before, after))
    too_few = len(sound) < ENOUGH_POINTS or 2 * len(pairs) < loads
    return _judged(replace(unjudged, estimate=guess, estimated=too_few)) if sound or guess else unjudged


def _judged(comparison: Comparison) -> Comparison:
    pairs, bands = comparison.sound_pairs, comparison.bands
    guess = comparison.estimate if comparison.estimated else None
    # Measured points keep their vote beside an estimate, unless there is only one.
    voting = () if guess and len(pairs) == 1 else pairs
    moved = [found for measure in VOTING for found in movements(voting, measure, bands.of(measure))]
    grounds = [*(_estimated_grounds(guess) if guess else ()), *_measured_grounds(voting, bands, moved)]
    queue = queueing(voting, bands.interactivity)
    changes = [ground.change for ground in grounds if ground.moved]
    return replace(
        comparison,
        verdict=_verdict(fell=bool(queue) or any(one < 0 for one in changes), rose=any(one > 0 for one in changes)),
        bands=_widened(bands, voting),
        grounds=grounds,
        movements=moved,
        queueing=queue,
        tails=list(_grown_tails(pairs, bands)),
        reruns=lone_outliers(pairs, bands, moved),
        change=guess.change if guess else median_change(pairs, "throughput"),
        interactivity_change=median_change(voting, "interactivity"),
        ttft_change=median_change(voting, "ttft"),
        ttft_flagged=any(found.whole_curve for found in movements(voting, "ttft", bands.ttft)),
    )


def _measured_grounds(pairs: Sequence[Pair], bands: Bands, moved: Sequence[Movement]) -> Iterator[Ground]:
    for measure in VOTING:
        band = applied_band(pairs, measure, bands.of(measure))
        if own := [one for one in moved if one.measure == measure]:
            yield from (Ground(measure, one.change, band, True, one.whole_curve) for one in own)
        elif (change := deciding_change(pairs, measure)) is not None:
            yield Ground(measure, change, band, False)


def _estimated_grounds(guess: Estimate) -> list[Ground]:
    found = filter(None, map(guess.movement, (-1, 1)))
    moved = [Ground("throughput", change, guess.band, True, is_whole, True) for change, is_whole in found]
    return moved or [Ground("throughput", guess.change, guess.band_with_doubt, False, estimate=True)]


def _grown_tails(pairs: Sequence[Pair], bands: Bands) -> Iterator[Movement]:
    for name in TAILS:
        # Older agentic files end at P95.
        keys = (name, name.replace("p99", "p95"), name.replace("p99", "p90"))
        if key := next((key for key in keys if log_ratios(pairs, key)), None):
            yield from (one for one in movements(pairs, key, bands.of(name)) if one.change > 0)


def _widened(bands: Bands, pairs: Sequence[Pair]) -> Bands:
    if not any(pair.scatter for pair in pairs):
        return bands
    margins = {name: share(median_margin(pairs, name) or 0) for name in (*VOTING, "ttft", *TAILS)}
    return bands.updated({name: margin for name, margin in margins.items() if margin > bands.of(name)})


def _verdict(*, fell: bool, rose: bool) -> Verdict:
    if fell:
        return "mixed" if rose else "worse"
    return "better" if rose else "unchanged"
