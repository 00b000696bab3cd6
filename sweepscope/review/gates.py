"""What `compare --fail-on` can fail on."""

from collections.abc import Callable, Iterable

from sweepscope.review.comparison import VERDICTS
from sweepscope.review.review import Review

_BESIDE_THE_VERDICT: dict[str, Callable[[Review], object]] = {
    # A curve of another workload stands in for none of the baseline's points.
    "lost-coverage": lambda review: review.lost_points or any(one.has_other_workload for one in review.curves),
    "newly-failing": lambda review: review.newly_failing,
    "tails": lambda review: any(one.tails for one in review.curves),
    "ttft": lambda review: any(one.ttft_flagged and (one.ttft_change or 0) > 0 for one in review.curves),
    "rerun": lambda review: review.far_out or review.suspects,
    "slo": lambda review: any(one.newly_missing_slo for one in review.curves),
    "evals": lambda review: any(one.is_bad for one in review.evals),
    "audit": lambda review: review.audit_errors,
}
GATES = (*VERDICTS, *_BESIDE_THE_VERDICT)


def tripped(review: Review, gates: Iterable[str]) -> list[str]:
    return [
        gate for gate in gates if (gate in review.counts if gate in VERDICTS else _BESIDE_THE_VERDICT[gate](review))
    ]
