"""From entries to cells, under the filters of `full-sweep` and `test-config`."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sweepscope.config.checkout import Checkout
from sweepscope.config.master import Entry, Row, concurrency_range
from sweepscope.jobs.matrix.cells import SEQUENCE_LENGTHS, Cell, cell_maker
from sweepscope.jobs.matrix.masters import Masters
from sweepscope.support.errors import InputError
from sweepscope.support.places import ConfigError
from sweepscope.support.spelling import did_you_mean
from sweepscope.support.terminal import plural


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
    exp_names: Sequence[str] = ()
    min_conc: int | None = None
    max_conc: int | None = None
    max_tp: int | None = None
    max_ep: int | None = None
    step_size: int = 2


def expand(masters: Masters, entries: Sequence[Entry], wanted: RowFilter) -> list[Cell]:
    """Turns entries into the rows of the matrix."""
    cells: list[Cell] = []
    for entry in entries:
        if runners := _runners(masters, entry, wanted):
            cells += [cell for row in entry.rows for cell in cells_of(row, masters.checkout(entry), wanted, runners)]
    return named_experiments(cells, wanted.exp_names) if wanted.exp_names else cells


def cells_of(row: Row, checkout: Checkout, wanted: RowFilter, runners: Sequence[str] = ()) -> list[Cell]:
    """Expands one element of a search space, by default on its entry's runner label."""
    if not _keeps(wanted, row):
        return []
    make = cell_maker(row, checkout, checkout.layout_of(row.entry.document))
    slots = _slots(row, runners or [row.entry.data.word("runner")], _concurrencies(row, wanted))
    return [_with_ep_at_most(wanted.max_ep, make(runner, load)) for runner, load in slots]


def named_experiments(cells: Sequence[Cell], names: Sequence[str]) -> list[Cell]:
    """Keeps the cells of these `exp-name`s, each of which must name exactly one."""
    counts = Counter(cell.fields["exp-name"] for cell in cells)
    for name in names:
        if names.count(name) > 1:
            raise InputError(f"--exp-names has `{name}` twice")
        if not counts[name]:
            raise InputError(f"no row has the experiment name `{name}`. {did_you_mean(name, counts)}".rstrip())
        if counts[name] > 1:
            raise InputError(f"{counts[name]} rows have the experiment name `{name}`; narrow them with --conc or a key")
    return [cell for cell in cells if cell.fields["exp-name"] in names]


def passed_over(entries: Sequence[Entry]) -> list[str]:
    """Says which rows belong to scenarios that we do not know."""
    return [
        f"passed over {plural(len(entry.rows_of(name)), 'row')} of {entry.key}: the scenario `{name}` is not known"
        for entry in entries
        for name in entry.unknown_scenarios
    ]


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


def _slots(row: Row, runners: Sequence[str], loads: list[int]) -> Iterator[tuple[str, int | list[int]]]:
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
