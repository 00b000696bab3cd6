"""Finds the master rows of recipes that are named by path, so that a path and a key give the same job."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from sweepscope.config.checkout import Checkout, Workspace
from sweepscope.config.recipe import Recipe
from sweepscope.jobs.binding import bind_if_possible
from sweepscope.jobs.profile import with_node_size
from sweepscope.jobs.setup import describes


def with_rows(recipes: Sequence[Recipe], workspace: Workspace) -> list[list[Recipe]]:
    """Gives, for each standalone recipe, its binding to every row that runs it; or else the recipe alone.

    A recipe that is whole by itself takes only the labels and the node size of a row, and only of one that fits it.
    """
    files: dict[Checkout, set[Path]] = defaultdict(set)
    for path in {recipe.variant.document.path for recipe in recipes}:
        if checkout := workspace.checkout_around(path.parent):
            files[checkout].add(path)
    bindings: dict[tuple[Path, str], list[Recipe]] = defaultdict(list)
    for checkout, paths in files.items():
        for row in checkout.rows_using(paths):
            for bound in bind_if_possible(checkout, row, row.recipe_reference):
                bindings[bound.variant.document.path, bound.variant.label].append(bound)
    return [_fitting(recipe, bindings[recipe.variant.document.path, recipe.variant.label]) for recipe in recipes]


def _fitting(recipe: Recipe, bindings: list[Recipe]) -> list[Recipe]:
    fitting = [
        bound if bound.is_fragment else replace(bound, profile=with_node_size(recipe.profile, bound.profile))
        for bound in bindings
        if bound.is_fragment or (bound.row and describes(bound.row, bound))
    ]
    return fitting or [recipe]
