"""Recipes in their setting: on their own, or bound to the master row that names them."""

import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from sweepscope.config.checkout import Checkout, Workspace
from sweepscope.config.documents import Kind
from sweepscope.config.master import Row
from sweepscope.config.recipe import Recipe
from sweepscope.config.topology import ROLES
from sweepscope.config.tree import Map, with_place
from sweepscope.config.variants import SelectorError, Variant, is_override_file, select, split_selector
from sweepscope.jobs import fragments
from sweepscope.jobs.host_memory import dram_gigabytes
from sweepscope.jobs.matching import matching_recipe
from sweepscope.jobs.profile import own_profile, profile_of_row, with_node_size
from sweepscope.jobs.unresolved import MissingRecipe, UnresolvedRecipe
from sweepscope.support.errors import InputError
from sweepscope.support.places import ConfigError, Located


def load_recipes(reference: str, workspace: Workspace | None = None) -> list[Recipe]:
    """Reads the variants of `FILE[:SELECTOR]`. Raises `InputError` with the place and cause if there are none."""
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
    """Resolves a variant without a master row."""
    profile = own_profile(workspace, variant.document.path.parent)
    recipe = Recipe(variant, variant.data, profile, is_fragment=fragments.is_fragment(variant))
    if not recipe.is_fragment:
        return recipe
    with suppress(ConfigError):  # the runner list has a finding of its own
        checkout = workspace.checkout_around(variant.document.path.parent)
        if checkout and len(sizes := checkout.node_sizes(recipe.gpu_type)) == 1:
            of_clusters = with_place({"gpus_per_node": sizes.pop()}, variant.data.place)
            recipe = replace(recipe, profile=with_node_size(profile, of_clusters))
    return fragments.with_inferred_workers(recipe)


def bind(checkout: Checkout, row: Row, reference: Located[str] | None = None) -> list[Recipe]:
    """Resolves the recipes that a row runs; none if it names none. `reference` is by default its throughput recipe."""
    reference = reference or row.recipe_reference
    recipes = candidates(checkout, row, reference) if reference else []
    if reference is None or not recipes or not is_matched_by_point(row, reference):
        return recipes
    loads = row.concurrencies.value if row.concurrencies else []
    return list(dict.fromkeys(recipe_at(checkout, recipes, row, load, reference) for load in loads))


def bind_if_possible(checkout: Checkout, row: Row, reference: Located[str] | None) -> list[Recipe]:
    """Binds a row for a caller that leaves it to the rules to say why a reference leads nowhere."""
    try:
        return bind(checkout, row, reference) if reference else []
    except ConfigError:
        return []


def is_matched_by_point(row: Row, reference: Located[str]) -> bool:
    """Tells whether the reference only narrows the variants, of which each concurrency then runs one."""
    return reference.key.endswith("srt-recipe") and not row.entry.is_multinode


def recipe_at(checkout: Checkout, recipes: list[Recipe], row: Row, load: int, reference: Located[str]) -> Recipe:
    """Picks from `candidates` the recipe of one concurrency of a single-node row."""
    memory = None
    with suppress(ConfigError):  # the row has a finding of its own
        memory = dram_gigabytes(row, checkout) if row.is_agentic else None
    return matching_recipe(recipes, row, load, reference, memory or None)


def candidates(checkout: Checkout, row: Row, reference: Located[str]) -> list[Recipe]:
    """Binds every variant that the reference selects to the row."""
    variants = _selected(checkout, row, reference)
    if not variants:
        return []
    profile = profile_of_row(checkout, row, variants[0].document.path.parent)
    shared = fragments.shared_block(checkout, row) if reference.key.endswith("srt-recipe") else None
    return [_bound(variant, row, reference, profile, shared) for variant in variants]


def _selected(checkout: Checkout, row: Row, reference: Located[str]) -> list[Variant]:
    path = checkout.recipe_path(row, reference)
    if path is None:
        raise MissingRecipe(reference, checkout.recipe_candidates(row, reference))
    document = checkout.workspace.document(path)
    if document.error:
        raise document.error
    if document.kind is not Kind.RECIPE:
        return []
    try:
        variants = select(document, split_selector(reference.value)[1])
    except SelectorError as error:
        place = reference.place.reached_by(error.place, "the recipe")
        raise UnresolvedRecipe(place, error.problem, error.fix) from None
    if not variants and not is_matched_by_point(row, reference):
        place = reference.place.reached_by(document.root.place_of("base"), "the file has nothing else")
        raise UnresolvedRecipe(place, "the recipe has only a `base`, which runs only when selected", "Append `:base`.")
    if len(variants) > 1 and reference.key.endswith("srt-recipe") and row.entry.is_multinode:
        place = reference.place.reached_by(document.root.place, "the recipe")
        problem = f"`{reference.value}` gives {len(variants)} variants, and a multi-node row runs exactly one"
        fix = f"Select one, such as `:{variants[0].selector}`." if is_override_file(document) else "Drop the sweep."
        raise UnresolvedRecipe(place, problem, fix)
    return variants or select(document, "base")


def _bound(variant: Variant, row: Row, reference: Located[str], profile: Map | None, shared: Map | None) -> Recipe:
    if shared is None or not (shared or fragments.is_fragment(variant)):
        return Recipe(variant, variant.data, profile, row)
    roles = variant.data.section("roles")
    if (named := [role for role in ROLES if role in roles]) != list(row.roles):
        place = reference.place.reached_by(variant.data.place_of("roles"), "the recipe's roles")
        problem = f"the row has {' and '.join(row.roles)}, but its recipe has {' and '.join(named) or 'no role'}"
        raise UnresolvedRecipe(place, problem, "Name a recipe with the row's roles.")
    recipe = Recipe(variant, fragments.composed(variant, row, shared), profile, row, is_fragment=True)
    return fragments.with_workers_of_row(recipe, row)
