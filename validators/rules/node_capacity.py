from collections.abc import Iterator

from sweepscope.config.recipe import Recipe
from sweepscope.support.terminal import plural
from validators.context import Context
from validators.finding import Fault, Severity, also
from validators.rule import Example, Rule

RULE = Rule(
    name="node-capacity",
    severity=Severity.ERROR,
    summary="The workers do not fit the nodes.",
    details="""
    Workers are placed as srtctl places them: a small worker never straddles two nodes, a large one takes whole
    nodes, and under `spread_workers` each takes a node of its own. Colocated roles share their nodes.
    """,
    example=Example(
        "vllm/disaggregated.yaml",
        bad="  prefill_workers: 3",
        good="  prefill_workers: 2",
    ),
)


@RULE.on(Recipe)
def check(recipe: Recipe, context: Context) -> Iterator[Fault]:
    topology = recipe.topology
    if topology.fits() or (recipe.on_large_nodes and recipe.on_large_nodes.topology.fits()):
        return
    roles, spread = topology.roles, topology.spread if topology.spread and topology.spread.value else None
    name = max(roles, key=lambda name: topology.nodes_needed(name) - roles[name].nodes.value)
    workers = " and ".join(f"{role.workers.value} x {role.gpus.value} GPUs ({key})" for key, role in roles.items())
    yield Fault(
        roles[name].workers.place,
        f"{workers} do not fit {plural(topology.nodes, 'node')} of {topology.gpus_per_node.value} GPUs"
        + (", one worker to a node" if spread else ""),
        "srtctl runs out of nodes while placing the workers, after the job has been allocated.",
        f"Give {name} {plural(topology.nodes_needed(name), 'node')}, or run fewer or smaller workers.",
        [
            also(roles[name].nodes, f"the nodes of {name}"),
            also(roles[name].gpus, "GPUs for each worker"),
            also(spread, "each worker takes a node of its own"),
        ],
    )
