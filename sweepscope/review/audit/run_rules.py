"""Rules for a run as a whole: its files, its jobs and its commit."""

from collections.abc import Iterator

from sweepscope.records.runs import Run
from sweepscope.review.audit.outcome import Expectations, Outcome, Problem, Rule, error

_SHORTEST_ABBREVIATION = 7


def _results(run: Run, _: Expectations) -> Iterator[Outcome]:
    if not (run.points or run.evals or run.job_counts):
        outcome = run.attempts[-1].outcome if run.attempts else None
        yield error("the run has no results" + (f": {outcome}" if outcome else ""))
    if dead := run.failed_attempt:
        commit = f", of commit {dead.commit}," if dead.commit else ""
        yield error(f"every point of attempt {dead.attempt}{commit} failed; any figures are those of earlier attempts")
    for attempt in run.attempts:
        # A later attempt may have made up for what an earlier one lost.
        is_newest = attempt is run.attempts[-1]
        losses = [Problem("error" if is_newest else "note", item.message) for item in attempt.left_out if item.lost]
        yield losses + [Problem("note", text) for text in attempt.notes]


def _jobs(run: Run, _: Expectations) -> Iterator[Outcome]:
    for job in run.jobs:
        code = f" with exit code {job.exit_code}" if job.exit_code not in (None, "0:0") else ""
        yield [] if job.succeeded else error(f"job {job.name} ended {job.state}{code}")


def _commit(run: Run, expectations: Expectations) -> Iterator[Outcome]:
    if not (wanted := expectations.commit):
        return
    contributing = {point.attempt for point in run.points} | {result.attempt for result in run.evals}
    for attempt in run.attempts:
        if contributing and attempt.attempt not in contributing:
            continue
        which = f"attempt {attempt.attempt}" if len(run.attempts) > 1 else "the run"
        if not attempt.commit:
            yield None
        elif not same_commit(attempt.commit, wanted):
            yield error(f"{which} is of commit {attempt.commit}, not {wanted}")
        else:
            yield error(f"{which} had uncommitted changes on top of {wanted}") if attempt.dirty else []


def same_commit(one: str, other: str) -> bool:
    """Either may be abbreviated as git does it."""
    short, long = sorted((one.lower(), other.lower()), key=len)
    return short == long or (len(short) >= _SHORTEST_ABBREVIATION and long.startswith(short))


RULES = (
    Rule("results", "There are results, and no file or row was unreadable", "an archived run", _results),
    Rule("jobs", "Every job completed with exit code 0", "job records", _jobs),
    Rule("commit", "The run is of exactly the given commit", "--commit and a run that records its commit", _commit),
)
