"""A review in plain sentences. The terminal, Markdown, the app and the site all say it in these words."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from sweepscope.publish.text.numbers import change, figure
from sweepscope.publish.text.wording import for_hardware
from sweepscope.records.metrics import default_statistic
from sweepscope.records.model import Point
from sweepscope.review.audit import Audit, Check
from sweepscope.review.comparison import VERDICTS, Comparison
from sweepscope.review.coverage import Span
from sweepscope.review.evals import EvalComparison, standard_error
from sweepscope.review.matching import Movement, Pair
from sweepscope.review.review import Review
from sweepscope.support.severity import Severity
from sweepscope.support.terminal import plural

Tone = Literal["bad", "caution", "good", "plain"]
TONES: dict[str, Tone] = {
    "worse": "bad",
    "mixed": "caution",
    "not-comparable": "caution",
    "better": "good",
    "new": "plain",
    "unchanged": "plain",
}
SEVERITY_TONES: dict[str, Tone] = {"error": "bad", "warning": "caution", "note": "plain"}
_POINTS_NAMED = 6


class Line(NamedTuple):
    tone: Tone
    text: str


class Table(NamedTuple):
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    numeric: Sequence[int] = ()


def headline(review: Review) -> Line:
    if review.verdict is None:
        if review.evals:
            tone = _evals_line(review.evals).tone
            return Line(tone, f"Only evals{', and some are too low' if tone == 'bad' else ''}: the run has no curves")
        return Line("bad", "No results")
    counts = ", ".join(f"{review.counts[verdict]} {verdict}" for verdict in VERDICTS if review.counts[verdict])
    baseline = f"run {', '.join(review.against)}" if review.against else "the official curves"
    rough = " (an estimate)" if all(comparison.estimated for comparison in review.curves) else ""
    text = f"{review.verdict.capitalize()}{rough} against {baseline}"
    return Line(
        TONES[review.verdict], text + (f": of {len(review.curves)} curves, {counts}" if len(review.curves) > 1 else "")
    )


def summary(review: Review) -> list[Line]:
    """What stands directly under the headline: coverage, audit and evals."""
    lines = []
    if narrowed := [comparison for comparison in review.curves if comparison.coverage.lost]:
        before = sum(comparison.coverage.points_before for comparison in narrowed)
        after = sum(comparison.coverage.points_after for comparison in narrowed)
        text = f"{plural(review.lost_points, 'point')} lost on {plural(len(narrowed), 'curve')}"
        lines.append(Line("bad", f"Lost coverage: {text}; {after:,} would replace {before:,}"))
    if review.newly_failing:
        lines.append(Line("bad", f"Newly failing: {plural(review.newly_failing, 'point')}"))
    lines += [audit_line(one, named=len(review.audits) > 1) for one in review.audits]
    if review.evals:
        lines.append(_evals_line(review.evals))
    return lines


def audit_line(audit: Audit, *, named: bool = False) -> Line:
    errors, warnings = audit.count(Severity.ERROR), audit.count(Severity.WARNING)
    skipped = sum(check.status == "not checked" for check in audit.checks)
    parts = [plural(errors, "error") if errors else "no errors", *([plural(warnings, "warning")] if warnings else [])]
    text = f"Audit{f' of {audit.run}' if named else ''}: {', '.join(parts)}"
    tone: Tone = "bad" if errors else "caution" if warnings else "good"
    return Line(tone, text + (f"; {skipped} of {len(audit.checks)} rules not checked" if skipped else ""))


def check_status(check: Check) -> str:
    if check.status == "not checked":
        return f"not checked: needs {check.rule.needs}"
    lacking = f", {check.not_checked:,} not checked" if check.not_checked else ""
    return f"{check.status} ({check.checked:,} checked{lacking})"


def _evals_line(evals: Sequence[EvalComparison]) -> Line:
    counts = {
        "below the pass mark": sum(one.pass_status == "fail" for one in evals),
        "below the pass mark within standard error": sum(one.pass_status == "borderline" for one in evals),
        "worse than the baseline": sum(one.verdict == "worse" for one in evals),
    }
    problems = [f"{count} {what}" for what, count in counts.items() if count]
    if problems:
        tone: Tone = "bad" if any(one.is_bad for one in evals) else "caution"
        return Line(tone, f"Evals: of {len(evals)}, {', '.join(problems)}")
    passed = sum(one.pass_status == "pass" for one in evals)
    unmarked = f", {len(evals) - passed} without a pass mark" if passed < len(evals) else ""
    return Line("good" if passed else "plain", f"Evals: {passed} pass{unmarked}")


def verdict_word(comparison: Comparison) -> str:
    if comparison.estimated:
        return f"{comparison.verdict} (estimate)"
    is_partial = comparison.movements and not any(movement.whole_curve for movement in comparison.movements)
    return comparison.verdict + (" (in part)" if is_partial else "")


def largest_change(comparison: Comparison) -> Line | None:
    """One line for a curve that moved: the figure that its verdict most rests on."""
    guess = comparison.estimate if comparison.estimated else None
    moves = {
        one.change: f"{one.measure} {change(one.change)}" + ("" if one.whole_curve else " over part of the range")
        for one in comparison.movements
    }
    for sign, extreme in ((-1, min), (1, max)):
        if guess and guess.moved(sign):
            is_whole = sign * guess.change > guess.band
            size = guess.change if is_whole else extreme(share for _, share in guess.changes)
            moves[size] = f"throughput {'about' if is_whole else 'up to'} {change(size)} at equal interactivity"
    falls, rises = [size for size in moves if size < 0], [size for size in moves if size > 0]
    shown = [moves[max(sizes, key=abs)] for sizes in (falls, rises) if sizes]
    return Line(TONES[comparison.verdict], f"{comparison.curve.title}: {', but '.join(shown)}") if shown else None


def explanation(comparison: Comparison) -> list[Line]:
    """Everything about one curve that its row in the table does not say."""
    lines = [*_coverage(comparison), *_grounds(comparison)]
    for difference in comparison.differences:
        text = f"{difference.name}: {difference.before} -> {difference.after}"
        blocks = difference.blocks_comparison
        lines.append(
            Line("caution", f"Not comparable, the workload has another {text}")
            if blocks
            else Line("plain", f"Changed {text}")
        )
    return [Line(tone, for_hardware(text, [comparison.curve])) for tone, text in lines]


def _coverage(comparison: Comparison) -> Iterator[Line]:
    coverage = comparison.coverage
    if coverage.lost:
        sizes = f"{len(coverage.lost)} of {plural(coverage.points_before, 'point')}"
        yield Line("bad", f"Loses {sizes} ({_points(coverage.lost)}) and would have {coverage.points_after}")
    if coverage.range_lost:
        yield Line("bad", f"No longer reaches {_spans(coverage.range_lost)}")
    for point in coverage.newly_failing:
        yield Line("bad", f"Newly fails: {point.label} ({point.status_reason})")
    if coverage.gained and comparison.before:
        reach = f", reaching {_spans(coverage.range_gained)}" if coverage.range_gained else ""
        yield Line("plain", f"Gains {plural(len(coverage.gained), 'point')}{reach}: {_points(coverage.gained)}")


def _grounds(comparison: Comparison) -> Iterator[Line]:
    for movement in comparison.movements:
        if not movement.whole_curve or (comparison.estimated and comparison.estimate):
            yield Line("bad" if movement.change < 0 else "good", _stretch(movement))
    if guess := comparison.estimate:
        low, high = (change(extreme(share for _, share in guess.changes)) for extreme in (min, max))
        where = f"over {_spans([guess.shared_range])} ({low} to {high}; band {guess.band:.0%})"
        if guess.left_out:
            places = len(guess.samples) + guess.left_out
            where += f", without {guess.left_out} of {places} places where the points are too far apart"
        yield Line("plain", f"Estimate: throughput at equal interactivity {change(guess.change)} {where}")
    elif comparison.estimated:
        yield Line("caution", f"Rests on only {plural(len(comparison.pairs), 'matched point')}")
    if not comparison.after.representatives:
        yield Line("bad", "Every point failed")
    elif comparison.verdict == "not-comparable" and not any(one.blocks_comparison for one in comparison.differences):
        yield Line("caution", "Not comparable: no point matches, and the curves share no interactivity")
    if comparison.ttft_flagged:
        tone: Tone = "caution" if (comparison.ttft_change or 0) > 0 else "plain"
        yield Line(tone, f"TTFT {change(comparison.ttft_change)}, beyond its band; it does not vote")
    for pair in comparison.reruns:
        changes = (
            f"throughput {change(pair.change('throughput'))}, interactivity {change(pair.change('interactivity'))}"
        )
        yield Line("caution", f"Worth a rerun: {pair.after.label} ({changes})")


def _stretch(movement: Movement) -> str:
    points = _points([pair.after for pair in movement.pairs])
    return f"{movement.measure.capitalize()} {change(movement.change)} over part of the range: {points}"


def _points(points: Sequence[Point]) -> str:
    loads: dict[str, list[str]] = {}
    for point in sorted(
        points, key=lambda point: (point.deployment.gpus, point.concurrency or 0, point.request_rate or 0)
    ):
        known = loads.setdefault(point.configuration, [])
        known.append(point.load.removeprefix("concurrency ") if known else point.load)
    named = [f"{label} at {', '.join(values)}" for label, values in loads.items()]
    more = len(named) - _POINTS_NAMED
    return "; ".join(named[:_POINTS_NAMED]) + (f"; and {plural(more, 'more deployment')}" if more > 0 else "")


def _spans(spans: Sequence[Span]) -> str:
    return (
        " and ".join(figure(low) if low == high else f"{figure(low)} to {figure(high)}" for low, high in spans)
        + " tok/s/user"
    )


def curves_table(review: Review) -> Table:
    rows = [
        [
            one.curve.title,
            verdict_word(one),
            ("est. " if one.estimated and one.estimate else "") + change(one.change),
            change(one.interactivity_change),
            change(one.ttft_change),
            *(str(len(points)) for points in (one.pairs, one.coverage.lost, one.coverage.gained)),
        ]
        for one in review.curves
    ]
    return Table(
        ["Curve", "Verdict", "Throughput", "Interactivity", "TTFT", "Matched", "Lost", "Gained"], rows, range(2, 8)
    )


def pairs_table(comparison: Comparison) -> Table:
    def cells(pair: Pair) -> Iterator[str]:
        yield from (
            for_hardware(pair.after.configuration, [comparison.curve]) + _against_variant(pair),
            pair.after.load.removeprefix("concurrency "),
        )
        for measure in ("throughput", "interactivity", "ttft"):
            before, after = (figure(point.metrics.get(pair.key(measure))) for point in (pair.before, pair.after))
            yield from (f"{before} -> {after}", change(pair.change(measure)))

    throughput = for_hardware("tok/s/GPU", [comparison.curve])
    statistic = default_statistic(comparison.curve.scenario).capitalize()
    headings = ["Topology", "Load", throughput, "Throughput", f"{statistic} tok/s/user", "Interactivity"]
    headings += [f"{statistic} TTFT, s", "TTFT"]
    return Table(headings, [list(cells(pair)) for pair in comparison.pairs], range(1, 8))


def _against_variant(pair: Pair) -> str:
    return f" against [{pair.before.variant}]" if pair.before.variant not in (None, pair.after.variant) else ""


def evals_table(review: Review) -> Table:
    is_of_several_days = len({one.result.date for one in review.evals}) > 1

    def cells(one: EvalComparison) -> list[str]:
        result, error = one.result, standard_error(one.result)
        load = result.concurrency and f"concurrency {result.concurrency}"
        details = (result.deployment and result.deployment.label, load, is_of_several_days and result.date)
        setup = ", ".join(map(str, filter(None, (result.curve.title, *details))))
        score = f"{result.score:.3f}" + (f" ± {error:.3f}" if error else "")
        baseline, mark = ("-" if value is None else f"{value:.3f}" for value in (one.baseline, one.mark))
        return [setup, result.task, score, baseline, mark, one.pass_status, one.verdict]

    headings = ["Setup", "Task", "Score", "Baseline", "Pass mark", "Result", "Change"]
    return Table(headings, [cells(one) for one in review.evals], range(2, 5))
