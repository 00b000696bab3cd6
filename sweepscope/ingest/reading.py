"""Reads sources into records, and accounts for every file and row that gives none."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import PurePosixPath

from msgspec.structs import replace

from sweepscope.ingest.deduplicate import Copies
from sweepscope.ingest.filenames import NamePattern, with_data_parallelism_settled
from sweepscope.ingest.normalise import MissingFactsError
from sweepscope.ingest.readers import table_of
from sweepscope.ingest.readers.document import Document, Files, Found, NotAResultError, Table
from sweepscope.ingest.readers.side_files import is_log
from sweepscope.ingest.sources import DamagedFileError, Source
from sweepscope.records.facts import ContradictionError, Facts, combined
from sweepscope.records.model import Eval, JobCount, Point
from sweepscope.records.provenance import LeftOut, SourceFile
from sweepscope.records.topology import check_given_gpus
from sweepscope.support.errors import InputError

Result = Point | Eval | JobCount
_FILES_NAMED = 3


@dataclass(frozen=True)
class Hints:
    """What the user adds to the files: `--set` and `--name-pattern`."""

    given: Facts = field(default_factory=dict)
    patterns: Sequence[NamePattern] = ()


class IncompleteError(InputError):
    """Files lack facts that only the user can give."""

    def __init__(self, files_by_keys: dict[tuple[str, ...], list[str]]) -> None:
        self.files = files_by_keys
        self.keys = tuple(dict.fromkeys(key for keys in files_by_keys for key in keys))
        lines = [
            f"{_some(files)}: no {', '.join(keys)} in the content or the name" for keys, files in files_by_keys.items()
        ]
        flags = " ".join(f"--set {key}=..." for key in self.keys)
        super().__init__("\n".join([*lines, f"Give {flags} (or --name-pattern, where files differ)"]))


@dataclass
class ParsedResults:
    points: list[Point] = field(default_factory=list)
    evals: list[Eval] = field(default_factory=list)
    job_counts: list[JobCount] = field(default_factory=list)
    left_out: list[LeftOut] = field(default_factory=list)
    originals: dict[str, tuple[SourceFile, str]] = field(default_factory=dict)  # by name, with their scrubbed text

    @property
    def is_empty(self) -> bool:
        return not (self.points or self.evals or self.job_counts)

    def keep(self, document: Document, format: str, records: int = 0) -> None:
        name = _storable(document.source.name)
        if records or name not in self.originals:
            self.originals[name] = SourceFile(name, document.sha256, document.size, format, records), document.text


def read_results(sources: Iterable[Source], hints: Hints | None = None) -> ParsedResults:
    """Raises IncompleteError or ContradictionError, having looked at every file, where the user must say more."""
    return _Reading(list(sources), hints or Hints()).run()


class _Reading:
    def __init__(self, sources: list[Source], hints: Hints) -> None:
        self.sources = sources
        self.files = Files(sources)
        self.hints = hints
        self.parsed = ParsedResults()
        self.incomplete: dict[tuple[str, ...], list[str]] = defaultdict(list)
        self.contradictions: dict[str, list[str]] = defaultdict(list)
        self.copies = Copies(self.parsed.points, self.parsed.evals)

    def run(self) -> ParsedResults:
        for source in self.sources:
            name = _storable(source.name)
            try:
                self._read_file(Document(source, self.files), name)
            except NotAResultError as error:
                self.parsed.left_out.append(LeftOut(name, _storable(str(error))))
            except (DamagedFileError, ValueError) as error:
                self.parsed.left_out.append(LeftOut(name, _storable(str(error)), lost=not is_log(source.path)))
            except RecursionError:
                self.parsed.left_out.append(LeftOut(name, "nested too deeply to be a result", lost=True))
            except ContradictionError as error:
                self.contradictions[str(error)].append(name)
        if self.contradictions:
            raise ContradictionError("\n".join(f"{_some(files)}: {why}" for why, files in self.contradictions.items()))
        if self.incomplete:
            raise IncompleteError(self.incomplete)
        # A neighbour that a reader drew on was not skipped.
        self.parsed.left_out = [
            item for item in self.parsed.left_out if item.rows or item.lost or item.source not in self.parsed.originals
        ]
        return self.parsed

    def _read_file(self, document: Document, name: str) -> None:
        table = table_of(document)
        named, patterned = self._facts_in_name(document.source.path, table)
        stated = {**table.context, **patterned}
        finish = partial(
            self._finish, named, stated, "its name or a file beside it" if document.consulted else "its name"
        )
        dropped: dict[tuple[str, bool], list[int]] = defaultdict(list)
        missing: dict[str, None] = {}
        results: list[Result] = []
        for number, row in enumerate(table.rows, 1):
            try:
                results += [finish(found, name) for found in table.read(row)]
            except MissingFactsError as error:
                missing |= dict.fromkeys(error.keys)
                dropped[str(error), True].append(number)
            except NotAResultError as error:
                dropped[str(error), False].append(number)
            except (ValueError, ArithmeticError) as error:
                dropped[_storable(str(error)), True].append(number)
        if missing and not results:
            self.incomplete[tuple(missing)].append(name)
            return
        kept = 0
        for number, result in enumerate(results, 1):
            if original := self.copies.original_of(result, alone=len(results) == 1):
                dropped[f"the same measurement as in {original}", False].append(number)
            else:
                self._add(result)
                kept += 1
        self.parsed.left_out += [LeftOut(name, why, len(rows), rows[0], lost) for (why, lost), rows in dropped.items()]
        self.parsed.left_out += [LeftOut(name, f"one line is {why}", lost=True) for why in document.damage]
        self.parsed.keep(document, table.format, kept)
        for neighbour in document.consulted:
            self.parsed.keep(neighbour, "neighbouring file")

    def _facts_in_name(self, path: PurePosixPath, table: Table) -> tuple[Facts, Facts]:
        """By convention, and by the user's patterns."""
        named = table.facts_from_name(path) if table.facts_from_name else {}
        return named, {key: value for pattern in self.hints.patterns for key, value in pattern.facts(path).items()}

    def _finish(self, named: Facts, stated: Facts, stated_in: str, found: Found, source: str) -> Result:
        """`named` is what convention reads into the file's name, and yields to what is `stated` around the file."""
        if isinstance(found, JobCount):
            return replace(found, source=source)
        if "dp" in named:
            named = with_data_parallelism_settled(named, {**stated, **found.facts, **self.hints.given})
        around = {**named, **stated} if stated else named
        facts = combined(found.facts, around, self.hints.given, stated_in)
        if "gpus" in self.hints.given:
            check_given_gpus(facts, {**around, **found.facts})
        return found.to_record(facts, source)

    def _add(self, result: Result) -> None:
        if isinstance(result, Point):
            self.parsed.points.append(result)
        elif isinstance(result, Eval):
            self.parsed.evals.append(result)
        else:
            self.parsed.job_counts.append(result)


def _some(files: list[str]) -> str:
    more = len(files) - _FILES_NAMED
    return ", ".join(files[:_FILES_NAMED]) + (f" and {more:,} more" if more > 0 else "")


def _storable(text: str) -> str:
    # File names need not be valid Unicode.
    return text.encode(errors="replace").decode()
