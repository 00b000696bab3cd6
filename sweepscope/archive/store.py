"""Reads an archive. The ledger says which runs hold what, so a question opens only the runs that answer it."""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from difflib import get_close_matches
from functools import lru_cache
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from sweepscope.archive.ledger import Entry, Ledger
from sweepscope.archive.settings import Settings
from sweepscope.catalog.hardware import HardwareTable, hardware_table
from sweepscope.records.model import Eval, JobCount, Point
from sweepscope.records.provenance import FORMAT_VERSION, Attempt, Summary
from sweepscope.records.runs import Run, merged_evals, merged_points, summarise
from sweepscope.support.errors import InputError
from sweepscope.support.toml import read_toml

T = TypeVar("T")

ARCHIVE_VARIABLE = "SWEEPSCOPE_ARCHIVE"
RUN_FILE, POINTS_FILE, EVALS_FILE, JOB_COUNTS_FILE = "run.json", "points.jsonl", "evals.jsonl", "job-counts.jsonl"
_RUN_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}")
# Begins at the underscore, which is much rarer than a quote and so much quicker to scan a long ledger for.
_VERSION = re.compile(rb'_version"(?<="format_version"):\s*(\d+)')
_BYTE_ORDER_MARK = b"\xef\xbb\xbf"


class UnknownRunError(InputError):
    pass


def checked_run_id(run_id: str) -> str:
    if not _RUN_ID.fullmatch(run_id):
        raise InputError(
            f"{run_id[:120]!r} cannot be a run id: use up to 100 letters, digits, dots, hyphens and underscores, "
            "starting with a letter or digit"
        )
    return run_id


class Archive:
    def __init__(self, root: str | os.PathLike[str] | None = None) -> None:
        self.root = Path(root or os.environ.get(ARCHIVE_VARIABLE) or "data").expanduser()
        if self.root.exists() and not self.root.is_dir():
            raise InputError(f"{self.root}: an archive is a folder, and this is a file")
        self.ledger_path = self.root / "ledger.jsonl"

    def settings(self) -> Settings:
        return read_toml(self.root / "settings.toml", Settings)

    def hardware(self) -> HardwareTable:
        return hardware_table(self.root / "hardware.toml")

    def ledger(self) -> Ledger:
        return _ledger(self.ledger_path, _stamp(self.ledger_path)) if self.ledger_path.exists() else Ledger([])

    def run_ids(self) -> list[str]:
        return sorted(name for name in _names_in(self.root / "runs") if self.has(name))

    def has(self, run_id: str) -> bool:
        return bool(self.attempt_numbers(run_id))

    def folder(self, run_id: str, attempt: int) -> Path:
        return self.root / "runs" / checked_run_id(run_id) / str(attempt)

    def attempt_numbers(self, run_id: str) -> list[int]:
        names = _names_in(self.root / "runs" / run_id) if _RUN_ID.fullmatch(run_id) else []
        return sorted(int(name) for name in names if name.isascii() and name.isdigit())

    def attempts(self, run_id: str, numbers: Iterable[int] | None = None) -> list[Attempt]:
        if not (present := self.attempt_numbers(run_id)):
            close = get_close_matches(run_id[:100], _names_in(self.root / "runs"), n=1)
            hint = f"did you mean {close[0]}?" if close else "`sweepscope runs` lists those that are"
            raise UnknownRunError(f"run {run_id[:120]!r} is not in the archive {self.root}; {hint}")
        return [_attempt(self.folder(run_id, number) / RUN_FILE) for number in numbers or present]

    def run(self, run_id: str, numbers: Iterable[int] | None = None) -> Run:
        """The run, from all its attempts or from those numbered."""
        attempts = self.attempts(run_id, numbers)
        return combine(run_id, [self._alone(run_id, attempt) for attempt in attempts])

    def summary(self, run_id: str, attempts: Sequence[Attempt]) -> Summary:
        if len(attempts) == 1:
            return attempts[0].summary
        run = self.run(run_id)
        return summarise(run.points, run.evals)

    def evals(self, run_id: str, numbers: Iterable[int] | None = None) -> list[Eval]:
        """The run's evals, without the cost of its points."""
        folders = [self.folder(run_id, attempt.attempt) for attempt in self.attempts(run_id, numbers)]
        return merged_evals([_placed(folder / EVALS_FILE, Eval) for folder in folders])

    def _alone(self, run_id: str, attempt: Attempt) -> Run:
        folder = self.folder(run_id, attempt.attempt)
        points = _points(folder / POINTS_FILE, _stamp(folder / POINTS_FILE))
        evals = _placed(folder / EVALS_FILE, Eval) if attempt.summary.evals else []
        if (len(points), len(evals)) != (attempt.summary.points, attempt.summary.evals):
            raise InputError(f"{folder}: holds other records than its {RUN_FILE} counts; restore it from git")
        counts = folder / JOB_COUNTS_FILE
        return Run(run_id, points, evals, _lines(counts, JobCount) if counts.exists() else [], [attempt])


