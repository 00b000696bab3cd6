"""Voids, restores and relabels runs. Each is one more line in the ledger, so nothing is lost and git can merge it."""

from sweepscope.archive.entries import new_entry
from sweepscope.archive.store import Archive
from sweepscope.archive.writing import transaction
from sweepscope.records.facts import Facts
from sweepscope.records.relabelling import CURVE_KEYS, POINT_KEYS, Relabelling
from sweepscope.records.runs import Run
from sweepscope.support.errors import InputError


def void(archive: Archive, run_id: str, reason: str) -> bool:
    """Takes the run out of every answer, even if it is damaged or gone. False means that it was void already."""
    if not archive.has(run_id) and not archive.ledger().publications_of(run_id):
        archive.stored_attempts(run_id)  # raises, with a suggestion
    with transaction(archive) as changes:
        if run_id in archive.ledger().void_runs:
            return False
        changes.add_entry(new_entry("void", run_id, reason))
    return True


def restore(archive: Archive, run_id: str, reason: str | None) -> None:
    """Brings a void run back as it was, official or not."""
    if run_id not in archive.ledger().void_runs:
        archive.stored_attempts(run_id)  # an unknown id gets its own message
        raise InputError(f"run {run_id} is not void, so there is nothing to undo")
    with transaction(archive) as changes:
        changes.add_entry(new_entry("restore", run_id, reason))


def relabel(archive: Archive, run_id: str, labels: Facts, where: Facts, files: str | None, reason: str | None) -> int:
    """Gives new labels to the run's curves that have those in `where`. Counts the points and evals that change."""
    _check_keys(labels, where, files)
    archive.attempts(run_id)  # an unknown id must not create an archive
    with transaction(archive) as changes:
        run = archive.run(run_id)
        setups = {point.curve.setup for point in run.points} | {result.curve for result in run.evals}
        chosen = sorted(setup for setup in setups if all(getattr(setup, key) == where[key] for key in where))
        relabelling = Relabelling(dict(labels), tuple(chosen), files)
        if not any(map(relabelling.selects, run.points)) and not any(map(relabelling.selects, run.evals)):
            known = "; ".join(setup.title for setup in sorted(setups))
            example = f", and files such as {run.points[0].source}" if files and run.points else ""
            raise InputError(f"nothing in run {run_id} matches. It has {known or 'no results'}{example}")
        for key in labels.keys() & set(CURVE_KEYS) - where.keys():
            if len(values := sorted({getattr(setup, key) for setup in chosen} - {labels[key]})) > 1:
                raise InputError(f"run {run_id} has the {key} {' and '.join(values)}; say which with --where {key}=...")
        if changed := _changed(run, relabelling.run(run)):
            changes.add_entry(new_entry("relabel", run_id, reason, relabelling))
        return changed


def _check_keys(labels: Facts, where: Facts, files: str | None) -> None:
    if fixed := [key for key in labels if key not in (*CURVE_KEYS, *POINT_KEYS)]:
        raise InputError(
            f"{fixed[0]} cannot be relabelled, since the run's figures rest on it; void the run and import its files "
            f"again under another id. These can: {', '.join((*CURVE_KEYS, *POINT_KEYS))}"
        )
    if other := [key for key in where if key not in CURVE_KEYS]:
        raise InputError(f"--where takes {', '.join(CURVE_KEYS)}, not {other[0]}")
    if files and (whole := [key for key in labels if key in CURVE_KEYS]):
        raise InputError(f"{whole[0]} belongs to a whole curve, so choose curves with --where and not --files")


def _changed(before: Run, after: Run) -> int:
    pairs = zip((*before.points, *before.evals), (*after.points, *after.evals), strict=True)
    return sum(old != new for old, new in pairs)
