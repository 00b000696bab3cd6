"""What a recipe says of its results. The rules for reading engine arguments are those of sweepscope.config."""

from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from sweepscope.catalog import names
from sweepscope.config.documents import Document, Kind, parse_document
from sweepscope.config.engines import ENGINES
from sweepscope.config.engines.base import Deployment, Engine
from sweepscope.config.recipe import Recipe
from sweepscope.config.tree import Map, plain, with_place
from sweepscope.config.variants import select
from sweepscope.records.facts import ROLE_PREFIXES, normalised
from sweepscope.support.json_rows import Row, section, storable
from sweepscope.support.places import ConfigError, Source

_NOWHERE = Source(Path("recipe"), "")
_SIZES_BY_MEANING = {"tp": "tp", "pp": "pp", "pcp": "pcp", "cp": "pcp", "dcp": "dcp"}


@lru_cache(maxsize=16)
def recipe_in(text: str) -> Recipe | None:
    """None unless the YAML is the recipe of exactly one job."""
    document = parse_document(Source(_NOWHERE.path, text))
    return _only_recipe(document) if document.kind is Kind.RECIPE else None


def recipe_in_metadata(metadata: Row) -> Recipe | None:
    """srtctl's `<job id>.json` is a schema-1 recipe without engine arguments, with its defaults filled in."""
    data = {key: _stated(section(metadata, key)) for key in ("model", "resources", "benchmark")}
    data |= {key: _stated({"type": metadata.get(f"{key}_type")}) for key in ("backend", "frontend")}
    return _only_recipe(Document(_NOWHERE, Kind.RECIPE, with_place(data, _NOWHERE.start)))


def recipe_facts(recipe: Recipe) -> dict[str, Any]:
    """What cannot be worked out from the recipe is left unsaid."""
    facts: dict[str, Any] = {}
    parts: tuple[Callable[[Recipe], dict[str, Any]], ...] = (_labels, _speculation, _workload, _gpus, _parallel_sizes)
    for part in parts:
        with suppress(ConfigError, ValueError):
            facts |= normalised(part(recipe))
    return facts


def engine_arguments(recipe: Recipe) -> dict[str, Any] | None:
    """One flat mapping, in which the arguments of a disaggregated role start with its name."""
    try:
        workers = recipe.workers
    except ConfigError:
        return None
    arguments = {
        key if role == "agg" else f"{role}.{key}": plain(value)
        for role, worker in workers.items()
        for key, value in worker.args.items()
    }
    return storable(arguments) or None


def sglang_sizes(server_arguments: Row) -> dict[str, Any]:
    start = _NOWHERE.start
    try:
        return _sizes(ENGINES["sglang"](with_place(server_arguments, start), Deployment(None, "", Map(start), [])))
    except ConfigError as error:
        raise ValueError(f"in server_info, {error.problem}") from None


def _stated(values: Row) -> Row:
    return {key: value for key, value in values.items() if value is not None}


def _only_recipe(document: Document) -> Recipe | None:
    try:
        variants = select(document)
    except ConfigError:
        return None
    return Recipe(variants[0], variants[0].data) if len(variants) == 1 else None


def _labels(recipe: Recipe) -> dict[str, Any]:
    model, identity = recipe.data.section("model"), recipe.data.section("identity")
    return {
        "model": identity.section("model").word("repo") or _served_model(recipe) or model.word("path"),
        "hardware": recipe.gpu_type,
        "framework": _framework(recipe),
        "precision": model.word("precision"),
        "image": identity.section("container").word("image") or model.word("container"),
    }


def _served_model(recipe: Recipe) -> str | None:
    """`model.path` is often a cluster's own alias, which a served name that we know outranks."""
    with suppress(ConfigError):
        served = (worker.engine.served_names() for worker in recipe.workers.values() if worker.engine)
        return next((name for found in served if found for name in found.value if names.known_model(name)), None)
    return None


def _framework(recipe: Recipe) -> str:
    if recipe.engine_type == "command":
        return recipe.engine_options.word("framework")
    is_dynamo = recipe.data.section("frontend").word("type", "dynamo") == "dynamo"
    return f"dynamo-{recipe.engine_type}" if is_dynamo else recipe.engine_type


def _speculation(recipe: Recipe) -> dict[str, Any]:
    return {"speculation": recipe.speculation and names.speculation_of_method(recipe.speculation.method.value)}


def _workload(recipe: Recipe) -> dict[str, Any]:
    if recipe.is_agentic:
        return {"scenario": "agentic"}
    if len(recipe.workload.loads) != 1:
        return {}
    load = recipe.workload.loads[0]
    stated = {"isl": load.isl, "osl": load.osl, "chat_template": load.chat_template}
    facts: dict[str, Any] = {key: found.value for key, found in stated.items() if found}
    if load.ratio and not load.client.is_centred:
        facts["range_ratio"] = load.ratio.value
    return facts | ({"client": "sa-bench"} if recipe.workload.type == "sa-bench" else {})


def _gpus(recipe: Recipe) -> dict[str, Any]:
    if not recipe.workers:
        return {}
    facts: dict[str, Any] = {"disaggregated": recipe.topology.is_disaggregated, "gpus": recipe.topology.total_gpus}
    for role, worker in recipe.workers.items():
        workers = worker.layout.workers.value
        facts |= {f"{ROLE_PREFIXES[role]}workers": workers, f"{ROLE_PREFIXES[role]}gpus": workers * worker.gpus.value}
    allocated = recipe.topology.nodes * recipe.gpus_per_node.value
    if recipe.gpus_per_node.stated and allocated > facts["gpus"]:
        facts["allocated_gpus"] = allocated
    elif recipe.gpus_per_node.stated and allocated < facts["gpus"]:
        facts["gpus"] = allocated  # the roles share GPUs
    return facts


def _parallel_sizes(recipe: Recipe) -> dict[str, Any]:
    return {
        ROLE_PREFIXES[role] + size: value
        for role, worker in recipe.workers.items()
        # Sizes that do not add up to the worker's GPUs were completed by something that is not in the recipe.
        if worker.engine and worker.engine.gpus_used() == worker.gpus.value
        for size, value in _sizes(worker.engine).items()
    }


def _sizes(engine: Engine) -> dict[str, Any]:
    known = {meaning: size for meaning, size in _SIZES_BY_MEANING.items() if meaning in engine.spellings}
    sizes = {size: engine.size(meaning).value for meaning, size in known.items()}
    replicas = engine.gpus_used() // (sizes["tp"] * sizes.get("pp", 1) * sizes.get("pcp", 1))
    return sizes | {"dp": replicas, "ep": engine.expert_parallel().value, "dp_attention": bool(engine.dp_attention())}
