"""AIPerf's per-request lines, profile_export.jsonl: all that is left of a run in which every request failed."""

from datetime import UTC, datetime
from itertools import accumulate
from statistics import fmean, quantiles
from typing import Any

from sweepscope.ingest.normalise import PointDraft
from sweepscope.ingest.readers.aiperf import LATENCIES, SUMMARY_NAME, in_seconds, refuse_copy
from sweepscope.ingest.readers.document import Document, Found, Table
from sweepscope.ingest.readers.srt_job import job_of
from sweepscope.records.model import Totals
from sweepscope.support.json_rows import Row, finite, record, section

_PERCENTILES = {"median": 50, "p75": 75, "p90": 90, "p95": 95, "p99": 99}


def table(document: Document) -> Table | None:
    if not document.any_row(lambda row: "request_start_ns" in section(row, "metadata")):
        return None
    summary = f"{document.source.path.name.removesuffix('.gz').removesuffix('.jsonl')}_aiperf"
    refuse_copy(document, SUMMARY_NAME, f"{summary}.json", f"{summary}.csv")
    return Table("AIPerf requests", [document.rows], _read, context=job_of(document).facts)


def _read(lines: list[Any]) -> list[Found]:
    sent = [line for line in map(record, lines) if section(line, "metadata").get("benchmark_phase") != "warmup"]
    done = [line for line in sent if not line.get("error")]
    starts, ends = _stamps(done or sent, "request_start_ns"), _stamps(done or sent, "request_end_ns")
    if not starts or not ends or not 0 < min(starts) < max(ends) < 1e10:
        raise ValueError("holds no timed request outside the warm-up")
    duration = max(ends) - min(starts)
    inputs, outputs = _values(done, "input_sequence_length"), _values(done, "output_sequence_length")
    totals = Totals(
        requests=len(sent),
        completed=len(done),
        failed=len(sent) - len(done),
        duration=duration,
        input_tokens=sum(inputs),
        output_tokens=sum(outputs),
        total_throughput=(sum(inputs) + sum(outputs)) / duration,
        output_throughput=sum(outputs) / duration,
        empty_outputs=outputs.count(0),
    )
    date = datetime.fromtimestamp(min(starts), UTC).date()
    # A dead run joins no curve, so it is recorded at the load that it reached rather than held up for its setting.
    peak = None if done else _peak_in_flight(starts, ends)
    return [PointDraft({"client": "aiperf"}, _latencies(done), totals, date=date, peak_in_flight=peak)]


def _peak_in_flight(starts: list[float], ends: list[float]) -> int:
    changes = sorted([(start, 1) for start in starts] + [(end, -1) for end in ends])
    return max(1, *accumulate(change for _, change in changes))


def _latencies(requests: list[Row]) -> dict[str, float]:
    metrics = {}
    for name, family in LATENCIES.items():
        measured = [section(request, "metrics", name) for request in requests]
        times = [in_seconds(value, one.get("unit")) for one in measured if (value := finite(one, "value")) is not None]
        if times:
            cuts = quantiles(times, n=100, method="inclusive") if len(times) > 1 else times * 99
            metrics[f"mean_{family}"] = fmean(times)
            metrics |= {f"{statistic}_{family}": cuts[rank - 1] for statistic, rank in _PERCENTILES.items()}
    return metrics


def _stamps(requests: list[Row], key: str) -> list[float]:
    return [stamp / 1e9 for request in requests if (stamp := finite(section(request, "metadata"), key))]


def _values(requests: list[Row], name: str) -> list[float]:
    found = (finite(section(request, "metrics", name), "value") for request in requests)
    return [value for value in found if value is not None]
