"""Cuts a matrix down to the lowest concurrencies, for a quick trial."""

from collections.abc import Sequence

from sweepscope.config.master import Layout
from sweepscope.jobs.matrix.cells import Cell
from sweepscope.jobs.matrix.evals import DEFAULT_SUITE, grouped, with_evals


def trimmed(cells: Sequence[Cell]) -> list[Cell]:
    """Keeps the lowest concurrency of each deployment."""
    kept: dict[Cell, Cell] = {}
    for group in grouped(cells, _deployment):
        lowest = min(group, key=lambda cell: min(cell.concurrencies))
        load, changes = min(lowest.concurrencies), dict[str, object]()
        if lowest.layout is Layout.CURRENT and any(cell.eval_concurrencies for cell in group):
            changes = {"run-eval": True} | ({} if lowest.eval_concurrencies else DEFAULT_SUITE)
        if lowest.is_multinode:
            changes["conc"] = [load]
            if "run-eval" in changes or "eval-conc" in lowest.fields:
                changes["eval-conc"] = load
        kept[lowest] = lowest.with_fields(changes)
    return [kept[cell] for cell in cells if cell in kept]


def smoke_test(cells: Sequence[Cell]) -> list[Cell]:
    """Keeps the lowest concurrency of each deployment, and adds one job for each deployment that has default evals."""
    marked = with_evals(cells, "default")
    throughput = trimmed([cell.without_evals() for cell in marked if not cell.is_eval_only])
    evals = [_eval_alone(cell) for cell in marked if cell.eval_concurrencies]
    return [*throughput, *trimmed(evals)]


def _eval_alone(cell: Cell) -> Cell:
    loads = {"conc": cell.eval_concurrencies, "eval-all-concs": False} if cell.is_multinode else {}
    return cell.with_fields({"eval-only": True} | loads)


def _deployment(cell: Cell) -> object:
    if cell.layout < Layout.CURRENT:
        return cell if cell.is_multinode else cell.shape
    return cell.shape, cell.is_eval_only and cell.values("eval-framework", "eval-suite")
