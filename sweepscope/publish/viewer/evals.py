"""Eval scores with their error bars and pass marks."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import date as Date

from sweepscope.archive.official import Official
from sweepscope.archive.store import Archive
from sweepscope.publish.text.wording import for_hardware
from sweepscope.publish.viewer import address as url
from sweepscope.publish.viewer import styles
from sweepscope.publish.viewer.choices import Choices
from sweepscope.publish.viewer.facets import SETUP_FACETS, Tags, filtered, tags_of
from sweepscope.publish.viewer.lines import Cell, run_name
from sweepscope.publish.viewer.plot import Figure, Rows, hover_text, stamp
from sweepscope.publish.viewer.scene import ChartData
from sweepscope.publish.viewer.sentences import say
from sweepscope.publish.viewer.subjects import ChartKey, choose_subjects, ranked
from sweepscope.records.model import Curve, Eval
from sweepscope.records.runs import Run
from sweepscope.review.evals import PassMarks, standard_error

EVAL_COLUMNS = (
    "Score", "Standard error", "Pass mark", "Result", "Metric", "Topology", "Concurrency", "Documents", "Date", "Run",
)  # fmt: skip
EVAL_LAYOUT = styles.LAYOUT | {"showlegend": False, "height": 140}
ROW_HEIGHT, ROW_SPREAD = 40, 0.7
PASS_LINE = {"type": "line", "yref": "paper", "y0": 0, "y1": 1, "line": {"color": styles.NEUTRAL, "dash": "dash"}}
PASS_LABEL = styles.STAMP | {"xref": "x", "y": 0, "xanchor": "center", "yshift": 0, "bgcolor": "#606474"}


@dataclass(frozen=True)
class Scores:
    """One row of the chart: a setup's scores on one task, from one run or publication."""

    subject: ChartKey
    setup: str
    name: str
    tags: Tags
    marker: styles.Style
    mark: float | None
    rows: Sequence[Sequence[Cell]]  # in the order of EVAL_COLUMNS
    unofficial_run: str | None = None
    overlaid: bool = False
    since: Date | None = None  # official from this day
    until: Date | None = None  # and replaced on this one

    def stands(self, as_of: Date | None) -> bool:
        if as_of is None:
            return self.until is None
        return (self.since or Date.min) <= as_of < (self.until or Date.max)


def official_scores(archive: Archive) -> list[Scores]:
    """Of every date."""
    marks, found = PassMarks(archive.settings().pass_marks), []
    for by_date in Official(archive).eval_history().values():
        days = sorted(by_date)
        for since, until in zip(days, [*days[1:], None], strict=True):
            found.append(replace(_scores(by_date[since], marks), since=since, until=until))
    return found


def run_scores(archive: Archive, run: Run) -> list[Scores]:
    groups: dict[tuple[Curve, str], list[Eval]] = defaultdict(list)
    for result in run.evals:
        groups[result.curve, result.task].append(result)
    ledger, marks = archive.ledger(), PassMarks(archive.settings().pass_marks)
    unofficial = None if run.id in ledger.official_runs else run.id
    found = (_scores(results, marks) for results in groups.values())
    return [replace(one, name=f"{run_name(run.id, ledger)} · {one.setup}", unofficial_run=unofficial) for one in found]


def subjects_of(scores: Iterable[Scores]) -> list[ChartKey]:
    return ranked(one.subject for one in scores)


def choose_scores(archive: Archive, choices: Choices, scene: ChartData) -> list[Scores]:
    every = [] if scene.against else official_scores(archive)
    baseline = run_scores(archive, scene.against) if scene.against else [s for s in every if s.stands(scene.as_of)]
    own = [run_scores(archive, run) for run in scene.runs]
    standing = {one.subject for one in baseline}
    candidates = [subject for scores in own for subject in subjects_of(scores)]
    candidates += [subject for subject in subjects_of(every or baseline) if subject in standing]
    subjects = choose_subjects(choices, candidates, url.TASK) if candidates else []
    if every:
        choices.offer_dates({one.since for one in every if one.since and one.subject in subjects}, scene.as_of)
    overlays = [replace(one, overlaid=True) for scores in own for one in scores]
    found = [one for one in (*baseline, *overlays) if one.subject in subjects]
    if len(subjects) > 1:
        found = [replace(one, name=f"{one.name} ({one.subject.model})") for one in found]
    return sorted(filtered(choices, found, SETUP_FACETS), key=lambda one: one.setup) if found else []


def evals_figure(scores: Sequence[Scores]) -> Figure:
    marks = sorted({one.mark for one in scores if one.mark is not None})
    names = [styles.plotly_text(one.name).replace(" · ", "<br>") for one in scores]
    rows = {"tickvals": list(range(len(scores))), "ticktext": names, "range": [len(scores) + 0.2, -0.6]}
    layout = EVAL_LAYOUT | {
        "height": EVAL_LAYOUT["height"] + ROW_HEIGHT * len(scores),
        "xaxis": styles.axis(say("score_on", task=scores[0].subject.topic)),
        "yaxis": styles.axis("", **rows),
        "shapes": [PASS_LINE | {"x0": mark, "x1": mark} for mark in marks],
        "annotations": [
            *stamp([one.unofficial_run for one in scores if one.unofficial_run]),
            *(PASS_LABEL | {"x": mark, "text": say("pass_mark", mark=mark)} for mark in marks),
        ],
    }
    return {"data": [_trace(one, row) for row, one in enumerate(scores)], "layout": layout}


def evals_table(scores: Sequence[Scores]) -> Rows:
    return ["Setup", *EVAL_COLUMNS], [[one.name, *row] for one in scores for row in one.rows]


def _trace(scores: Scores, row: int) -> styles.Style:
    count = len(scores.rows)
    return {
        "type": "scatter",
        "mode": "markers",
        "name": styles.plotly_text(scores.name),
        "x": [cells[0] for cells in scores.rows],
        "y": [row + ROW_SPREAD * ((index + 0.5) / count - 0.5) for index in range(count)],
        "error_x": {"array": [cells[1] for cells in scores.rows], "color": scores.marker["color"], "width": 2},
        "marker": scores.marker | (styles.OVERLAID_MARKER if scores.overlaid else {}),
        "hovertext": [hover_text(scores.name, EVAL_COLUMNS, cells) for cells in scores.rows],
        "hoverinfo": "text",
    }


def _scores(results: Sequence[Eval], marks: PassMarks) -> Scores:
    curve, mark = results[0].curve, marks.of(results[0])
    rows: list[list[Cell]] = [
        [
            round(result.score, 6),
            None if (error := standard_error(result)) is None else round(error, 6),
            mark,
            marks.pass_status(result),
            result.metric,
            for_hardware(result.deployment.label, [curve]) if result.deployment else None,
            result.concurrency,
            result.documents,
            result.date.isoformat() if result.date else None,
            result.run,
        ]
        for result in results
    ]
    marker = {"color": styles.colour(curve.hardware), "size": 8}
    return Scores(ChartKey(curve.model, results[0].task), curve.label, curve.label, tags_of(curve), marker, mark, rows)
