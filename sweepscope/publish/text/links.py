"""Where a run opens."""

from collections.abc import Iterable
from typing import TYPE_CHECKING
from urllib.parse import quote

if TYPE_CHECKING:  # `import` and `fetch` print links too, and need not load the review
    from sweepscope.review.review import Review

LOCAL_APP = "http://localhost:8501"


def run_link(run_ids: Iterable[str], site_url: str | None = None, page: str = "inference") -> str:
    """On the static site at `site_url`, or else in the local app."""
    address = f"{site_url.rstrip('/')}/{page}/index.html" if site_url else f"{LOCAL_APP}/{page}"
    return f"{address}?unofficialRun={quote(','.join(run_ids), safe=',')}"


def review_link(review: "Review", site_url: str | None) -> str:
    """The page that shows what was reviewed. A page can stand against one run, but not several."""
    link = run_link(review.run_ids, site_url, "evaluation" if review.evals and not review.curves else "inference")
    return f"{link}&against={quote(review.against[0])}" if len(review.against) == 1 else link
