from collections.abc import Iterator

from sweepscope.config.checkout import Checkout
from sweepscope.config.engines.base import Speculation
from sweepscope.config.files import is_file
from sweepscope.config.recipe import Worker
from sweepscope.support.places import Located
from sweepscope.support.values import as_number
from validators.context import Context
from validators.finding import Fault, Severity, also
from validators.rule import Example, Rule

RULE = Rule(
    name="golden-acceptance",
    severity=Severity.WARNING,
    summary="A hard-coded acceptance length is off the golden curve.",
    details="""
    Agentic throughput runs simulate the acceptance length that `golden_al_distribution/` holds for the model,
    method and draft length. A value is fine if it is on the curve in either thinking mode. TensorRT-LLM's variable
    is the length minus 1. The model is known only from a master row, so recipes without one are not judged.
    """,
    example=Example(
        "sglang/agentic.yaml",
        bad='      SGLANG_SIMULATE_ACC_LEN: "3.6"',
        good='      SGLANG_SIMULATE_ACC_LEN: "3.1"',
    ),
)

_TOLERANCE = 0.0051  # the curves have two decimals


@RULE.on(Worker)
def check(worker: Worker, context: Context) -> Iterator[Fault]:
    row, engine = worker.recipe.row, worker.engine
    if row is None or not row.is_agentic or engine is None or context.checkout is None:
        return
    speculation = engine.speculation()
    if speculation is None or not worker.decodes:
        return
    name = _curve_name(row.entry.data.word("model-prefix"), speculation)
    golden = _points(context.checkout, name, speculation.draft_length)
    setting = row.settings.get("SYNTHETIC_ACCEPTANCE_LENGTH")
    of_row = setting and as_number(setting.value)
    # The launcher writes the row's setting over the recipe's.
    given = setting.holding(of_row) if setting and of_row else engine.simulated_acceptance()
    if given and golden and all(abs(given.value - point.value) > _TOLERANCE for point in golden):
        values = " or ".join(f"{point.value:g} ({point.key})" for point in golden)
        yield Fault(
            given.place,
            f"the simulated acceptance length is {given.value:g}, but `{name}` has {values} "
            f"at draft length {speculation.draft_length}",
            "Throughput follows the acceptance length, so the result is not comparable with the other submissions.",
            "Use the golden value" + (", minus 1." if given.key.startswith("TLLM_") else "."),
            [also(speculation.method, "the draft settings"), *(also(point, "the golden value") for point in golden)],
        )


def _curve_name(prefix: str, speculation: Speculation) -> str:
    method = speculation.method.value.lower()
    if method in ("eagle", "nextn"):
        method = "eagle3" if prefix == "minimaxm3" else "mtp"
    name = f"{prefix}_{method}"
    if name == "dsv4_dspark":
        return "dsv4-pro-0813-dspark"
    if name == "minimaxm3_eagle3" and "gqa" in speculation.draft_model.lower():
        return f"{name}_gqa"
    if name == "kimik3_dspark" and speculation.sample_method == "probabilistic":
        return f"{name}_probabilistic_sample_method_block_rejection_sample_method"
    return name


def _points(checkout: Checkout, name: str, draft_length: int | None) -> list[Located[float]]:
    """The curve's value in each thinking mode."""
    path = checkout.root / "golden_al_distribution" / f"{name}.yaml"
    if not is_file(path):
        return []
    models = checkout.workspace.document(path).root
    modes = ((mode, models.section(model).section(mode)) for model in models for mode in models.section(model))
    return [point._replace(key=mode) for mode, curve in modes if (point := curve.number(str(draft_length)))]
