"""What a page is given."""

from collections.abc import Sequence
from dataclasses import dataclass

from sweepscope.archive.store import Archive
from sweepscope.publish.viewer.choices import Choices
from sweepscope.records.runs import Run


@dataclass(frozen=True)
class PageContext:
    archive: Archive
    choices: Choices
    dropped: Sequence[Run]
