"""Streamlit's spelling of controls, notes, figures and tables. The URL is the only state that they keep."""

from collections.abc import Iterable, Sequence

import pandas as pd
import streamlit as st

from sweepscope.publish.text.tables import csv_text
from sweepscope.publish.viewer import address as url
from sweepscope.publish.viewer.address import Query, parse_address
from sweepscope.publish.viewer.choices import Choices, Control
from sweepscope.publish.viewer.fragments import notes_html
from sweepscope.publish.viewer.layout import AXIS_CONTROLS, PLACEHOLDERS, SIDEBAR_CONTROLS, column_decimals
from sweepscope.publish.viewer.plot import Figure, Plot, Rows, captions, figure
from sweepscope.publish.viewer.styles import CONFIG


def current_address() -> Query:
    return parse_address((name, value) for name in st.query_params for value in st.query_params.get_all(name))


def go_to(address: Query) -> None:
    st.query_params.from_dict(address.values)


def show_html(html: str) -> None:
    if html:
        st.html(html)


def show_notes(notes: Iterable[str], kind: str = "note") -> None:
    """As HTML, because Streamlit's own boxes would read users' names as Markdown."""
    show_html(notes_html(notes, kind))


def show_choices(choices: Choices) -> None:
    """The filters in the sidebar, and above the page what there is to say about them."""
    with st.sidebar:
        show_controls(choices, SIDEBAR_CONTROLS)
    with st.container():
        show_notes(choices.notes)


def show_controls(choices: Choices, parameters: Iterable[str]) -> None:
    for parameter in parameters:
        if parameter in choices.controls:
            _show_control(choices, choices.controls[parameter])


def _show_control(choices: Choices, control: Control) -> None:
    key, label, options = control.parameter, url.LABELS[control.parameter], control.options

    def follow() -> None:
        value = st.session_state[key]
        chosen = [str(int(value))] if control.kind == "flag" else value if control.kind == "many" else [value]
        go_to(choices.after(key, chosen))

    if control.kind == "flag":
        st.session_state[key] = control.chosen == ["1"]
        st.toggle(label, key=key, on_change=follow)
    elif control.kind == "many":
        st.session_state[key] = list(control.chosen)
        st.multiselect(
            label,
            options,
            format_func=options.__getitem__,
            key=key,
            on_change=follow,
            placeholder=PLACEHOLDERS.get(key, "All"),
        )
    else:
        st.session_state[key] = control.chosen[0]
        st.selectbox(label, options, format_func=options.__getitem__, key=key, on_change=follow)


def show_figure(content: Figure, key: str) -> None:
    st.plotly_chart(content, config=CONFIG, key=key, height=content["layout"]["height"])


def show_plot(choices: Choices, plot: Plot) -> None:
    with st.container(horizontal=True, vertical_alignment="bottom", key="axes"):
        show_controls(choices, AXIS_CONTROLS)
    show_figure(figure(plot), "pareto")
    show_notes(captions(plot), "caption")


def show_table(title: str, table: Rows, file_name: str) -> None:
    headings, rows = table
    with st.container(horizontal=True, vertical_alignment="center"):
        show_notes([title], "title")
        st.download_button("Download CSV", csv_text(headings, rows), file_name, "text/csv", on_click="ignore")
    formats = {
        heading: st.column_config.NumberColumn(format=f"%,.{decimals}f")
        for heading, decimals in zip(headings, column_decimals(headings, rows), strict=True)
        if decimals is not None
    }
    st.dataframe(_frame(headings, rows), hide_index=True, column_config=formats, placeholder="")


def _frame(headings: Sequence[str], rows: Sequence[Sequence[object]]) -> pd.DataFrame:
    return pd.DataFrame(rows, columns=list(headings)).dropna(axis="columns", how="all")
