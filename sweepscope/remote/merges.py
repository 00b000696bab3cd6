"""Chooses the runs that a merge makes official: those that measured what was merged."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import PurePosixPath
from urllib.parse import quote

from sweepscope.archive.pull_requests import runs_of_pull_request, sweep_with_evals
from sweepscope.archive.store import Archive
from sweepscope.records.runs import Run
from sweepscope.remote.github import GitHub, Item
from sweepscope.remote.pull_requests import PullRequest
from sweepscope.remote.service import RemoteError
from sweepscope.review.audit.run_rules import same_commit
from sweepscope.support.terminal import some_of

# No benchmark reads these, and InferenceX's merge script edits the changelog after the sweep.
_UNMEASURED = ("perf-changelog.yaml", "*.md", "*.rst", "CODEOWNERS")
_MOST_COMPARED_FILES = 300  # GitHub lists no more
_LINE_NUMBERS = re.compile(r"^@@ [-+, 0-9]+ @@", re.MULTILINE)


@dataclass(frozen=True)
class Choice:
    runs: list[Run] = field(default_factory=list)  # to be promoted together, in this order
    refusal: str | None = None  # why there are none, although the pull request has results
    notes: list[str] = field(default_factory=list)


class _File(Item, frozen=True):
    filename: str
    status: str = ""
    sha: str | None = None
    patch: str | None = None  # None for a binary file or a very long diff

    @property
    def edit(self) -> tuple[str, str | None]:
        """Gives the edit with the lines around it, wherever in the file they now stand."""
        return self.status, _LINE_NUMBERS.sub("@@", self.patch) if self.patch else self.sha


class _Comparison(Item, frozen=True):
    files: list[_File]


class _Parent(Item, frozen=True):
    sha: str


class _Commit(Item, frozen=True):
    parents: list[_Parent]


class _CannotCompareError(Exception):
    """The message says why."""


def runs_to_promote(archive: Archive, github: GitHub, pull: PullRequest) -> Choice:
    """Takes the newest sweep of a merged pull request with its evals, among the runs that still describe it."""
    runs = [run for run in runs_of_pull_request(archive, pull.number, github.repository) if run.points or run.evals]
    merge = _Merge(github, pull)
    objections = {run.id: merge.objection_to(run) for run in runs}
    current = [run for run in runs if not objections[run.id]]
    chosen = sweep_with_evals([run for run in current if not _gives_way(run, current)])
    newest = sweep_with_evals(runs)
    # Evals alone must not pass for the promotion of a pull request whose sweep is out of date.
    if newest and (not chosen or (newest[0].points and not chosen[0].points)):
        return Choice(refusal=f"Run {newest[0].id} was not promoted: {objections[newest[0].id]}.")
    notes = [f"Run {run.id} is passed over: {objections[run.id]}." for run in newest if objections[run.id]]
    notes += [
        f"Run {run.id} is passed over: it is incomplete." for run in newest if run in current and run not in chosen
    ]
    for run in chosen:
        if shared := merge.also_changed_by_base(run):
            notes.append(f"warning: since run {run.id}, other work has changed other lines of {some_of(shared)}.")
    return Choice(chosen, notes=notes)


def _gives_way(run: Run, rivals: list[Run]) -> bool:
    """Tells whether the run lacks results, as a cancelled one does, while a rival of its kind is whole."""

    def is_whole(one: Run) -> bool:
        return not any(item.lost for item in one.attempts[-1].left_out)

    return not is_whole(run) and any(is_whole(rival) for rival in rivals if bool(rival.points) == bool(run.points))


class _Merge:
    """Compares what a pull request changed when it was merged with what it changed when it was measured.

    Each commit is seen from where it left the base branch, so that merging that branch, or rebasing, changes nothing.
    """

    def __init__(self, github: GitHub, pull: PullRequest) -> None:
        self._github, self._head, self._merge_commit = github, pull.head.sha or "", pull.merge_commit_sha or ""
        self._changes: dict[str, dict[str, _File]] = {}

    def objection_to(self, run: Run) -> str | None:
        """Says why the run does not describe what was merged."""
        if not run.commit:
            return "it does not record which commit it measured"
        if self._is_of_the_merge(run.commit):
            return None
        difference = f"it measured commit {run.commit[:12]}, the pull request was merged at {self._head[:12]}"
        try:
            then, now = self._changes_at(run.commit), self._changes_at(self._head)
        except _CannotCompareError as error:
            return f"{difference}, and {error}"
        changed = [name for name in then.keys() | now.keys() if not _is_same_edit(then.get(name), now.get(name))]
        return f"{difference}, and {some_of(sorted(changed))} changed in between" if changed else None

    def also_changed_by_base(self, run: Run) -> list[str]:
        """Lists the pull request's files that differ from those measured, although its own edits do not."""
        if not run.commit or self._is_of_the_merge(run.commit):
            return []
        then, now = self._changes_at(run.commit), self._changes_at(self._head)
        return sorted(name for name in then if then[name].sha != now[name].sha)

    def _is_of_the_merge(self, commit: str) -> bool:
        return same_commit(commit, self._head) or same_commit(commit, self._merge_commit)

    @cached_property
    def _base(self) -> str:
        """Finds the base branch as it was just before the merge."""
        path = f"{self._github.root}/git/commits/{quote(self._merge_commit, safe='')}"
        return self._github.get(path, _Commit).parents[0].sha

    def _changes_at(self, commit: str) -> dict[str, _File]:
        if commit not in self._changes:
            try:
                path = f"{self._github.root}/compare/{quote(f'{self._base}...{commit}', safe='')}"
                files = self._github.get(path, _Comparison, per_page=1).files  # the page size counts commits
            except RemoteError as error:
                if error.status not in (404, 422):
                    raise
                raise _CannotCompareError("GitHub can no longer compare the two") from None
            if len(files) >= _MOST_COMPARED_FILES:
                raise _CannotCompareError("it changes more files than GitHub will compare")
            self._changes[commit] = {file.filename: file for file in files if _may_be_measured(file.filename)}
        return self._changes[commit]


def _may_be_measured(name: str) -> bool:
    return not any(map(PurePosixPath(name).match, _UNMEASURED))


def _is_same_edit(then: _File | None, now: _File | None) -> bool:
    return then is not None and now is not None and then.edit == now.edit
