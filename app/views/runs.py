"""The archived runs, and where one of them came from."""

from app.page_context import PageContext
from app.widgets import show_controls, show_html, show_notes, show_table
from sweepscope.archive.official import Official
from sweepscope.publish.viewer import address as url
from sweepscope.publish.viewer.fragments import run_html, success_html
from sweepscope.publish.viewer.run_facts import runs_table
from sweepscope.publish.viewer.sentences import say


def show(visit: PageContext) -> None:
    archive, choices = visit.archive, visit.choices
    headings, rows = runs_table(archive)
    if not rows:
        show_notes([say("empty_archive")], "notice")
        return
    options = {str(row[0]): str(row[0]) for row in rows}
    run_id = choices.one(url.RUN, options, next(iter(choices.address.items(url.RUNS)), ""))
    show_notes(choices.notes)
    show_table(say("runs"), (headings, rows), "sweepscope-runs.csv")
    show_controls(choices, [url.RUN])
    show_html(run_html(archive.run(run_id), archive.ledger()))
    show_html(success_html(Official(archive).job_counts()))
