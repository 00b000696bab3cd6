"""The tables of a review: its curves, their matched points, and its evals."""

from collections.abc import Iterator, Sequence

from sweepscope.publish.text.curve_words import verdict_word
from sweepscope.publish.text.numbers import MISSING, change, measured
from sweepscope.publish.text.pieces import Table
from sweepscope.publish.text.point_words import suspect_text
from sweepscope.records.metrics import Metric, default_statistic, metric
from sweepscope.review.comparison import Comparison, Ground
from sweepscope.review.evals import EvalComparison, standard_error
from sweepscope.review.matching import Pair, median_change
from sweepscope.review.movements import VOTING
from sweepscope.review.review import Review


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
