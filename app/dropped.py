"""Result files dropped on the page. They are read in memory and never reach the archive."""

from collections.abc import Iterable, Sequence

import streamlit as st
from msgspec.structs import replace
from streamlit.delta_generator import DeltaGenerator
from streamlit.runtime.uploaded_file_manager import UploadedFile

from app.widgets import current_address, go_to, show_notes
from sweepscope.ingest.filenames import NamePattern
from sweepscope.ingest.reading import Hints, IncompleteError, ParsedResults, read_results
from sweepscope.ingest.sources import sources_in
from sweepscope.publish.text.import_summary import left_out_lines
from sweepscope.publish.viewer import address as url
from sweepscope.records.facts import parse_assignments
from sweepscope.records.runs import Run
from sweepscope.support.errors import InputError

# With a space in it, no archived run can have this id.
DROPPED = "dropped files"


def dropped_runs(messages: DeltaGenerator) -> list[Run]:
    """Draws the drop zone in the sidebar, and in `messages` asks for what the files do not say."""
    files = st.sidebar.file_uploader(
        "Drop result files here",
        accept_multiple_files=True,
        key="dropped",
        on_change=lambda: go_to(current_address().changed({url.MODEL: "", url.SCENARIO: ""})),
        help="Any file or zip that `sweepscope import` reads. It is drawn over the official curves and not archived.",
    )
    if not files:
        return []
    with messages:
        found = _asking(files)
        if found is None:
            return []
        show_notes(left_out_lines(found.left_out))
        if not (found.points or found.evals):
            show_notes(["The dropped files hold no benchmark points or evals."], "problem")
            return []
    points, evals = [replace(p, run=DROPPED) for p in found.points], [replace(e, run=DROPPED) for e in found.evals]
    return [Run(DROPPED, points, evals)]


def _asking(files: Sequence[UploadedFile]) -> ParsedResults | None:
    bare = _read(files, (), "")
    needed = bare.keys if isinstance(bare, IncompleteError) else ()
    with st.expander("Describe the dropped files", expanded=bool(needed)):
        with st.container(horizontal=True):
            answers = {key: st.text_input(key, key=f"fact {key}").strip() for key in needed}
        other = st.text_input("Other facts", key="facts", placeholder="framework=vllm, precision=fp8, tp=8")
        pattern = st.text_input("File name pattern, where files differ", key="pattern", placeholder="*tp{gpus}_*")
    given = [f"{key}={value}" for key, value in answers.items() if value]
    given += [part for part in other.split(",") if part.strip()]
    found = _read(files, given, pattern.strip()) if given or pattern.strip() else bare
    if isinstance(found, IncompleteError):
        show_notes([f"The dropped files do not state their {', '.join(found.keys)}. Fill that in to draw them."])
    elif isinstance(found, InputError):
        show_notes([str(found)], "problem")
    return found if isinstance(found, ParsedResults) else None


def _read(files: Sequence[UploadedFile], assignments: Iterable[str], pattern: str) -> ParsedResults | InputError:
    """Remembered for the visit, so that changing a filter does not read the files again."""
    file_ids, question = [file.file_id for file in files], (*assignments, pattern)
    if st.session_state.get("read files") != file_ids:
        st.session_state["read files"], st.session_state["readings"] = file_ids, {}
    readings: dict[tuple[str, ...], ParsedResults | InputError] = st.session_state["readings"]
    if question not in readings:
        try:
            hints = Hints(parse_assignments(assignments), [NamePattern(pattern)] if pattern else [])
            readings[question] = read_results((one for f in files for one in sources_in(f.name, f.getvalue())), hints)
        except InputError as error:
            readings[question] = error
    return readings[question]
