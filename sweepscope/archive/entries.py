"""The lines of the ledger. They are part of the archive's format."""

from datetime import UTC, datetime
from datetime import date as Date
from typing import Literal

from sweepscope.records.model import ApiSourceKind, Curve, Point, Record
from sweepscope.records.provenance import FORMAT_VERSION, Attempt
from sweepscope.records.relabelling import Relabelling
from sweepscope.records.runs import Run
from sweepscope.support.errors import InputError

Action = Literal["publish", "undo", "void", "restore", "relabel"]


class PublishedCurve(Record, frozen=True):
    """One curve of a run, and the date at which it is official."""

    curve: Curve
    date: Date
    response: ApiSourceKind | None = None

    @property
    def edition(self) -> tuple[ApiSourceKind | None, Date | None]:
        return self.response, self.date if self.response == "history" else None

    def covers(self, point: Point) -> bool:
        return point.curve == self.curve and point.edition == self.edition


class Entry(Record, frozen=True):
    format_version: int
    action: Action
    run: str
    recorded_at: datetime
    attempts: tuple[int, ...] = ()
    date: Date | None = None
    append_only: bool = False
    reason: str | None = None
    curves: tuple[PublishedCurve, ...] = ()  # written as the run's files label them, before any relabelling
    eval_models: tuple[str, ...] = ()
    job_counts: bool = False
    digests: tuple[str, ...] = ()  # of each of `attempts`
    relabelling: Relabelling | None = None

    def is_bound_to(self, attempt: Attempt) -> bool:
        """Tells whether this is an attempt that the entry published, and not other content under its id."""
        if attempt.attempt not in self.attempts:
            return False
        if not self.digests:
            # Version 1 recorded no digests, but it cannot have published what a later version wrote.
            return attempt.format_version == 1
        return (attempt.attempt, attempt.digest) in zip(self.attempts, self.digests, strict=False)


def mark_of(entry: Entry) -> str:
    """Names the empty file that vouches for an entry, so that a line which the ledger loses is missed."""
    return f"{entry.recorded_at.astimezone(UTC):%Y%m%dT%H%M%S.%f}-{entry.run}-{entry.action}"


def new_entry(action: Action, run_id: str, reason: str | None, relabelling: Relabelling | None = None) -> Entry:
    return Entry(FORMAT_VERSION, action, run_id, datetime.now(UTC), reason=reason, relabelling=relabelling)


def publishing(run: Run, date: Date | None, reason: str | None = None, *, again: bool = False) -> Entry:
    """Makes the entry that publishes `run`, which must be as it is stored.

    Without `date`, rows keep their own dates. So do API responses, unless a snapshot is published `again`.
    """
    if date is None and not (all(point.date for point in run.points) and all(one.date for one in run.evals)):
        raise InputError("these rows state no date, so official results need --date YYYY-MM-DD")
    keep_their_dates = ("history",) if again else ("history", "snapshot")
    dates: dict[tuple[Curve, ApiSourceKind | None, Date | None], Date] = {}
    for point in run.points:
        day = point.date if point.response in keep_their_dates else date or point.date
        if day and point.status != "failed":
            key = (point.curve, *point.edition)
            dates[key] = max(day, dates.get(key, day))
    return Entry(
        FORMAT_VERSION,
        "publish",
        run.id,
        datetime.now(UTC),
        attempts=tuple(attempt.attempt for attempt in run.attempts),
        date=date or run.date,
        append_only=run.append_only,
        reason=reason,
        curves=tuple(PublishedCurve(curve, day, response) for (curve, response, _), day in dates.items()),
        eval_models=tuple(sorted({result.curve.model for result in run.evals})),
        job_counts=bool(run.job_counts),
        digests=tuple(attempt.digest for attempt in run.attempts),
    )
