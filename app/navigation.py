"""What surrounds every page: navigation, the archive's notice, and errors in words."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import streamlit as st

from app.archives import shown_archive
from app.dropped import dropped_runs
from app.fetching import fetch_unknown_runs
from app.page_context import PageContext
from app.views import evaluation, history, inference, runs, slo
from app.widgets import current_address, show_notes
from sweepscope.publish.viewer.choices import Choices
from sweepscope.publish.viewer.fragments import STYLESHEET
from sweepscope.publish.viewer.layout import PAGES
from sweepscope.support.errors import InputError


class View(NamedTuple):
    path: str
    title: str
    show: Callable[[PageContext], None]


VIEWS = (
    View("inference", PAGES["inference"], inference.show),
    View("slo", "SLO picker", slo.show),
    View("evaluation", PAGES["evaluation"], evaluation.show),
    View("history", PAGES["history"], history.show),
    View("runs", PAGES["runs"], runs.show),
)


def run() -> None:
    st.set_page_config(page_icon="📈", layout="wide")

    def show(view: View) -> None:
        view.show(visit)

    pages = {one: st.Page(partial(show, one), title=f"{one.title} · Sweepscope", url_path=one.path) for one in VIEWS}
    # Streamlit serves its default page at / alone, so the chart is a page twice.
    home = st.Page(partial(show, VIEWS[0]), title="Sweepscope", url_path="home", default=True)
    page = st.navigation([home, *pages.values()], position="hidden")
    st.html(f"<style>{STYLESHEET}{Path(__file__).with_suffix('.css').read_text('utf-8')}</style>")
    # Streamlit's own menu would drop the query, and with it the view.
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown("**Sweepscope**", width="content")
        for view, target in pages.items():
            st.page_link(target, label=view.title, query_params=dict(current_address().values))
    try:
        visit = _visit()
        page.run()
    except (InputError, OSError) as error:
        show_notes([str(error)], "problem")


def _visit() -> PageContext:
    """Made outside the page, because a page's own widgets, and files dropped on them, go when it is left."""
    archive, choices = shown_archive(), Choices(current_address())
    show_notes(filter(None, [archive.settings().notice]), "notice")
    messages = st.container()
    with messages:
        fetch_unknown_runs(archive, choices)
    return PageContext(archive, choices, dropped_runs(messages))
