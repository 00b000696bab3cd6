"""How the resolved jobs differ from those of a commit, for `show --since`."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from sweepscope.jobs.differences import Change
from sweepscope.support.secrets import scrub_text
from sweepscope.support.terminal import one_line, plural

_LONGEST_VALUE = 160


def _kind(change: Change) -> str:
    return "added" if change.before is None else "removed" if change.after is None else "changed"


def _grouped(changes: Sequence[Change]) -> list[tuple[Change, list[int]]]:
    """Join the loads of one deployment that changed alike."""
    groups: dict[tuple[object, ...], list[Change]] = defaultdict(list)
    for change in changes:
        groups[change.point._replace(load=0), _kind(change), *change.settings.items()].append(change)
    return [(group[0], [change.point.load for change in group if change.point.load]) for group in groups.values()]


def _safe(name: str, value: str | None) -> str | None:
    """Scrub a value together with its name, which is what shows it to be a secret."""
    lead = f"{name.replace('$', '.').rpartition('.')[2].rpartition(' ')[2]}="
    return value and scrub_text(lead + value).removeprefix(lead)


def changes_record(changes: Sequence[Change], compared: int) -> dict[str, Any]:
    records = [
        {
            "key": change.point.key,
            "scenario": change.point.scenario,
            "deployment": change.point.deployment,
            "concurrencies": loads,
            "change": _kind(change),
            "settings": {
                scrub_text(name): {"before": _safe(name, old), "after": _safe(name, new)}
                for name, (old, new) in change.settings.items()
            },
        }
        for change, loads in _grouped(changes)
    ]
    return {"compared": compared, "changes": records}


def changes_text(changes: Sequence[Change], compared: int, unresolved: int, ref: str) -> str:
    lines: list[str] = []
    key = None
    for record in changes_record(changes, compared)["changes"]:
        if record["key"] != key:
            key = record["key"]
            lines += ["", one_line(key)] if lines else [one_line(key)]
        loads = f"concurrency {', '.join(map(str, record['concurrencies']))}" if record["concurrencies"] else ""
        where = ", ".join(filter(None, (record["scenario"], record["deployment"], loads)))
        lines.append(f"  {record['change']}: {one_line(where)}" if where else f"  {record['change']}")
        for name, values in record["settings"].items():
            lines.append(f"    {_cut(name)}: {_cut(values['before'])} -> {_cut(values['after'])}")
    return "\n".join([*lines, "", _summary(changes, compared, unresolved, ref)]).lstrip("\n")


def _cut(value: str | None) -> str:
    text = "(unset)" if value is None else one_line(value)
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}..."


def _summary(changes: Sequence[Change], compared: int, unresolved: int, ref: str) -> str:
    kinds = [_kind(change) for change in changes]
    counts = [f"{kinds.count(kind):,} {kind}" for kind in ("changed", "added", "removed") if kind in kinds]
    if not compared:
        return f"No job uses a file that has changed since {ref}."
    found = ", ".join(counts) or "no job changed"
    caveat = f" For {unresolved:,}, the server is out of sight and a change to it may not show." if unresolved else ""
    return f"Compared {plural(compared, 'point')} with {ref}: {found}.{caveat}"
