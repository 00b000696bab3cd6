"""What a rule reports."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from sweepscope.support.places import Located, Place
from sweepscope.support.severity import Severity as Severity  # rules take it from here

Related = tuple[Place, str]


class Repair(NamedTuple):
    """The one right edit: `old` stands at `place`, and `new` is to stand there."""

    place: Place
    old: str
    new: str


@dataclass
class Fault:
    """What a rule found: the facts, what would come of them, and the fix."""

    place: Place
    message: str
    effect: str
    fix: str
    related: Sequence[Related | None] = ()
    severity: Severity | None = None  # by default the rule's
    topic: str = ""  # tells apart the faults of one rule on one line
    weight: int = 0  # of the variants that share a fault, the heaviest is shown
    repair: Repair | None = None


def also(found: Located[Any] | None, note: str) -> Related | None:
    """A related place, unless the value is absent or a default."""
    return (found.place, note) if found and found.stated else None


@dataclass
class Finding:
    rule: str
    severity: Severity
    fault: Fault
    # What it was found in: a variant's label, or a master config's key. The one shown comes first.
    subjects: list[str] = field(default_factory=list)
    variants_in_file: int = 0

    @property
    def place(self) -> Place:
        return self.fault.place

    @property
    def related(self) -> list[Related]:
        """With the merges and sweeps that lead to each place, and without repeats."""
        found: dict[tuple[object, ...], Related] = {}
        for place, note in _with_steps([(self.place, ""), *filter(None, self.fault.related)]):
            found.setdefault(place[:3], (place, note))
        return list(found.values())[1:]

    @property
    def places(self) -> list[Place]:
        return [self.place, *(place for place, _ in self.related)]

    @property
    def extent(self) -> str:
        """Which variants have the fault; empty for a recipe that has no others."""
        if self.variants_in_file < 2 or not self.subjects:
            return ""
        if len(self.subjects) == 1:
            return f"In 1 of {self.variants_in_file:,} variants: {self.subjects[0]}."
        return f"In {len(self.subjects):,} of {self.variants_in_file:,} variants; shown for {self.subjects[0]}."


def _with_steps(places: list[Related]) -> Iterator[Related]:
    for place, note in places:
        yield place, note
        if place.via:
            yield place.via
