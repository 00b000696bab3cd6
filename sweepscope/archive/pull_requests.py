"""Finds the runs of a pull request, and which of them stand for it."""

from collections.abc import Sequence

from sweepscope.archive.store import Archive
from sweepscope.records.provenance import Attempt
from sweepscope.records.runs import Run


def runs_of_pull_request(archive: Archive, number: int, repository: str | None) -> list[Run]:
    """Returns its runs in the order in which they were started. A run that names no repository counts for any."""
    runs = [
        archive.run(run_id)
        for run_id in archive.run_ids()
        if any(pull_request_in(repository, attempt) == number for attempt in archive.attempts(run_id))
    ]
    # Workflow runs are numbered as they start, and may end and be archived in any order.
    if all(run.id.isdecimal() for run in runs):
        return sorted(runs, key=lambda run: int(run.id))
    return sorted(runs, key=lambda run: run.attempts[0].archived_at)


def pull_request_in(repository: str | None, attempt: Attempt) -> int | None:
    """Returns the attempt's pull request, unless that is one of another repository."""
    is_foreign = repository and attempt.repository and attempt.repository.lower() != repository.lower()
    return None if is_foreign else attempt.pull_request


def sweep_with_evals(runs: Sequence[Run]) -> list[Run]:
    """Picks the last run with points, and the last of evals alone unless the sweep has later evals."""
    sweep = next((run for run in reversed(runs) if run.points), None)
    rivals = runs[runs.index(sweep) :] if sweep and sweep.evals else runs
    evals = next((run for run in reversed(rivals) if run.evals and not run.points), None)
    return [run for run in (sweep, evals) if run]


def standing_runs(runs: Sequence[Run]) -> list[Run]:
    """Picks what a pull request's comment shows: its sweep and evals, or its newest run if that has no results."""
    newest = runs[-1]
    return sweep_with_evals(runs) if newest.points or newest.evals else [newest]
