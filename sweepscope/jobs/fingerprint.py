"""InferenceX's recipe fingerprint: a hash of all that makes a row's job what it is, apart from its concurrency."""

import json
from hashlib import sha256
from typing import Any

from sweepscope.config.checkout import Checkout
from sweepscope.config.recipe import Recipe
from sweepscope.config.variants import merge
from sweepscope.jobs import fragments
from sweepscope.jobs.matrix.cells import EVAL_FIELDS, Cell

_NOT_OF_THE_ROW = ("conc", "exp-name", "recipe-fingerprint", *EVAL_FIELDS)
_NOT_OF_THE_RECIPE = {
    "name": None,
    "benchmark": {"concurrencies": None, "env": {"CONC": None, "CONC_LIST": None}},
}


def fingerprint(cell: Cell, recipe: Recipe | None, checkout: Checkout) -> str:
    """Hashes the row and, where it has an `srt-recipe`, the variant as it stands before a cluster adds anything."""
    row = {key: value for key, value in cell.fields.items() if key not in _NOT_OF_THE_ROW}
    if not cell.row.is_agentic:
        row["run-eval"] = False  # as a throughput row has it, so that its evals share the fingerprint
    has_recipe = recipe is not None and "srt-recipe" in row
    content = {"row": row, "recipe": [_concrete(recipe, cell, checkout)]} if recipe and has_recipe else row
    return sha256(json.dumps(content, sort_keys=True, separators=(",", ":"), default=str).encode()).hexdigest()


def _concrete(recipe: Recipe, cell: Cell, checkout: Checkout) -> dict[str, Any]:
    if not recipe.is_fragment:
        return {key: value for key, value in recipe.values().items() if key != "name"}
    row, shared = cell.row, fragments.shared_block(checkout, cell.row)
    if row.option("power") and (telemetry := fragments.block_named(checkout, "telemetry-dcgm")):
        shared = merge(shared, telemetry)
    bound = Recipe(recipe.variant, fragments.composed(recipe.variant, row, shared), recipe.profile, row, True)
    at_point = fragments.at_loads(bound, row, tuple(cell.concurrencies), checkout.workspace.range_ratio(checkout.root))
    return at_point.with_values(_NOT_OF_THE_RECIPE).values()
