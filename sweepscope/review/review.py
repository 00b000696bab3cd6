"""All that a reviewer is told about a run: verdicts, coverage, evals and audit."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from sweepscope.records.metrics import Metric
from sweepscope.records.model import Point
from sweepscope.records.runs import Run
from sweepscope.review.audit import Audit
from sweepscope.review.comparison import VERDICTS, Comparison, Verdict
from sweepscope.review.evals import EvalComparison
from sweepscope.review.selection import EVERYTHING, Selection
from sweepscope.review.slo import Objective
from sweepscope.support.severity import Severity


@dataclass(frozen=True)
class Review:
    runs: Sequence[Run]  # together they are the candidate
    against: Sequence[str]  # run ids; none for the official curves
    curves: Sequence[Comparison]  # those that most need a look first
    evals: Sequence[EvalComparison]
    audits: Sequence[Audit]  # one for each run
    as_of: date | None = None  # the day of the official curves, where it is not the default one
    left_out: int = 0  # the run's curves that filters kept out
    objectives: Sequence[Objective] = ()
    metrics: Sequence[Metric] = ()  # further ones to show, which do not vote
    selection: Selection = EVERYTHING

    @property
    def run_ids(self) -> list[str]:
        return [run.id for run in self.runs]

    @property
    def counts(self) -> Counter[Verdict]:
        return Counter(comparison.verdict for comparison in self.curves)

    @property
    def verdict(self) -> Verdict | None:
        """Of all the curves together; None where there is no curve."""
        if self.counts["worse"] and self.counts["better"]:
            return "mixed"
        return next((verdict for verdict in VERDICTS if self.counts[verdict]), None)

    @property
    def lost_points(self) -> int:
        return sum(len(comparison.coverage.lost) for comparison in self.curves)

    @property
    def newly_failing(self) -> int:
        return sum(len(comparison.coverage.newly_failing) for comparison in self.curves)

    @property
    def suspects(self) -> list[Point]:
        """Lists the run's suspect points that no sound repeat makes up for."""
        return [point for one in self.curves for point in one.after.representatives if point.suspect]

    @property
    def far_out(self) -> int:
        return sum(len(comparison.reruns) for comparison in self.curves)

    @property
    def audit_errors(self) -> int:
        return sum(one.count(Severity.ERROR) for one in self.audits)
