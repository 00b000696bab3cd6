"""Finds pull requests: by number, by the commit that merged them, or by their branch."""

from urllib.parse import quote

from sweepscope.remote.github import GitHub, Identifier, Item, Repository


class Branch(Item, frozen=True):
    sha: str | None = None
    ref: str | None = None
    repo: Repository | None = None  # None once a fork is deleted


class PullRequest(Item, frozen=True):
    number: Identifier
    head: Branch = Branch()
    base: Branch = Branch()
    state: str = "open"
    merged_at: str | None = None
    # Until the merge, the test merge that a pull_request workflow checks out.
    merge_commit_sha: str | None = None


class _Commit(Item, frozen=True):
    sha: str


def pull_request(github: GitHub, number: int) -> PullRequest:
    return github.get(f"{github.root}/pulls/{number}", PullRequest)


def merged_by(github: GitHub, commit: str) -> PullRequest | None:
    """Finds the pull request whose merge made `commit`."""
    pulls = github.items(f"{github.root}/commits/{quote(commit, safe='')}/pulls", PullRequest)
    return next((one for one in pulls if one.merged_at and one.merge_commit_sha == commit), None)


def from_branch(github: GitHub, repository: str, branch: str) -> list[PullRequest]:
    """Lists the pull requests, open or not, that lead from a branch of `repository`, which may be a fork."""
    head = f"{repository.partition('/')[0]}:{branch}"
    pulls = github.items(f"{github.root}/pulls", PullRequest, head=head, state="all")
    return [one for one in pulls if one.head.repo and one.head.repo.full_name == repository]


def whole_commit(github: GitHub, number: int, abbreviated: str) -> str | None:
    """Finds the commit of a pull request that starts with `abbreviated`."""
    commits = github.items(f"{github.root}/pulls/{number}/commits", _Commit)
    return next((commit.sha for commit in commits if commit.sha.startswith(abbreviated)), None)
