"""The points that an `append-only` change adds, once its promise to change nothing else has been checked."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from sweepscope.config.master import Entry
from sweepscope.jobs.matrix.cells import Cell
from sweepscope.jobs.matrix.expansion import RowFilter, expand
from sweepscope.jobs.matrix.masters import Masters
from sweepscope.support.places import ConfigError, Place

_CURVE = ("model", "model-prefix", "precision", "framework", "runner", "disagg")


def added_cells(selected: Sequence[Cell], now: Masters, before: Masters) -> list[Cell]:
    """Keeps the points of `selected` that are new. Raises `ConfigError` if anything else has changed."""
    scenarios: dict[str, set[str]] = defaultdict(set)
    for cell in selected:
        scenarios[cell.row.entry.key].add(cell.row.scenario)
    _refuse_other_changes(now, before, scenarios)
    old = [
        cell
        for key, chosen in scenarios.items()
        for cell in expand(before, [before.entries[key]], RowFilter(scenario_type=list(chosen)))
    ]
    old_points, points = _points(old), _points(selected)
    if point := next((point for point in old_points if point not in points), None):
        entry = now.entries[old_points[point].row.entry.key]
        raise _broken_promise(entry.place, f"a point of `{entry.key}` at concurrency {point[1]} changed or is gone")
    added = list(_without(selected, set(old_points)))
    images = defaultdict(set)
    for cell in old:
        images[_curve(cell)].add(cell.fields["image"])
    for cell in added:
        if images[_curve(cell)] != {cell.fields["image"]}:
            raise _broken_promise(cell.row.place, "this row joins no existing curve whose one image is its own")
    return added


def _broken_promise(place: Place, problem: str) -> ConfigError:
    return ConfigError(place, f"the change is `append-only`, but {problem}", "Drop `append-only` to measure it all.")


def _refuse_other_changes(now: Masters, before: Masters, selected: dict[str, set[str]]) -> None:
    if removed := before.entries.keys() - now.entries.keys():
        raise _broken_promise(now.documents[0].source.start, f"`{min(removed)}` was removed")
    for key, entry in now.entries.items():
        if key not in before.entries:
            raise _broken_promise(entry.place, f"`{key}` is new")
        chosen = selected.get(key, set())
        if _untouchable(entry, chosen) != _untouchable(before.entries[key], chosen):
            raise _broken_promise(entry.place, f"`{key}` changed outside what the changelog names")


def _untouchable(entry: Entry, selected: set[str]) -> tuple[Any, ...]:
    scenarios = entry.data.section("scenarios")
    others = {name: items for name, items in scenarios.items() if name not in selected}
    shared = {key: value for key, value in entry.data.items() if key != "scenarios"}
    return set(scenarios), others, shared if others else None


def _points(cells: Sequence[Cell]) -> dict[tuple[str, int], Cell]:
    return {(cell.shape, load): cell for cell in cells for load in cell.concurrencies}


def _without(cells: Sequence[Cell], taken: set[tuple[str, int]]) -> Iterator[Cell]:
    for cell in cells:
        if loads := [load for load in cell.concurrencies if (cell.shape, load) not in taken]:
            taken.update((cell.shape, load) for load in loads)
            yield cell.with_fields({"conc": loads}) if cell.is_multinode else cell


def _curve(cell: Cell) -> tuple[Any, ...]:
    hardware = tuple(cell.fields.get(role, {}).get("hardware") for role in ("prefill", "decode"))
    offloads = cell.fields.get("kv-offloading", "none") != "none"
    speculation = None if cell.row.is_agentic else cell.fields["spec-decoding"]
    return (*cell.values(*_CURVE), cell.scenario, offloads, hardware, speculation)
