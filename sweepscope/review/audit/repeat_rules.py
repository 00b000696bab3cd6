"""Rules that hold a point's repeats against each other."""

from collections.abc import Iterator

from sweepscope.records.metrics import THROUGHPUT
from sweepscope.records.runs import Run
from sweepscope.records.series import all_series
from sweepscope.review.audit.outcome import Expectations, Outcome, Remedy, Rule, warning
from sweepscope.review.bands import bands_for
from sweepscope.review.movements import FAR_OUT

_HOW_TO_SPLIT = (
    "If they are different configurations, name them: import with --name-pattern '{{variant}}_*', or run "
    "`sweepscope archive relabel {run} --files GLOB --set variant=NAME`. If not, the machine is unstable"
)
_UNSTABLE = "These jobs ran one configuration, so the machine is unstable. Repeat them more often, or widen its band"


def _repeats_agree(run: Run, expectations: Expectations) -> Iterator[Outcome]:
    launched = {job.name for job in run.jobs if job.recipe_sha256}
    for series in all_series(run):
        limit = FAR_OUT * bands_for(series.curve.hardware, expectations.bands, {}).throughput
        for point in series.representatives:
            if (spread := series.spread(point)) is None:
                continue
            repeats = series.repeats[point.identity]
            ends = " to ".join(f"{one.metrics[THROUGHPUT]:,.1f} ({one.source})" for one in (repeats[0], repeats[-1]))
            message = (
                f"{series.curve.title}, {point.label}: {len(repeats)} repeats are {spread:.1%} apart, where noise "
                f"explains {limit:.1%}: throughput goes from {ends}"
            )
            jobs = {one.job for one in repeats}
            is_launched = len(jobs) == len(repeats) and jobs <= launched
            advice = _UNSTABLE if is_launched else _HOW_TO_SPLIT.format(run=run.id or "ID")
            yield warning(message, advice) if spread > limit else []


RULES = (Rule("repeats-disagree", "Repeats of a point agree within noise", "repeats", _repeats_agree, Remedy.REPEATS),)
