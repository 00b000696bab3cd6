"""What an audit rule is given and what it answers."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from sweepscope.records.provenance import Planned
from sweepscope.records.runs import Run
from sweepscope.review.evals import PassMarks

Severity = Literal["error", "warning", "note"]


class Problem(NamedTuple):
    severity: Severity
    message: str


@dataclass(frozen=True)
class Expectations:
    plan: Sequence[Planned] = ()  # in place of the run's own
    require_evals: bool = False
    commit: str | None = None
    marks: PassMarks = field(default_factory=PassMarks)
    bands: Mapping[str, float | Mapping[str, float]] = field(default_factory=dict)  # as in the archive's settings


# A rule answers once for each thing it looks at: its problems, or None where the data to check it is missing.
Outcome = Sequence[Problem] | None


class Rule(NamedTuple):
    name: str
    asks: str
    needs: str  # what is missing where it cannot check
    check: Callable[[Run, Expectations], Iterable[Outcome]]


def error(message: str) -> list[Problem]:
    return [Problem("error", message)]


def warning(message: str) -> list[Problem]:
    return [Problem("warning", message)]


def note(message: str) -> list[Problem]:
    return [Problem("note", message)]
