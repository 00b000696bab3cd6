"""From entries to cells, under the filters of `full-sweep` and `test-config`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

from sweepscope.config.master import Entry, Row, concurrency_range
from sweepscope.jobs.matrix.cells import SEQUENCE_LENGTHS, Cell, cell_maker
from sweepscope.jobs.matrix.masters import Masters
from sweepscope.support.errors import InputError
from sweepscope.support.places import ConfigError
from sweepscope.support.spelling import did_you_mean


@dataclass(frozen=True)
class EntryFilter:
    """An empty field lets everything pass."""

    model_prefix: Sequence[str] = ()
    precision: Sequence[str] = ()
    framework: Sequence[str] = ()
    runner_type: Sequence[str] = ()
    single_node: bool = False
    multi_node: bool = False

    def select(self, masters: Masters) -> tuple[list[Entry], list[Entry]]:
        """The entries that pass, and those that InferenceX's looser match of the prefix would add."""
        for label in self.runner_type:
            if label not in masters.labels:
                hint = did_you_mean(label, masters.labels) or f"It has: {', '.join(masters.labels)}"
                raise InputError(f"`{label}` is not a label of the runner list. {hint}")
        begun = [entry for entry in masters.entries.values() if self._passes(entry)]
        chosen = [entry for entry in begun if self._ends_at_hyphen(entry.key)]
        return chosen, [entry for entry in begun if entry not in chosen]

    def _passes(self, entry: Entry) -> bool:
        wanted = {"precision": self.precision, "framework": self.framework, "runner": self.runner_type}
        return (
            entry.key.startswith(tuple(self.model_prefix or [""]))
            and all(not values or entry.data.word(key) in values for key, values in wanted.items())
            and (self.single_node == self.multi_node or self.multi_node == entry.is_multinode)
        )

    def _ends_at_hyphen(self, key: str) -> bool:
        stems = [prefix.removesuffix("-") for prefix in self.model_prefix]
        return not stems or any(not stem or f"{key}-".startswith(f"{stem}-") for stem in stems)


@dataclass(frozen=True)
class RowFilter:
    scenario_type: Sequence[str] = ()
    seq_lens: Sequence[str] = ()
    runner_node_filter: str | None = None
    label_is_runner: bool = False  # `test-config` lets the node filter match the label itself
    conc: Sequence[int] = ()
    min_conc: int | None = None
    max_conc: int | None = None
    max_tp: int | None = None
    max_ep: int | None = None
    step_size: int = 2


def expand(masters: Masters, entries: Sequence[Entry], wanted: RowFilter) -> list[Cell]:
    @cache
    def has_newer_layout(file: object) -> bool:
        siblings = (entry for entry in masters.entries.values() if entry.document is file)
        return any(row.data.keys() & {"worker", "num-nodes", "srt-recipe"} for entry in siblings for row in entry.rows)

    cells: list[Cell] = []
    for entry in entries:
        runners = _runners(masters, entry, wanted)
        for row in (row for row in entry.rows if runners and _keeps(wanted, row)):
            make = cell_maker(row, masters.checkout(entry), has_newer_layout(entry.document))
            made = (make(runner, load) for runner, load in _slots(row, runners, _concurrencies(row, wanted)))
            cells += [_with_ep_at_most(wanted.max_ep, cell) for cell in made]
    return cells


def trimmed(cells: Sequence[Cell]) -> list[Cell]:
    """The lowest concurrency of each single-node shape and of each multi-node cell."""
    lowest: dict[str, Cell] = {}
    for cell in sorted(cells, key=lambda cell: min(cell.concurrencies)):
        lowest.setdefault(cell.shape, cell)
    return [_at_lowest(cell) if cell.is_multinode else cell for cell in cells if _is_kept(cell, lowest)]


def _is_kept(cell: Cell, lowest: dict[str, Cell]) -> bool:
    return cell.is_multinode or lowest[cell.shape] is cell


def _at_lowest(cell: Cell) -> Cell:
    load = min(cell.concurrencies)
    return cell.with_fields({"conc": [load]} | ({"eval-conc": load} if "eval-conc" in cell.fields else {}))


def _runners(masters: Masters, entry: Entry, wanted: RowFilter) -> list[str]:
    label = entry.data.word("runner")
    if not wanted.runner_node_filter:
        return [label]
    names = masters.runner_names(label)
    candidates = list(dict.fromkeys([label, *names])) if wanted.label_is_runner else names
    return [name for name in candidates if wanted.runner_node_filter in name]


def _keeps(wanted: RowFilter, row: Row) -> bool:
    if wanted.scenario_type and row.scenario not in wanted.scenario_type:
        return False
    if row.is_agentic:
        return True
    lengths = tuple(row.item.count(key, 0).value for key in ("isl", "osl"))
    if wanted.seq_lens and lengths not in [SEQUENCE_LENGTHS[name] for name in wanted.seq_lens]:
        return False
    limits = [wanted.min_conc, wanted.max_conc]
    if not row.entry.is_multinode:
        limits += [wanted.max_tp, wanted.max_ep]
        if wanted.max_tp is not None and row.label_of("agg").tp.value > wanted.max_tp:
            return False
    return all(limit is None or limit > 0 for limit in limits)


def _concurrencies(row: Row, wanted: RowFilter) -> list[int]:
    if row.concurrencies is None:
        raise ConfigError(row.place, "the row needs `conc-list`, or `conc-start` and `conc-end` in that order")
    values, is_range = row.concurrencies.value, row.concurrencies.key != "conc-list"
    low = wanted.min_conc or 0
    high = max(values) if wanted.max_conc is None else wanted.max_conc
    if is_range and not row.is_agentic and not row.entry.is_multinode:
        # Here the ends move before the range is expanded, so the values in between move too.
        start, end = min(max(values[0], low), high), min(values[-1], high)
        values = concurrency_range(start, end, wanted.step_size) if values[-1] >= low else []
    else:
        values = concurrency_range(values[0], values[-1], wanted.step_size) if is_range else values
        large_enough = [value for value in values if value >= low]
        values = [value for value in large_enough if value <= high]
        if large_enough and not values and not row.is_agentic:
            values = [high]
    return [value for value in values if not wanted.conc or value in wanted.conc]


def _slots(row: Row, runners: list[str], loads: list[int]) -> Iterator[tuple[str, int | list[int]]]:
    if not row.entry.is_multinode:
        yield from ((runner, load) for load in loads for runner in runners)
    elif row.is_agentic:
        yield from ((runner, [load]) for runner in runners for load in loads)
    elif loads:
        yield from ((runner, loads) for runner in runners)


def _with_ep_at_most(limit: int | None, cell: Cell) -> Cell:
    if limit is None or cell.is_multinode or cell.row.is_agentic:
        return cell
    return cell.with_fields({"ep": min(cell.fields["ep"], limit)})
