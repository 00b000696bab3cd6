from collections.abc import Iterator

from sweepscope.catalog.images import is_reference
from sweepscope.config.engines.sglang import REMOVED_IN_1_0, release_of
from sweepscope.config.recipe import Worker
from validators.context import Context
from validators.finding import Fault, Severity, also
from validators.rule import Example, Rule

RULE = Rule(
    name="removed-flag",
    severity=Severity.ERROR,
    summary="A flag that SGLang 1.0 removed is passed to a 1.0 image.",
    details="""
    Reported only where the tag of an `lmsysorg/sglang` image proves the release. An alias stands for its master
    entry's image. Nightlies and other vendors' images prove nothing.
    """,
    example=Example(
        "sglang/overrides.yaml",
        bad="""\
        dp-size: 8
        enable-dp-attention: true
""",
        good="        attn-dp-size: 8",
    ),
)


@RULE.on(Worker)
def check(worker: Worker, context: Context) -> Iterator[Fault]:
    image, row = worker.container, worker.recipe.row
    if row and image and not is_reference(image.value) and "/" not in image.value:
        image = row.entry.data.text("image")
    release = release_of(image.value) if image and worker.engine_type == "sglang" else None
    if release is None or release < (1, 0):
        return
    for key, value in worker.args.items():
        successor = REMOVED_IN_1_0.get(key.replace("_", "-"))
        if successor and value is not None and value is not False:
            yield Fault(
                worker.args.places[key],
                f"SGLang {release[0]}.{release[1]} no longer has `{key}`",
                "The server refuses its command line, after the nodes have been allocated.",
                f"Write `{successor}`" + (" in place of both it and `dp-size`." if "dp" in successor else "."),
                [also(image, "this image")],
            )
