"""From a URL to the lines on the Pareto chart. Only the runs that hold those lines are opened."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import date as Date

from sweepscope.archive.official import Official
from sweepscope.archive.store import Archive, UnknownRunError
from sweepscope.publish.text.run_list import run_records
from sweepscope.publish.viewer import address as url
from sweepscope.publish.viewer.choices import Choices
from sweepscope.publish.viewer.facets import POINT_FACETS, filtered
from sweepscope.publish.viewer.lines import Line, official_lines, overlaid, run_lines
from sweepscope.publish.viewer.sentences import say
from sweepscope.publish.viewer.subjects import ChartKey, choose_subjects, official_subjects, run_subjects
from sweepscope.records.model import Curve
from sweepscope.records.runs import Run
from sweepscope.records.series import Series
from sweepscope.review.selection import Selection
from sweepscope.support.errors import InputError


@dataclass(frozen=True)
class ChartData:
    runs: Sequence[Run]  # overlaid
    against: Run | None  # stands in for the official curves
    as_of: Date | None
    subjects: Sequence[ChartKey] = ()
    lines: Sequence[Line] = ()


def choose_runs(archive: Archive, choices: Choices, dropped: Sequence[Run] = ()) -> ChartData:
    runs = [*dropped, *_opened(archive, choices, choices.address.items(url.RUNS))]
    against = _opened(archive, choices, filter(None, [choices.address.text(url.AGAINST)])) if runs else []
    options = {run_id: run_id for run_id in offered_runs(archive)}
    choices.offer_many(url.RUNS, options, [run.id for run in runs if run.id in options])
    if runs:
        choices.offer(url.AGAINST, {"": say("official_curves")} | options, against[0].id if against else "")
    return ChartData(runs, against[0] if against else None, None if against else choices.as_of())


def offered_runs(archive: Archive) -> list[str]:
    """Unofficial runs first. Ids tend to count up, so the highest lead."""
    official = archive.ledger().official_runs
    return sorted(archive.run_ids(), key=lambda run_id: (run_id not in official, run_id), reverse=True)


def default_run(archive: Archive) -> str | None:
    """Where no curve is official, the newest run that has something to draw."""
    if archive.ledger().curves():
        return None
    return next((record["run"] for record in run_records(archive) if record["points"] > record["failed"]), None)


def choose_scene(archive: Archive, choices: Choices, dropped: Sequence[Run] = ()) -> ChartData:
    if not dropped and not choices.address.text(url.RUNS) and (newest := default_run(archive)):
        choices.settle(url.RUNS, newest)
        choices.note("nothing_official")
    scene, ledger = choose_runs(archive, choices, dropped), archive.ledger()
    baseline = run_subjects(scene.against) if scene.against else official_subjects(ledger, scene.as_of)
    if scene.as_of and not baseline:
        choices.note("nothing_then", date=scene.as_of)
    candidates = [subject for run in scene.runs for subject in run_subjects(run)] + baseline
    subjects = choose_subjects(choices, candidates, url.SCENARIO) if candidates else []
    curves = [curve for curve in ledger.curves() if (curve.model, curve.scenario) in subjects]
    if not scene.against:
        choices.offer_dates({one.edition.date for curve in curves for one in ledger.history(curve)}, scene.as_of)

    lines = run_lines(scene.against, ledger) if scene.against else _official(archive, choices, scene, curves)
    for position, run in enumerate(scene.runs):
        lines += overlaid(run_lines(run, ledger), position)
    lines = _selected(choices, [one for one in lines if (one.curve.model, one.curve.scenario) in subjects])
    if len(subjects) > 1:
        lines = [replace(line, name=f"{line.name} ({line.curve.model})") for line in lines]
    for run in scene.runs:
        if not any(line.overlaid and line.series.run == run.id and line.series.representatives for line in lines):
            choices.note("run_elsewhere", run=run.id)
    return replace(scene, subjects=subjects, lines=lines)


def baseline_of(archive: Archive, run_id: str) -> Official:
    return Official(archive, archive.ledger().before([run_id]))


def replaced_by(run_id: str, baseline: Official, curves: Iterable[Curve]) -> dict[Curve, Series | None]:
    """What stood before an official run, for those of `curves` that it published. None is a curve that it began."""
    ledger = baseline.archive.ledger()
    published = {edition.curve for entry in ledger.live if entry.run == run_id for edition in entry.curves}
    own = sorted(published.intersection(curves))
    return dict.fromkeys(own) | {series.curve: series for series in baseline.series(own)}


def _official(archive: Archive, choices: Choices, scene: ChartData, curves: Sequence[Curve]) -> list[Line]:
    ledger = archive.ledger()
    standing: dict[Curve, Series | None] = {one.curve: one for one in Official(archive).series(curves, scene.as_of)}
    if scene.as_of and scene.runs:
        choices.note("verdict_ignores_date", date=scene.as_of)
    for run in () if scene.as_of else reversed(scene.runs):
        if earlier := replaced_by(run.id, baseline_of(archive, run.id), curves):
            standing |= earlier
            choices.note("promoted", run=run.id)
    return official_lines([series for series in standing.values() if series], ledger)


def _selected(choices: Choices, lines: Sequence[Line]) -> list[Line]:
    if not lines:
        return []
    passing = filtered(choices, lines, POINT_FACETS)
    if not (gpus := tuple(map(int, choices.address.items(url.GPUS)))):
        return passing
    return [replace(line, series=series) for line in passing for series in Selection(gpus=gpus).apply([line.series])]


def _opened(archive: Archive, choices: Choices, run_ids: Iterable[str]) -> list[Run]:
    runs = []
    for run_id in run_ids:
        try:
            runs.append(archive.run(run_id))
        except UnknownRunError:
            choices.note("unknown_run", run=run_id)
        except InputError as error:
            choices.notes.append(str(error))
    return runs
