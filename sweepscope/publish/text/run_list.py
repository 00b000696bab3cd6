"""The list of runs, the same for the terminal, the app and the site."""

from typing import Any

from sweepscope.archive.store import Archive
from sweepscope.records.runs import Run


def run_records(archive: Archive) -> list[dict[str, Any]]:
    """Newest first."""
    official = archive.ledger().official_runs
    records = []
    for run_id in archive.run_ids():
        attempts = archive.attempts(run_id)
        run, summary = Run(run_id, (), attempts=attempts), archive.summary(run_id, attempts)
        date = run.date or (official[run_id].date if run_id in official else None)
        records.append(
            {
                "run": run_id,
                "date": date and date.isoformat(),
                "official": run_id in official,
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
            }
        )
    return sorted(records, key=lambda r: (r["date"] or r["archived_at"][:10], r["archived_at"]), reverse=True)
