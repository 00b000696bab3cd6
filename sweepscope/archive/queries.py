"""Finds the series that a question asks for."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date
from functools import cache

from sweepscope.archive.ledger import Publication
from sweepscope.archive.official import Official
from sweepscope.archive.store import Archive
from sweepscope.records.series import Series, all_series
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
    """From the named runs or all of them; with `official` or `as_of`, only what the ledger publishes."""
    ledger = archive.ledger()
    if not official and not as_of:
        current_publications = cache(ledger.current)
        found = selection.apply(_stored_series(archive, selection, run_ids or archive.run_ids()))
        marked = (_marked(one, ledger.covers(one.points), current_publications(one.curve)) for one in found)
        return [one for one in marked if not (current and one.replaced)]
    series = Official(archive, ledger).series(filter(selection.admits, ledger.curves()), as_of)
    for run_id in run_ids:
        archive.attempts(run_id)  # an unknown id is an error, not an empty answer
    return selection.apply([one.where(lambda point: point.run in run_ids) for one in series] if run_ids else series)


def _stored_series(archive: Archive, selection: Selection, run_ids: Sequence[str]) -> Iterator[Series]:
    for run_id in progress(list(dict.fromkeys(run_ids)), "Reading runs"):
        if any(selection.admits_model(key) for one in archive.attempts(run_id) for key in one.summary.models):
            yield from all_series(archive.run(run_id))


def _marked(series: Series, was_published: bool, current_publications: Sequence[Publication]) -> Series:
    stands = any(one.entry.run == series.run and one.edition.covers(series.points[0]) for one in current_publications)
    return replace(series, official=was_published, replaced=was_published and bool(current_publications) and not stands)
