from collections.abc import Iterator

from sweepscope.catalog import names
from sweepscope.catalog.images import is_reference, platform_of, vendor_of
from sweepscope.config.master import Entry
from sweepscope.config.recipe import Worker
from sweepscope.support.places import Located
from validators.context import Context
from validators.finding import Fault, Severity, also
from validators.rule import Example, Rule

RULE = Rule(
    name="image-platform",
    severity=Severity.ERROR,
    summary="An image is built for other GPUs or CPUs than the job gets.",
    details="""
    The image's name is compared with the [catalogue's](catalogue.md#models-and-gpus) vendor and CPU platform for the
    runner or `gpu_type`. `rocm` marks an AMD build; `cu130`, NVIDIA's registry, and the plain vLLM and SGLang images a
    CUDA build; `x86_64` and `arm64` a platform. A name without such a mark is not judged.
    """,
    example=Example(
        "vllm/disaggregated.yaml",
        bad="  container: vllm/vllm-openai-rocm:v0.28.0",
        good="  container: vllm/vllm-openai:v0.28.0",
    ),
)

_TITLES = {"nvidia": "NVIDIA GPUs", "amd": "AMD GPUs", "amd64": "x86-64 CPUs", "arm64": "Arm CPUs"}


@RULE.on(Entry)
def check_entry(entry: Entry, context: Context) -> Iterator[Fault]:
    is_mixed = any("hardware" in label.data for row in entry.rows for label in row.labels.values())
    if not is_mixed:
        yield from _misfit(entry.data.text("image"), entry.data.text("runner"), context)


@RULE.on(Worker)
def check_worker(worker: Worker, context: Context) -> Iterator[Fault]:
    row, image = worker.recipe.row, worker.container
    if image and not (row and row.entry.data.get("image") == image.value):
        gpu_type = worker.settings.text("gpu_type") or worker.recipe.data.section("resources").text("gpu_type")
        yield from _misfit(image, gpu_type, context)


def _misfit(image: Located[str] | None, hardware: Located[str] | None, context: Context) -> Iterator[Fault]:
    if image is None or hardware is None or not is_reference(image.value):
        return
    gpu = context.house.hardware.gpu(hardware.value)
    for built_for, present in ((vendor_of(image.value), gpu.vendor), (platform_of(image.value), gpu.platform)):
        if built_for and present and built_for != present:
            yield Fault(
                image.place,
                f"the image is built for {_TITLES[built_for]}, and {names.hardware(hardware.value)} has "
                f"{_TITLES.get(present, present)}",
                "The server cannot start, after the image has been imported and the nodes allocated.",
                f"Use the build for {_TITLES.get(present, present)}.",
                [also(hardware, "the hardware")],
            )
