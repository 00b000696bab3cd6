"""Chooses the runs that a merge makes official: those that measured what was merged."""

from dataclasses import dataclass, field
from typing import NamedTuple

from sweepscope.archive.pull_requests import runs_of_pull_request, sweep_with_evals
from sweepscope.archive.store import Archive
from sweepscope.records.runs import Run
from sweepscope.remote.edits import CannotCompareError, MergedEdits
from sweepscope.remote.github import GitHub
from sweepscope.remote.pull_requests import PullRequest
from sweepscope.review.audit.run_rules import same_commit
from sweepscope.support.terminal import some_of


@dataclass(frozen=True)
class Choice:
    runs: list[Run] = field(default_factory=list)  # to be promoted together, the sweep first
    refusal: str | None = None  # why there are none, although the pull request has results
    notes: list[str] = field(default_factory=list)


class _Standing(NamedTuple):
    objection: str | None = None  # why a run does not describe what was merged
    warning: str | None = None


def runs_to_promote(archive: Archive, github: GitHub, pull: PullRequest) -> Choice:
    """Takes the newest sweep of a merged pull request with its evals, among the runs that still describe it."""
    runs = [run for run in runs_of_pull_request(archive, pull.number, github.repository) if run.points or run.evals]
    head, merge = pull.head.sha or "", pull.merge_commit_sha or ""
    edits = MergedEdits(github, head, merge)
    standings = {run.id: _standing(run, edits, head, merge) for run in runs}
    current = [run for run in runs if not standings[run.id].objection]
    chosen = sweep_with_evals([run for run in current if not _gives_way(run, current)])
    newest = sweep_with_evals(runs)
    # Evals alone must not pass for the promotion of a pull request whose sweep is out of date.
    if newest and (not chosen or (newest[0].points and not chosen[0].points)):
        return Choice(refusal=f"Run {newest[0].id} was not promoted: {standings[newest[0].id].objection}.")
    notes = [warning for run in chosen if (warning := standings[run.id].warning)]
    for run in newest:
        if run not in chosen:
            notes.append(f"Run {run.id} is passed over: {standings[run.id].objection or 'it is incomplete'}.")
    return Choice(chosen, notes=notes)


def _standing(run: Run, edits: MergedEdits, head: str, merge: str) -> _Standing:
    if not run.commit:
        return _Standing("it does not record which commit it measured")
    if same_commit(run.commit, head) or same_commit(run.commit, merge):
        return _Standing()
    commits = f"it measured commit {run.commit[:12]}, the pull request was merged at {head[:12]}"
    try:
        difference = edits.difference_from(run.commit)
    except CannotCompareError as error:
        return _Standing(f"{commits}, and {error}")
    if difference.changed:
        return _Standing(f"{commits}, and {some_of(difference.changed)} changed in between")
    if difference.changed_elsewhere:
        files = some_of(difference.changed_elsewhere)
        return _Standing(warning=f"warning: since run {run.id}, other work has changed other lines of {files}.")
    return _Standing()


def _gives_way(run: Run, rivals: list[Run]) -> bool:
    """Tells whether the run lacks results, as a cancelled one does, while a rival of its kind is whole."""

    def is_whole(one: Run) -> bool:
        return not any(item.lost for item in one.attempts[-1].left_out)

    return not is_whole(run) and any(is_whole(rival) for rival in rivals if bool(rival.points) == bool(run.points))
