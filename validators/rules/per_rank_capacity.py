from collections.abc import Iterator

from sweepscope.config.engines.sglang import SGLang
from sweepscope.config.recipe import Worker
from sweepscope.support.terminal import plural
from validators.context import Context
from validators.finding import Fault, Severity, also
from validators.rule import Example, Rule

RULE = Rule(
    name="per-rank-capacity",
    severity=Severity.ERROR,
    summary="SGLang's request limit leaves its DP-attention ranks nothing.",
    details="""
    Under DP attention, `max-running-requests` is for the whole worker and is divided among its ranks. The limits of
    vLLM, TensorRT-LLM and ATOM already count for each rank.
    """,
    example=Example(
        "sglang/overrides.yaml",
        bad="        max-running-requests: 4",
        good="        max-running-requests: 512",
    ),
)


@RULE.on(Worker)
def check(worker: Worker, context: Context) -> Iterator[Fault]:
    engine = worker.engine
    if type(engine) is not SGLang:
        return
    groups, limit = engine.attention_groups(), engine.integer("requests")
    if groups and limit and limit.value < groups.value:
        yield Fault(
            limit.place,
            f"{worker.title} divides {plural(limit.value, 'request')} among {groups.value} ranks, leaving 0 each",
            "SGLang fails at start-up, after the nodes have been allocated.",
            f"Set `{limit.key}` to at least {groups.value}: the number for one rank times {groups.value}.",
            [also(groups, f"{groups.value} attention ranks")],
        )
