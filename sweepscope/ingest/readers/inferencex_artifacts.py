"""InferenceX's CI aggregates: fixed-length and agentic points of every generation, and evals."""

from typing import Any

from sweepscope.ingest.filenames import conventional_lengths
from sweepscope.ingest.readers.document import Document, Found, Table
from sweepscope.ingest.readers.inferencex_evals import eval_draft
from sweepscope.ingest.readers.inferencex_figures import draft
from sweepscope.ingest.readers.inferencex_setup import is_agentic, setup_facts
from sweepscope.records.facts import normalised
from sweepscope.support.json_rows import Row, record, section


def table(document: Document) -> Table | None:
    if not document.any_row(lambda row: "hw" in row and ("tput_per_gpu" in row or "task" in row or is_agentic(row))):
        return None
    return Table("InferenceX aggregate", document.rows, _read, facts_from_name=conventional_lengths)


def _read(row: Any) -> list[Found]:
    if "task" in record(row):
        return [eval_draft(row, row)]
    facts = setup_facts(row)
    if "request_metrics" not in row:
        return [draft(facts, row)]
    dataset = normalised({"dataset": section(row, "dataset").get("loader")})
    return [draft(facts | dataset, row | _flattened(section(row, "request_metrics")))]


def _flattened(nested: Row) -> Row:
    latency, throughput = section(nested, "latency"), section(nested, "throughput")
    per_gpu = section(throughput, "per_gpu")
    return {
        **{f"{statistic}_{name}": value for name in latency for statistic, value in section(latency, name).items()},
        **{f"{flow}_tput_tps": section(throughput, flow).get("tokens_per_second") for flow in ("total", "output")},
        **{f"{flow}_tput_per_gpu": per_gpu.get(f"{flow}_tput_tps") for flow in ("input", "output")},
        "tput_per_gpu": per_gpu.get("total_tput_tps"),
        "duration_seconds": throughput.get("duration_seconds"),
        "mean_input_tokens": section(nested, "tokens", "input").get("mean"),
        "mean_output_tokens_actual": section(nested, "tokens", "output_actual").get("mean"),
    }
