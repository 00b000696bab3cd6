"""Recipes in their setting: on their own, or bound to the master row that names them."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from sweepscope.config.checkout import Checkout, Workspace
from sweepscope.config.documents import Document, Kind
from sweepscope.config.files import is_file
from sweepscope.config.master import Row
from sweepscope.config.recipe import Recipe
from sweepscope.config.tree import Map, with_place
from sweepscope.config.variants import SelectorError, Variant, is_override_file, merge, select, split_selector
from sweepscope.support.errors import InputError
from sweepscope.support.places import ConfigError, Located, Unknowable
from sweepscope.support.values import as_integer


class UnresolvedRecipe(ConfigError):
    """A row's reference leads to no recipe that can run. The place is the reference's."""


class MissingRecipe(UnresolvedRecipe):
    """The file is not in this checkout. It may yet be in the srt-slurm that a launcher clones."""

    def __init__(self, reference: Located[str], candidates: list[Path]) -> None:
        super().__init__(reference.place, f"`{split_selector(reference.value)[0]}` is not in this checkout")
        self.candidates = candidates


def load_recipes(reference: str, workspace: Workspace | None = None) -> list[Recipe]:
    """The jobs of `FILE[:SELECTOR]`, resolved. Raises `InputError` with the place and cause if there are none."""
    workspace = workspace or Workspace()
    path, selector = split_selector(reference)
    if not os.path.lexists(path):
        raise InputError(f"{path}: no such file")
    document = workspace.document(Path(path)).expect(Kind.RECIPE)
    variants = select(document, selector)
    if not variants:
        raise ConfigError(document.root.place_of("base"), "the file has no variants", f"Select its base: {path}:base")
    return [standalone(variant, workspace) for variant in variants]


def standalone(variant: Variant, workspace: Workspace) -> Recipe:
    profile = workspace.profile_for(variant.document.path.parent)
    return Recipe(variant, variant.data, profile, is_fragment=_is_fragment(variant))


def _is_fragment(variant: Variant) -> bool:
    """Does it leave its model to a master row, as InferenceX's newest recipes do?"""
    data = variant.data
    if data.get("schema") != 2 or {"path", "container"} & data.section("model").keys():
        return False
    return "srt-slurm-recipes" in variant.document.path.parts or "type" not in data.section("benchmark")


def _recipe_document(checkout: Checkout, row: Row, reference: Located[str]) -> Document:
    path = checkout.recipe_path(row, reference)
    if path is None:
        raise MissingRecipe(reference, checkout.recipe_candidates(row, reference))
    return checkout.workspace.document(path)


def bind(checkout: Checkout, row: Row, reference: Located[str] | None = None) -> list[Recipe]:
    """The jobs that a row runs; none if it names no recipe. `reference` is by default the row's throughput recipe."""
    reference = reference or row.recipe_reference
    if reference is None:
        return []
    document = _recipe_document(checkout, row, reference)
    if document.error:
        raise document.error
    if document.kind is not Kind.RECIPE:
        return []
    selector = split_selector(reference.value)[1]
    try:
        variants = select(document, selector)
    except SelectorError as error:
        place = reference.place.reached_by(error.place, "the recipe")
        raise UnresolvedRecipe(place, error.problem, error.fix) from None
    is_matched = selector is None and reference.key == "srt-recipe" and not row.entry.is_multinode
    if not variants and not is_matched:
        place = reference.place.reached_by(document.root.place_of("base"), "the file has nothing else")
        raise UnresolvedRecipe(place, "the recipe has only a `base`, which runs only when selected", "Append `:base`.")
    recipes = [_bound(variant, row, checkout) for variant in variants or select(document, "base")]
    return _matched(recipes, row, reference) if is_matched and is_override_file(document) else recipes


def bind_if_possible(checkout: Checkout, row: Row, reference: Located[str] | None) -> list[Recipe]:
    """For callers that leave it to the rules to say why a reference leads nowhere."""
    try:
        return bind(checkout, row, reference) if reference else []
    except ConfigError:
        return []


def _bound(variant: Variant, row: Row, checkout: Checkout) -> Recipe:
    pools = checkout.pools(row.entry.data.word("runner"))
    profile = next(filter(None, map(checkout.profile_of, pools)), None) or _profile_from_runners(checkout, row)
    profile = profile or checkout.workspace.profile_for(variant.document.path.parent)
    shared = _shared_block(checkout, row)
    if "srt-recipe" not in row.data or not (shared or _is_fragment(variant)):
        return Recipe(variant, variant.data, profile, row)
    data = merge(merge(shared, variant.data), _written_by(row))
    return Recipe(variant, data, profile, row, is_fragment=True)


