"""Finds the runs of a pull request, and which of them stand for it."""

from collections.abc import Sequence

from sweepscope.archive.store import Archive
from sweepscope.records.provenance import Attempt
from sweepscope.records.runs import Run


def runs_of_pull_request(archive: Archive, number: int, repository: str | None) -> list[Run]:
    """Loads its runs, in the order in which they were started."""
    return [archive.run(run_id) for run_id in run_ids_of_pull_request(archive, number, repository)]


def run_ids_of_pull_request(archive: Archive, number: int, repository: str | None) -> list[str]:
    """Lists its runs in the order in which they were started. A run that names no repository counts for any."""
    first_archived = {
        attempts[0].run: attempts[0].archived_at
        for attempts in archive.each_readable(archive.run_ids(), archive.attempts)
        if any(pull_request_in(repository, attempt) == number for attempt in attempts)
    }
    # Workflow runs are numbered as they start, and may end and be archived in any order.
    if all(map(str.isdecimal, first_archived)):
        return sorted(first_archived, key=int)
    return sorted(first_archived, key=first_archived.__getitem__)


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
