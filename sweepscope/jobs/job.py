"""From cells and recipes to jobs. The recipe decides what runs; a cell labels it and may pass it a concurrency."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from sweepscope.config.checkout import Checkout
from sweepscope.config.master import Row
from sweepscope.config.recipe import Recipe
from sweepscope.jobs.binding import UnresolvedRecipe, bind
from sweepscope.jobs.matrix.cells import Cell
from sweepscope.jobs.matrix.masters import Masters
from sweepscope.jobs.nodes import nodes_requested
from sweepscope.support.places import Unknowable
from sweepscope.support.values import as_switch

# For each engine that we start ourselves, the frontend that means "the engine takes the requests itself".
_DIRECT_FRONTENDS = {"sglang": "sglang", "vllm": "vllm", "trtllm": "trtllm_serve", "command": None}
_DIRECT_BENCHMARKS = ("custom", "aiperf", "sa-bench")


@dataclass(frozen=True)
class Job:
    name: str
    recipe: Recipe | None
    cell: Cell | None = None
    concurrencies: tuple[int, ...] = ()
    eval_concurrencies: tuple[int, ...] = ()
    evals: bool = False
    evals_only: bool = False
    skip_reason: str = ""  # why there is no recipe


def why_srtctl(recipe: Recipe) -> str | None:
    """What keeps a recipe from running as one server and one client on one node; None if nothing does."""
    engine, frontend = recipe.engine_type, recipe.data.section("frontend").get("type")
    if frontend is None and recipe.workload.type == "sa-bench":
        frontend = "dynamo"  # srtctl's default, which a recipe written for its client counts on
    reasons = {
        "is disaggregated": recipe.topology.is_disaggregated,
        "takes more than one node": nodes_requested(recipe) > 1,
        "is written in schema 1": recipe.schema == 1,
        "has no single aggregated worker": [one.layout.workers.value for one in recipe.workers.values()] != [1],
        f"uses the engine `{engine}`": engine not in _DIRECT_FRONTENDS,
        f"uses the frontend `{frontend}`": frontend not in (None, _DIRECT_FRONTENDS.get(engine)),
        f"uses srt-slurm's `{recipe.workload.type}` client": recipe.workload.type not in _DIRECT_BENCHMARKS,
        "has services": recipe.data.get("services"),
        "has a `setup_script`": recipe.data.get("setup_script"),
    }
    return next((reason for reason, applies in reasons.items() if applies), None)


def job_of_recipe(recipe: Recipe) -> Job:
    def is_set(name: str) -> bool:
        return bool(as_switch(recipe.workload.env.get(name)))

    evals_only = is_set("EVAL_ONLY") or recipe.workload.type == "lm-eval"
    loads = _fixed_by(recipe) or _declared_by(recipe)
    name = recipe.name
    for value in (recipe.variant.sweep_point or {}).values():
        # A name is shown and archived, so of a swept path it keeps only the end.
        name = name.replace(value, PurePosixPath(value).name) if str(value).startswith("/") else name
    return Job(name, recipe, None, loads, (), evals_only or is_set("RUN_EVAL"), evals_only)


def jobs_of_cells(masters: Masters, cells: Sequence[Cell]) -> list[Job]:
    by_row: dict[tuple[Row, bool], list[Cell]] = defaultdict(list)
    for cell in cells:
        by_row[cell.row, bool(cell.fields.get("eval-only"))].append(cell)
    return [
        job
        for (row, evals_only), group in by_row.items()
        for job in _jobs_of_row(masters.checkout(row.entry), group, evals_only)
    ]


def with_distinct_names(jobs: Sequence[Job]) -> list[Job]:
    taken: Counter[str] = Counter()
    named = []
    for job in jobs:
        stem = name = " ".join(job.name.split()) or "unnamed"
        while taken[name]:
            taken[stem] += 1
            name = f"{stem}#{taken[stem]}"
        taken[name] += 1
        named.append(replace(job, name=name))
    return named


def _jobs_of_row(checkout: Checkout, cells: list[Cell], evals_only: bool) -> Iterator[Job]:
    row = cells[0].row
    reference = (evals_only and row.eval_recipe_reference) or row.recipe_reference
    try:
        recipes = bind(checkout, row, reference)
        skip_reason = f"`{reference.value}` is not an srt-slurm recipe" if reference else "the row names no recipe"
    except UnresolvedRecipe as error:
        recipes, skip_reason = [], error.problem
    if not recipes:
        yield replace(_job(None, cells), skip_reason=skip_reason)
    for recipe in recipes:
        served = [cell for cell in cells if len(recipes) == 1 or _serves(recipe, cell)]
        if served and _fixed_by(recipe):
            yield _job(recipe, served)
        else:
            yield from (_job(recipe, [cell]) for cell in served)


def _serves(recipe: Recipe, cell: Cell) -> bool:
    """A multi-node row with a list of concurrencies runs every variant that it selects."""
    if cell.is_multinode and not cell.row.is_agentic:
        return True
    fixed, memory = _fixed_by(recipe), cell.fields.get("total-cpu-dram-gb")
    has_memory = memory is None or str(recipe.workload.env.get("TOTAL_CPU_DRAM_GB", memory)) == str(memory)
    return has_memory and (not fixed or bool(set(fixed) & set(cell.concurrencies)))


def _job(recipe: Recipe | None, cells: list[Cell]) -> Job:
    first, row = cells[0], cells[0].row
    asked = tuple(load for cell in cells for load in cell.concurrencies)
    loads = (recipe and _fixed_by(recipe)) or asked
    evaluated = tuple(load for cell in cells if cell.fields.get("run-eval") for load in _eval_loads(cell))
    evals_only = bool(first.fields.get("eval-only"))
    parts = [row.entry.key, first.scenario, f"row{row.entry.rows.index(row) + 1}"]
    parts += [f"conc{loads[0]}"] * (len(loads) == 1) + ["eval"] * evals_only
    return Job("_".join(parts), recipe, first, loads, evaluated, bool(evaluated), evals_only)


def _eval_loads(cell: Cell) -> list[int]:
    return [cell.fields["eval-conc"]] if "eval-conc" in cell.fields else cell.concurrencies


def _fixed_by(recipe: Recipe) -> tuple[int, ...]:
    """Empty where the client takes its concurrency from the job's environment, or where that cannot be told."""
    try:
        found = recipe.workload.concurrencies
    except Unknowable:
        return ()
    return tuple(found.value) if found else ()


def _declared_by(recipe: Recipe) -> tuple[int, ...]:
    found = recipe.workload.declared_concurrencies
    return tuple(found.value) if found else ()
