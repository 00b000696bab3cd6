"""The JSON of `vllm bench serve`, InferenceX's benchmark_serving.py and srt-slurm's sa-bench."""

from contextlib import suppress
from functools import partial
from typing import Any

from sweepscope.ingest.readers import serving
from sweepscope.ingest.readers.added_keys import added_keys
from sweepscope.ingest.readers.document import NO_JOB, Document, Found, Job, NotAResultError, Table
from sweepscope.ingest.readers.inferencex_setup import setup_facts
from sweepscope.ingest.readers.srt_job import job_of
from sweepscope.records.facts import normalised
from sweepscope.support.json_rows import Row, count, record, text

# What users add with --metadata and what vLLM's sweeps add, by the fact that it states.
_ADDED_KEYS = {
    "hardware": ("hardware", "hw", "gpu_type"),
    "framework": ("framework", "engine"),
    "precision": ("precision",),
    "speculation": ("speculation", "spec_decoding"),
    "image": ("image",),
    "gpus": ("gpus", "num_gpus", "gpu_count"),
    "tp": ("tp", "tp_size", "tensor_parallel_size"),
    "pp": ("pp", "pp_size", "pipeline_parallel_size"),
    "dp": ("data_parallel_size",),
    "ep": ("ep", "ep_size"),
    "isl": ("isl", "random_input_len", "input_len"),
    "osl": ("osl", "random_output_len", "output_len"),
    "dataset": ("dataset_name",),
    "variant": ("variant",),
}
_STATE_FACTS = {spelling for spellings in _ADDED_KEYS.values() for spelling in spellings}
# srt-slurm mounts every model here.
_MOUNT_POINT = "model"


def table(document: Document) -> Table | None:
    if not document.any_row(lambda row: "model_id" in row and "completed" in row and "output_throughput" in row):
        return None
    job = job_of(document)
    if job is NO_JOB:
        job = Job(_aggregate_facts(document))
    read, defaults = partial(_read, document), {"client": "benchmark_serving"}
    return Table("benchmark_serving", document.rows, read, job=job, defaults=defaults, is_appended=True)


def _read(document: Document, row: Any) -> list[Found]:
    totals = serving.totals_of(record(row))
    path = document.source.path
    # `vllm bench sweep` writes each run to a file of its own, and all of them again to the summary.
    if path.name == "summary.json" and document.has_neighbour(path.parent / f"run={count(row, 'run_number')}.json"):
        raise NotAResultError("the same measurement as the run=N.json beside it")
    added = added_keys(row, path.parent.name)
    model = text(row, "model_id")
    stated = serving.load_facts(row, totals.requests)
    stated["model"] = model if model and model.strip("/") != _MOUNT_POINT else None
    point = serving.draft(row, _added_facts(added) | normalised(stated), totals)
    point.settings = {key: value for key, value in added.items() if key not in _STATE_FACTS}
    return [point]


def _added_facts(added: Row) -> dict[str, Any]:
    facts: dict[str, Any] = {}
    for fact, spellings in _ADDED_KEYS.items():
        for spelling in filter(added.__contains__, reversed(spellings)):
            # These keys are free-form, so one that means something else is passed over.
            with suppress(ValueError):
                facts |= normalised({fact: added[spelling]})
    return facts


def _aggregate_facts(document: Document) -> dict[str, Any]:
    """InferenceX writes the setup of NAME.json into agg_NAME.json."""
    path = document.source.path.with_name(f"agg_{document.source.path.name}")
    aggregate = document.neighbour(path) if document.has_neighbour(path) else None
    if aggregate and len(aggregate.rows) == 1 and aggregate.any_row(lambda row: "hw" in row):
        with suppress(ValueError):
            return setup_facts(aggregate.rows[0])
    return {}
