"""What a recipe or a job launches, for the terminal and as JSON."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

from sweepscope.config.recipe import Recipe, Worker
from sweepscope.config.tree import Map
from sweepscope.jobs.cluster import Cluster
from sweepscope.jobs.job import Job
from sweepscope.jobs.nodes import nodes_requested
from sweepscope.jobs.setup import setup_of_recipe
from sweepscope.support.places import Unknowable
from sweepscope.support.terminal import aligned, plural, printable

T = TypeVar("T")

ENGINE_HEADINGS = ("engine uses", "ranks", "requests a rank", "graphs to", "context")


class Shown(NamedTuple):
    recipe: Recipe
    concurrencies: list[int] | None
    job: Job | None = None  # where a master entry was asked for


def shown_variant(bindings: Sequence[Recipe]) -> Iterator[Shown]:
    """Gives a variant once for each set of workers that its rows give it, with the concurrencies of those rows."""
    by_workers: dict[str | None, list[Recipe]] = {}
    for recipe in bindings:
        by_workers.setdefault(if_known(lambda: recipe.topology.label), []).append(recipe)  # noqa: B023 - called at once
    for recipes in by_workers.values():
        lists = list(dict.fromkeys(filter(None, map(_concurrencies, recipes))))
        loads = list(lists[0]) if len(lists) == 1 else sorted(set[int]().union(*lists))
        yield Shown(recipes[0], loads or None)


def shown_job(job: Job, recipe: Recipe) -> Shown:
    return Shown(recipe, list(job.concurrencies), job)


def shown_record(shown: Shown) -> dict[str, Any]:
    recipe, job = shown.recipe, shown.job
    variant, topology = recipe.variant, recipe.topology
    is_settled = _has_settled_workers(recipe)
    deployment = setup_of_recipe(recipe).deployment
    record = {
        "file": variant.document.source.shown,
        "selector": variant.selector,
        "sweep": variant.sweep_point and {name: _finite(value) for name, value in variant.sweep_point.items()},
        "name": recipe.name,
        "engine": recipe.engine_type,
        "nodes": topology.nodes,
        "gpus": topology.total_gpus if is_settled else None,
        "concurrencies": shown.concurrencies,
        "roles": {
            name: {"workers": role.workers.value, "gpus_per_worker": role.gpus.value}
            for name, role in topology.roles.items()
            if is_settled
        },
        "topology": deployment and deployment.label,
        "key": recipe.row and recipe.row.entry.key,
    }
    if job is None:
        return record
    return record | {
        "job": job.name,
        "job_nodes": nodes_requested(recipe),
        "cluster": job.cluster and job.cluster.name,
        "time_limit": _time_limit(recipe),
        "acceptance_length": job.acceptance_length,
        "fingerprint": job.fingerprint,
    }


def shown_text(shown: Shown) -> str:
    recipe, job = shown.recipe, shown.job
    facts = {"recipe": recipe.origin} if job else {"name": recipe.name}
    if recipe.row and not job:
        facts["entry"] = recipe.row.entry.key
    facts |= {"engine": recipe.engine_type, "nodes": _nodes(recipe), "benchmark": _benchmark(shown)}
    if job:
        facts["time limit"] = _time_limit(recipe) + (f", on {job.cluster.name}" if job.cluster else "")
    if job and job.acceptance_length:
        facts["acceptance"] = f"{job.acceptance_length:g} tokens a step, imposed from the golden curve"
    lines = [job.name if job else recipe.origin, *(f"  {name:<10} {text}" for name, text in facts.items())]
    lines = [printable(line).replace("\n", " ") for line in lines]
    if _has_settled_workers(recipe):
        headings = ["role", "workers", "GPUs each", *ENGINE_HEADINGS]
        table = aligned(headings, map(_row, recipe.workers.values()), right=range(1, len(headings)))
        lines += [f"  {line}" for line in table.splitlines()]
    return "\n".join(lines)


def if_known(read: Callable[[], T]) -> T | None:
    try:
        return read()
    except Unknowable:
        return None


def _concurrencies(recipe: Recipe) -> tuple[int, ...]:
    found = if_known(lambda: recipe.concurrencies)
    return tuple(found.value) if found else ()


def _has_settled_workers(recipe: Recipe) -> bool:
    """Tells whether anything says what its workers are. Only a row can, for some fragments."""
    if not recipe.is_fragment:
        return True
    return bool(recipe.workers and if_known(lambda: [worker.gpus for worker in recipe.workers.values()]))


def _time_limit(recipe: Recipe) -> str:
    limit = Cluster(recipe, recipe.profile or Map(recipe.data.place), {}).time_limit
    return f"{limit} minutes" if limit.isdigit() else limit


def _nodes(recipe: Recipe) -> str:
    topology = recipe.topology
    text = f"{topology.nodes} of {topology.gpus_per_node.value} x {recipe.gpu_type or 'GPU'}"
    if not topology.gpus_per_node.stated:
        text += " (the default; no node size is stated)"
    if others := nodes_requested(recipe) - topology.nodes:
        text += f", and {others} without workers"
    if not _has_settled_workers(recipe):
        return f"{text}; its GPUs come from a master row that we can read, and there is none"
    inferred = ", going by its parallel sizes, since no row runs it" if recipe.is_fragment and not recipe.row else ""
    return f"{text}; the workers have {plural(topology.total_gpus, 'GPU')}{inferred}"


def _benchmark(shown: Shown) -> str:
    workload = shown.recipe.workload
    loads = if_known(lambda: workload.loads) or []
    lengths = dict.fromkeys(f"{load.isl.value} in, {load.osl.value} out" for load in loads if load.isl and load.osl)
    concurrencies = ", ".join(map(str, shown.concurrencies or ())) or "not stated"
    return "; ".join(
        ["agentic" if shown.recipe.is_agentic else workload.type, *lengths, f"concurrency {concurrencies}"]
    )


def _finite(value: Any) -> Any:
    """Spells a value for strict JSON, which has no `.inf` to sweep a request rate with."""
    return value if isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value)) else str(value)


def _row(worker: Worker) -> list[str]:
    sizes = [worker.role, str(worker.layout.workers.value), str(worker.layout.gpus.value)]
    return sizes + engine_cells(worker.recipe, worker.role)


def engine_cells(recipe: Recipe, role: str) -> list[str]:
    """Fills the columns of `ENGINE_HEADINGS`."""
    engine = if_known(lambda: recipe.workers[role].engine)
    if engine is None:
        return ["-"] * len(ENGINE_HEADINGS)
    cells = [str(if_known(count) or "-") for count in (engine.gpus_used, engine.ranks)]
    for read in (engine.request_limit, engine.largest_graph, engine.context_limit):
        found = if_known(read)
        unit = " tokens" if read == engine.largest_graph and engine.graphs_count_tokens else ""
        cells.append(f"{found.value}{unit}{'' if found.stated else ' (default)'}" if found else "-")
    return cells
