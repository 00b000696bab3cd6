"""A run's provenance, failures and job counts, as tables of text."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from msgspec.structs import asdict

from sweepscope.archive.ledger import Ledger
from sweepscope.archive.store import Archive
from sweepscope.publish.text.numbers import MISSING
from sweepscope.publish.text.pieces import Table
from sweepscope.publish.text.point_words import soundness_text
from sweepscope.publish.text.run_list import run_records
from sweepscope.publish.viewer.lines import Cell
from sweepscope.publish.viewer.outlines import Outline, outline_of
from sweepscope.records.model import JobCount
from sweepscope.records.provenance import Attempt
from sweepscope.records.runs import Run, summarise

_RUN_COLUMNS = (
    "run", "date", "official", "title", "points", "failed", "evals", "models", "scenarios", "hardware", "frameworks",
    "images", "attempts", "commit", "pull_request",
)  # fmt: skip


def runs_table(
    archive: Archive, outlines: Mapping[str, Outline], dropped: Sequence[Run] = ()
) -> tuple[list[str], list[list[Cell]]]:
    """Lists dropped files, then the dated runs from the newest, then the undated."""
    records = [{"run": run.id, "official": False} | asdict(summarise(run.points, run.evals)) for run in dropped]
    records += sorted(run_records(archive), key=lambda record: record["date"] is None)
    outlines = {**outlines, **{run.id: outline_of(run) for run in dropped}}
    rows = []
    for record in records:
        facts = (asdict(outlines[record["run"]]) if record["run"] in outlines else {}) | record
        rows.append([_cell(facts.get(key)) for key in _RUN_COLUMNS])
    return [key.replace("_", " ").capitalize() for key in _RUN_COLUMNS], rows


def _cell(value: Any) -> Cell:
    return ", ".join(value) if isinstance(value, list | tuple) else value


def attempt_facts(attempt: Attempt) -> dict[str, str]:
    commit = attempt.commit and attempt.commit + (" (with uncommitted changes)" if attempt.dirty else "")
    facts = {
        "Title": attempt.title,
        "Date": attempt.date,
        "Archived": f"{attempt.archived_at:%Y-%m-%d %H:%M %Z}",
        "Repository": attempt.repository,
        "Branch": attempt.branch,
        "Commit": commit,
        "Pull request": attempt.pull_request,
        "Outcome": attempt.outcome,
        "Append-only": "yes" if attempt.append_only else None,
        "Tools": ", ".join(f"{tool} {version}" for tool, version in (attempt.tools or {}).items()),
    }
    return {name: str(value) for name, value in facts.items() if value}


def sources_table(attempt: Attempt) -> Table:
    rows = [[one.name, one.format, f"{one.records:,}", f"{one.size:,}", one.sha256] for one in attempt.sources]
    return Table(["File", "Format", "Records", "Bytes", "SHA-256"], rows, (2, 3))


def troubled_points_table(run: Run) -> Table:
    rows = [
        [point.curve.title, point.label, soundness_text(point), point.source]
        for point in sorted(run.points, key=lambda point: point.status != "failed")
        if point.status != "ok" or point.suspect
    ]
    return _table(["Curve", "Point", "Status", "Source"], rows)


def jobs_table(run: Run) -> Table:
    rows = ([job.name, job.id, job.state, job.exit_code, job.nodes, job.image, job.message] for job in run.jobs)
    return _table(["Job", "Id", "State", "Exit code", "Nodes", "Image", "Message"], rows)


def ledger_table(run: Run, ledger: Ledger) -> Table:
    rows = (
        [f"{entry.recorded_at:%Y-%m-%d %H:%M %Z}", entry.action, entry.date, len(entry.curves) or None, entry.reason]
        for entry in ledger.entries
        if entry.run == run.id
    )
    return _table(["Recorded", "Action", "Official from", "Curves", "Reason"], rows)


def success_table(counts: Iterable[JobCount]) -> Table:
    by_hardware = defaultdict(list)
    for count in counts:
        by_hardware[count.hardware].append(count)
    rows = []
    for hardware, found in sorted(by_hardware.items()):
        succeeded, total = sum(count.succeeded for count in found), sum(count.total for count in found)
        dates = sorted(str(count.date) for count in found if count.date)
        period = " to ".join(dict.fromkeys(dates[:1] + dates[-1:])) or MISSING
        if total:
            rows.append([hardware, f"{succeeded / total:.1%}", f"{succeeded:,}", f"{total:,}", period])
    return Table(["Hardware", "Success rate", "Succeeded", "Jobs", "Period"], rows, (1, 2, 3))


def _table(headings: list[str], rows: Iterable[Iterable[object]]) -> Table:
    return Table(headings, [[MISSING if cell is None else str(cell) for cell in row] for row in rows])
