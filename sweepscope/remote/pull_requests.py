"""Finding a pull request, and keeping one comment of ours on it."""

from typing import Literal, NamedTuple

from sweepscope.remote import service
from sweepscope.remote.github import GitHub, identifier
from sweepscope.remote.service import RemoteError, Reply
from sweepscope.support.json_rows import Row, section, text, web_link

_ACTIONS_BOT = "github-actions"


class PullRequest(NamedTuple):
    number: int
    head: str | None
    test_merge: str | None  # the commit that a pull_request workflow checks out


class Posted(NamedTuple):
    action: Literal["created", "updated", "unchanged"]
    url: str | None


def pull_request(github: GitHub, number: int) -> PullRequest:
    return _summary(github.get(f"{github.root}/pulls/{number}", dict) | {"number": number})


def merged_by(github: GitHub, commit: str) -> PullRequest | None:
    """The pull request whose merge made `commit`."""
    pulls = github.items(f"{github.root}/commits/{commit}/pulls")
    return next(
        (_summary(one) for one in pulls if one.get("merged_at") and one.get("merge_commit_sha") == commit), None
    )


def pull_request_of_run(github: GitHub, run: Row) -> int | None:
    """From GitHub's own records and never from an artifact, which a fork could fill with any number."""
    listed = run.get("pull_requests")
    ours = section(run, "repository").get("id")
    # The list also names pull requests that lead from this branch into other people's forks.
    pulls = [
        one
        for one in (listed if isinstance(listed, list) else ())
        if isinstance(one, dict) and section(one, "base", "repo").get("id", ours) == ours
    ]
    if not pulls and str(run.get("event")).startswith("pull_request"):
        pulls = _from_branch(github, text(section(run, "head_repository"), "full_name"), text(run, "head_branch"))
    of_commit = [one for one in pulls if section(one, "head").get("sha") == run.get("head_sha")] or pulls
    candidates = [one for one in of_commit if one.get("state", "open") == "open"] or of_commit
    return identifier(candidates[0], "number") if len(candidates) == 1 else None


def keep_comment(github: GitHub, number: int, marker: str, body: str) -> Posted:
    """Edits our comment that starts with `marker`, or creates it. `body` starts with the marker too."""
    for tries in range(1, service.TRIES):
        try:
            return _write(github, number, marker, body)
        except RemoteError as error:
            # The comment may have been created though the reply was lost, or deleted since it was listed.
            if error.status not in (None, 404) or isinstance(error, service.RateLimitError):
                raise
            service.pause(tries)
    return _write(github, number, marker, body)


def _write(github: GitHub, number: int, marker: str, body: str) -> Posted:
    def link(reply: Reply) -> str | None:
        return web_link(reply.json(dict), "html_url")

    thread = f"{github.root}/issues/{number}/comments"
    marked = [comment for comment in github.items(thread) if str(comment.get("body")).startswith(marker)]
    login = _own_login(github) if marked else None
    own = [comment for comment in marked if section(comment, "user").get("login") == login]
    if not own:
        return Posted("created", github.request("POST", thread, link, body={"body": body}))
    first, *duplicates = (f"{github.root}/issues/comments/{identifier(comment)}" for comment in own)
    for path in duplicates:  # left by two jobs that posted at the same moment
        github.request("DELETE", path, lambda _: None)
    if own[0]["body"] == body:
        return Posted("unchanged", web_link(own[0], "html_url"))
    return Posted("updated", github.request("PATCH", first, link, body={"body": body}))


def _own_login(github: GitHub) -> str:
    """Anyone can paste the marker, and a token with write access could edit their comment."""
    try:
        return str(github.get("/user", dict).get("login"))
    except RemoteError as error:
        if error.status not in (403, 404):
            raise
    # An app's token, such as a workflow's, has no user. Only GraphQL tells it its own name.
    name = _ACTIONS_BOT
    path = "/../graphql" if github.base_url.endswith("/api/v3") else "/graphql"
    try:
        answer = github.request("POST", path, lambda reply: reply.json(dict), body={"query": "{viewer{login}}"})
        name = text(section(answer, "data", "viewer"), "login") or name
    except RemoteError as error:
        if error.status is None:
            raise
    return f"{name.removesuffix('[bot]')}[bot]"


def _from_branch(github: GitHub, head_repository: str | None, branch: str | None) -> list[Row]:
    """A run of a fork's pull request lists none."""
    if head_repository and branch:
        try:
            pulls = github.items(
                f"{github.root}/pulls", head=f"{head_repository.partition('/')[0]}:{branch}", state="all"
            )
            return [one for one in pulls if section(one, "head", "repo").get("full_name") == head_repository]
        except RemoteError as error:
            if error.status is None:
                raise
    return []  # results are worth having even where the token may not read pull requests


def _summary(pull: Row) -> PullRequest:
    return PullRequest(identifier(pull, "number"), text(section(pull, "head"), "sha"), text(pull, "merge_commit_sha"))
