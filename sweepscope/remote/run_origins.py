"""Works out which commit and pull request a workflow run measured.

It goes by GitHub's own records and never by an artifact, which a fork could fill with any number.
"""

import re
from datetime import datetime
from typing import NamedTuple

from sweepscope.remote import pull_requests
from sweepscope.remote.github import GitHub, Identifier, Item, Repository
from sweepscope.remote.pull_requests import PullRequest
from sweepscope.remote.service import RemoteError

# As in InferenceX's "e2e Test - External PR #2170 @ 843c625aa01b". Only those who may write can dispatch a run.
_DISPATCHED_FOR = re.compile(r"\bPR #([1-9][0-9]{0,8}) @ ([0-9a-f]{7,40})\b")


class WorkflowRun(Item, frozen=True):
    id: Identifier
    name: str | None = None
    display_title: str | None = None
    event: str = ""
    status: str | None = None
    conclusion: str | None = None
    head_sha: str | None = None
    head_branch: str | None = None
    html_url: str | None = None
    created_at: datetime | None = None
    run_started_at: datetime | None = None
    repository: Repository = Repository()
    head_repository: Repository | None = None
    pull_requests: list[PullRequest] | None = None


class Origin(NamedTuple):
    commit: str | None
    branch: str | None
    pull_request: int | None


def origin_of(github: GitHub, run: WorkflowRun) -> Origin:
    if run.event == "workflow_dispatch" and (named := _DISPATCHED_FOR.search(run.display_title or "")):
        return _dispatched(github, int(named[1]), named[2])
    try:
        number = _pull_request_of(github, run)
    except RemoteError as error:
        if error.status is None:
            raise
        number = None  # results are worth having even where the token may not read pull requests
    return Origin(run.head_sha, run.head_branch, number)


def _dispatched(github: GitHub, number: int, abbreviated: str) -> Origin:
    """Describes a run that was started on main for a fork, so that its own commit is not the one measured."""
    try:
        commit = pull_requests.whole_commit(github, number, abbreviated)
    except RemoteError as error:
        if error.status is None:
            raise
        commit = None
    return Origin(commit or abbreviated, None, number)


def _pull_request_of(github: GitHub, run: WorkflowRun) -> int | None:
    if run.event == "push" and run.head_sha and (merged := pull_requests.merged_by(github, run.head_sha)):
        return merged.number
    # The list also names pull requests that lead from this branch into other people's forks.
    pulls = [one for one in run.pull_requests or () if not one.base.repo or one.base.repo.id == run.repository.id]
    source = run.head_repository and run.head_repository.full_name
    if not pulls and run.event.startswith("pull_request") and source and run.head_branch:
        pulls = pull_requests.from_branch(github, source, run.head_branch)  # a fork's run lists none
    of_commit = [one for one in pulls if one.head.sha == run.head_sha] or pulls
    candidates = [one for one in of_commit if one.state == "open"] or of_commit
    return candidates[0].number if len(candidates) == 1 else None
