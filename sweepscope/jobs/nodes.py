"""How many nodes a job asks Slurm for."""

from sweepscope.config.checkout import Checkout
from sweepscope.config.master import Row
from sweepscope.config.recipe import Recipe
from sweepscope.config.topology import ceil_div
from sweepscope.config.tree import Map, read_integer
from sweepscope.jobs.binding import bind
from sweepscope.jobs.unresolved import MissingRecipe


def nodes_requested(recipe: Recipe) -> int:
    """The workers' nodes, those of services, and those dedicated to discovery, the frontend or the client."""
    data = recipe.data
    frontend, benchmark = data.section("frontend"), data.section("benchmark")
    services = [service for service in data.sections("services") if _unless_off(service, "enabled")]
    discovery = [service for service in services if service.word("type") in ("etcd", "nats")]
    dedicated = (
        (data.section("infra").is_on("etcd_nats_dedicated_node") or any(map(_is_dedicated, discovery)))
        + (frontend.is_on("dedicated_node") or _is_dedicated(frontend))
        + (benchmark.is_on("client_dedicated_node") or _is_dedicated(benchmark))
    )
    if _unless_off(benchmark, "colocate_with_frontend"):
        dedicated = min(dedicated, 1)
    return recipe.topology.nodes + sum(service.count("nodes", 0).value for service in services) + dedicated


def node_count(row: Row, checkout: Checkout) -> int | None:
    """Of a multi-node row: as it states, else as its recipe does, else from its workers. None if nothing says."""
    if stated := row.data.integer("num-nodes"):
        return stated.value
    try:
        recipes = bind(checkout, row)
    except MissingRecipe:
        recipes = []
    if len(recipes) == 1:
        return nodes_requested(recipes[0])
    counts = [_nodes_of_role(row, name, checkout) for name in row.labels]
    return None if None in counts else sum(filter(None, counts))


def _nodes_of_role(row: Row, name: str, checkout: Checkout) -> int | None:
    if setting := row.settings.get(f"{name.upper()}_NODES"):
        return read_integer(setting).value
    label = row.labels[name]
    hardware = label.data.word("hardware") or row.entry.data.word("runner")
    sizes = checkout.node_sizes(hardware)
    return ceil_div(label.total_gpus, sizes.pop()) if len(sizes) == 1 and min(sizes) > 0 else None


def _is_dedicated(section: Map) -> bool:
    return section.section("placement").word("node") == "dedicated"


def _unless_off(section: Map, key: str) -> bool:
    switch = section.switch(key)
    return switch is None or switch.value
