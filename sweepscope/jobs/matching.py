"""Finds the variant that each concurrency of a single-node row runs."""

from collections.abc import Callable
from typing import Any

from sweepscope.config.master import Row
from sweepscope.config.recipe import Recipe
from sweepscope.jobs.drafting import speculation_of
from sweepscope.jobs.fragments import takes_size_from_gpus
from sweepscope.jobs.unresolved import UnresolvedRecipe
from sweepscope.support.places import Located
from sweepscope.support.values import as_integer

_Criterion = Callable[[Recipe], bool]


def matching_recipe(
    recipes: list[Recipe], row: Row, concurrency: int, reference: Located[str], dram_gb: int | None
) -> Recipe:
    """Picks the one candidate that agrees with the point. A lone one is picked anyway, for the rules to judge."""
    candidates = recipes
    for aspect, agrees in _criteria(row, concurrency, dram_gb) if len(recipes) > 1 else ():
        candidates = list(filter(agrees, candidates))
        if not candidates:
            place = reference.place.reached_by(recipes[0].variant.document.root.place, "the recipe")
            problem = f"no variant of `{reference.value}` runs concurrency {concurrency} with this row's {aspect}"
            raise UnresolvedRecipe(place, problem, "Add such a variant, or correct the row.")
    if len(candidates) > 1:
        candidates = [recipe for recipe in candidates if _has_decode_context_of(recipe, row)] or candidates
    if len(candidates) > 1:
        names = " and ".join(f"`{recipe.variant.label}`" for recipe in candidates[:2])
        fix = "Remove one, or narrow the row's selector."
        raise UnresolvedRecipe(reference.place, f"{names} both match concurrency {concurrency}", fix)
    return candidates[0]


def _criteria(row: Row, concurrency: int, dram_gb: int | None) -> list[tuple[str, _Criterion]]:
    def where_given(name: str, wanted: Any) -> _Criterion:
        return lambda recipe: wanted is None or str(recipe.workload.env.get(name, wanted)) == str(wanted)

    return [
        ("parallel sizes", lambda recipe: _has_parallelism_of(recipe, row)),
        ("`spec-decoding`", lambda recipe: _has_speculation_of(recipe, row)),
        ("`kv-offloading`", where_given("KV_OFFLOADING", row.data.word("kv-offloading") or None)),
        ("`isl`", where_given("ISL", as_integer(row.item.get("isl")))),
        ("`osl`", where_given("OSL", as_integer(row.item.get("osl")))),
        ("settings", where_given("CONC", concurrency)),
        ("host memory", where_given("TOTAL_CPU_DRAM_GB", dram_gb)),
    ]


def _has_parallelism_of(recipe: Recipe, row: Row) -> bool:
    worker, label = recipe.workers.get("agg"), row.label_of("agg")
    if worker is None or worker.engine is None:
        return worker is not None
    engine = worker.engine
    return (
        engine.gpus_used() == (label.gpus_per_worker if takes_size_from_gpus(worker) else label.parallel_gpus)
        and bool(engine.dp_attention()) == label.dp_attention.value
        and engine.accepts_expert_label(label.ep.value)
    )


def _has_speculation_of(recipe: Recipe, row: Row) -> bool:
    """Compares the row's label with the recipe. A point that stops drafting may keep the label, by `SPEC_DECODING`."""
    worker = recipe.workers["agg"]
    if worker.engine is None and not speculation_of(worker):
        return True
    drafts = bool(speculation_of(worker)) or recipe.workload.env.get("SPEC_DECODING", "none") != "none"
    return drafts == (row.speculation.value != "none")


def _has_decode_context_of(recipe: Recipe, row: Row) -> bool:
    engine = recipe.workers["agg"].engine
    return (
        engine is not None
        and "dcp" in engine.spellings
        and engine.size("dcp").value == row.data.count("dcp-size", 1).value
    )
