"""The list of runs, the same for the terminal, the app and the site."""

from functools import partial
from typing import Any

from sweepscope.archive.store import Archive
from sweepscope.records.runs import Run


def run_records(archive: Archive) -> list[dict[str, Any]]:
    """Lists the runs that are not void, newest first."""
    records = archive.each_readable(archive.run_ids(), partial(_record, archive))
    return sorted(records, key=lambda r: (r["date"] or r["archived_at"][:10], r["archived_at"]), reverse=True)


def _record(archive: Archive, run_id: str) -> dict[str, Any]:
    ledger, attempts = archive.ledger(), archive.attempts(run_id)
    run, summary = Run(run_id, (), attempts=attempts), archive.summary(run_id, attempts)
    entry = ledger.official_runs.get(run_id)
    date = run.date or (entry.date if entry else None)
    return {
        "run": run_id,
        "date": date and date.isoformat(),
        "official": ledger.publishes(run),
        "attempts": len(attempts),
        "points": summary.points,
        "failed": summary.failed,
        "evals": summary.evals,
        "models": list(summary.models),
        "hardware": list(summary.hardware),
        "commit": run.commit,
        "pull_request": run.pull_request,
        "title": run.title,
        "archived_at": attempts[-1].archived_at.isoformat(),
        "official_attempts": sorted(ledger.published_attempts(run)),
    }
