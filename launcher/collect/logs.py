"""A job's logs: how much of them is kept, and which end of which one tells what went wrong."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

_HEAD_BYTES, _TAIL_BYTES = 2**17, 2**20 - 2**17
_TELLING_BYTES, _TELLING_LINES, _LONGEST_LINE = 2**16, 15, 4000
_TERMINAL_CODES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_TROUBLE = re.compile(r"Traceback|(?<!no )(Error|ERROR|Exception)\b|FATAL|out of memory|Segmentation fault|Killed")


def kept_text(path: Path, head: int = _HEAD_BYTES, tail: int = _TAIL_BYTES) -> str:
    """Of a long log, the start and the end. It is cut between lines, so that no secret loses the name before it."""
    try:
        with path.open("rb") as file:
            size = os.fstat(file.fileno()).st_size
            if size <= head + tail:
                return file.read(size).decode(errors="replace")
            start = b"".join(file.read(head).splitlines(keepends=True)[:-1])
            file.seek(size - tail)
            end = re.sub(rb"\A[^\r\n]*", b"", file.read(tail))
    except OSError:
        return ""
    gap = f"[{size - len(start) - len(end):,} bytes left out]"
    return start.decode(errors="replace") + gap + end.decode(errors="replace")


def lines_of(path: Path, *, whole: bool = False) -> list[str]:
    """Reads the end of a log, or all that is kept of it, as a terminal would show it."""
    text = _TERMINAL_CODES.sub("", kept_text(path) if whole else kept_text(path, 0, _TELLING_BYTES))
    # A progress bar redraws its line, and only the last drawing counts.
    lines = (line.rstrip().rpartition("\r")[2] for line in text.split("\n"))
    # Cut between words, since half a secret would go unrecognised.
    return [line if len(line) <= _LONGEST_LINE else f"{line[:_LONGEST_LINE].rpartition(' ')[0]} …" for line in lines]


def last_lines(lines: Sequence[str]) -> list[str]:
    return [line for line in lines if line][-_TELLING_LINES:]


def most_telling(logs: Sequence[Path]) -> Path | None:
    """A worker's log that ends in an error says more than the job's own, which is first and says that one died."""
    written = {path: lines for path in logs if (lines := last_lines(lines_of(path)))}
    troubled = (path for path, lines in written.items() if path != logs[0] and any(map(_TROUBLE.search, lines)))
    return next(troubled, next(iter(written), None))
