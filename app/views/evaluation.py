"""Eval scores."""

from app.page_context import PageContext
from app.verdicts import show_verdicts
from app.widgets import show_choices, show_figure, show_notes, show_table
from sweepscope.publish.viewer.evals import choose_scores, evals_figure, evals_table
from sweepscope.publish.viewer.scene import choose_runs
from sweepscope.publish.viewer.sentences import say
from sweepscope.publish.viewer.subjects import subject_title


def show(visit: PageContext) -> None:
    scene = choose_runs(visit.archive, visit.choices, visit.dropped)
    scores = choose_scores(visit.archive, visit.choices, scene)
    show_choices(visit.choices)
    show_verdicts(visit.archive, scene)
    if not scores:
        show_notes([say("no_evals")], "notice")
        return
    show_notes([subject_title(visit.choices, scene.as_of)], "title")
    show_figure(evals_figure(scores), "evals")
    show_notes([say("error_bars")], "caption")
    show_table(say("scores"), evals_table(scores), "sweepscope-evals.csv")
