"""The verb `show`."""

import math
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import click

from sweepscope.config.checkout import Workspace
from sweepscope.config.documents import Kind
from sweepscope.config.engines.base import Engine
from sweepscope.config.files import is_folder, yaml_files
from sweepscope.config.recipe import Recipe, Worker
from sweepscope.config.variants import select
from sweepscope.jobs.binding import bind_if_possible, load_recipes, standalone
from sweepscope.support.errors import InputError
from sweepscope.support.places import ConfigError, Unknowable
from sweepscope.support.terminal import aligned, notice, plural, print_json, printable, verb
from validators.checking import preflight
from validators.finding import Severity

T = TypeVar("T")

_MAY_BE_RECIPE = (Kind.RECIPE, Kind.BROKEN)


@verb("show", "sweepscope show recipes/sglang/overrides.yaml\nsweepscope show recipes/sglang/overrides.yaml:base")
@click.argument("references", metavar="RECIPE[:SELECTOR]...", nargs=-1, required=True)
@click.option("--format", "style", type=click.Choice(["text", "json"], case_sensitive=False), default="text")
def show(references: tuple[str, ...], style: str) -> None:
    """Show what a recipe launches, variant by variant.

    A folder stands for every recipe in it.
    """
    workspace = Workspace()
    failures: list[ConfigError] = []
    shown: list[Any] = []
    recipes = [recipe for reference in references for recipe in _recipes(reference, workspace, failures)]
    for recipe in recipes:
        try:
            shown.append(_record(recipe) if style == "json" else _description(recipe))
        except Unknowable as error:
            failures.append(error)
    if style == "json":
        print_json(shown)
    elif shown:
        click.echo("\n\n".join(shown))
        if errors := sum(finding.severity is Severity.ERROR for finding in preflight(recipes).findings):
            notice(f"warning: `sweepscope check` finds {plural(errors, 'error')} here; the launch may differ or fail")
    for failure in dict.fromkeys(map(str, failures)):
        notice(f"error: {failure}")
    if failures:
        click.get_current_context().exit(2)


def _recipes(reference: str, workspace: Workspace, failures: list[ConfigError]) -> Iterator[Recipe]:
    if not is_folder(reference):
        yield from (_with_row(recipe, workspace) for recipe in load_recipes(reference, workspace))
        return
    documents = [doc for doc in map(workspace.document, yaml_files(Path(reference))) if doc.kind in _MAY_BE_RECIPE]
    if not documents:
        raise InputError(f"{reference}: found no recipe")
    for document in documents:
        try:
            variants = select(document.expect(Kind.RECIPE))
        except ConfigError as error:
            failures.append(error)
            continue
        yield from (_with_row(standalone(variant, workspace), workspace) for variant in variants)


def _with_row(recipe: Recipe, workspace: Workspace) -> Recipe:
    """A fragment is completed by the first master row that runs it."""
    path = recipe.variant.document.path
    checkout = workspace.checkout_around(path.parent) if recipe.is_fragment else None
    if checkout is None:
        return recipe
    for row in checkout.rows_using([path]):
        for bound in bind_if_possible(checkout, row, row.recipe_reference):
            if (bound.variant.document.path, bound.variant.label) == (path, recipe.variant.label):
                return bound
    return recipe


def _if_known(read: Callable[[], T]) -> T | None:
    try:
        return read()
    except Unknowable:
        return None


def _concurrencies(recipe: Recipe) -> list[int] | None:
    found = _if_known(lambda: recipe.concurrencies)
    return found.value if found else None


def _record(recipe: Recipe) -> dict[str, Any]:
    variant, topology = recipe.variant, recipe.topology
    return {
        "file": variant.document.source.shown,
        "selector": variant.selector,
        "sweep": variant.sweep_point and {name: _finite(value) for name, value in variant.sweep_point.items()},
        "name": recipe.name,
        "engine": recipe.engine_type,
        "nodes": topology.nodes,
        "gpus": topology.total_gpus,
        "concurrencies": _concurrencies(recipe),
        "roles": {
            name: {"workers": role.workers.value, "gpus_per_worker": role.gpus.value}
            for name, role in topology.roles.items()
        },
    }


def _finite(value: Any) -> Any:
    """Strict JSON has no `.inf`, which is a fair request rate to sweep."""
    return value if isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value)) else str(value)


def _description(recipe: Recipe) -> str:
    variant, topology = recipe.variant, recipe.topology
    which = f":{variant.selector}" if variant.selector else f" ({variant.label})" if variant.label else ""
    node = f"{topology.gpus_per_node.value} x {recipe.gpu_type or 'GPU'}"
    assumed = "" if topology.gpus_per_node.stated else " (the default; no node size is stated)"
    concurrencies = _concurrencies(recipe)
    loads = _if_known(lambda: recipe.workload.loads) or []
    lengths = dict.fromkeys(f"{load.isl.value} in, {load.osl.value} out" for load in loads if load.isl and load.osl)
    load = f"concurrency {', '.join(map(str, concurrencies))}" if concurrencies else "concurrency not stated"
    lines = [
        f"{variant.document.source.shown}{which}",
        f"  name       {recipe.name}",
        f"  engine     {recipe.engine_type}",
        f"  nodes      {topology.nodes} of {node}{assumed}; the workers have {plural(topology.total_gpus, 'GPU')}",
        f"  benchmark  {'; '.join([recipe.workload.type, *lengths, load])}",
    ]
    headings = ["role", "workers", "GPUs each", "engine uses", "ranks", "requests a rank", "graphs to", "context"]
    table = aligned(headings, map(_row, recipe.workers.values()), right=range(1, len(headings)))
    return "\n".join([*(printable(line).replace("\n", " ") for line in lines), *(f"  {x}" for x in table.splitlines())])


def _row(worker: Worker) -> list[str]:
    engine = _if_known(lambda: worker.engine)
    sizes = [worker.role, str(worker.layout.workers.value), str(worker.layout.gpus.value)]
    return sizes + (_engine_cells(engine) if engine else ["-"] * 5)


def _engine_cells(engine: Engine) -> list[str]:
    cells = [str(_if_known(count) or "-") for count in (engine.gpus_used, engine.ranks)]
    for read in (engine.request_limit, engine.largest_graph, engine.context_limit):
        found = _if_known(read)
        unit = " tokens" if read == engine.largest_graph and engine.graphs_count_tokens else ""
        cells.append(f"{found.value}{unit}{'' if found.stated else ' (default)'}" if found else "-")
    return cells
