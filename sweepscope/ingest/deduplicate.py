"""Tells a second file about one measurement from a repeat of it. CI runs ship each result two or three times."""

from msgspec.structs import replace

from sweepscope.records.metrics import THROUGHPUT
from sweepscope.records.model import Eval, JobCount, Point


class Copies:
    """Watches the lists that an import appends to. Where a copy says more than its original, that is completed."""

    def __init__(self, points: list[Point], evals: list[Eval]) -> None:
        self._points, self._evals = points, evals
        self._first_points: dict[object, tuple[int, bool]] = {}
        self._first_evals: dict[object, int] = {}

    def original_of(self, result: Point | Eval | JobCount, alone: bool) -> str | None:
        """Names the file that already gave `result`, which may be `alone` in its own. None means that it is new."""
        if isinstance(result, Point):
            return None if result.status == "failed" else self._of_point(result, alone)
        return self._of_eval(result) if isinstance(result, Eval) else None

    def index_of(self, copy: Point) -> int:
        """Gives the place in the list of the point that this is a copy of."""
        return self._first_points[_key(copy)][0]

    def _of_point(self, point: Point, alone: bool) -> str | None:
        index, first_alone = self._first_points.setdefault(_key(point), (len(self._points), alone))
        if index == len(self._points):
            return None
        first = self._points[index]
        if first_alone != alone and replace(point, source=first.source, details=first.details) == first:
            return first.source  # a file of its own, and a row in the run's list
        raw, aggregate = (point, first) if _is_aggregate(first) else (first, point)
        if _is_aggregate(raw) or not _is_aggregate(aggregate) or raw.deployment != aggregate.deployment:
            return None
        # The client's file has the counts, and the aggregate made from it has the image and the power readings.
        merged = replace(raw, metrics=raw.metrics | aggregate.metrics, image=raw.image or aggregate.image)
        settings = (raw.settings or {}) | aggregate.settings if aggregate.settings else raw.settings
        self._points[index] = replace(merged, source=first.source, settings=settings)
        return first.source

    def _of_eval(self, result: Eval) -> str | None:
        index = self._first_evals.setdefault((result.identity, result.score, result.stderr), len(self._evals))
        if index == len(self._evals):
            return None
        # Only the harness's own file knows the size of the set; a row made from it does not.
        first = self._evals[index]
        if (first.documents_in_set is None) == (result.documents_in_set is None):
            return None
        if first.documents_in_set is None:
            self._evals[index] = replace(result, source=first.source)
        return first.source


def _is_aggregate(point: Point) -> bool:
    return point.totals.total_throughput is None


def _key(point: Point) -> object:
    return point.metrics[THROUGHPUT], point.curve, point.concurrency, point.variant_label
