"""What a recipe or a master row is meant to measure, in the vocabulary of facts.py."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sweepscope.catalog import names
from sweepscope.config.checkout import Workspace
from sweepscope.config.documents import Kind
from sweepscope.config.master import WorkerLabel
from sweepscope.config.recipe import Recipe
from sweepscope.jobs.binding import load_recipes
from sweepscope.jobs.job import Job, job_of_recipe, jobs_of_cells, why_srtctl, with_distinct_names
from sweepscope.jobs.matrix.cells import Cell
from sweepscope.jobs.matrix.expansion import RowFilter, expand
from sweepscope.jobs.matrix.masters import load_masters
from sweepscope.jobs.recipe_facts import recipe_facts
from sweepscope.records.facts import ROLE_PREFIXES, normalised
from sweepscope.records.provenance import Planned
from sweepscope.support.errors import InputError


def planned_from(specs: Sequence[str], config_keys: Sequence[str] = ()) -> list[Planned]:
    """The plan of `RECIPE[:SELECTOR]` and master config paths. Evals are planned only where a recipe asks for them."""
    workspace = Workspace()
    master_files, references = masters_and_recipes(specs, workspace)
    jobs = [job_of_recipe(recipe) for reference in references for recipe in load_recipes(reference, workspace)]
    if master_files or config_keys:
        masters = load_masters(master_files, workspace=workspace)
        jobs += jobs_of_cells(masters, expand(masters, masters.named(config_keys or ["*"]), RowFilter()))
    return [planned(job, is_direct=not (job.recipe and why_srtctl(job.recipe))) for job in with_distinct_names(jobs)]


def masters_and_recipes(specs: Sequence[str], workspace: Workspace) -> tuple[list[str], list[str]]:
    masters = [spec for spec in specs if Path(spec).is_file() and workspace.document(Path(spec)).kind is Kind.MASTER]
    return masters, [spec for spec in specs if spec not in masters]


def planned(job: Job, *, is_direct: bool) -> Planned:
    """`is_direct`: the engine takes the requests itself, where srtctl would put Dynamo in front by default."""
    try:
        facts = _facts_of_recipe(job.recipe, is_direct) if job.recipe else {}
        if job.cell:
            facts = _labelled(facts, job.cell, job.recipe)
    except ValueError as error:
        raise InputError(f"{job.name}: {error}") from None
    return Planned(job.name, facts, () if job.evals_only else job.concurrencies, job.evals)


def _facts_of_recipe(recipe: Recipe, is_direct: bool) -> dict[str, Any]:
    facts = recipe_facts(recipe)
    if recipe.is_fragment and "agg" in recipe.workers:
        facts |= {"workers": 1, "gpus": recipe.topology.total_gpus}
    if is_direct:
        facts |= normalised({"framework": recipe.engine_options.word("framework") or recipe.engine_type})
    if recipe.workload.type == "custom" and "scenario" not in facts and len(recipe.workload.loads) <= 1:
        # A client that we cannot read is told its lengths through the environment.
        facts = normalised({key: recipe.workload.benchmark.get(key) for key in ("isl", "osl")}) | facts
    return facts


def _labelled(facts: dict[str, Any], cell: Cell, recipe: Recipe | None) -> dict[str, Any]:
    """The row's labels let the results meet the published ones. Whatever is counted stays the recipe's."""
    fields = cell.fields
    labels = {
        "model": fields["model-prefix"],
        "hardware": names.known_hardware(fields["runner"]) or facts.get("hardware") or fields["runner"],
        "framework": fields["framework"],
        "precision": fields["precision"],
        "speculation": fields["spec-decoding"],
        "scenario": "agentic" if cell.row.is_agentic else None,
        "kv_offload": _offload(fields),
        # A bare word is the cluster's alias for the row's image.
        "image": None if {"/", ":"} & set(facts.get("image", "")) else fields["image"],
    }
    fallback = {"isl": fields.get("isl"), "osl": fields.get("osl"), "disaggregated": fields.get("disagg")}
    facts = normalised(fallback) | facts | normalised(labels)
    for role, label in _roles(cell).items():
        prefix = ROLE_PREFIXES[role]
        counted = facts.get(f"{prefix}workers"), facts.get(f"{prefix}gpus")
        if recipe is None or (role in recipe.workers and counted == (label.workers.value, label.total_gpus)):
            facts.pop(f"{prefix}dp", None)  # a row counts data-parallel ranks in its `tp`
            facts |= normalised({prefix + key: value for key, value in _sizes(label).items()})
    return facts


def _roles(cell: Cell) -> dict[str, WorkerLabel]:
    is_split = cell.is_multinode and cell.fields["decode"]["num-worker"]
    return {role: cell.row.label_of(role) for role in (("prefill", "decode") if is_split else ("agg",))}


def _sizes(label: WorkerLabel) -> dict[str, Any]:
    keys = {"tp": "tp", "ep": "ep", "pp": "pp", "pcp": "pcp-size", "dcp": "dcp-size"}
    counts = {size: label.data.count(key, 1).value for size, key in keys.items()}
    counts |= {"workers": label.workers.value, "gpus": label.total_gpus}
    return {size: count for size, count in counts.items() if count} | {"dp_attention": label.dp_attention.value}


def _offload(fields: dict[str, Any]) -> str | None:
    if fields.get("kv-offloading", "none") == "none":
        return None
    return str(fields.get("kv-offload-backend", {}).get("name") or fields["kv-offloading"])
