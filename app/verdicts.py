"""The review of each overlaid run."""

import streamlit as st

from app.widgets import show_figure, show_html, show_notes
from sweepscope.archive.reviews import review
from sweepscope.archive.store import Archive
from sweepscope.publish.viewer.changes import change_figure, comparisons_of
from sweepscope.publish.viewer.fragments import deltas_html, together_html, verdict_html
from sweepscope.publish.viewer.scene import ChartData
from sweepscope.publish.viewer.sentences import say
from sweepscope.review.review import Review


def show_verdicts(archive: Archive, scene: ChartData) -> list[Review]:
    against = [scene.against.id] if scene.against else []
    reviews = [review(archive, [run], against) for run in scene.runs]
    with st.container():
        if len(reviews) > 1:
            show_html(together_html(review(archive, scene.runs, against)))
        for one in reviews:
            show_html(verdict_html(one, archive.ledger()))
    return reviews


def show_changes(archive: Archive, scene: ChartData, reviews: list[Review]) -> None:
    for position, one in enumerate(reviews):
        for number, subject in enumerate(scene.subjects):
            if not comparisons_of(one, subject):
                continue
            show_notes([say("changes", run=one.run_ids[0])], "title")
            show_html(deltas_html(one, subject))
            if figure := change_figure(one, subject, archive.ledger()):
                show_figure(figure, f"changes-{position}-{number}")
                show_notes([say("noise_band")], "caption")
