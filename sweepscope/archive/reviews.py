"""Finds what runs are judged against, and has them reviewed."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from sweepscope.archive.official import Official
from sweepscope.archive.store import Archive, combine
from sweepscope.records.runs import Run
from sweepscope.records.series import newest_series
from sweepscope.review.audit import Audit, audit
from sweepscope.review.audit.outcome import Expectations
from sweepscope.review.bands import bands_for
from sweepscope.review.comparison import VERDICTS, compare
from sweepscope.review.evals import PassMarks, compare_eval
from sweepscope.review.review import Review


def baseline_of(archive: Archive, runs: Sequence[Run]) -> Official:
    """Gives the official results of today or, for official runs, those that stood when they were published."""
    ledger = archive.ledger()
    # A damaged baseline must be an error: passed over, it would make any run `new`.
    return Official(Archive(archive.root), ledger.before(run.id for run in runs if ledger.publishes(run)))


def audit_run(archive: Archive, run: Run, expectations: Expectations | None = None) -> Audit:
    """Audits a run under the archive's pass marks, bands and catalogue."""
    settings = archive.settings()
    marks, catalog = PassMarks(settings.pass_marks), archive.catalog()
    return audit(run, replace(expectations or Expectations(), marks=marks, bands=settings.bands, catalog=catalog))


def review_runs(
    archive: Archive,
    run_ids: Sequence[str],
    against: Sequence[str] = (),
    *,
    bands: Mapping[str, float] | None = None,
    expectations: Expectations | None = None,
) -> Review:
    """Reviews archived runs against the runs named, or else against their baseline."""
    runs = [archive.run(run_id) for run_id in dict.fromkeys(run_ids)]
    return review(archive, runs, against, bands=bands, expectations=expectations)


def review(
    archive: Archive,
    runs: Sequence[Run],
    against: Sequence[str] = (),
    *,
    bands: Mapping[str, float] | None = None,
    expectations: Expectations | None = None,
    official: Official | None = None,
) -> Review:
    """Reviews runs that are in hand, archived or not. Where several measure one variant of a point, the last stands."""
    settings = archive.settings()
    marks = PassMarks(settings.pass_marks)
    candidate = combine(",".join(run.id for run in runs), runs)
    measured = newest_series(candidate)
    if against:
        other = combine(",".join(against), [archive.run(run_id) for run_id in against])
        earlier, earlier_evals = newest_series(other), other.evals
    else:
        official = official or baseline_of(archive, runs)
        earlier = official.series(series.curve for series in measured)
        earlier_evals = official.evals({result.curve.model for result in candidate.evals}) if candidate.evals else []
    baseline, extends = {series.curve: series for series in earlier}, all(run.append_only for run in runs)
    widths = {kind: bands_for(kind, settings.bands, bands or {}) for kind in {one.curve.hardware for one in measured}}
    curves = [compare(baseline.get(one.curve), one, widths[one.curve.hardware], extends=extends) for one in measured]
    return Review(
        runs,
        against,
        sorted(curves, key=lambda comparison: (not comparison.coverage.lost, VERDICTS.index(comparison.verdict))),
        sorted(
            (compare_eval(result, earlier_evals, marks) for result in candidate.evals),
            key=lambda one: (one.pass_status != "fail", not one.is_bad),
        ),
        [audit_run(archive, run, expectations) for run in runs],
    )
