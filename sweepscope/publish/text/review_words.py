"""A review in plain sentences. The terminal, Markdown, the app and the site all say it in these words."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from sweepscope.publish.text import why_words
from sweepscope.publish.text.audit_words import audit_sentence, remedy_sentence
from sweepscope.publish.text.numbers import MISSING, change, figure, measured
from sweepscope.publish.text.point_words import points_text, suspect_text
from sweepscope.records.metrics import Metric, default_statistic, metric
from sweepscope.records.series import Series
from sweepscope.review.audit import Audit, Check
from sweepscope.review.audit.run_rules import commits_of
from sweepscope.review.comparison import MOVED, VERDICTS, Comparison, Ground
from sweepscope.review.coverage import Span
from sweepscope.review.estimate import knots
from sweepscope.review.evals import EvalComparison, standard_error
from sweepscope.review.matching import Pair, interval, median_change
from sweepscope.review.movements import VOTING, Movement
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
_MOST_NAMED = 2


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
    rough = " (an estimate)" if all(comparison.estimated for comparison in review.curves) else ""
    text = f"{review.verdict.capitalize()}{rough} against {baseline_text(review)}"
    if len(review.curves) > 1:
        text += f": of {len(review.curves)} curves, {counts}"
    doubts = {
        "tail latency grew": any(one.tails for one in review.curves),
        "some points need a rerun": review.far_out or review.suspects,
    }
    tone = TONES[review.verdict]
    if tone in ("good", "plain") and any(doubts.values()):
        return Line("caution", f"{text}, but {' and '.join(doubt for doubt, holds in doubts.items() if holds)}")
    return Line(tone, text)


def baseline_text(review: Review) -> str:
    """Names the runs and dates that the review is against."""
    baselines = [one.before for one in review.curves if one.before]
    if review.against:
        return _origin(review.against, baselines)
    official = f"the official curves of {review.as_of}" if review.as_of else "the official curves"
    return f"{official} ({_origin(sorted({one.run for one in baselines}), baselines)})" if baselines else official


def _origin(run_ids: Sequence[str], series: Iterable[Series]) -> str:
    dates = sorted({one.date for one in series if one.date})
    if len(run_ids) > _MOST_NAMED:
        runs = plural(len(run_ids), "run")
    else:
        runs = f"{'runs' if len(run_ids) > 1 else 'run'} {' and '.join(run_ids)}"
    return f"{runs} of {' to '.join(map(str, sorted({dates[0], dates[-1]})))}" if dates else runs


def summary(review: Review) -> list[Line]:
    """Gives what stands directly under the headline: coverage, doubts about the verdict, audit and evals."""
    lines = []
    if narrowed := [comparison for comparison in review.curves if comparison.coverage.lost]:
        before = sum(comparison.coverage.points_before for comparison in narrowed)
        after = sum(comparison.coverage.points_after for comparison in narrowed)
        text = f"{plural(review.lost_points, 'point')} lost on {plural(len(narrowed), 'curve')}"
        lines.append(Line("bad", f"Lost coverage: {text}; {after:,} would replace {before:,}"))
    if review.newly_failing:
        lines.append(Line("bad", f"Newly failing: {plural(review.newly_failing, 'point')}"))
    if review.objectives:
        lines.append(_objectives_line(review))
    lines += [Line("caution", text) for text in _doubts(review)]
    if review.left_out:
        lines.append(Line("plain", f"The filters leave out {plural(review.left_out, 'curve')} of the run"))
    lines += [audit_line(one, named=len(review.audits) > 1) for one in review.audits]
    if review.evals:
        lines.append(_evals_line(review.evals))
    return lines


def _objectives_line(review: Review) -> Line:
    missing = sum(len(one.newly_missing_slo) for one in review.curves)
    examined = plural(sum(len(one.sound_pairs) for one in review.curves), "matched point")
    objectives = ", ".join(map(str, review.objectives))
    return Line("bad" if missing else "plain", f"Of {examined}, {missing or 'none'} stopped meeting {objectives}")


def _doubts(review: Review) -> Iterator[str]:
    if queued := sum(bool(one.queueing) for one in review.curves):
        yield f"Queueing on {plural(queued, 'curve')}: tokens come faster only because TTFT grew"
    if tails := [tail for one in review.curves for tail in one.tails]:
        curves, most = sum(bool(one.tails) for one in review.curves), max(tails, key=lambda tail: tail.change)
        yield f"Tail latency grew on {plural(curves, 'curve')}, at most {_tail(most)}"
    if review.far_out:
        yield f"Worth a rerun: {plural(review.far_out, 'point')} far out of the band"
    theirs = [pair.before for one in review.curves for pair in one.pairs if pair.before.suspect]
    for whose, points in (("the run", review.suspects), ("the baseline", theirs)):
        if points:
            rules = ", ".join(dict.fromkeys(one.rule for point in points for one in point.suspect))
            yield f"Left out of the verdict: {plural(len(points), 'suspect point')} of {whose} ({rules})"
    if len(commits := commits_of(review.runs)) > 1:
        yield f"Stitched from {len(commits)} commits, so no one commit gave these results"
    if not review.against and not review.as_of:
        later = [one for one in review.curves if _has_later_baseline(one)]
        if later:
            day = min(one.after.date for one in later if one.after.date)
            yield f"The baseline of {plural(len(later), 'curve')} is newer than the run; --as-of {day} looks back"


def _has_later_baseline(comparison: Comparison) -> bool:
    before, after = comparison.before and comparison.before.date, comparison.after.date
    return bool(before and after and before > after)


def audit_line(audit: Audit, *, named: bool = False) -> Line:
    """Sums an audit up. It is green only where most of its rules could look."""
    if not audit.is_clean:
        tone: Tone = "bad"
    elif audit.count(Severity.WARNING):
        tone = "caution"
    else:
        tone = "plain" if audit.is_thin else "good"
    return Line(tone, audit_sentence(audit, named=named))


def remedy_lines(audits: Iterable[Audit]) -> list[Line]:
    """Says what would let more rules run, where most could not."""
    sentences = dict.fromkeys(remedy_sentence(audit) for audit in audits if audit.is_thin)
    return [Line("plain", sentence) for sentence in sentences if sentence]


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
    moved = [ground for ground in comparison.grounds if ground.moved]
    remarks = {
        "estimate": comparison.estimated,
        "in part": moved and not any(ground.whole_curve for ground in moved),
        "queueing": comparison.queueing,
    }
    said = ", ".join(remark for remark, holds in remarks.items() if holds)
    return comparison.verdict + (f" ({said})" if said else "")


def largest_change(comparison: Comparison) -> Line | None:
    """Gives one line for a curve that moved: the figures that its verdict most rests on."""
    shown = []
    for sign in (-1, 1):
        if moves := [one for one in comparison.grounds if one.moved and sign * one.change > 0]:
            most = max(moves, key=lambda one: abs(one.change))
            size = f"about {change(most.change)} at equal interactivity" if most.estimate else change(most.change)
            shown.append(f"{most.measure} {size}" + ("" if most.whole_curve else " over part of the range"))
    if comparison.queueing:
        shown.append(f"TTFT {change(median_change(comparison.queueing.pairs, 'ttft'))} from queueing")
    return Line(TONES[comparison.verdict], f"{comparison.curve.title}: {', but '.join(shown)}") if shown else None


def why(comparison: Comparison) -> list[Line]:
    """Says where the time went, what moved with it, and all that differs in how the two sides were run."""
    blocking = (one for one in comparison.differences if one.blocks_comparison)
    lines = [
        Line("caution", f"Not comparable, the workload has another {one.name}: {one.before} -> {one.after}")
        for one in blocking
    ]
    sentences: list[str | None] = list(why_words.difference_sentences(comparison))
    if comparison.verdict in MOVED or comparison.tails:
        measurements = [*why_words.time_sentences(comparison), *why_words.companion_sentences(comparison)]
        sentences = [*measurements, *sentences, why_words.blind_spot_sentence(comparison)]
    return lines + [Line("plain", sentence) for sentence in sentences if sentence]


def explanation(comparison: Comparison) -> list[Line]:
    """Says everything about one curve that its row in the table does not, starting with why it moved."""
    return [*why(comparison), *_grounds(comparison), *_beside_the_verdict(comparison), *_coverage(comparison)]


def deployment_lists(comparison: Comparison) -> list[Line]:
    """Lists the lost and gained points in full, where `explanation` names only some. Show them folded."""
    coverage = comparison.coverage
    sides = {"Lost": coverage.lost, "Gained": coverage.gained if comparison.before else ()}
    return [
        Line("plain", f"{what}: {points_text(points)}")
        for what, points in sides.items()
        if len({point.configuration for point in points}) > _MOST_NAMED
    ]


def _coverage(comparison: Comparison) -> Iterator[Line]:
    coverage = comparison.coverage
    if coverage.lost:
        sizes = f"{len(coverage.lost)} of {plural(coverage.points_before, 'point')}"
        yield Line(
            "bad", f"Loses {sizes} ({points_text(coverage.lost, _MOST_NAMED)}) and would have {coverage.points_after}"
        )
    if coverage.range_lost:
        yield Line("bad", f"No longer reaches {_spans(coverage.range_lost)}")
    for point in coverage.newly_failing:
        yield Line("bad", f"Newly fails: {point.label} ({point.status_reason})")
    if coverage.gained and comparison.before:
        reach = f", reaching {_spans(coverage.range_gained)}" if coverage.range_gained else ""
        gained = points_text(coverage.gained, _MOST_NAMED)
        yield Line("plain", f"Gains {plural(len(coverage.gained), 'point')} ({gained}){reach}")


def _grounds(comparison: Comparison) -> Iterator[Line]:
    for movement in comparison.movements:
        if not movement.whole_curve or (comparison.estimated and comparison.estimate):
            text = f"{movement.measure.capitalize()} {change(movement.change)} over part of the range"
            yield Line("bad" if movement.change < 0 else "good", f"{text}: {_where(movement.pairs)}")
    if queue := comparison.queueing:
        yield Line("caution", _queue(queue))
    if guess := comparison.estimate:
        low, high = (change(extreme(share for _, share in guess.changes)) for extreme in (min, max))
        band, with_doubt = f"{guess.band:.0%}", f"{guess.band_with_doubt:.0%}"
        if with_doubt != band:
            band += f", or {with_doubt} with what the gaps between points could explain"
        where = f"over {_spans([guess.shared_range])} ({low} to {high}; band {band})"
        if guess.left_out:
            places = len(guess.samples) + guess.left_out
            where += f", without {guess.left_out} of {places} places where the points are too far apart"
        if not comparison.estimated:
            where += "; it does not vote, since enough points match"
        yield Line("plain", f"Estimate: throughput at equal interactivity {change(guess.change)} {where}")
    elif comparison.estimated:
        yield Line("caution", f"Rests on only {plural(len(comparison.sound_pairs), 'matched point')}")
    if comparison.grounds and (intervals := list(_intervals(comparison))):
        yield Line("plain", f"By the spread of the repeats, the change lies within: {'; '.join(intervals)}")
    if not comparison.after.representatives:
        yield Line("bad", "Every point failed")
    elif comparison.verdict == "not-comparable" and not comparison.has_other_workload:
        yield Line("caution", f"Not comparable: {_why_not_comparable(comparison)}")


def _queue(queue: Movement) -> str:
    ttft, latency = (median_change(queue.pairs, measure) for measure in ("ttft", "latency"))
    whole = "" if latency is None else f" and end-to-end latency {change(latency)}"
    return f"Users queue: interactivity {change(queue.change)}, but TTFT {change(ttft)}{whole} ({_where(queue.pairs)})"


def _intervals(comparison: Comparison) -> Iterator[str]:
    for measure in VOTING:
        if ends := interval(comparison.sound_pairs, measure):
            yield f"{measure} {change(ends[0])} to {change(ends[1])}"


def _why_not_comparable(comparison: Comparison) -> str:
    if comparison.pairs:
        return "every matched point is suspect"
    old, new = (knots(series) if series else () for series in (comparison.before, comparison.after))
    if not old or not new:
        return "no point matches, and one side has no sound point with an interactivity"
    was, now = (_spans([(side[0][0], side[-1][0])]) for side in (old, new))
    return f"no point matches, and the frontiers share no interactivity: the baseline's is at {was}, the run's at {now}"


def _beside_the_verdict(comparison: Comparison) -> Iterator[Line]:
    if comparison.ttft_flagged and not comparison.queueing:
        tone: Tone = "caution" if (comparison.ttft_change or 0) > 0 else "plain"
        yield Line(tone, f"TTFT {change(comparison.ttft_change)}, beyond its band; it does not vote")
    if comparison.tails:
        yield Line("caution", f"Tail latency grew: {', '.join(map(_tail, comparison.tails))}")
    if comparison.newly_missing_slo:
        yield Line("bad", f"No longer meets the objectives: {_where(comparison.newly_missing_slo)}")
    for pair in comparison.reruns:
        changes = ", ".join(f"{measure} {change(pair.change(measure))}" for measure in VOTING)
        yield Line("caution", f"Worth a rerun: {pair.after.label} ({changes})")
    own = [point for point in comparison.after.representatives if point.suspect]
    theirs = [pair.before for pair in comparison.pairs if pair.before.suspect]
    for whose, points in (("Suspect", own), ("Suspect in the baseline", theirs)):
        for rule in dict.fromkeys(one.rule for point in points for one in point.suspect):
            spoiled = [point for point in points if any(one.rule == rule for one in point.suspect)]
            cause = suspect_text(spoiled[0]) if len(spoiled) == 1 else rule
            yield Line("caution", f"{whose}, so without a vote: {points_text(spoiled)}: {cause}")


def _tail(tail: Movement) -> str:
    return f"{metric(tail.measure).label} {change(tail.change)}" + ("" if tail.whole_curve else " in part")


def _where(pairs: Sequence[Pair]) -> str:
    return points_text([pair.after for pair in pairs], 2 * _MOST_NAMED)


def _spans(spans: Sequence[Span]) -> str:
    return (
        " and ".join(figure(low) if low == high else f"{figure(low)} to {figure(high)}" for low, high in spans)
        + " tok/s/user"
    )


def curves_table(review: Review) -> Table:
    """Lists each curve with the figures that decided its verdict, and the band that they were held against."""
    has_several_baselines = len({(one.before.run, one.before.date) for one in review.curves if one.before}) > 1

    def cells(one: Comparison) -> Iterator[str]:
        yield from (one.curve.title, verdict_word(one), *deciding_figures(one), change(one.ttft_change))
        yield from (change(median_change(one.sound_pairs, extra.key)) for extra in review.metrics)
        suspect = len(one.pairs) - len(one.sound_pairs)
        yield f"{len(one.pairs)} ({suspect} suspect)" if suspect else str(len(one.pairs))
        yield from (str(len(one.coverage.lost)), str(len(one.coverage.gained)))
        if has_several_baselines:
            yield " ".join(map(str, filter(None, (one.before.run, one.before.date)))) if one.before else MISSING

    headings = ["Curve", "Verdict", "Throughput", "Interactivity", "Band", "TTFT"]
    headings += [*(extra.label for extra in review.metrics), "Matched", "Lost", "Gained"]
    rows = [list(cells(one)) for one in review.curves]
    return Table([*headings, "Baseline"] if has_several_baselines else headings, rows, range(2, len(headings)))


def deciding_figures(comparison: Comparison) -> list[str]:
    """Gives the cells for throughput, interactivity and their band: what moved, or else what stayed inside."""
    shown: dict[str, list[Ground]] = {}
    for measure in VOTING:
        own = [ground for ground in comparison.grounds if ground.measure == measure]
        shown[measure] = [ground for ground in own if ground.moved] or own[:1]
    bands = dict.fromkeys(f"{ground.band:.1%}" for grounds in shown.values() for ground in grounds)
    cells = [", ".join(map(_ground, grounds)) for grounds in shown.values()]
    return [cell or MISSING for cell in (*cells, ", ".join(bands))]


def _ground(ground: Ground) -> str:
    return ("est. " if ground.estimate else "") + change(ground.change) + ("" if ground.whole_curve else " in part")


def pairs_table(comparison: Comparison, metrics: Sequence[Metric] = ()) -> Table:
    """Lists the matched points. `metrics` adds columns."""
    has_suspects = any(pair.is_suspect for pair in comparison.pairs)
    has_intervals = any(pair.scatter for pair in comparison.pairs)

    def cells(pair: Pair) -> Iterator[str]:
        yield from (pair.after.configuration + _against_variant(pair), pair.after.load_text)
        for measure in (*VOTING, "ttft", *(extra.key for extra in metrics)):
            yield " -> ".join(measured(value, metric(pair.key(measure))) for value in pair.values(measure))
            yield change(pair.change(measure))
        if has_intervals:
            yield " to ".join(map(change, pair.interval("throughput") or (None,)))
        if has_suspects:
            sides = {"run": pair.after, "baseline": pair.before}
            yield "; ".join(f"{whose}: {suspect_text(point)}" for whose, point in sides.items() if point.suspect)

    statistic = default_statistic(comparison.curve.scenario).capitalize()
    headings = ["Topology", "Load", f"tok/s/{comparison.curve.device}", "Throughput"]
    headings += [f"{statistic} tok/s/user", "Interactivity", f"{statistic} TTFT, s", "TTFT"]
    headings += [heading for extra in metrics for heading in (extra.title, "Change")]
    if has_intervals:
        headings.append("Throughput interval")
    rows = [list(cells(pair)) for pair in comparison.pairs]
    return Table([*headings, "Suspect"] if has_suspects else headings, rows, range(1, len(headings)))


def _against_variant(pair: Pair) -> str:
    return f" against [{pair.before.variant}]" if pair.before.variant not in (None, pair.after.variant) else ""


def evals_table(review: Review) -> Table:
    is_of_several_days = len({one.result.date for one in review.evals}) > 1

    def cells(one: EvalComparison) -> list[str]:
        result, error = one.result, standard_error(one.result)
        load = result.concurrency and f"concurrency {result.concurrency}"
        details = (
            result.deployment and result.deployment.label_in(result.curve.device),
            load,
            is_of_several_days and result.date,
        )
        setup = ", ".join(map(str, filter(None, (result.curve.title, *details))))
        score = f"{result.score:.3f}" + (f" ± {error:.3f}" if error else "")
        baseline, mark = ("-" if value is None else f"{value:.3f}" for value in (one.baseline, one.mark))
        return [setup, result.task, score, baseline, mark, one.pass_status, one.verdict]

    headings = ["Setup", "Task", "Score", "Baseline", "Pass mark", "Result", "Change"]
    return Table(headings, [cells(one) for one in review.evals], range(2, 5))
