"""srt-slurm's benchmark-rollup.csv: one row for each concurrency of a job, with times in milliseconds."""

from functools import partial
from typing import Any

from sweepscope.ingest.filenames import conventional_facts
from sweepscope.ingest.normalise import PointDraft
from sweepscope.ingest.readers.document import Document, Found, Job, NotAResultError, Table
from sweepscope.ingest.readers.spreadsheet import Cells, rows_under_header
from sweepscope.ingest.readers.srt_job import RESULTS_FOLDER_PREFIX, job_of
from sweepscope.records.facts import normalised
from sweepscope.records.model import Totals

_HEADER = ("total gpu count", "concurrency", "total token throughput")
_TIMES = {"median ttft": "median_ttft", "median tpot": "median_tpot", "median itl": "median_itl"}


def table(document: Document) -> Table | None:
    if (rows := rows_under_header(document, _HEADER)) is None:
        return None
    job = job_of(document)
    return Table("srt-slurm roll-up", rows, partial(_read, job, _in_client_files(document)), job=job)


def _in_client_files(document: Document) -> set[int | None]:
    """The concurrencies whose own files, which say more than their rows, are part of the import."""
    logs, files = document.source.path.parent, document.files
    folders = [logs / name for name in files.matching(logs, f"{RESULTS_FOLDER_PREFIX}.*")]
    paths = [folder / name for folder in folders for name in files.matching(folder, r"results_.*\.json(\.gz)?")]
    return {conventional_facts(path).get("concurrency") for path in paths} - {None}


def _read(job: Job, in_client_files: set[int | None], row: Cells) -> list[Found]:
    concurrency = row.number("concurrency")
    if concurrency in in_client_files:
        raise NotAResultError("the same measurement as the sa-bench files beside it")
    total = row.number("total token throughput")
    divisor = row.number("total working gpu count") or row.number("total gpu count")
    row.require_product("total token throughput per gpu", divisor, total)
    row.require_product("output token throughput per user", row.number("median tpot"), 1000)
    metrics = {key: time / 1000 for column, key in _TIMES.items() if (time := row.number(column)) is not None}
    facts = normalised({"concurrency": concurrency, "client": "sa-bench", **_gpus(row, job.facts.get("gpus"))})
    totals = Totals(total_throughput=total, output_throughput=row.number("output token throughput"))
    return [PointDraft(facts, metrics, totals, date=job.date)]


def _gpus(row: Cells, in_recipe: int | None) -> dict[str, Any]:
    """The plain counts are of whole nodes. Only the newer "working" ones, and the recipe, leave out idle GPUs."""
    allocated, working = row.number("total gpu count") or None, row.number("total working gpu count")
    if working:
        total, decode = working, row.number("decode working gpu count")
        facts = {"allocated_gpus": allocated if allocated != working else None}
    elif in_recipe and in_recipe <= (allocated or in_recipe):
        return {"allocated_gpus": allocated if allocated != in_recipe else None}
    else:
        total, decode, facts = allocated or 0, row.number("decode gpu count"), {}
    if decode and decode < total:
        facts |= {"prefill_gpus": total - decode, "decode_gpus": decode}
    return facts | {"gpus": total or None}
