"""Writes to an archive. An attempt is built aside and appears by one rename; ledger entries are appended whole."""

import os
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

import msgspec
from filelock import FileLock

from sweepscope.archive.ledger import Entry
from sweepscope.archive.store import EVALS_FILE, JOB_COUNTS_FILE, POINTS_FILE, RUN_FILE, Archive, complete_lines
from sweepscope.records.provenance import Attempt, SourceFile
from sweepscope.records.runs import Run

# Two branches that each promote a run must merge, and line-ending conversion must not touch the originals.
_GIT_ATTRIBUTES = "ledger.jsonl merge=union\nruns/** -text\n"
_UNSAFE_IN_NAME = re.compile(r"[^A-Za-z0-9._+=-]|^\.")
_LONGEST_NAME = 120


class Transaction:
    """Changes that take effect together when `transaction` ends without an error."""

    def __init__(self, archive: Archive, staging: Path) -> None:
        self._archive = archive
        self._staging = staging
        self._moves: list[tuple[Path, Path]] = []
        self._entries: list[Entry] = []

    def add_attempt(self, attempt: Attempt, results: Run, originals: Mapping[str, str]) -> None:
        """`originals` holds the text of each of the attempt's sources, by name."""
        folder = self._staging / str(len(self._moves))
        encoder = msgspec.json.Encoder()
        _write(folder / POINTS_FILE, encoder.encode_lines(results.points))
        _write(folder / EVALS_FILE, encoder.encode_lines(results.evals))
        if results.job_counts:
            _write(folder / JOB_COUNTS_FILE, encoder.encode_lines(results.job_counts))
        for source in attempt.sources:
            if source.stored_as:
                _write(folder / source.stored_as, originals[source.name].encode(errors="replace"))
        _write(folder / RUN_FILE, msgspec.json.format(encoder.encode(attempt), indent=2) + b"\n")
        self._moves.append((folder, self._archive.folder(attempt.run, attempt.attempt)))

    def add_entry(self, entry: Entry) -> None:
        self._entries.append(entry)

    def commit(self) -> None:
        attributes = self._archive.root / ".gitattributes"
        if self._moves and not attributes.exists():
            attributes.write_text(_GIT_ATTRIBUTES)
        for staged, final in self._moves:
            final.parent.mkdir(parents=True, exist_ok=True)
            staged.rename(final)
        if self._entries:
            _append(self._archive.ledger_path, msgspec.json.Encoder().encode_lines(self._entries))


@contextmanager
def transaction(archive: Archive) -> Iterator[Transaction]:
    """Holds the archive's lock, so that what the caller reads stays true until its changes are in."""
    scratch = archive.root / ".scratch"
    scratch.mkdir(parents=True, exist_ok=True)
    (scratch / ".gitignore").write_text("*\n")
    with FileLock(scratch / "lock"):
        staging = scratch / "staging"
        shutil.rmtree(staging, ignore_errors=True)  # left by a writer that was killed
        try:
            changes = Transaction(archive, staging)
            yield changes
            changes.commit()
        finally:
            shutil.rmtree(staging, ignore_errors=True)


def with_stored_names(sources: Sequence[SourceFile]) -> tuple[SourceFile, ...]:
    """Gives each source a place in originals/ that is its own and is safe on every file system."""
    taken: set[str] = set()
    placed: list[SourceFile] = []
    for source in sources:
        flat = "--".join(PurePosixPath(source.name.removesuffix(".gz")).parts)
        name = _UNSAFE_IN_NAME.sub("_", flat[-_LONGEST_NAME:])
        while name.lower() in taken:
            name = f"{len(placed)}-{name}"
        taken.add(name.lower())
        placed.append(msgspec.structs.replace(source, stored_as=f"originals/{name}"))
    return tuple(placed)


def _write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def _append(path: Path, lines: bytes) -> None:
    with path.open("a+b") as file:
        file.seek(max(file.tell() - 1, 0))
        if file.read(1) not in (b"", b"\n"):
            file.seek(0)
            intact = complete_lines(file.read())
            file.truncate(len(intact))
            lines = lines if not intact or intact.endswith(b"\n") else b"\n" + lines
        file.write(lines)
        file.flush()
        os.fsync(file.fileno())
