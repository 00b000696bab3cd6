"""The site's files, and the report, which is its chart page with everything inside it."""

from collections.abc import Callable
from importlib.resources import files

from plotly.offline import get_plotlyjs

from sweepscope.archive.official import Official
from sweepscope.archive.store import Archive
from sweepscope.publish.served import SERVED_FILE, served_json
from sweepscope.publish.site.bundle import Bundle, content_name, reviewed_subjects, script_json
from sweepscope.publish.site.constants import constants
from sweepscope.publish.viewer import address as url
from sweepscope.publish.viewer.fragments import (
    STYLESHEET,
    TEMPLATES,
    deltas_html,
    notes_html,
    run_html,
    success_html,
    verdict_html,
)
from sweepscope.publish.viewer.layout import PAGES
from sweepscope.publish.viewer.run_facts import runs_table
from sweepscope.publish.viewer.scene import default_run, offered_runs
from sweepscope.publish.viewer.subjects import official_subjects, run_subjects
from sweepscope.support.terminal import progress

# Joined into one classic script, because a page opened from disk may not import modules.
_SCRIPTS = ("data", "address", "choices", "scene", "plot", "history", "evals", "controls", "table", "page")
_ASSETS = files(__package__).joinpath("assets")


def write_site(archive: Archive, write: Callable[[str, str], object]) -> None:
    """Calls `write` with each file's relative path and text. A page comes after everything that it loads."""
    bundle, ledger = Bundle(archive, lambda name, script: write(f"data/{name}.js", script)), archive.ledger()
    subjects = [bundle.with_history(subject) for subject in progress(official_subjects(ledger), "Official curves")]
    runs = []
    for run_id in progress(offered_runs(archive), "Runs"):
        run = archive.run(run_id)
        runs.append([run_id, {"results": bundle.run(run)[0], "provenance": bundle.chunk(run_html(run, ledger))}])
    run_list = {"table": runs_table(archive), "successRates": success_html(Official(archive).job_counts())}
    catalogue = {
        "subjects": subjects,
        "evalSubjects": bundle.evals(),
        "runs": runs,
        "defaultRun": default_run(archive),
        "runList": bundle.chunk(run_list),
        "fixed": {},
    }

    def asset(name: str, suffix: str, text: str) -> str:
        path = f"assets/{name}-{content_name(text)}.{suffix}"
        write(path, text)
        return path

    paths = {
        "stylesheet": asset("site", "css", _stylesheet()),
        "plotly": asset("plotly", "js", get_plotlyjs()),
        "script": asset("site", "js", _script(catalogue | bundle.descriptions())),
    }
    write(".nojekyll", "")
    write(SERVED_FILE, served_json(archive))
    for page, title in PAGES.items():
        write(f"{page}/index.html", _page(archive, page, title, root="../", paths=paths))
    write("index.html", _page(archive, "inference", PAGES["inference"], root="", paths=paths))


def report_html(archive: Archive, run_id: str, against: str | None = None) -> str:
    """Holds the run and what it stands against, and no other unofficial results."""
    chunks: dict[str, str] = {}
    bundle, ledger, run = Bundle(archive, chunks.__setitem__), archive.ledger(), archive.run(run_id)
    results, verdict = bundle.run(run, against)
    runs = {run_id: {"results": results}}
    if against and against != run_id:
        runs[against] = {"results": bundle.baseline_run(archive.run(against), run_subjects(run))}
    shown = [] if against else [subject for subject in official_subjects(ledger) if subject in run_subjects(run)]
    catalogue = {
        "subjects": [bundle.latest(subject) for subject in shown],
        "runs": list(runs.items()),
        "fixed": {url.RUNS: run_id, url.AGAINST: against or "", url.AS_OF: ""},
    }
    inline = {
        "stylesheet": _stylesheet(),
        "plotly": get_plotlyjs(),
        "script": _script(catalogue | bundle.descriptions()),
        "chunks": "".join(chunks.values()),
        # Mail programs show attachments without running scripts.
        "without_scripts": verdict_html(verdict, ledger)
        + "".join(deltas_html(verdict, subject) for subject in reviewed_subjects(verdict)),
        "provenance": run_html(run, ledger),
    }
    return _page(archive, "inference", f"Review of {run_id}", root="", inline=inline)


def _page(
    archive: Archive,
    page: str,
    title: str,
    root: str,
    paths: dict[str, str] | None = None,
    inline: dict[str, str] | None = None,
) -> str:
    notice = notes_html(filter(None, [archive.settings().notice]), "notice")
    template = TEMPLATES.from_string(_ASSETS.joinpath("page.html").read_text("utf-8"))
    return template.render(page=page, title=title, root=root, pages=PAGES, notice=notice, paths=paths, inline=inline)


def _stylesheet() -> str:
    return STYLESHEET + _ASSETS.joinpath("site.css").read_text("utf-8")


def _script(catalogue: dict[str, object]) -> str:
    given = "".join(
        f"const {name} = {script_json(data)};\n" for name, data in (constants() | {"catalogue": catalogue}).items()
    )
    code = "\n".join(_ASSETS.joinpath(f"{name}.js").read_text("utf-8") for name in _SCRIPTS)
    return f'(() => {{\n"use strict";\n{given}\n{code}}})();\n'
