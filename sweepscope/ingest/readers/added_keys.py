"""Finds what users add to vLLM's result files: `--metadata`, `--label` and the parameters of `vllm bench sweep`."""

import re
from typing import Any

from sweepscope.support.json_rows import Row, section, storable
from sweepscope.support.values import as_number

_NOT_A_SETTING = re.compile(
    "|".join(
        (
            # What the client states of the load, which a point holds elsewhere.
            r"backend|endpoint_type|model(_id)?|tokenizer_id|request_rate|max_concurrency|metadata|errors?|benchmark_.*",
            # What tells one repeat from the next: when and where it ran, and where it was saved.
            r"(.*_)?(date|datetime|time|timestamp|unix|uuid|hostname|at|ip|pid|nodelist|pod|filename)",
            r"(.*_)?(run|job|request|trace|pod|node)_?(id|name|number)|slurm_job|(result|output|log)_(dir|file|path)",
            r"(run|rep|repeat|repetition|trial|iter|iteration|attempt|round)(_?(no|num|number|id|idx|index))?|id|node",
        )
    )
)
# What a client measures. Under such a name, only text or a swept value is a setting.
_MEASURED = re.compile(
    "|".join(
        (
            r"num_prompts|duration|elapsed.*|completed|failed|rtfx|max_concurrent_requests|max_output_tokens_per_s",
            r"(total|mean|median|std|peak|avg|p\d+|spec_decode)_.*|.*(_ms|throughput|goodput:?|hit_rate|preemptions)",
            r"(num_)?(successful|failed|completed)_.*|input_lens|output_lens|ttfts|itls|latencies|start_times",
            r"generated_texts",
        )
    )
)
_DEFAULTS = {"burstiness": 1, "best_of": 1}
_SWEEP_FOLDER = re.compile(r"(?:^|-)(?:SERVE|BENCH)--")
_SWEPT = re.compile(r"([A-Za-z_][\w.-]*)=(.*?)(?=-[A-Za-z_][\w.-]*=|$)")
# A setting is typed, as 0.85 is. A figure that we do not know yet has many more digits.
_MOST_DECIMALS = 4


def added_keys(row: Row, folder: str) -> dict[str, Any]:
    """Gives the keys of a result that describe its configuration, in lower case with underscores."""
    chosen = _spelt(_swept(folder) | section(row, "metadata"))
    spelt = chosen | _spelt(row)
    # A sweep appends its parameters after `run_number`. Only there is a list or mapping a setting.
    keys = list(_spelt(row))
    appended = set(keys[keys.index("run_number") + 1 :]) if "run_number" in keys else set()

    def is_setting(key: str, value: Any) -> bool:
        if _MEASURED.fullmatch(key):
            # `--metadata` gives text, and a client does not unless it quotes all its figures.
            return key in chosen or (isinstance(value, str) and not isinstance(row.get("duration"), str))
        return _is_typed(value) or key in appended

    named = {key: value for key, value in spelt.items() if not _NOT_A_SETTING.fullmatch(key)}
    return storable(
        {key: value for key, value in named.items() if is_setting(key, value) and not _is_default(key, value)}
    )


def _spelt(row: Row) -> dict[str, Any]:
    return {key.lower().lstrip("-").replace("-", "_"): value for key, value in row.items()}


def _swept(folder: str) -> dict[str, str]:
    """Reads a folder such as `SERVE--max_num_seqs=64-BENCH--random_input_len=128`."""
    return {key: value for part in _SWEEP_FOLDER.split(folder)[1:] for key, value in _SWEPT.findall(part)}


def _is_default(key: str, value: Any) -> bool:
    return value is None or (key in _DEFAULTS and as_number(value) == _DEFAULTS[key])


def _is_typed(value: Any) -> bool:
    return round(value, _MOST_DECIMALS) == value if isinstance(value, float) else isinstance(value, str | int)
