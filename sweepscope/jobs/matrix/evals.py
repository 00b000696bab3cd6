"""Which cells run an accuracy eval. It is decided on what the filters leave."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Any, Literal

from sweepscope.jobs.matrix.cells import Cell

EvalMode = Literal["default", "none", "only", "all"]

_EVAL_SCENARIO = "8k1k"
_LOWEST_CONCURRENCY = 16
_SETUP = ("model", "runner", "framework", "precision")


def with_evals(cells: Sequence[Cell], mode: EvalMode) -> list[Cell]:
    if mode == "none":
        return list(cells)
    if mode == "all":
        return list(_every_eval(cells))
    chosen = dict(_choices(cells, with_agentic=mode == "only"))
    if mode == "only":
        return [_marked(cell, chosen[cell] | {"eval-only": True}) for cell in cells if cell in chosen]
    return [_marked(cell, chosen[cell]) if cell in chosen else cell.with_fields({"run-eval": False}) for cell in cells]


def _marked(cell: Cell, details: dict[str, Any]) -> Cell:
    suite = {"eval-framework": "lm-eval", "eval-suite": ""} if cell.has_newer_layout else {}
    return cell.with_fields({"run-eval": True} | suite | details)


def _groups(cells: Iterable[Cell], key: Callable[[Cell], Hashable]) -> Iterable[list[Cell]]:
    groups = defaultdict(list)
    for cell in cells:
        groups[key(cell)].append(cell)
    return groups.values()


def _peak(cell: Cell) -> int:
    return max(cell.concurrencies)


def _choices(cells: Sequence[Cell], with_agentic: bool) -> Iterator[tuple[Cell, dict[str, Any]]]:
    agentic = [cell for cell in cells if cell.row.is_agentic and with_agentic]
    fixed = [cell for cell in cells if cell.scenario == _EVAL_SCENARIO and _peak(cell) >= _LOWEST_CONCURRENCY]
    single = (cell for cell in fixed if not cell.is_multinode)
    for group in _groups(single, lambda cell: cell.values(*_SETUP, "spec-decoding", "dp-attn")):
        loads = sorted({_peak(cell) for cell in group})
        yield from ((cell, {}) for cell in group if _peak(cell) in (loads[len(loads) // 2], loads[-1]))
    for group in _groups((cell for cell in agentic if not cell.is_multinode), lambda cell: cell.values(*_SETUP)):
        yield max(group, key=_peak), {}
    for group in _groups((cell for cell in (*fixed, *agentic) if cell.is_multinode), lambda cell: cell.shape):
        if _peak(busiest := max(group, key=_peak)) >= _LOWEST_CONCURRENCY:
            yield busiest, {"eval-conc": _peak(busiest)}


def _every_eval(cells: Sequence[Cell]) -> Iterator[Cell]:
    eligible = (cell for cell in cells if cell.scenario in (_EVAL_SCENARIO, "agentic"))
    for group in _groups(eligible, lambda cell: cell.shape if cell.is_multinode else cell):
        first, details = group[0], dict[str, Any]()
        if first.is_multinode:
            loads = sorted({load for cell in group for load in cell.concurrencies})
            details = {"conc": loads} | ({"eval-conc": loads[-1]} if first.row.is_agentic else {"eval-all-concs": True})
        yield _marked(first, details | {"eval-only": True})
