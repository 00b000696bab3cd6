"""The pieces that each medium renders in its own way: a sentence with its tone, and a table."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

Tone = Literal["bad", "caution", "good", "plain"]
TONES: dict[str, Tone] = {
    "worse": "bad",
    "mixed": "caution",
    "not-comparable": "caution",
    "better": "good",
    "new": "plain",
    "unchanged": "plain",
}
SEVERITY_TONES: dict[str, Tone] = {"error": "bad", "warning": "caution", "note": "plain"}


class Line(NamedTuple):
    tone: Tone
    text: str


class Table(NamedTuple):
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    numeric: Sequence[int] = ()
