"""The ledger says what is official. It only grows: an undo is one more entry."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import date as Date
from datetime import datetime
from functools import cached_property
from typing import Literal

from sweepscope.records.model import ApiSourceKind, Curve, Point, Record
from sweepscope.records.provenance import FORMAT_VERSION
from sweepscope.records.runs import Run
from sweepscope.support.dates import now
from sweepscope.support.errors import InputError


class PublishedCurve(Record, frozen=True):
    """One curve of a run, and the date at which it is official."""

    curve: Curve
    date: Date
    response: ApiSourceKind | None = None

    def covers(self, point: Point) -> bool:
        return point.curve == self.curve and point.edition == (
            self.response,
            self.date if self.response == "history" else None,
        )


class Entry(Record, frozen=True):
    format_version: int
    action: Literal["publish", "undo"]  # an undo withdraws all the earlier entries of its run
    run: str
    recorded_at: datetime
    attempts: tuple[int, ...] = ()
    date: Date | None = None
    append_only: bool = False
    reason: str | None = None
    curves: tuple[PublishedCurve, ...] = ()
    eval_models: tuple[str, ...] = ()
    job_counts: bool = False


class Publication(Record, frozen=True):
    edition: PublishedCurve
    entry: Entry


def publishing(run: Run, date: Date | None, reason: str | None = None) -> Entry:
    """The entry that makes `run` official. API responses keep their own dates; without `date`, so do all rows."""
    if date is None and not (all(point.date for point in run.points) and all(one.date for one in run.evals)):
        raise InputError("these rows state no date, so official results need --date YYYY-MM-DD")
    dates: dict[tuple[Curve, ApiSourceKind | None, Date | None], Date] = {}
    for point in run.points:
        if point.status != "failed" and (day := point.date if point.response else date or point.date):
            key = (point.curve, *point.edition)
            dates[key] = max(day, dates.get(key, day))
    return Entry(
        FORMAT_VERSION,
        "publish",
        run.id,
        now(),
        attempts=tuple(attempt.attempt for attempt in run.attempts),
        date=date or run.date,
        append_only=run.append_only,
        reason=reason,
        curves=tuple(PublishedCurve(curve, day, response) for (curve, response, _), day in dates.items()),
        eval_models=tuple(sorted({result.curve.model for result in run.evals})),
        job_counts=bool(run.job_counts),
    )


def undoing(run_id: str, reason: str | None = None) -> Entry:
    return Entry(FORMAT_VERSION, "undo", run_id, now(), reason=reason)


class Ledger:
    def __init__(self, entries: Sequence[Entry], part_of: "Ledger | None" = None) -> None:
        self.entries = entries
        # A site asks for the ledger before each of its runs, and they all share one index.
        self._by_curve: dict[Curve, list[Publication]] = part_of._by_curve if part_of else _by_curve(entries)

    @cached_property
    def live(self) -> list[Entry]:
        """The publishing entries that no undo has withdrawn, oldest first."""
        undone_at = {entry.run: index for index, entry in enumerate(self.entries) if entry.action == "undo"}
        return [entry for index, entry in enumerate(self.entries) if index > undone_at.get(entry.run, -1)]

    @cached_property
    def official_runs(self) -> dict[str, Entry]:
        """Each official run's newest entry."""
        return {entry.run: entry for entry in self.live}

    def covers(self, points: Iterable[Point]) -> bool:
        """Whether the attempts that hold these points were published. A later attempt is not until it is promoted."""
        runs = self.official_runs
        return all(point.run in runs and point.attempt in runs[point.run].attempts for point in points)

    def before(self, run_ids: Iterable[str]) -> "Ledger":
        """The ledger as it stood before any of these runs became official, which is all of it while none is."""
        wanted = set(run_ids)
        first = next((entry for entry in self.live if entry.run in wanted), None)
        if first is None:
            return self
        earlier = self.entries[: next(index for index, entry in enumerate(self.entries) if entry is first)]
        return Ledger([entry for entry in earlier if entry.run not in wanted], part_of=self)

    def repeats(self, entry: Entry) -> bool:
        """Whether `entry` would only publish again what its run's newest entry has."""
        last = self.official_runs.get(entry.run)
        return bool(
            last and (last.attempts, last.date, set(last.curves)) == (entry.attempts, entry.date, set(entry.curves))
        )

    def curves(self, as_of: Date | None = None) -> list[Curve]:
        return sorted(curve for curve, first in self._first_dates.items() if not as_of or first <= as_of)

    def history(self, curve: Curve) -> list[Publication]:
        """The curve's publications, oldest first. On one date a later entry wins, but a snapshot beats a history."""
        found = self._live_publications(curve)
        snapshots = {one.edition.date for one in found if one.edition.response == "snapshot"}
        return sorted(
            found, key=lambda p: (p.edition.date, p.edition.response != "history" or p.edition.date not in snapshots)
        )

    def current(self, curve: Curve, as_of: Date | None = None) -> list[Publication]:
        """What makes up the curve at a date: its latest whole publication, then those that extend it."""
        return current_of([found for found in self.history(curve) if not as_of or found.edition.date <= as_of])

    def _live_publications(self, curve: Curve) -> list[Publication]:
        return [found for found in self._by_curve.get(curve, ()) if id(found.entry) in self._live_ids]

    @cached_property
    def _live_ids(self) -> set[int]:
        return set(map(id, self.live))

    @cached_property
    def _first_dates(self) -> dict[Curve, Date]:
        dates = {curve: [one.edition.date for one in self._live_publications(curve)] for curve in self._by_curve}
        return {curve: min(days) for curve, days in dates.items() if days}


def current_of(history: Sequence[Publication]) -> list[Publication]:
    start = next((index for index in reversed(range(len(history))) if not history[index].entry.append_only), 0)
    return list(history[start:])


def _by_curve(entries: Iterable[Entry]) -> dict[Curve, list[Publication]]:
    index = defaultdict(list)
    for entry in entries:
        for edition in entry.curves:
            index[edition.curve].append(Publication(edition, entry))
    return index
