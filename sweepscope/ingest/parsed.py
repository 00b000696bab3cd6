"""What reading a set of files gives: records, the files behind them, and an account of the rest."""

from dataclasses import dataclass, field

from sweepscope.archive.scrubbing import Packed, packed
from sweepscope.ingest.readers.document import Document
from sweepscope.records.model import Eval, JobCount, Point
from sweepscope.records.provenance import LeftOut, SourceFile
from sweepscope.support.errors import InputError
from sweepscope.support.secrets import Scrubbed

# Past these lengths, of one original and of all, they are compressed. That spares memory and the repository.
_LARGEST_PLAIN, _MOST_PLAIN = 4 * 2**20, 256 * 2**20
MOST_POINTS = 500_000


@dataclass
class ParsedResults:
    points: list[Point] = field(default_factory=list)
    evals: list[Eval] = field(default_factory=list)
    job_counts: list[JobCount] = field(default_factory=list)
    left_out: list[LeftOut] = field(default_factory=list)
    originals: dict[str, tuple[SourceFile, str | Packed]] = field(default_factory=dict)  # by name
    notes: list[str] = field(default_factory=list)  # doubts about what was read
    _plain_length: int = 0

    @property
    def is_empty(self) -> bool:
        return not (self.points or self.evals or self.job_counts)

    def add(self, result: Point | Eval | JobCount) -> None:
        if isinstance(result, Point):
            self.points.append(result)
            if len(self.points) > MOST_POINTS:
                raise InputError(
                    f"the files hold over {MOST_POINTS:,} points, the limit of one run; import them in parts"
                )
        elif isinstance(result, Eval):
            self.evals.append(result)
        else:
            self.job_counts.append(result)

    def keep(self, document: Document, format: str, records: int = 0) -> None:
        """Has the document archived as an original."""
        name, text = document.name, Scrubbed(document.text)
        if records or name not in self.originals:
            is_plain = len(text) <= _LARGEST_PLAIN and self._plain_length <= _MOST_PLAIN
            self._plain_length += len(text) if is_plain else 0
            content = text if is_plain else packed([text])
            self.originals[name] = SourceFile(name, document.sha256, document.size, format, records), content