def _profile_from_runners(checkout: Checkout, row: Row) -> Map | None:
    record = checkout.hardware(row.entry.data.word("runner"))
    node_size = record and record.at("gpus-per-node")
    return with_place({"gpus_per_node": node_size.value}, node_size.place) if node_size else None


def _shared_block(checkout: Checkout, row: Row) -> Map:
    size = "multi" if row.entry.is_multinode else "single"
    name = "agentic.yaml" if row.is_agentic else f"fixed-sequence-{size}.yaml"
    path = checkout.root / "configs" / "srt-recipes" / name
    return checkout.workspace.document(path).root if is_file(path) else Map(row.place)


def _written_by(row: Row) -> Map:
    """The values that a fragment takes from its row. They keep their places in the master config."""
    written, model, benchmark, env = (Map(row.place) for _ in range(4))
    entry = row.entry.data
    for section, key, found, prefix in (
        (model, "path", entry.at("model"), "hf:"),
        (model, "container", entry.at("image"), ""),
        (model, "precision", entry.at("precision"), ""),
        (env, "MODEL", entry.at("model"), ""),
        (env, "ISL", row.item.at("isl"), ""),
        (env, "OSL", row.item.at("osl"), ""),
    ):
        if found:
            section.put(key, f"{prefix}{found.value}", found.place)
    benchmark.put("env", env, row.place)
    written.put("model", model, row.place)
    written.put("benchmark", benchmark, row.place)
    return written


def _matched(recipes: list[Recipe], row: Row, reference: Located[str]) -> list[Recipe]:
    """A single-node row names only a file. Each of its concurrencies runs the one variant that agrees with it."""
    chosen: dict[Recipe, None] = {}
    for concurrency in row.concurrencies.value if row.concurrencies else []:
        candidates = recipes
        for aspect, agrees in _criteria(row, concurrency):
            narrowed = [recipe for recipe in candidates if agrees(recipe)]
            if not narrowed and len(recipes) > 1:
                place = reference.place.reached_by(recipes[0].variant.document.root.place, "the recipe")
                problem = f"no variant of `{reference.value}` runs concurrency {concurrency} with this row's {aspect}"
                raise UnresolvedRecipe(place, problem, "Add such a variant, or correct the row.")
            candidates = narrowed or candidates  # A lone variant is bound anyway, so that the difference is named.
        candidates = [recipe for recipe in candidates if _has_decode_context_of(recipe, row)] or candidates
        if len(candidates) > 1 and not any("TOTAL_CPU_DRAM_GB" in recipe.workload.env for recipe in candidates):
            names = " and ".join(f"`{recipe.variant.label}`" for recipe in candidates[:2])
            raise UnresolvedRecipe(reference.place, f"{names} both match concurrency {concurrency}", "Remove one.")
        chosen.update(dict.fromkeys(candidates))
    return list(chosen)


def _criteria(row: Row, concurrency: int) -> list[tuple[str, Callable[[Recipe], bool]]]:
    def where_given(name: str, wanted: Any) -> Callable[[Recipe], bool]:
        return lambda recipe: wanted is None or str(recipe.workload.env.get(name, wanted)) == str(wanted)

    return [
        ("parallel sizes", lambda recipe: _has_parallelism_of(recipe, row)),
        ("`spec-decoding`", lambda recipe: bool(recipe.speculation) == (row.speculation.value != "none")),
        ("`kv-offloading`", where_given("KV_OFFLOADING", row.data.word("kv-offloading") or None)),
        ("`isl`", where_given("ISL", as_integer(row.item.get("isl")))),
        ("`osl`", where_given("OSL", as_integer(row.item.get("osl")))),
        ("settings", where_given("CONC", concurrency)),
    ]


def _has_parallelism_of(recipe: Recipe, row: Row) -> bool:
    engine = recipe.workers["agg"].engine if "agg" in recipe.workers else None
    if engine is None:
        raise Unknowable(recipe.data.place, "the recipe has no aggregated worker of a known engine")
    label = row.label_of("agg")
    return (
        engine.gpus_used() == label.gpus_per_worker
        and bool(engine.dp_attention()) == label.dp_attention.value
        and engine.accepts_expert_label(label.ep.value)
    )


def _has_decode_context_of(recipe: Recipe, row: Row) -> bool:
    engine = recipe.workers["agg"].engine
    return (
        engine is not None
        and "dcp" in engine.spellings
        and engine.size("dcp").value == row.data.count("dcp-size", 1).value
    )
