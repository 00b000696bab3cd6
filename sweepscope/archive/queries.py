"""Finds the series that a question asks for."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date

from sweepscope.archive.ledger import Ledger
from sweepscope.archive.official import Official
from sweepscope.archive.store import Archive
from sweepscope.records.runs import Run
from sweepscope.records.series import Series, all_series, newest_series
from sweepscope.review.selection import Selection
from sweepscope.support.terminal import progress


def selected_series(
    archive: Archive,
    selection: Selection,
    run_ids: Sequence[str] = (),
    *,
    official: bool = False,
    as_of: date | None = None,
    current: bool = False,
) -> list[Series]:
    """Finds series in the named runs or in all; with `official` or `as_of`, only what the ledger publishes."""
    ledger = archive.ledger()
    for run_id in run_ids:
        archive.attempts(run_id)  # an unknown id is an error, not an empty answer
    if official or as_of:
        series = Official(archive, ledger).series(filter(selection.admits, ledger.curves()), as_of)
        return selection.apply([one.where(lambda point: point.run in run_ids) for one in series] if run_ids else series)

    def read(run_id: str) -> list[Series]:
        if not any(map(selection.admits_model, archive.models(run_id))):
            return []
        run = archive.run(run_id)
        return selection.apply(_with_standing(ledger, run, all_series(run)))

    wanted = progress(list(dict.fromkeys(run_ids or archive.run_ids())), "Reading runs")
    return [one for found in archive.each_readable(wanted, read) for one in found if not (current and one.replaced)]


def run_series(ledger: Ledger, run: Run) -> list[Series]:
    """Gives each of the run's curves once, marked as official or replaced."""
    return _with_standing(ledger, run, newest_series(run))


def _with_standing(ledger: Ledger, run: Run, series: Sequence[Series]) -> list[Series]:
    """Decides what is official: a series whose points are all of attempts that the ledger published, as they are."""
    published = ledger.published_attempts(run)
    marked = []
    for one in series:
        attempts = {point.attempt for point in one.points}
        is_official = attempts <= published
        current = ledger.current(one.curve) if is_official else []
        stands = any(
            found.entry.run == run.id
            and attempts.issubset(found.entry.attempts)
            and found.edition.covers(one.points[0])
            for found in current
        )
        marked.append(replace(one, official=is_official, replaced=bool(current) and not stands))
    return marked
