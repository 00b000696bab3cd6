"""What an InferenceX row says was measured, in the flat spelling that artifacts and the API share."""

import math
from typing import Any

from sweepscope.ingest.normalise import NO_TOTALS, PointDraft
from sweepscope.ingest.readers.fields import distribution, error_kinds, numbers, statistic_keys, why_invalid
from sweepscope.records.facts import Facts
from sweepscope.records.metrics import CPU_POWER, GPU_POWER, THROUGHPUT
from sweepscope.records.model import Totals
from sweepscope.records.variants import FINGERPRINT
from sweepscope.support.json_rows import Row, count, finite, section, switch, text
from sweepscope.support.values import as_number

_PER_ROLE = {key: key for key in (THROUGHPUT, "input_tput_per_gpu", "output_tput_per_gpu")}
_PER_DEPLOYMENT = {key: key.replace("put_tput_per_gpu", "put_tput_per_deployment_gpu") for key in _PER_ROLE}
# Each kind of reading has a field that says whether it can be trusted.
_POWER = {"power_valid": {one.key for one in GPU_POWER}, "cpu_power_valid": {one.key for one in CPU_POWER}}
_HIT_RATES = [f"{tier}_cache_hit_rate" for tier in ("gpu", "cpu", "external", "overall", "theoretical")]
_OFFLOADED = ("bytes_gpu_to_cpu", "bytes_cpu_to_gpu")
_SIDE_METRICS = {
    **{prefix + key: key for key in _HIT_RATES for prefix in ("", "server_")},
    # In spite of their names, these are shares.
    **{f"{tier}_kv_cache_usage_pct": f"{tier}_kv_cache_usage" for tier in ("gpu", "cpu")},
    **{f"kv_offload_{way}": f"kv_offload_{way}" for way in _OFFLOADED},
    **dict.fromkeys(("spec_decode_acceptance_length", "accept_length", "acceptance_length"), "acceptance_length"),
    **{
        f"{statistic}_output_tokens_actual": f"{statistic}_output_tokens"
        for statistic in ("mean", "median", "p75", "p90", "p95", "p99")
    },
}
_SIDE_KEYS = set(_SIDE_METRICS).union(*_POWER.values())


def draft(facts: Facts, figures: Row) -> PointDraft:
    metrics = numbers(figures, statistic_keys(tuple(figures)))
    if "scenario" in facts:
        metrics = _agentic_latencies(metrics) | numbers(figures, _PER_DEPLOYMENT)
    else:
        metrics |= _fixed_length_throughput(facts, figures)
    outcome = section(figures, "benchmark_outcome").get("status")
    failure = "the harness marked the run as failed" if outcome == "failed" else None
    settings, side = recipe_fingerprint(figures), _side_metrics(figures)
    return PointDraft(facts, metrics, _totals(figures), failure=failure, settings=settings, side_metrics=side)


def flattened(row: Row) -> Row:
    """Spells the figures of a nested agentic row as the flat ones have them."""
    requests, server = section(row, "request_metrics"), section(row, "server_metrics")
    latency, throughput = section(requests, "latency"), section(requests, "throughput")
    per_gpu, usage = section(throughput, "per_gpu"), section(server, "kv_cache")
    outputs = distribution("output_tokens", section(requests, "tokens", "output_actual"))
    return {
        **{f"{statistic}_{name}": value for name in latency for statistic, value in section(latency, name).items()},
        **{f"{flow}_tput_tps": section(throughput, flow).get("tokens_per_second") for flow in ("total", "output")},
        **{f"{flow}_tput_per_gpu": per_gpu.get(f"{flow}_tput_tps") for flow in ("input", "output")},
        "tput_per_gpu": per_gpu.get("total_tput_tps"),
        "duration_seconds": throughput.get("duration_seconds"),
        **distribution("input_tokens", section(requests, "tokens", "input")),
        **{f"{key}_actual": value for key, value in outputs.items()},
        **section(requests, "cache"),
        **section(server, "cache"),
        **{f"{tier}_kv_cache_usage_pct": usage.get(f"{tier}_usage_pct") for tier in ("gpu", "cpu")},
        **{f"kv_offload_{way}": section(server, "kv_offload").get(way) for way in _OFFLOADED},
    }


