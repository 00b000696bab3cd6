"""A run: its attempts merged into one set of results."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from typing import TypeVar

from sweepscope.records.model import Eval, JobCount, Point
from sweepscope.records.provenance import Attempt, Job, Planned, Summary

T = TypeVar("T")


@dataclass(frozen=True)
class Run:
    id: str
    points: Sequence[Point]
    evals: Sequence[Eval] = ()
    job_counts: Sequence[JobCount] = ()
    attempts: Sequence[Attempt] = ()  # oldest first; none for files that were only dropped on a page

    @property
    def date(self) -> date | None:
        return max((attempt.date for attempt in self.attempts if attempt.date), default=None)

    @property
    def title(self) -> str | None:
        return _newest(attempt.title for attempt in self.attempts)

    @property
    def commit(self) -> str | None:
        return _newest(attempt.commit for attempt in self.attempts)

    @property
    def pull_request(self) -> int | None:
        return _newest(attempt.pull_request for attempt in self.attempts)

    @property
    def append_only(self) -> bool:
        return any(attempt.append_only for attempt in self.attempts)

    @property
    def jobs(self) -> list[Job]:
        """Each job as it last ended."""
        return list({job.name: job for attempt in self.attempts for job in attempt.jobs}.values())

    @property
    def plan(self) -> list[Planned]:
        return list({planned.name: planned for attempt in self.attempts for planned in attempt.plan}.values())


def merged_points(attempts: Sequence[Sequence[Point]]) -> Sequence[Point]:
    """Each point from its newest attempt, with all its repeats there. A failed point never replaces a good one."""
    if len(attempts) == 1:
        return attempts[0]
    standing: dict[object, list[Point]] = {}
    for points in attempts:
        repeats: dict[object, list[Point]] = defaultdict(list)
        for point in points:
            repeats[point.identity, point.edition].append(point)
        for key, newer in repeats.items():
            if _any_usable(newer) or not _any_usable(standing.get(key, [])):
                standing[key] = newer
    return [point for repeats in standing.values() for point in repeats]


def merged_evals(attempts: Sequence[Sequence[Eval]]) -> list[Eval]:
    merged: list[Eval] = []
    for evals in attempts:
        redone = {result.identity for result in evals}
        merged = [result for result in merged if result.identity not in redone] + list(evals)
    return merged


def summarise(points: Sequence[Point], evals: Sequence[Eval]) -> Summary:
    curves = {point.curve for point in points} | {result.curve for result in evals}
    return Summary(
        points=len(points),
        failed=sum(point.status == "failed" for point in points),
        evals=len(evals),
        models=tuple(sorted({curve.model for curve in curves})),
        hardware=tuple(sorted({curve.hardware for curve in curves})),
    )


def _any_usable(points: Sequence[Point]) -> bool:
    return any(point.status != "failed" for point in points)


def _newest(values: Iterable[T | None]) -> T | None:
    return next((value for value in reversed(list(values)) if value is not None), None)
