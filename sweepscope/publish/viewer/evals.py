"""Eval scores with their standard errors and pass marks."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from sweepscope.archive.official import Official
from sweepscope.archive.store import Archive
from sweepscope.publish.viewer.lines import Cell, credit_for, tags_of
from sweepscope.publish.viewer.subjects import ChartKey, Data, commonest_first
from sweepscope.records.model import Curve, Eval
from sweepscope.records.runs import Run
from sweepscope.review.evals import PassMarks, standard_error

EVAL_COLUMNS = (
    "Score", "Standard error", "Pass mark", "Result", "Metric", "Topology", "Concurrency", "Documents", "Date", "Run",
)  # fmt: skip


def official_scores(archive: Archive) -> Data:
    """Packs the official scores of every date, each with the days from which and until which it stood."""
    marks, history = PassMarks(archive.settings().pass_marks), Official(archive).eval_history()
    scores = []
    for by_date in history.values():
        days = sorted(by_date)
        for since, until in zip(days, [*days[1:], None], strict=True):
            scores.append(_packed(by_date[since], marks) | {"since": since, "until": until, "official": True})
    return {"subjects": _subjects(history), "scores": scores}


def run_scores(run: Run, marks: PassMarks, official: bool) -> Data:
    groups: dict[tuple[Curve, str], list[Eval]] = defaultdict(list)
    for result in run.evals:
        groups[result.curve, result.task].append(result)
    scores = [_packed(results, marks) | {"official": official} for results in groups.values()]
    return {"subjects": _subjects(groups), "scores": scores}


def _subjects(setups: Iterable[tuple[Curve, str]]) -> list[Data]:
    return [key.packed() for key in commonest_first(ChartKey(curve.model, task) for curve, task in setups)]


def _packed(results: Sequence[Eval], marks: PassMarks) -> Data:
    """Packs one row of the chart: a setup's scores on one task, from one run or publication."""
    first = results[0]
    return {
        "subject": ChartKey(first.curve.model, first.task).id,
        "label": first.curve.label,
        "credit": credit_for(results),
        "run": first.run,
        "tags": tags_of(first.curve),
        "mark": marks.of(first),
        "results": [_result(result, marks) for result in results],
    }


def _result(result: Eval, marks: PassMarks) -> Data:
    score, status = round(result.score, 6), marks.pass_status(result)
    error = None if (exact := standard_error(result)) is None else round(exact, 6)
    cells: list[Cell] = [
        score,
        error,
        marks.of(result),
        status,
        result.metric,
        result.deployment.label_in(result.curve.device) if result.deployment else None,
        result.concurrency,
        result.documents,
        result.date.isoformat() if result.date else None,
        result.run,
    ]
    return {"score": score, "error": error, "status": status, "cells": cells}
