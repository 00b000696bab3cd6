"""Finds points whose time was not spent on the stated load: cut short, too brief or never at that load."""

from math import sqrt

from sweepscope.catalog.scenarios import AGENTIC
from sweepscope.records.model import Point
from sweepscope.review import figures
from sweepscope.review.audit.outcome import Outcome, error, warning

SHORTEST_REPLAY = 900  # InferenceX's own minimum, in seconds
_ENDED_EARLY = 0.75
_DURATION_ADVICE = (
    "A replay that ends early holds mostly first turns, which are short and flatter it. Look in the client's and the "
    "server's logs for what stopped it, and measure again for the full time"
)
_INVALID_ADVICE = "The run broke a rule of its scenario. Mend what the client names, and measure again"

_REQUESTS_FOR_EACH_USER = 2
_USUAL_REQUESTS_FOR_EACH_USER = 10
_STEADY_ADVICE = "The figures are mostly those of ramp-up and drain. Send ten requests for each user, and measure again"

_PEAK_REACHED, _MEAN_REACHED = 0.9, 0.8
# Without request counts, a shortfall of up to about half is as likely to be a miscounted GPU.
_BEYOND_A_MISCOUNT = 0.4
_LOAD_ADVICE = (
    "The client probably hit a connection limit or ran out of CPU, so these are the figures of a lower load. Raise "
    "its limits or give it more workers, and measure again"
)
_RATE_ADVICE = (
    "Requests waited in the client, behind a concurrency limit or a busy CPU, and that wait is in no latency. Lift "
    "the limit or lower the rate, and measure again"
)


def duration(point: Point, usual: float | None) -> Outcome:
    """Holds a timed run against InferenceX's minimum and against its plan, or else the `usual` time of its curve."""
    totals, is_agentic = point.totals, point.curve.scenario == AGENTIC
    lasted, full = totals.duration, totals.planned_duration or usual
    if totals.invalid:
        facts = f"the client says submission_valid: false ({totals.invalid})"
        return error(facts + (f" after {lasted:,.0f} s" if lasted else ""), _INVALID_ADVICE, "disowned by its client")
    if not lasted or not (is_agentic or full):
        return None
    ended_early = bool(full and lasted < _ENDED_EARLY * full)
    is_under_minimum = is_agentic and lasted < SHORTEST_REPLAY
    if not ended_early and not is_under_minimum:
        return []
    facts = f"it lasted {lasted:,.0f} s"
    if ended_early and full:
        whose = "that were planned" if totals.planned_duration else "that its curve's points usually take"
        facts += f", {lasted / full:.0%} of the {full:,.0f} s {whose}"
    if is_under_minimum:
        facts += f", under InferenceX's minimum of {SHORTEST_REPLAY} s"
    # A smoke test is short on purpose: its figures mean little, but nothing went wrong.
    is_on_purpose = bool(totals.planned_duration) and not ended_early
    report = error if is_under_minimum and not is_on_purpose else warning
    return report(facts, _DURATION_ADVICE, f"lasted only {lasted:,.0f} s")


def steady_state(point: Point) -> Outcome:
    """Counts the requests of each user. A burst or a rate has no users, and a replay is bound by time."""
    totals, users = point.totals, point.concurrency
    if not users or not totals.completed or point.request_rate or totals.is_burst or point.curve.scenario == AGENTIC:
        return None
    requests = totals.completed + (totals.failed or 0)
    if requests >= _REQUESTS_FOR_EACH_USER * users:
        return []
    facts = (
        f"{requests:,} requests / {users:,} users is {requests / users:.2g} for each, "
        f"where a steady state takes at least {_REQUESTS_FOR_EACH_USER}"
    )
    return warning(facts, _STEADY_ADVICE, f"only {requests:,} requests for {users:,} users")


def load_reached(point: Point) -> Outcome:
    """Holds the load that the client made against the stated one. Agentic sessions think between requests."""
    if point.curve.scenario == AGENTIC:
        return None
    if point.request_rate:
        return _rate_reached(point, point.request_rate)
    return _concurrency_reached(point, point.concurrency) if point.concurrency else None


def _concurrency_reached(point: Point, users: int) -> Outcome:
    totals = point.totals
    if (peak := totals.peak_in_flight) and peak < _PEAK_REACHED * min(users, totals.completed or users):
        facts = f"at most {peak:,} requests were in flight, {peak / users:.0%} of the concurrency"
        return error(facts, _LOAD_ADVICE, f"at most {peak:,} of {users:,} in flight")
    rate, latency = figures.request_rate(point), figures.latency(point, "mean")
    rounds = totals.completed / users if totals.completed else _USUAL_REQUESTS_FOR_EACH_USER
    if not rate or not latency or totals.is_burst or rounds < _REQUESTS_FOR_EACH_USER:
        return [] if peak else None
    # Fewer are in flight while the last requests drain, which can take as long as the longest of them.
    drain = max((figures.decode_time(point, "p99") or 0) / latency, 1)
    in_flight, least = rate * latency, users * rounds / (rounds + drain)
    if in_flight >= _MEAN_REACHED * least:
        return []
    share = in_flight / users
    facts = f"{rate:.3g} requests/s x {latency:.3g} s is {in_flight:,.1f} in flight, {share:.0%} of the concurrency"
    if figures.counted_request_rate(point) or share < _BEYOND_A_MISCOUNT:
        return warning(facts, _LOAD_ADVICE, f"about {in_flight:,.0f} of {users:,} in flight")
    return warning(facts, f"Either the GPU count is too high, or the load was not made. {_LOAD_ADVICE}")


def _rate_reached(point: Point, wanted: float) -> Outcome:
    """Asks whether the requests were sent on time. An overloaded server takes longer too, but shows it as latency."""
    requests, rate, mean = point.totals.completed, figures.counted_request_rate(point), figures.latency(point, "mean")
    if not requests or not rate or not mean:
        return None
    sent = requests + (point.totals.failed or 0)
    sending, lasted = sent / wanted, requests / rate
    slowest = 1.2 * (figures.latency(point, "p99") or 2 * mean)
    # Random arrivals take a few standard deviations more or less than their mean.
    if lasted <= sending * (1.1 + 3 / sqrt(sent)) + slowest:
        return []
    facts = (
        f"{sent:,} requests at {wanted:g} a second are sent in {sending:,.0f} s and the slowest takes about "
        f"{slowest:,.0f} s, yet the run lasted {lasted:,.0f} s: {rate:.3g} requests/s, {rate / wanted:.0%} of the rate"
    )
    return warning(facts, _RATE_ADVICE, f"made only {rate:.3g} of {wanted:g} req/s")
