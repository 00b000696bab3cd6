"""An official curve over time."""

from app.page_context import PageContext
from app.widgets import show_choices, show_figure, show_notes, show_plot, show_table
from sweepscope.publish.viewer.history import choose_history, trend_figure
from sweepscope.publish.viewer.plot import table
from sweepscope.publish.viewer.sentences import say
from sweepscope.publish.viewer.subjects import subject_title


def show(visit: PageContext) -> None:
    history = choose_history(visit.archive, visit.choices)
    show_choices(visit.choices)
    if history is None:
        show_notes([say("no_history")], "notice")
        return
    show_notes([subject_title(visit.choices)], "title")
    show_plot(visit.choices, history.compared)
    show_notes([say("trend_title", metric=history.every.worded(history.every.y.label))], "title")
    show_figure(trend_figure(history.every), "trend")
    show_notes([say("trend")], "caption")
    show_table(say("points"), table(history.compared), "sweepscope-history.csv")
