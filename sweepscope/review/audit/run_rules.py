"""Rules for a run as a whole: its files, its jobs and its commit."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from sweepscope.records.provenance import Attempt
from sweepscope.records.runs import Run
from sweepscope.review.audit.outcome import Expectations, Outcome, Problem, Remedy, Rule, error, warning
from sweepscope.support.severity import Severity

_SHORTEST_ABBREVIATION = 7
_STITCHED_ADVICE = "A later attempt filled in for an earlier one, so no one commit gave this run. Run it whole again"


def _results(run: Run, _: Expectations) -> Iterator[Outcome]:
    if not (run.points or run.evals or run.job_counts):
        outcome = run.attempts[-1].outcome if run.attempts else None
        yield error("the run has no results" + (f": {outcome}" if outcome else ""))
    if dead := run.failed_attempt:
        commit = f", of commit {dead.commit}," if dead.commit else ""
        yield error(f"every point of attempt {dead.attempt}{commit} failed; any figures are those of earlier attempts")
    for attempt in run.attempts:
        # A later attempt may have made up for what an earlier one lost.
        severity = Severity.ERROR if attempt is run.attempts[-1] else Severity.NOTE
        losses = [Problem(severity, item.message) for item in attempt.left_out if item.lost]
        yield losses + [Problem(Severity.NOTE, text) for text in attempt.notes]


def _jobs(run: Run, _: Expectations) -> Iterator[Outcome]:
    for job in run.jobs:
        code = f" with exit code {job.exit_code}" if job.exit_code not in (None, "0:0") else ""
        yield [] if job.succeeded else error(f"job {job.name} ended {job.state}{code}")


def _commit(run: Run, expectations: Expectations) -> Iterator[Outcome]:
    if not (wanted := expectations.commit):
        if len(commits := commits_of([run])) > 1:
            yield warning(f"its results are stitched from {len(commits)} commits: {_shares(run)}", _STITCHED_ADVICE)
        return
    for attempt in contributing_attempts(run):
        which = f"attempt {attempt.attempt}" if len(run.attempts) > 1 else "the run"
        if not attempt.commit:
            yield None
        elif not same_commit(attempt.commit, wanted):
            yield error(f"{which} is of commit {attempt.commit}, not {wanted}")
        else:
            yield error(f"{which} had uncommitted changes on top of {wanted}") if attempt.dirty else []


def _shares(run: Run) -> str:
    results = Counter([*(point.attempt for point in run.points), *(result.attempt for result in run.evals)])
    return ", ".join(
        f"{results[one.attempt]:,} of {one.commit or 'an unknown one'} (attempt {one.attempt})"
        for one in contributing_attempts(run)
    )


def contributing_attempts(run: Run) -> Sequence[Attempt]:
    """Lists the attempts whose results stand. An earlier one's stay where a later one did not measure them again."""
    used = {point.attempt for point in run.points} | {result.attempt for result in run.evals}
    return [attempt for attempt in run.attempts if attempt.attempt in used] or run.attempts[-1:]


def commits_of(runs: Iterable[Run]) -> list[str]:
    """Lists the commits behind the runs' results, each once however it is abbreviated."""
    commits: list[str] = []
    for attempt in (attempt for run in runs for attempt in contributing_attempts(run)):
        if attempt.commit and not any(same_commit(attempt.commit, known) for known in commits):
            commits.append(attempt.commit)
    return commits


def same_commit(one: str, other: str) -> bool:
    """Compares two commits, either of which may be abbreviated as git does it."""
    short, long = sorted((one.lower(), other.lower()), key=len)
    return short == long or (len(short) >= _SHORTEST_ABBREVIATION and long.startswith(short))


RULES = (
    Rule("results", "There are results, and no file or row was unreadable", "an archived run", _results),
    Rule("jobs", "Every job completed with exit code 0", "job records", _jobs),
    Rule(
        "commit",
        "The run is of one commit, and that the given one",
        "a commit, both given and recorded",
        _commit,
        Remedy.COMMIT,
    ),
)
