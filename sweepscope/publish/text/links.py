"""Where a run opens, and what a comment's link carries so that the page can show what the comment said."""

import json
import zlib
from base64 import urlsafe_b64encode
from collections.abc import Iterable, Sequence
from datetime import date as Date
from hashlib import blake2s
from typing import TYPE_CHECKING
from urllib.parse import quote

from sweepscope.records.model import Curve

if TYPE_CHECKING:  # `import` and `fetch` print links too, and need not load the review
    from sweepscope.review.review import Review

LOCAL_APP = "http://localhost:8501"


def run_link(run_ids: Iterable[str], site_url: str | None = None, page: str = "inference") -> str:
    """Links to runs on the static site at `site_url`, or else in the local app."""
    address = f"{_site_root(site_url)}/{page}/index.html" if site_url else f"{LOCAL_APP}/{page}"
    return f"{address}?unofficialRun={quote(','.join(run_ids), safe=',')}"


def review_link(review: "Review", site_url: str | None) -> str:
    """Links to the page of what was reviewed. A page can stand against one run, but not several."""
    link = run_link(review.run_ids, site_url, "evaluation" if review.evals and not review.curves else "inference")
    if review.as_of:
        return f"{link}&g_rundate={review.as_of}"
    return f"{link}&against={quote(review.against[0])}" if len(review.against) == 1 else link


def lasting_link(review: "Review", site_url: str | None, said: Sequence[tuple[str, str]]) -> str:
    """Links to the review as it is now, whatever is promoted later and whatever its audit expected."""
    words = urlsafe_b64encode(zlib.compress(json.dumps(said).encode(), 9)).decode().rstrip("=")
    baselines = "" if review.against else f"&baseline={','.join(dict.fromkeys(baseline_ids(review).values()))}"
    return f"{review_link(review, site_url)}{baselines}&said={words}"


def picture_links(review: "Review", site_url: str) -> dict[str, str]:
    """Gives the address of the site's picture of each run that has a chart."""
    if len(review.against) > 1:
        return {}
    drawn = [run.id for run in review.runs if any(point.status != "failed" for point in run.points)]
    names = dict.fromkeys(drawn, f"against-{review.against[0]}") if review.against else baseline_ids(review)
    return {run_id: f"{_site_root(site_url)}/{picture_path(run_id, names[run_id])}" for run_id in drawn}


def picture_path(run_id: str, baseline: str) -> str:
    return f"pictures/{run_id}/{baseline}.png"


def baseline_ids(review: "Review") -> dict[str, str]:
    """Names each run's baseline."""
    before = {one.curve: (one.curve, one.before.run, one.before.date) for one in review.curves if one.before}
    curves = {run.id: {point.curve for point in run.points} for run in review.runs}
    return {run_id: baseline_id(before[curve] for curve in own & before.keys()) for run_id, own in curves.items()}


def baseline_id(publications: Iterable[tuple[Curve, str, Date | None]]) -> str:
    """Names a baseline by each curve's run and date."""
    return short_digest(*sorted(f"{curve.title} {run_id} {date}" for curve, run_id, date in publications))


def short_digest(*parts: object) -> str:
    return blake2s("\n".join(map(str, parts)).encode(errors="replace"), digest_size=5).hexdigest()


def _site_root(site_url: str) -> str:
    """Takes the address of the site's folder or of its first page."""
    return site_url.removesuffix("/index.html").rstrip("/")
