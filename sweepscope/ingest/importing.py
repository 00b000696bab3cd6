"""Turns parsed results into attempts of runs, and makes them official on request."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date as Date
from hashlib import sha256
from itertools import chain
from pathlib import PurePosixPath
from typing import TypeVar

import msgspec
from msgspec.structs import asdict, replace

from sweepscope.archive.ledger import Entry, publishing
from sweepscope.archive.store import Archive, checked_run_id, combine
from sweepscope.archive.writing import Transaction, transaction, with_stored_names
from sweepscope.ingest.reading import ParsedResults
from sweepscope.ingest.sources import Source
from sweepscope.records.model import Eval, JobCount, Point
from sweepscope.records.provenance import FORMAT_VERSION, Attempt, Provenance
from sweepscope.records.runs import Run, summarise
from sweepscope.support.dates import now
from sweepscope.support.errors import InputError

R = TypeVar("R", Point, Eval, JobCount)

_RUN_FOLDER = re.compile(r"run_([A-Za-z0-9][A-Za-z0-9._-]{0,60})")
_DERIVED_ID_LENGTH = 12


@dataclass(frozen=True)
class Submission:
    """One attempt to be archived. Without a `run_id`, the content gives one."""

    parsed: ParsedResults
    run_id: str | None = None
    provenance: Provenance = field(default_factory=Provenance)
    date: Date | None = None  # for rows that state none, and the day at which an official run is published
    new_attempt: bool = False
    official: bool = False


@dataclass(frozen=True)
class Receipt:
    attempt: Attempt
    added: bool  # False where the archive already held it
    entry: Entry | None  # what was appended to the ledger


def archive_all(archive: Archive, submissions: Iterable[Submission]) -> list[Receipt]:
    """Archives all of them or, if one is refused, none. They are taken one at a time, so a generator saves memory."""
    pending = iter(submissions)
    if (first := next(pending, None)) is None:
        return []
    with transaction(archive) as changes:
        return [_stage(archive, changes, submission) for submission in chain([first], pending)]


def how_to_discard(archive: Archive, run_id: str) -> str:
    # A run that was ever official may be the baseline of another's verdict, so it must stay.
    if any(entry.run == run_id for entry in archive.ledger().entries):
        return f"withdraw it with `sweepscope promote {run_id} --undo` and import again under another --run"
    return f"delete the folder {archive.folder(run_id, 1).parent} and import again"


def by_run_folder(sources: Sequence[Source], run_id: str | None) -> Iterator[tuple[str | None, list[Source]]]:
    """Sibling `run_<id>` folders are separate runs. With several of them, a given id becomes their prefix."""
    folders = {source: _run_folder(source) for source in sources}
    names = set(folders.values()) - {None}
    groups: dict[str | None, list[Source]] = defaultdict(list)
    for source, name in folders.items():
        # A lone folder such as run_logs is only a folder, and so is any lone one when the run is named.
        is_run = name and (len(names) > 1 or (not run_id and any(map(str.isdigit, name))))
        groups[name if is_run else None].append(source)
    for name in sorted(groups, key=lambda name: (len(name or ""), name or "")):
        yield "-".join(filter(None, (run_id, name))) or None, groups[name]


def _run_folder(source: Source) -> str | None:
    # The folder that was handed over counts, but none above it.
    parts = source.path.parts[-len(PurePosixPath(source.name).parts) - 1 : -1]
    for parent, name in zip(("", *parts), parts, strict=False):
        # AIPerf keeps the repeats of one point in profile_runs/run_0001 and so on.
        if parent != "profile_runs" and (match := _RUN_FOLDER.fullmatch(name)):
            return match[1]
    return None


def _stage(archive: Archive, changes: Transaction, submission: Submission) -> Receipt:
    digest = _digest(submission)
    run_id = checked_run_id(submission.run_id or digest[:_DERIVED_ID_LENGTH])
    earlier = archive.attempts(run_id) if archive.has(run_id) else []
    attempt = next((one for one in reversed(earlier) if not _difference(one, digest, submission)), None)
    added = attempt is None
    if attempt is not None:
        run = archive.run(run_id, [one.attempt for one in earlier if one.attempt <= attempt.attempt])
    elif earlier and not submission.new_attempt:
        raise InputError(
            f"run {run_id} is already archived with {_difference(earlier[-1], digest, submission)}; "
            "give --new-attempt to add this as its next attempt, or choose another --run. "
            f"To correct a label, {how_to_discard(archive, run_id)}"
        )
    else:
        run = _new_attempt(submission, run_id, earlier[-1].attempt + 1 if earlier else 1, digest)
        attempt = run.attempts[0]
        changes.add_attempt(attempt, run, {name: text for name, (_, text) in submission.parsed.originals.items()})
        if earlier and submission.official:
            run = combine(run_id, [archive.run(run_id), run])
    entry = publishing(run, submission.date) if submission.official else None
    if entry and not added and archive.ledger().repeats(entry):
        entry = None
    if entry:
        changes.add_entry(entry)
    return Receipt(attempt, added, entry)


def _new_attempt(submission: Submission, run_id: str, number: int, digest: str) -> Run:
    parsed, date = submission.parsed, submission.date
    points, evals, counts = _dated(parsed.points, date), _dated(parsed.evals, date), _dated(parsed.job_counts, date)
    results: list[Point | Eval | JobCount] = [*points, *evals, *counts]
    attempt = Attempt(
        format_version=FORMAT_VERSION,
        run=run_id,
        attempt=number,
        digest=digest,
        archived_at=now(),
        summary=summarise(points, evals),
        date=date or max((result.date for result in results if result.date), default=None),
        sources=with_stored_names([source for source, _ in parsed.originals.values()]),
        left_out=tuple(parsed.left_out),
        **asdict(submission.provenance),
    )
    return Run(run_id, points, evals, counts, [attempt])


def _dated(results: list[R], date: Date | None) -> list[R]:
    return [result if result.date else replace(result, date=date) for result in results] if date else results


def _digest(submission: Submission) -> str:
    parsed, encoder = submission.parsed, msgspec.json.Encoder(order="deterministic")
    results: list[Point | Eval | JobCount] = [*parsed.points, *parsed.evals, *parsed.job_counts]
    lines = sorted(encoder.encode(replace(result, source=None)) for result in results)
    return sha256(b"\n".join([*lines, encoder.encode(submission.provenance.jobs)])).hexdigest()


def _difference(attempt: Attempt, digest: str, submission: Submission) -> str | None:
    """How the submission differs from an archived attempt. What it leaves unsaid is no difference."""
    if attempt.digest != digest:
        return "other content"
    if submission.date and not submission.official and submission.date != attempt.date:
        return "another date"
    given = {key: value for key, value in asdict(submission.provenance).items() if value}
    return next((f"another {key.replace('_', ' ')}" for key in given if getattr(attempt, key) != given[key]), None)
