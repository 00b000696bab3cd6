"""What changed between two versions of a curve beside the numbers."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any, Literal

from sweepscope.records.model import Point, Workload
from sweepscope.records.pairing import defining_fields
from sweepscope.records.series import Series
from sweepscope.records.variants import flat_settings
from sweepscope.review.matching import Pair

Kind = Literal["workload", "image", "topology", "engine argument"]

_UNSET = "not set"


@dataclass(frozen=True)
class Difference:
    kind: Kind
    name: str
    before: str
    after: str
    blocks_comparison: bool = False


def differences(before: Series, after: Series, pairs: Sequence[Pair]) -> list[Difference]:
    found = []
    for field in Workload.__struct_fields__:
        if texts := _changed(attrgetter(f"workload.{field}"), before, after, pairs):
            blocks = field in defining_fields(after.curve)
            found.append(Difference("workload", field.replace("_", " "), *texts, blocks))
    if texts := _changed(attrgetter("image"), before, after, pairs):
        found.append(Difference("image", "image", *texts))
    return [*found, *_topology(before, after), *_engine_arguments(before, after, pairs)]


def _changed(
    read: Callable[[Point], Any], before: Series, after: Series, pairs: Sequence[Pair]
) -> tuple[str, str] | None:
    """Point by point where points match, else curve against curve. An unknown value differs from nothing."""
    values = [(read(pair.before), read(pair.after)) for pair in pairs]
    if known := [(old, new) for old, new in values if old is not None and new is not None]:
        differing = [(old, new) for old, new in known if old != new]
        return (_listed(old for old, _ in differing), _listed(new for _, new in differing)) if differing else None
    old_text, new_text = (_listed(map(read, series.representatives)) for series in (before, after))
    return (old_text, new_text) if old_text and new_text and old_text != new_text else None


def _topology(before: Series, after: Series) -> Iterator[Difference]:
    old, new = ({point.deployment.label for point in series.points} for series in (before, after))
    if new - old:
        kept = set() if old - new else old  # an addition alone reads best beside what stays
        was, now = ("; ".join(sorted(labels | kept)) for labels in (old - new, new - old))
        yield Difference("topology", "topology", was, now)


def _engine_arguments(before: Series, after: Series, pairs: Sequence[Pair]) -> Iterator[Difference]:
    sides = [([pair.before], [pair.after]) for pair in pairs] or [(before.representatives, after.representatives)]
    changes: dict[str, tuple[list[Any], list[Any]]] = {}
    for old_points, new_points in sides:
        old, new = (
            [flat_settings(p.engine_args) for p in points if p.engine_args] for points in (old_points, new_points)
        )
        for name in {name for arguments in old + new for name in arguments} if old and new else ():
            values = [[arguments.get(name, _UNSET) for arguments in side] for side in (old, new)]
            if _listed(values[0]) != _listed(values[1]):
                for collected, side in zip(changes.setdefault(name, ([], [])), values, strict=True):
                    collected += side
    return (
        Difference("engine argument", name, _listed(was), _listed(now)) for name, (was, now) in sorted(changes.items())
    )


def _listed(values: Iterable[Any]) -> str:
    texts = {value if isinstance(value, str) else json.dumps(value) for value in values if value is not None}
    return ", ".join(sorted(texts))
