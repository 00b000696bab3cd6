"""The URL's query, which holds the whole view. Parameters are InferenceX's wherever it has the feature."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from urllib.parse import urlencode

from sweepscope.catalog import names
from sweepscope.records.metrics import THROUGHPUT

RUNS, AGAINST = "unofficialRun", "against"
MODEL, SCENARIO, AS_OF = "g_model", "i_seq", "g_rundate"
PRECISION, HARDWARE, FRAMEWORK, SPECULATION = "i_prec", "hardware", "i_fw", "i_spec"
DISAGGREGATION, GPUS, SERIES = "i_disagg", "gpus", "i_active"
Y_METRIC, X_MODE, X_METRIC, STATISTIC, AGENTIC_STATISTIC = "i_metric", "i_xmode", "i_xmetric", "i_mstat", "i_pctl"
OPTIMAL_ONLY, LOG_SCALE, POINT_LABELS = "i_optimal", "i_log", "i_label"
TASK, CURVE, DATES, RUN, OBJECTIVES, COST = "e_bench", "curve", "i_dates", "run", "slo", "cost"

LABELS = {
    RUNS: "Runs to overlay",
    AGAINST: "Compare against",
    MODEL: "Model",
    SCENARIO: "Scenario",
    AS_OF: "Official as of",
    PRECISION: "Precision",
    HARDWARE: "Hardware",
    FRAMEWORK: "Framework",
    SPECULATION: "Speculation",
    DISAGGREGATION: "Disaggregation",
    GPUS: "GPU count",
    SERIES: "Series",
    Y_METRIC: "Y axis",
    X_MODE: "X axis",
    X_METRIC: "X axis",
    STATISTIC: "Statistic",
    AGENTIC_STATISTIC: "Statistic",
    OPTIMAL_ONLY: "Frontier only",
    LOG_SCALE: "Log scale",
    POINT_LABELS: "Point labels",
    TASK: "Task",
    CURVE: "Curve",
    DATES: "Dates to compare",
    RUN: "Run",
    OBJECTIVES: "Objectives",
    COST: "Cheapest by",
}
# By lower-case spelling.
PARAMETERS = {parameter.lower(): parameter for parameter in LABELS} | {
    "unofficialruns": RUNS,
    "e_rundate": AS_OF,
    "e_active": SERIES,
    "i_gpus": SERIES,
    "i_e2e_xmetric": X_METRIC,
    "i_scale": LOG_SCALE,
}
FLAG_DEFAULTS = {OPTIMAL_ONLY: True, LOG_SCALE: False, POINT_LABELS: False}
LISTS = (RUNS, PRECISION, HARDWARE, FRAMEWORK, SPECULATION, DISAGGREGATION, GPUS, SERIES, DATES)


def _inferencex_metrics() -> dict[str, str]:
    keys = {"y": THROUGHPUT, "y_tpPerGpu": THROUGHPUT, "y_tpPerMw": "tput_per_mw", "y_jTotal": "energy"}
    keys |= {"y_measuredAvgPower": "avg_power_w", "y_measuredJPerTotalToken": "joules_per_total_token"}
    for flow in ("input", "output"):
        keys |= {f"y_{flow}TputPerGpu": f"{flow}_tput_per_gpu", f"y_{flow}TputPerMw": f"{flow}_tput_per_mw"}
        keys[f"y_j{flow}"] = f"{flow}_energy"
    for letter, tier in {"h": "own", "n": "own", "r": "rent"}.items():
        for prefix, suffix in {"": "", "input_": "i", "output_": "Output"}.items():
            keys[f"y_cost{letter}{suffix}"] = f"{prefix}cost_{tier}"
            keys[f"y_{prefix.rstrip('_')}TokensPerDollar{letter}"] = f"{prefix}tokens_per_dollar_{tier}"
    return {spelling.lower(): key for spelling, key in keys.items()}


_TRUTH = {"true": "1", "on": "1", "false": "0", "off": "0"}
_DEPLOYMENTS = {
    **dict.fromkeys(("1", "true", "disaggregated"), "disagg"),
    **dict.fromkeys(("0", "false", "aggregated"), "agg"),
}
# The values of these parameters are read in lower case, and then through their table.
SPELLINGS: dict[str, dict[str, str]] = {
    SCENARIO: {"agentic-traces": "agentic", "agentic_traces": "agentic"},
    PRECISION: names.aliases("precisions"),
    HARDWARE: names.aliases("hardware_aliases"),
    FRAMEWORK: names.aliases("frameworks"),
    SPECULATION: names.aliases("speculation") | {"stp": "none"},
    DISAGGREGATION: _DEPLOYMENTS,
    SERIES: {},
    Y_METRIC: _inferencex_metrics(),
    X_MODE: {"intvty": "interactivity", "e2el": "e2e"},
    X_METRIC: {},
    STATISTIC: {"p50": "median"},
    AGENTIC_STATISTIC: {"p50": "median"},
    OPTIMAL_ONLY: _TRUTH,
    LOG_SCALE: _TRUTH | {"log": "1", "linear": "0", "auto": ""},
    POINT_LABELS: _TRUTH,
}
LONGEST_VALUE = 4000


@dataclass(frozen=True)
class Query:
    """Known parameters in their one spelling. Lists are comma-joined, and what is empty is left out."""

    values: Mapping[str, str]

    def text(self, parameter: str) -> str:
        return self.values.get(parameter, "")

    def items(self, parameter: str) -> list[str]:
        return self.values[parameter].split(",") if parameter in self.values else []

    def flag(self, parameter: str) -> bool:
        return {"1": True, "0": False}.get(self.text(parameter), FLAG_DEFAULTS[parameter])

    def changed(self, changes: Mapping[str, str]) -> "Query":
        return Query({parameter: value for parameter, value in {**self.values, **changes}.items() if value})

    @property
    def query(self) -> str:
        return urlencode(self.values, safe=",/")


def parse_address(pairs: Iterable[tuple[str, str]]) -> Query:
    """Of a parameter given twice, the first value that is not empty stands. Unknown parameters are ignored."""
    values: dict[str, str] = {}
    for name, text in pairs:
        if (parameter := PARAMETERS.get(name.lower())) and (value := _value(parameter, text[:LONGEST_VALUE])):
            values.setdefault(parameter, value)
    return Query(values)


def _value(parameter: str, text: str) -> str:
    words = [word.strip() for word in (text.split(",") if parameter in LISTS else [text]) if word.strip()]
    if parameter in SPELLINGS:
        words = [SPELLINGS[parameter].get(word.lower(), word.lower()) for word in words]
    return ",".join(dict.fromkeys(words))
