"""What reading a set of files gives: records, the files behind them, and an account of the rest."""

from dataclasses import dataclass, field

from sweepscope.archive.scrubbing import Packed, packed
from sweepscope.ingest.readers.document import Document
from sweepscope.records.model import Eval, JobCount, Point
from sweepscope.records.provenance import LeftOut, SourceFile
from sweepscope.support.secrets import Scrubbed

# A larger original is compressed, which spares both the import's memory and the repository.
_LARGEST_PLAIN = 4 * 2**20


@dataclass
class ParsedResults:
    points: list[Point] = field(default_factory=list)
    evals: list[Eval] = field(default_factory=list)
    job_counts: list[JobCount] = field(default_factory=list)
    left_out: list[LeftOut] = field(default_factory=list)
    originals: dict[str, tuple[SourceFile, str | Packed]] = field(default_factory=dict)  # by name
    notes: list[str] = field(default_factory=list)  # doubts about what was read

    @property
    def is_empty(self) -> bool:
        return not (self.points or self.evals or self.job_counts)

    def add(self, result: Point | Eval | JobCount) -> None:
        if isinstance(result, Point):
            self.points.append(result)
        elif isinstance(result, Eval):
            self.evals.append(result)
        else:
            self.job_counts.append(result)

    def keep(self, document: Document, format: str, records: int = 0) -> None:
        """Has the document archived as an original."""
        name, text = document.name, Scrubbed(document.text)
        if records or name not in self.originals:
            content = packed([text]) if len(text) > _LARGEST_PLAIN else text
            self.originals[name] = SourceFile(name, document.sha256, document.size, format, records), content
