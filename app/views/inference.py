"""The Pareto chart, with the verdict on any run drawn over it."""

from app.fetching import holds_only_the_sample, offer_official_curves
from app.page_context import PageContext
from app.verdicts import show_changes, show_verdicts
from app.widgets import show_choices, show_notes, show_plot, show_table
from sweepscope.publish.viewer.plot import choose_plot, table
from sweepscope.publish.viewer.scene import choose_scene, default_run
from sweepscope.publish.viewer.sentences import say
from sweepscope.publish.viewer.subjects import subject_title


def show(visit: PageContext) -> None:
    archive, choices = visit.archive, visit.choices
    scene = choose_scene(archive, choices, visit.dropped)
    plot = choose_plot(choices, scene.lines, archive.hardware())
    show_choices(choices)
    reviews = show_verdicts(archive, scene)
    if plot is None:
        show_changes(archive, scene, reviews)
        if not (scene.runs or archive.ledger().curves() or default_run(archive)):
            show_notes([say("empty_archive"), say("drop_files")], "notice")
            offer_official_curves()
        return
    if not scene.runs and holds_only_the_sample(archive):
        offer_official_curves()
    show_notes([subject_title(choices, scene.as_of)], "title")
    show_plot(choices, plot)
    show_changes(archive, scene, reviews)
    show_table(say("points"), table(plot), "sweepscope-points.csv")