def combine(run_id: str, attempts: Sequence[Run]) -> Run:
    """One run from its attempts, oldest first."""
    return Run(
        run_id,
        merged_points([one.points for one in attempts]),
        merged_evals([one.evals for one in attempts]),
        next((one.job_counts for one in reversed(attempts) if one.job_counts), ()),
        [attempt for one in attempts for attempt in one.attempts],
    )


def complete_lines(content: bytes) -> bytes:
    """A ledger without the unfinished last line that a crash may have left."""
    if content.endswith(b"\n"):
        return content
    whole, newline, rest = content.rpartition(b"\n")
    try:
        msgspec.json.decode(rest.removeprefix(_BYTE_ORDER_MARK))
    except msgspec.DecodeError:
        return whole + newline
    return content


def _names_in(folder: Path) -> list[str]:
    try:
        return os.listdir(folder)  # noqa: PTH208 - thousands of runs are listed, and only the names are needed
    except (FileNotFoundError, NotADirectoryError):
        return []


def _stamp(path: Path) -> tuple[int, int, int]:
    status = path.stat()
    return status.st_ino, status.st_mtime_ns, status.st_size


@lru_cache(maxsize=4)
def _ledger(path: Path, _: object) -> Ledger:
    return Ledger(_decoded(path, lambda content: _decoder(Entry).decode_lines(complete_lines(content)), versioned=True))


def _attempt(path: Path) -> Attempt:
    return _decoded(path, _decoder(Attempt).decode, versioned=True)


@lru_cache(maxsize=256)
def _points(path: Path, _: object) -> Sequence[Point]:
    return _placed(path, Point)


R = TypeVar("R", Point, Eval)


def _placed(path: Path, kind: type[R]) -> list[R]:
    run_id, attempt = path.parent.parent.name, int(path.parent.name)
    return [replace(record, run=run_id, attempt=attempt) for record in _lines(path, kind)]


def _lines(path: Path, kind: type[T]) -> list[T]:
    return _decoded(path, _decoder(kind).decode_lines)


def _decoder(kind: type[T]) -> "msgspec.json.Decoder[T]":
    return msgspec.json.Decoder(kind)


def _decoded(path: Path, decode: Callable[[bytes], T], *, versioned: bool = False) -> T:
    try:
        content = path.read_bytes().removeprefix(_BYTE_ORDER_MARK)
        if versioned and (version := max(map(int, _VERSION.findall(content)), default=0)) > FORMAT_VERSION:
            raise InputError(
                f"{path}: written in archive format version {version}, which is newer than the version "
                f"{FORMAT_VERSION} that this Sweepscope reads; upgrade Sweepscope"
            )
        return decode(content)
    except (OSError, ValueError, msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"{path}: damaged ({error}); restore it from git") from None
