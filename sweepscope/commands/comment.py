import os
import re
from typing import Any

import click

from sweepscope.archive.reviews import review_runs
from sweepscope.archive.store import Archive
from sweepscope.commands.audit import expectation_options, expectations
from sweepscope.commands.fetch import github_options
from sweepscope.commands.options import archive_option, list_option, split_commas
from sweepscope.publish.text.comment import MARKER, comment_markdown
from sweepscope.remote.github import REPOSITORY_VARIABLE, SET_A_TOKEN, GitHub
from sweepscope.remote.pull_requests import keep_comment, pull_request
from sweepscope.remote.service import RemoteError, web_address
from sweepscope.review.review import Review
from sweepscope.support.errors import InputError
from sweepscope.support.terminal import notice, printable, verb


@verb(
    "comment",
    "sweepscope comment pr-2170\n"
    "sweepscope comment pr-2170 --post --pr 2170 --repo OWNER/NAME --site-url https://OWNER.github.io/NAME",
)
@click.argument("run_ids", metavar="ID...", nargs=-1, required=True, callback=split_commas)
@list_option("--against", "against", "The runs to compare with.  [default: the official curves]", metavar="ID")
@click.option("--site-url", metavar="URL", help="Where the static site is served.  [default: link to the local app]")
@click.option("--post", is_flag=True, help="Create or update our one comment. The token is $GH_TOKEN or $GITHUB_TOKEN.")
@click.option(
    "--pr", "number", type=click.IntRange(1, 10**9), metavar="NUMBER", help="Where to post.  [default: the run's own]"
)
@github_options
@expectation_options
@archive_option
def command(
    run_ids: tuple[str, ...],
    against: tuple[str, ...],
    site_url: str | None,
    post: bool,
    number: int | None,
    repository: str | None,
    api_url: str | None,
    archive: Archive,
    **expected: Any,
) -> None:
    """Print or post the pull-request comment for a run."""
    if not run_ids:
        raise click.UsageError("Missing argument 'ID...'.")
    site_url = web_address(site_url, "--site-url") if site_url else None
    review = review_runs(archive, run_ids, against, expectations=expectations(archive, **expected))
    if not post:
        click.echo(comment_markdown(review, site_url))
        return
    recorded = next((one.repository for run in review.runs for one in reversed(run.attempts) if one.repository), None)
    with GitHub(repository or os.environ.get(REPOSITORY_VARIABLE) or recorded, api_url, notice) as github:
        number = number or _pull_request_number(review, github.repository)
        if not github.has_token:
            raise InputError(f"posting needs a token with `pull-requests: write`; {SET_A_TOKEN}")
        try:
            body = comment_markdown(review, site_url, pull_request(github, number))
            posted = keep_comment(github, number, MARKER, body)
        except RemoteError as error:
            raise _explained(github, error, number) from None
    where = f"{github.repository}#{number}" + (f": {posted.url}" if posted.url else "")
    click.echo(printable(f"Comment {posted.action} on {where}"))


def _pull_request_number(review: Review, repository: str) -> int:
    # A run fetched from another repository carries the number of a pull request there.
    numbers = {
        attempt.pull_request
        for run in review.runs
        for attempt in run.attempts
        if attempt.pull_request and (attempt.repository or repository).lower() == repository.lower()
    }
    if not numbers and (ref := re.fullmatch(r"refs/pull/([0-9]{1,9})/merge", os.environ.get("GITHUB_REF", ""))):
        return int(ref[1])
    if len(numbers) > 1:
        raise InputError(f"the runs are of pull requests {', '.join(map(str, sorted(numbers)))}; choose with --pr")
    if not numbers:
        raise InputError(f"the run records no pull request of {repository}; give --pr NUMBER")
    return numbers.pop()


def _explained(github: GitHub, error: RemoteError, number: int) -> InputError:
    if error.status == 404:
        return InputError(f"{github.repository} has no pull request {number} that the token can see")
    fork = ", which a fork's pull_request workflow never has; post from a workflow_run job"
    return InputError(f"{github.explained(error, 'pull-requests: write')}{fork if error.status == 403 else ''}")
