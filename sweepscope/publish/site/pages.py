"""The site's files, and the report, which is its chart page with everything inside it."""

from collections.abc import Iterable
from importlib.resources import files
from typing import Any

from sweepscope.archive.store import Archive
from sweepscope.publish.served import SERVED_FILE, served_json
from sweepscope.publish.site.contents import Contents, data_script
from sweepscope.publish.site.folder import SiteFolder
from sweepscope.publish.site.pictures import PLOTLY, NoRendererError, renderer
from sweepscope.publish.text.links import short_digest
from sweepscope.publish.viewer.address import PAGES, RUNS
from sweepscope.publish.viewer.bundle import script_json, viewer_script, viewer_stylesheet
from sweepscope.publish.viewer.fragments import TEMPLATES
from sweepscope.publish.viewer.resources import Resources
from sweepscope.publish.viewer.subjects import Data
from sweepscope.support.terminal import notice, progress

_ASSETS = files(__package__).joinpath("assets")


def write_site(
    archive: Archive, site: SiteFolder, pairs: Iterable[tuple[str, str]] = (), *, with_pictures: bool = True
) -> None:
    """Writes each page after everything that it loads. `pairs` are runs to judge against each other."""
    contents = Contents(archive, site)
    contents.write(pairs)
    catalogue = contents.resources.catalogue() | {"held": contents.held}
    if with_pictures:
        _write_pictures(contents, script_json(catalogue))

    def asset(name: str, suffix: str, text: str) -> str:
        path = f"assets/{name}-{short_digest(text)}.{suffix}"
        site.write(path, text)
        return path

    paths = {
        "stylesheet": asset("site", "css", _stylesheet()),
        "plotly": asset("plotly", "js", PLOTLY.read_text("utf-8")),
        "script": asset("site", "js", data_script("catalogue", catalogue) + _script()),
    }
    site.write(".nojekyll", "")
    for page, title in PAGES.items():
        site.write(f"{page}/index.html", _page(page, title, "../", paths=paths, build=contents.digest))
    site.write("index.html", _page("inference", PAGES["inference"], "", paths=paths, build=contents.digest))
    site.write(SERVED_FILE, served_json(archive))


def _write_pictures(contents: Contents, catalogue: str) -> None:
    wanted = [picture for picture in contents.pictures if not contents.site.keep(picture.path, picture.inputs)]
    if not wanted:
        return
    try:
        with renderer(lambda path: catalogue if path == "catalogue" else contents.load(path)) as render:
            for picture in progress(wanted, "Pictures"):
                if content := render(picture.query, "png", 1).content:
                    contents.site.write(picture.path, content, picture.inputs)
    except NoRendererError as error:
        notice(f"The site has no new pictures for comments to show: {error}.")


def report_html(archive: Archive, run_id: str, against: str | None = None) -> str:
    """Renders a report, which holds the run and what it stands against, and no other unofficial results."""
    resources = Resources(archive, with_logs=archive.settings().publish_logs)
    baseline = f"against-{against}" if against and against != run_id else "official"
    run, verdict = resources.results(run_id), resources.verdict(run_id, baseline) or {}
    charts = [subject["id"] for subject in run["subjects"]]
    held: dict[str, Any] = {
        f"run/{run_id}": run,
        f"details/{run_id}": resources.details(run_id),
        f"verdict/{run_id}/{baseline}": verdict,
    }
    catalogue = resources.catalogue()
    if baseline == "official":
        held |= _standing_curves(resources, charts)
    else:
        held[f"run/{against}"] = _on_charts(resources.results(str(against)), charts)
    held["catalogue"] = catalogue | {
        "subjects": [subject for subject in catalogue["subjects"] if f"curves/{subject['id']}" in held],
        "runs": [one for one in (run_id, against) if one],
        "defaultRun": None,
        "voidRuns": {},
        "held": {run_id: [baseline]},
        "fixed": {RUNS: run_id, "against": against or "", "g_rundate": "", "baseline": ""},
    }
    inline = {
        "stylesheet": _stylesheet(),
        "plotly": PLOTLY.read_text("utf-8"),
        "script": "".join(data_script(path, resource) for path, resource in held.items()) + _script(),
        # Mail programs show attachments without running scripts.
        "without_scripts": verdict["card"] + "".join(one["deltas"] for one in verdict["charts"]) + verdict["details"],
        "provenance": resources.provenance(run_id),
    }
    return _page("inference", f"Review of {run_id}", "", inline=inline)


def _standing_curves(resources: Resources, charts: list[str]) -> dict[str, object]:
    """Gives the resources of these charts as if each curve had been published only once."""
    held: dict[str, object] = {}
    for chart_id in charts:
        index = resources.publications.index(chart_id)
        newest = [versions[-1] for versions in resources.publications.versions(chart_id).values()]
        held[f"published/{chart_id}/now"] = resources.publications.lines(newest)
        held[f"curves/{chart_id}"] = [
            curve | {"versions": [(curve["versions"][-1][0], "now", place)]} for place, curve in enumerate(index)
        ]
    return held


def _on_charts(run: Data, charts: list[str]) -> Data:
    return run | {
        "subjects": [subject for subject in run["subjects"] if subject["id"] in charts],
        "lines": [line for line in run["lines"] if line["subject"] in charts],
        "evals": {"subjects": [], "scores": []},
    }


def _page(page: str, title: str, root: str, **parts: object) -> str:
    template = TEMPLATES.from_string(_ASSETS.joinpath("page.html").read_text("utf-8"))
    return template.render({"inline": None, "build": ""} | parts, page=page, title=title, root=root, pages=PAGES)


def _stylesheet() -> str:
    return viewer_stylesheet() + _ASSETS.joinpath("site.css").read_text("utf-8")


def _script() -> str:
    return viewer_script() + _ASSETS.joinpath("site.js").read_text("utf-8")
