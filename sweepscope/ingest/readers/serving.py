"""What the descendants of vLLM's benchmark_serving.py write alike: InferenceX's client, sa-bench, vLLM and SGLang."""

import math
from typing import Any

from msgspec.structs import replace

from sweepscope.ingest.normalise import PointDraft
from sweepscope.ingest.readers.fields import error_kinds, numbers, percentiles, ratio, statistic_keys
from sweepscope.records.facts import Facts
from sweepscope.records.model import Totals
from sweepscope.support.json_rows import Row, count, day, finite, is_broken, number, section, text
from sweepscope.support.values import as_integer, as_number

# `backend` names the protocol that the client spoke, whichever engine answered.
_COMPLETIONS_BACKENDS = ("openai", "vllm", "dynamo", "sglang-oai", "lmdeploy")
_RATES = ("total_token_throughput", "total_throughput", "output_throughput")


def _request_rate(row: Row) -> float | None:
    """SGLang writes `trace` where a trace's own times set the pace."""
    return None if row.get("request_rate") == "trace" else number(row, "request_rate")


def load_facts(row: Row, requests: int | None) -> dict[str, Any]:
    rate, limit = _request_rate(row), count(row, "max_concurrency")
    is_burst = rate == math.inf
    return {
        # With neither a rate nor a limit, every request is sent at once.
        "concurrency": limit or (requests if is_burst else None) or None,
        "request_rate": None if is_burst else rate,
        "endpoint": _endpoint((text(row, "backend") or text(row, "endpoint_type") or "").lower()),
    }


def draft(row: Row, facts: Facts, totals: Totals) -> PointDraft:
    times = _flat_times(row)
    metrics = {key: value / 1000 for key, value in numbers(times, statistic_keys(tuple(times))).items()}
    failure = next((f"{key} is not finite" for key in _RATES if is_broken(row, key)), None)
    if failure is None and totals.total_throughput is None and totals.completed != 0:
        raise ValueError("states no total throughput")
    lists_requests = isinstance(row.get("output_lens"), list) and bool(row["output_lens"])
    point = PointDraft(facts, metrics, totals, date=day(row, "date"), failure=failure, lists_requests=lists_requests)
    point.side_metrics = _side_metrics(row)
    return point


def _side_metrics(row: Row) -> dict[str, Any]:
    cache = section(row, "cache_report")
    tiers = {"gpu": "device", "cpu": "host", "external": "storage", "overall": "total"}
    hit_rates = {
        f"{ours}_cache_hit_rate": ratio(cache.get(f"{theirs}_cached_tokens"), cache.get("total_prompt_tokens"))
        for ours, theirs in tiers.items()
    }
    inputs, outputs = _lengths(row, "input_lens"), _lengths(row, "output_lens")
    answered = [index for index, length in enumerate(outputs) if length]
    return {
        **percentiles("input_tokens", [inputs[index] for index in answered] if len(inputs) == len(outputs) else []),
        **percentiles("output_tokens", [outputs[index] for index in answered]),
        **hit_rates,
        "acceptance_length": row.get("spec_decode_acceptance_length") or row.get("accept_length") or None,
        # InferenceX's client misspells this key.
        "request_goodput": row.get("request_goodput", row.get("request_goodput:")),
    }


def totals_of(row: Row) -> Totals:
    completed, duration = count(row, "completed"), finite(row, "duration")
    lists = (row.get(key) for key in ("errors", "output_lens"))
    requests = count(row, "num_prompts") or next((len(items) for items in lists if isinstance(items, list)), None)
    failed = count(row, "failed")
    if failed is None and requests is not None and completed is not None:
        failed = max(requests - completed, 0)
    inputs, outputs = (
        _first(row, "total_input_tokens", "total_input"),
        _first(row, "total_output_tokens", "total_output"),
    )
    total = _first(row, "total_token_throughput", "total_throughput")
    if total is None and duration and inputs is not None and outputs is not None:
        total = (inputs + outputs) / duration
    stated = Totals(
        requests=requests,
        completed=completed,
        failed=failed,
        duration=duration,
        request_throughput=finite(row, "request_throughput"),
        input_tokens=inputs,
        output_tokens=outputs,
        total_throughput=total,
        output_throughput=finite(row, "output_throughput"),
        retokenized_output_tokens=as_number(row.get("total_output_tokens_retokenized")),
        peak_in_flight=as_integer(row.get("max_concurrent_requests")) or None,
        is_burst=_request_rate(row) == math.inf and not row.get("max_concurrency"),
        error_kinds=_error_kinds(row.get("errors")),
    )
    return _with_lists(stated, row)


def _error_kinds(errors: object) -> dict[str, int] | None:
    """Counts errors by their last line up to the colon, which in a traceback is the exception's name."""
    texts = [error.strip() for error in errors if isinstance(error, str)] if isinstance(errors, list) else []
    return error_kinds((error.splitlines()[-1].partition(": ")[0], 1) for error in texts if error)


def _endpoint(backend: str) -> str | None:
    if backend.endswith("chat"):
        return "chat"
    if backend in ("sglang", "sglang-native"):
        return "generate"
    return "completions" if backend in _COMPLETIONS_BACKENDS else None


def _flat_times(row: Row) -> Row:
    """Milliseconds under our keys. Old sa-bench lists [percentile, value] pairs instead of naming each."""
    times = {}
    for key, value in row.items():
        if not key.endswith("_ms"):
            continue
        statistic, _, family = key.removesuffix("_ms").replace("e2e_latency", "e2el").partition("_")
        if statistic != "percentiles":
            times[f"{statistic}_{family}"] = value
        elif isinstance(value, list):
            pairs = (pair for pair in value if isinstance(pair, list) and len(pair) == 2)
            times |= {f"p{rank:g}_{family}": time for rank, time in pairs if isinstance(rank, int | float)}
    return times


def _first(row: Row, *keys: str) -> float | None:
    return next((value for key in keys if (value := finite(row, key)) is not None), None)


def _with_lists(totals: Totals, row: Row) -> Totals:
    inputs, outputs, errors = _lengths(row, "input_lens"), _lengths(row, "output_lens"), row.get("errors")
    if not outputs:
        return totals
    has_errors = isinstance(errors, list) and len(errors) == len(outputs)
    done = [index for index in range(len(outputs)) if not (has_errors and row["errors"][index])]
    if totals.completed is not None and len(done) > totals.completed:
        # A failed request is listed with no output, and not always with an error.
        done = [index for index in done if outputs[index]]
    return replace(
        totals,
        listed_completed=len(done),
        listed_input_tokens=sum(inputs[index] for index in done) if len(inputs) == len(outputs) else None,
        listed_output_tokens=sum(outputs[index] for index in done),
        empty_outputs=sum(not outputs[index] for index in done),
    )


def _lengths(row: Row, key: str) -> list[float]:
    lengths = row.get(key)
    if not isinstance(lengths, list):
        return []
    if not all(type(length) in (int, float) and 0 <= length < 2**32 for length in lengths):
        raise ValueError(f"{key} holds something other than token counts")
    return lengths
