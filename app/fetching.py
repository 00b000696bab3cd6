"""The two fetches that the app makes. Hosts and repository are the operator's settings, never a visitor's input."""

import streamlit as st

from app.widgets import go_to, show_notes
from sweepscope.archive.store import Archive
from sweepscope.publish.viewer import address as url
from sweepscope.publish.viewer.address import Query
from sweepscope.publish.viewer.choices import Choices
from sweepscope.remote.inferencex import fetch_published
from sweepscope.remote.workflow_runs import fetch_workflow_run
from sweepscope.support.errors import InputError

MOST_FETCHES_A_LINK = 5
RETRY_AFTER_SECONDS = 60


def fetch_unknown_runs(archive: Archive, choices: Choices) -> None:
    settings = archive.settings()
    if not settings.github_repository:
        return
    wanted = choices.address.items(url.RUNS)
    unknown = [run_id for run_id in wanted if run_id.isascii() and run_id.isdigit() and not archive.has(run_id)]
    for run_id in unknown[:MOST_FETCHES_A_LINK]:
        if failure := _fetch_run(str(archive.root), run_id, settings.github_repository, settings.github_api_url):
            choices.notes.append(f"Run {run_id} could not be fetched from {settings.github_repository}: {failure}.")


# A failure is remembered, or every change of a filter would ask GitHub again.
@st.cache_data(ttl=RETRY_AFTER_SECONDS, max_entries=1000, show_spinner="Fetching the run from GitHub")
def _fetch_run(root: str, run_id: str, repository: str, api_url: str | None) -> str | None:
    try:
        fetch_workflow_run(Archive(root), run_id, repository=repository, api_url=api_url)
    except (InputError, OSError) as error:
        return str(error)
    return None


def holds_only_the_sample(archive: Archive) -> bool:
    """The sample was measured on CPU, so a run on any other hardware is the user's own."""
    return archive.settings().sample and all(
        set(attempt.summary.hardware) <= {"cpu"} for run_id in archive.run_ids() for attempt in archive.attempts(run_id)
    )


def offer_official_curves() -> None:
    own = Archive()
    with st.container(horizontal=True, vertical_alignment="center"):
        is_wanted = st.button("Fetch the official GPU curves")
        offer = f"Downloads the results that InferenceX (SemiAnalysis) publishes into `{own.root.resolve()}`."
        show_notes([offer], "caption")
    if not is_wanted:
        return
    try:
        with st.spinner("Fetching from InferenceX", show_time=True):
            fetch_published(own)
    except (InputError, OSError) as error:
        show_notes([f"Nothing was fetched: {error}"], "problem")
        return
    go_to(Query({}))
    st.rerun()
