"""What an InferenceX row says was measured, in the flat spelling that artifacts and the API share."""

import math

from sweepscope.ingest.normalise import PointDraft
from sweepscope.ingest.readers.fields import numbers, statistic_keys
from sweepscope.records.facts import Facts
from sweepscope.records.metrics import MEASURED_POWER, THROUGHPUT
from sweepscope.records.model import Totals
from sweepscope.records.variants import FINGERPRINT
from sweepscope.support.json_rows import Row, count, finite, section, switch, text

_PER_ROLE = {key: key for key in (THROUGHPUT, "input_tput_per_gpu", "output_tput_per_gpu")}
_PER_DEPLOYMENT = {key: key.replace("put_tput_per_gpu", "put_tput_per_deployment_gpu") for key in _PER_ROLE}
_POWER = tuple(metric.key for metric in MEASURED_POWER)


def draft(facts: Facts, figures: Row) -> PointDraft:
    metrics = numbers(figures, statistic_keys(tuple(figures)))
    if "scenario" in facts:
        metrics = _agentic_latencies(metrics) | numbers(figures, _PER_DEPLOYMENT)
    else:
        metrics |= _fixed_length_throughput(facts, figures)
    if "avg_power_w" in figures and switch(figures, "power_valid") is not False:
        metrics |= {key: value for key in _POWER if (value := finite(figures, key)) and value > 0}
    outcome = section(figures, "benchmark_outcome").get("status")
    failure = "the harness marked the run as failed" if outcome == "failed" else None
    return PointDraft(facts, metrics, _totals(figures), failure=failure, settings=recipe_fingerprint(figures))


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
        return Totals()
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
    )
