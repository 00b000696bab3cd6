from typing import Any

import click

from sweepscope.archive.ledger import publishing, undoing
from sweepscope.archive.official import Official
from sweepscope.archive.reviews import review
from sweepscope.archive.store import Archive
from sweepscope.archive.writing import transaction
from sweepscope.commands.audit import expectation_options, expectations
from sweepscope.commands.options import archive_option
from sweepscope.publish.text.review_text import review_text
from sweepscope.review.audit.outcome import Expectations
from sweepscope.support.dates import now
from sweepscope.support.errors import InputError
from sweepscope.support.secrets import scrub_text
from sweepscope.support.terminal import notice, plural, verb


@verb(
    "promote",
    "sweepscope promote pr-2170\n"
    "sweepscope promote pr-2170 --reason 'TP2 no longer fits the model'\n"
    "sweepscope promote pr-2170 --undo",
)
@click.argument("run_id", metavar="ID")
@click.option("--reason", metavar="WHY", help="Promote despite a failed audit or lost coverage. The ledger keeps it.")
@click.option("--undo", is_flag=True, help="Make the run unofficial again, bringing back the curves before it.")
@expectation_options
@archive_option
def command(run_id: str, reason: str | None, undo: bool, archive: Archive, **expected: Any) -> None:
    """Make an audited run official."""
    archive.attempts(run_id)  # an unknown id must not create an archive
    reason = scrub_text(reason or "").strip() or None
    click.echo(
        _undo(archive, run_id, reason) if undo else _promote(archive, run_id, reason, expectations(archive, **expected))
    )


def _undo(archive: Archive, run_id: str, reason: str | None) -> str:
    with transaction(archive) as changes:
        if run_id not in archive.ledger().official_runs:
            raise InputError(f"run {run_id} is not official, so there is nothing to undo")
        changes.add_entry(undoing(run_id, reason))
    return f"Run {run_id} is no longer official."


def _promote(archive: Archive, run_id: str, reason: str | None, expected: Expectations) -> str:
    with transaction(archive) as changes:
        run, official = archive.run(run_id), Official(archive)
        entry = publishing(run, now().date(), reason)
        if (last := official.ledger.official_runs.get(run_id)) and last.attempts == entry.attempts:
            return f"Run {run_id} is already official; nothing changed."
        # What would be lost is what is official today, even where the run's verdict rests on an older baseline.
        found = review(archive, [run], expectations=expected, official=official)
        objections = [plural(found.audit_errors, "audit error")] * bool(found.audit_errors)
        objections += [f"lost coverage ({plural(found.lost_points, 'point')})"] * bool(found.lost_points)
        if not entry.curves and not run.evals and not run.job_counts:
            notice(f"Run {run_id} was not promoted: its audit fails, and it has no usable result to publish.")
            raise click.exceptions.Exit(1)
        if objections and not reason:
            click.echo(review_text(found))
            notice(f"Run {run_id} was not promoted: {' and '.join(objections)}. To accept that, say why with --reason.")
            raise click.exceptions.Exit(1)
        changes.add_entry(entry)
    dates = {edition.curve: edition.date for edition in entry.curves}
    for series in official.series(dates):
        if series.date and series.date > dates[series.curve]:
            notice(
                f"warning: {series.curve.title} stays as run {series.run} published it, at the later date {series.date}"
            )
    despite = f", despite {' and '.join(objections)}" if objections else ""
    return f"Run {run_id} is official: {plural(len(entry.curves), 'curve')} published{despite}. --undo takes it back."
