"""Which measured deployment is cheapest within a service-level objective."""

from collections.abc import Sequence

import streamlit as st

from app.page_context import PageContext
from app.widgets import go_to, show_choices, show_controls, show_notes, show_table
from sweepscope.publish.viewer import address as url
from sweepscope.publish.viewer.cheapest import Ranking, choose_ranking
from sweepscope.publish.viewer.choices import Choices
from sweepscope.publish.viewer.scene import choose_scene
from sweepscope.publish.viewer.sentences import say
from sweepscope.publish.viewer.subjects import subject_title
from sweepscope.records.metrics import Metric
from sweepscope.review.slo import Objective, parse_objectives
from sweepscope.support.errors import InputError

# Each has a field of its own. Any other objective is typed out.
_FIELDS = (("intvty", ">="), ("p99_ttft", "<"))


def show(visit: PageContext) -> None:
    choices = visit.choices
    scene = choose_scene(visit.archive, choices, visit.dropped)
    try:
        objectives, problem = parse_objectives([choices.address.text(url.OBJECTIVES)]), None
    except InputError as error:
        objectives, problem = [], str(error)
    ranking = choose_ranking(choices, scene.lines, objectives, visit.archive.hardware())
    show_choices(choices)
    if ranking is None:
        show_notes([say("nothing_to_rank")], "notice")
        return
    show_notes([subject_title(choices, scene.as_of)], "title")
    with st.container(horizontal=True):
        for key, operator in _FIELDS:
            measure = Objective(key, operator, 0).metric(scene.subjects[0].topic)
            _show_limit(choices, objectives, measure, operator, scene.subjects[0].topic)
        show_controls(choices, [url.COST])
    _show_text(choices)
    if problem:
        show_notes([problem], "problem")
    else:
        _show_ranking(ranking)


def _show_limit(choices: Choices, objectives: Sequence[Objective], measure: Metric, operator: str, topic: str) -> None:
    own = [one for one in objectives if one.metric(topic) == measure and one.operator[0] == operator[0]]
    key = f"limit {measure.key}"

    def follow() -> None:
        kept = [one for one in objectives if one not in own]
        limit = [] if st.session_state[key] is None else [Objective(measure.key, operator, st.session_state[key])]
        go_to(choices.after(url.OBJECTIVES, [str(one) for one in (*kept, *limit)]))

    st.session_state[key] = own[0].limit if own else None
    label = f"{measure.label} {'at least' if measure.higher_is_better else 'under'} ({measure.unit})"
    step = 10.0 if measure.higher_is_better else 0.5
    st.number_input(label, 0.0, value=None, step=step, format="%g", key=key, on_change=follow, placeholder="Any")


def _show_text(choices: Choices) -> None:
    st.session_state[url.OBJECTIVES] = choices.address.text(url.OBJECTIVES)
    st.text_input(
        "All objectives, on any metric",
        key=url.OBJECTIVES,
        on_change=lambda: go_to(choices.after(url.OBJECTIVES, [st.session_state[url.OBJECTIVES]])),
        placeholder="median_intvty>=50, p99_ttft<2s, p90_e2el<30s",
    )


def _show_ranking(ranking: Ranking) -> None:
    show_notes([ranking.answer], "notice" if ranking.meeting else "note")
    show_notes(ranking.captions, "caption")
    if ranking.meeting:
        show_table("Deployments that meet the objectives", ranking.table, "sweepscope-slo.csv")
