"""The official results: what the ledger points at, loaded from the runs that hold it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import date as Date

from msgspec.structs import replace

from sweepscope.archive.ledger import Entry, Ledger, Publication, current_of
from sweepscope.archive.store import Archive
from sweepscope.records.model import Curve, Eval, JobCount, Point
from sweepscope.records.runs import merged_points
from sweepscope.records.series import Series


class Official:
    """Reads each run once, so keep one for as long as a question lasts. Pass a `ledger` to ask about the past."""

    def __init__(self, archive: Archive, ledger: Ledger | None = None) -> None:
        self.archive = archive
        self.ledger = ledger or archive.ledger()
        self._by_curve: dict[tuple[str, tuple[int, ...]], dict[Curve, list[Point]]] = {}

    def series(self, curves: Iterable[Curve] | None = None, as_of: Date | None = None) -> list[Series]:
        """Those of `curves`, or of all curves, that are official at the date, or now."""
        chains = (self.ledger.current(curve, as_of) for curve in (self.ledger.curves() if curves is None else curves))
        return [self._series(chain) for chain in chains if chain]

    def history(self, curve: Curve) -> list[tuple[Entry, Series]]:
        """The curve as it stood after each of its publications, oldest first."""
        publications = self.ledger.history(curve)
        versions = []
        for count, publication in enumerate(publications, 1):
            versions.append((publication.entry, self._series(current_of(publications[:count]))))
            self._by_curve.clear()  # a long history would otherwise hold every run in memory
        return versions

    def eval_models(self) -> list[str]:
        return sorted({model for entry in self.ledger.live for model in entry.eval_models})

    def evals(self, models: Iterable[str] | None = None, as_of: Date | None = None) -> list[Eval]:
        """For each setup and task, the scores of its newest date; on a tie, those of the later entry."""
        standing = []
        for by_date in self.eval_history(models).values():
            if days := [day for day in by_date if not as_of or day <= as_of]:
                standing += by_date[max(days)]
        return standing

    def eval_history(self, models: Iterable[str] | None = None) -> dict[tuple[Curve, str], dict[Date, list[Eval]]]:
        """For each setup and task, the scores of each date. Of two entries with one date, the later stands."""
        wanted = set(self.eval_models() if models is None else models)
        history: dict[tuple[Curve, str], dict[Date, list[Eval]]] = defaultdict(dict)
        for entry in self.ledger.live:
            published = defaultdict(list)
            for result in self.archive.evals(entry.run, entry.attempts) if wanted & set(entry.eval_models) else ():
                if result.curve.model in wanted:
                    day = result.date or entry.date or Date.min
                    published[result.curve, result.task, day].append(replace(result, date=day))
            for (curve, task, day), results in published.items():
                history[curve, task][day] = results
        return history

    def job_counts(self) -> list[JobCount]:
        entries = [entry for entry in self.ledger.official_runs.values() if entry.job_counts]
        return [count for entry in entries for count in self.archive.run(entry.run, entry.attempts).job_counts]

    def _series(self, chain: Sequence[Publication]) -> Series:
        edition, entry = chain[-1].edition, chain[-1].entry
        return Series(edition.curve, entry.run, True, edition.date, merged_points([self._points(p) for p in chain]))

    def _points(self, publication: Publication) -> list[Point]:
        edition, entry = publication.edition, publication.entry
        key = (entry.run, entry.attempts)
        if key not in self._by_curve:
            by_curve = defaultdict(list)
            for point in self.archive.run(*key).points:
                by_curve[point.curve].append(point)
            self._by_curve[key] = by_curve
        covered = filter(edition.covers, self._by_curve[key][edition.curve])
        return [point if point.date else replace(point, date=edition.date) for point in covered]