def _side_metrics(figures: Row) -> dict[str, Any]:
    if _SIDE_KEYS.isdisjoint(figures):
        return {}
    found = {_SIDE_METRICS[key]: value for key, value in figures.items() if key in _SIDE_METRICS and value is not None}
    for flag, keys in _POWER.items():
        if not keys.isdisjoint(figures) and switch(figures, flag) is not False:
            found |= {key: value for key, value in figures.items() if key in keys and as_number(value)}
    return found


def recipe_fingerprint(row: Row) -> dict[str, str] | None:
    """Gives the setting by which InferenceX tells apart two recipes at one load."""
    return {FINGERPRINT: found} if row.get(FINGERPRINT) and (found := text(row, FINGERPRINT)) else None


def _agentic_latencies(metrics: dict[str, float]) -> dict[str, float]:
    # Older files give percentiles of 1 / ITL, the fast tail, under the name of interactivity. Their ITL is TPOT.
    kept = {key: value for key, value in metrics.items() if key.partition("_")[2] != "intvty"}
    itl = {key.replace("_itl", "_tpot"): value for key, value in kept.items() if key.partition("_")[2] == "itl"}
    return itl | kept


def _fixed_length_throughput(facts: Facts, figures: Row) -> dict[str, float]:
    rates = numbers(figures, _PER_ROLE)
    if not facts["disaggregated"]:
        return rates
    if "input_tput_per_gpu" not in rates:
        # Rows from before input throughput was recorded divide output by all GPUs.
        return numbers(figures, _PER_DEPLOYMENT)
    return rates | (_deployment_basis(rates, facts["gpus"]) if "gpus" in facts else {})


def _deployment_basis(rates: dict[str, float], gpus: int) -> dict[str, float]:
    """Where only the total count is recorded, the three rates still fix how many GPUs prefilled."""
    total, inputs, outputs = (rates.get(key, math.nan) for key in _PER_ROLE)
    prefill = gpus * (total - outputs) / (inputs - outputs) if inputs != outputs else math.nan
    if not (0.5 < prefill < gpus - 0.5 and math.isclose(prefill, round(prefill), rel_tol=1e-4)):
        return {}
    share = round(prefill) / gpus
    return {"input_tput_per_deployment_gpu": inputs * share, "output_tput_per_deployment_gpu": outputs * (1 - share)}


def _totals(figures: Row) -> Totals:
    if "num_requests_successful" not in figures and "total_tput_tps" not in figures:
        if not (outcome := section(figures, "benchmark_outcome")):
            return NO_TOTALS
        return Totals(count(outcome, "requested"), count(outcome, "completed"), count(outcome, "failed"))
    requests, completed = count(figures, "num_requests_total"), count(figures, "num_requests_successful")
    accounting = section(figures, "request_accounting")
    if requests is not None:
        requests -= count(accounting, "records_warmup_dropped") or 0
    failed = max(requests - completed, 0) if requests is not None and completed is not None else None
    inputs, outputs = finite(figures, "mean_input_tokens"), finite(figures, "mean_output_tokens_actual")
    return Totals(
        requests=requests,
        completed=completed,
        failed=failed,
        duration=finite(figures, "duration_seconds"),
        input_tokens=inputs * completed if inputs and completed else None,
        output_tokens=outputs * completed if outputs and completed else None,
        total_throughput=finite(figures, "total_tput_tps"),
        output_throughput=finite(figures, "output_tput_tps"),
        invalid=why_invalid(figures),
        error_kinds=error_kinds(section(accounting, "error_categories").items()),
    )
