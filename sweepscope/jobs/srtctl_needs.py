"""Tells the recipes that one server and one client can run from those that need srtctl."""

from sweepscope.config.recipe import Recipe
from sweepscope.jobs.nodes import nodes_requested

# For each engine that we start ourselves, the frontend that means "the engine takes the requests itself".
_DIRECT_FRONTENDS = {"sglang": "sglang", "vllm": "vllm", "trtllm": "trtllm_serve", "command": None}
_DIRECT_BENCHMARKS = ("custom", "aiperf", "sa-bench")


def why_srtctl(recipe: Recipe) -> str | None:
    """Says what keeps a recipe from running as one server and one client on one node; None if nothing does."""
    engine, frontend = recipe.engine_type, recipe.data.section("frontend").get("type")
    if frontend is None and recipe.workload.type == "sa-bench":
        frontend = "dynamo"  # srtctl's default, which a recipe written for its client counts on
    reasons = {
        "is disaggregated": recipe.topology.is_disaggregated,
        "takes more than one node": nodes_requested(recipe) > 1,
        "belongs to a multi-node entry": recipe.is_fragment and recipe.row and recipe.row.entry.is_multinode,
        "is written in schema 1": recipe.schema == 1,
        "has no single aggregated worker": [one.layout.workers.value for one in recipe.workers.values()] != [1],
        f"uses the engine `{engine}`": engine not in _DIRECT_FRONTENDS,
        f"uses the frontend `{frontend}`": frontend not in (None, _DIRECT_FRONTENDS.get(engine)),
        f"uses srt-slurm's `{recipe.workload.type}` client": recipe.workload.type not in _DIRECT_BENCHMARKS,
        "measures power": recipe.data.section("telemetry").is_on("enabled"),
        "has services": recipe.data.get("services"),
        "has a `setup_script`": recipe.data.get("setup_script"),
    }
    return next((reason for reason, applies in reasons.items() if applies), None)
