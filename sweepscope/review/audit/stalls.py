"""Finds points at which the server froze, before the first tokens of some requests or in the middle of them."""

from math import isclose

from sweepscope.catalog.scenarios import AGENTIC
from sweepscope.records.model import Point
from sweepscope.review import figures
from sweepscope.review.audit.outcome import Outcome, Problem, warning

_MEDIANS = 20
_COST = 0.05
# Healthy opening bursts reach 1.3 times the latency of a request, and 1.1 times the concurrency in median TTFTs.
_BURST_LATENCIES, _BURST_PREFILLS = 1.5, 2.5
_BURST_COST = 0.13  # they cost up to 10% of the time
# Without means, ramp-up and drain count as lost time, so only a plain case is reported.
_PLAIN_COST, _PLAIN_LATENCIES = 0.15, 2
_MOST_LATE = 0.3
_UNEVEN = 2.5  # lengths drawn evenly from zero up make 2
_EVEN_RATIO = 0.5
_SHORTEST_PAUSE = 10  # seconds
_ADVICE = "The server probably froze, as it does while it compiles kernels. Warm it up at this load and measure again"


def stall(point: Point) -> Outcome:
    """Looks for a few requests that took far too long, on a server that was prompt with the rest.

    An overloaded server raises the median too. Agentic requests, and any of very uneven length, hide a stall.
    """
    slowest, usual = point.metrics.get("p99_ttft"), point.metrics.get("median_ttft")
    if not slowest or not usual or point.curve.scenario == AGENTIC or _has_uneven_prompts(point):
        return None
    if not (median := figures.latency(point, "median")):
        return None
    if not (mean := figures.latency(point, "mean")):
        return _idle_users(point, slowest, usual, median) or None
    return _late_first_tokens(point, slowest, usual, median, mean) or _pause_in_decoding(point, usual, median, mean)


def _late_first_tokens(point: Point, slowest: float, usual: float, median: float, mean: float) -> list[Problem]:
    cost = 1 - median / mean
    if cost < _COST or slowest < _MEDIANS * usual:
        return []
    is_burst = _is_opening_burst(point, slowest, usual, median) and (cost < _BURST_COST or slowest < mean)
    if is_burst or _is_standing(point, "ttft"):
        return []
    return _stalled(f"{_late(slowest, usual)}, and {_lost(median, mean)}", slowest)


def _idle_users(point: Point, slowest: float, usual: float, median: float) -> list[Problem]:
    """Finds a plain stall in a row without means, by how few requests its users completed."""
    per_gpu, users = point.metrics.get("output_tput_per_deployment_gpu"), point.concurrency
    if not per_gpu or not users or not point.osl or slowest < max(_MEDIANS * usual, _PLAIN_LATENCIES * median):
        return []
    each = users * figures.expected_length(point, point.osl) / (per_gpu * point.deployment.gpus)
    if not _PLAIN_COST * each < each - median < _MOST_LATE * slowest:
        return []
    facts = (
        f"{_late(slowest, usual)}, and by the throughput each user completes a request every {each:,.1f} s against "
        f"a median latency of {median:,.1f} s, so up to {1 - median / each:.0%} of the time was lost"
    )
    return _stalled(facts, slowest)


def _pause_in_decoding(point: Point, ttft: float, median: float, mean: float) -> list[Problem]:
    metrics, length = point.metrics, figures.output_length(point)
    slowest, usual = metrics.get("p99_tpot"), metrics.get("median_tpot")
    if not slowest or not usual or not length or not _has_even_answers(point, length):
        return []
    pause = (slowest - usual) * length
    if pause < max(_SHORTEST_PAUSE, _MEDIANS * ttft, _BURST_LATENCIES * median) or 1 - median / mean < _COST:
        return []
    # The prefills of other requests interrupt often, which shows between single tokens. One long gap does not.
    if metrics.get("p99_itl", 0) >= slowest or _is_standing(point, "tpot"):
        return []
    facts = (
        f"P99 TPOT is {slowest * 1000:,.1f} ms against a median of {usual * 1000:,.1f} ms, which over {length:,.0f} "
        f"tokens is a pause of {pause:,.0f} s, and {_lost(median, mean)}"
    )
    return _stalled(facts, pause)


def _has_uneven_prompts(point: Point) -> bool:
    longest, usual = point.metrics.get("p99_input_tokens"), point.metrics.get("median_input_tokens")
    return bool(longest and usual and longest > _UNEVEN * usual)


def _has_even_answers(point: Point, mean_length: float) -> bool:
    """Tells whether no answer is so short that one interruption multiplies its TPOT."""
    ratio = point.workload.range_ratio
    if not point.osl or not figures.has_random_prompts(point) or (ratio is not None and ratio < _EVEN_RATIO):
        return False
    return mean_length == point.osl or isclose(mean_length, figures.expected_length(point, point.osl), rel_tol=0.03)


def _is_opening_burst(point: Point, slowest: float, usual: float, latency: float) -> bool:
    """Tells whether all users starting at once explains the wait: within one request, and one prefill for each."""
    if slowest >= _BURST_LATENCIES * latency:
        return False
    return not point.concurrency or slowest < max(_BURST_PREFILLS * point.concurrency * usual, latency / 2)


def _is_standing(point: Point, family: str) -> bool:
    """Tells whether more requests were late than one freeze can catch, which is one for each user."""
    usual, slowest = point.metrics[f"median_{family}"], point.metrics[f"p99_{family}"]
    late = (point.metrics.get(f"mean_{family}", usual) - usual) / (slowest - usual)
    one_round = (point.concurrency or 0) / point.totals.completed if point.totals.completed else 0
    return late > max(_MOST_LATE, 1.5 * one_round)


def _late(slowest: float, usual: float) -> str:
    return f"P99 TTFT is {slowest:,.1f} s, {slowest / usual:,.0f} times the median of {usual:.3g} s"


def _lost(median: float, mean: float) -> str:
    return (
        f"a request takes {mean:,.1f} s on average against a median of {median:,.1f} s, "
        f"so about {1 - median / mean:.0%} of the time was lost"
    )


def _stalled(facts: str, seconds: float) -> list[Problem]:
    return warning(facts, _ADVICE, f"stalled for about {seconds:,.0f} s")
