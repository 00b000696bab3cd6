"""The report: the site's chart page as one file, with the run and what it stands against, and no other results."""

from collections.abc import Sequence
from datetime import date as Date
from typing import Any

from sweepscope.archive.official import Official
from sweepscope.archive.reviews import review
from sweepscope.archive.store import Archive
from sweepscope.publish.site.contents import data_script
from sweepscope.publish.site.pages import page_html, site_script, site_stylesheet
from sweepscope.publish.site.pictures import PLOTLY
from sweepscope.publish.viewer.address import RUNS
from sweepscope.publish.viewer.lines import packed_line
from sweepscope.publish.viewer.resources import Resources
from sweepscope.publish.viewer.subjects import ChartKey, Data
from sweepscope.publish.viewer.verdicts import packed_verdict
from sweepscope.review.selection import EVERYTHING, Selection


def report_html(
    archive: Archive,
    run_id: str,
    against: str | None = None,
    as_of: Date | None = None,
    selection: Selection = EVERYTHING,
) -> str:
    """Renders a report. Its verdict and its chart are both as of the day, and both filtered."""
    resources = Resources(archive, with_logs=archive.settings().publish_logs)
    others = [against] if against and against != run_id else []
    judged = review(archive, [resources.run(run_id)], others, as_of=as_of, selection=selection)
    run, verdict = resources.results(run_id, selection), packed_verdict(judged, resources.ledger)
    charts = [subject["id"] for subject in run["subjects"]]
    baseline = f"against-{against}" if others else f"as-of-{as_of}" if as_of else "official"
    held: dict[str, Any] = {
        f"run/{run_id}": run,
        f"details/{run_id}": resources.details(run_id),
        f"verdict/{run_id}/{baseline}": verdict,
        **{path: resources.get(path) for path in resources.request_paths(run_id)},
    }
    if others:
        held[f"run/{against}"] = _on_charts(resources.results(others[0], selection), charts)
    else:
        held |= _standing_curves(archive, charts, as_of, selection)
    catalogue = resources.catalogue()
    held["catalogue"] = catalogue | {
        "subjects": [subject for subject in catalogue["subjects"] if f"curves/{subject['id']}" in held],
        "runs": [run_id, *others],
        "defaultRun": None,
        "voidRuns": {},
        "held": {run_id: [baseline]},
        "fixed": {RUNS: run_id, "against": "".join(others), "g_rundate": str(as_of or ""), "baseline": ""},
    }
    tables = [*(one["html"] for one in verdict["variants"]), *(one["deltas"] for one in verdict["charts"])]
    inline = {
        "stylesheet": site_stylesheet(),
        "plotly": PLOTLY.read_text("utf-8"),
        "script": "".join(data_script(path, resource) for path, resource in held.items()) + site_script(),
        # Mail programs show attachments without running scripts.
        "without_scripts": "".join([verdict["card"], *tables, verdict["details"]]),
        "provenance": resources.provenance(run_id),
    }
    return page_html("inference", f"Review of {run_id}", "", inline=inline)


def _standing_curves(archive: Archive, charts: Sequence[str], as_of: Date | None, selection: Selection) -> Data:
    """Gives the resources of these charts as if each curve had been published only once."""
    official, held = Official(archive), {}
    for chart_id in charts:
        curves = [curve for curve in official.ledger.curves(as_of) if ChartKey.of(curve).id == chart_id]
        lines = [packed_line(series) for series in selection.apply(official.series(curves, as_of))]
        held[f"published/{chart_id}/now"] = lines
        held[f"curves/{chart_id}"] = [
            {"subject": chart_id, "versions": [(line["date"], "now", place)]} for place, line in enumerate(lines)
        ]
    return held


def _on_charts(run: Data, charts: Sequence[str]) -> Data:
    return run | {
        "subjects": [subject for subject in run["subjects"] if subject["id"] in charts],
        "lines": [line for line in run["lines"] if line["subject"] in charts],
        "evals": {"subjects": [], "scores": []},
    }
