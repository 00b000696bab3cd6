"""GitHub Pages, serving a site from a branch.

Pages names a deployment by its commit and never serves a second one of that name. Sweeps do not move the main
branch, so a site that is deployed from a workflow's artifact would go stale; a branch has a commit for each build.
"""

from sweepscope.remote.github import GitHub, Item
from sweepscope.remote.service import RemoteError
from sweepscope.support.errors import InputError


class _Source(Item, frozen=True):
    branch: str
    path: str = "/"


class PagesSite(Item, frozen=True):
    html_url: str
    build_type: str | None = None
    source: _Source | None = None
    public: bool = True


def pages_site(github: GitHub) -> PagesSite | None:
    """Finds the repository's site, if Pages is turned on."""
    try:
        return github.get(f"{github.root}/pages", PagesSite)
    except RemoteError as error:
        if error.status == 404:
            return None
        raise github.explained(error, "pages: read") from None


def site_served_from(github: GitHub, branch: str) -> PagesSite:
    """Finds the repository's site, and raises InputError unless Pages serves it from the root of `branch`."""
    site = pages_site(github)
    if site is None or site.build_type == "workflow" or site.source != _Source(branch):
        remedy = f"In Settings > Pages, choose 'Deploy from a branch', {branch} and / (root)"
        raise InputError(f"Pages does not serve the branch {branch}. {remedy}")
    return site


def request_build(github: GitHub) -> None:
    """Asks Pages to serve its branch's newest commit, since a push with a workflow's token does not."""
    try:
        github.request("POST", f"{github.root}/pages/builds", lambda _: None, is_repeatable=True)
    except RemoteError as error:
        raise github.explained(error, "pages: write") from None
