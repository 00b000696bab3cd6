"""A job's environment: InferenceX's variables go in, and what belongs to the submitting host stays out."""

import json
import os
import re
from collections.abc import Mapping
from typing import Any

from sweepscope.jobs.job import Job
from sweepscope.jobs.matrix.cells import CONTEXT_MARGIN, length_name
from sweepscope.records.facts import ROLE_PREFIXES, Facts
from sweepscope.support.errors import InputError

_HOST_ONLY = re.compile(
    r"PYTHONPYCACHEPREFIX|VIRTUAL_ENV|BASH_ENV|BASH_FUNC_.*|SHELLOPTS|BASHOPTS|DISPLAY|SSH_.*|DBUS_.*|XDG_RUNTIME_DIR"
    # Slurm's commands read these, and they would beat the job's own options or hide jobs from a query.
    r"|(SBATCH|SRUN|SALLOC|SQUEUE|SINFO|SACCT|SCANCEL)_.*|SLURM_(?!(CONF|CONF_SERVER|JWT|CLUSTERS|ACCOUNT|PARTITION)$).*"
    # Stale values of these would tell a job to do something that was not planned.
    r"|CONC|CONC_LIST|EVAL_CONC|IS_MULTINODE|ISL|OSL"
)
_LOGIN_NODE_ONLY = re.compile(r"TMPDIR|(CUDA|ROCR|HIP)_VISIBLE_DEVICES")
_OUTSIDE_CONTAINERS_ONLY = re.compile(r"PYTHON(PATH|HOME|USERBASE)|LD_PRELOAD|CONDA_.*")

_NAMED_AS_IN_THE_ROW = (
    *("image", "model", "model-prefix", "precision", "framework", "exp-name", "isl", "osl", "max-model-len"),
    *("spec-decoding", "duration", "kv-offloading", "total-cpu-dram-gb", "kv-p2p-transfer", "recipe-fingerprint"),
)
_FROM_ROW = {key.upper().replace("-", "_"): key for key in _NAMED_AS_IN_THE_ROW}
_FROM_ROW |= {"KV_OFFLOAD_BACKEND_METADATA": "kv-offload-backend", "ROUTER_METADATA": "router"}
_SIZES = {"TP": "tp", "PP_SIZE": "pp", "DCP_SIZE": "dcp-size", "PCP_SIZE": "pcp-size"}
_OF_ONE_NODE = _SIZES | {"EP_SIZE": "ep", "DP_ATTENTION": "dp-attn"}
_OF_A_ROLE = _SIZES | {"NUM_WORKERS": "num-worker", "EP": "ep", "DP_ATTN": "dp-attn", "HARDWARE": "hardware"}
_LONGEST_STEM = 170  # a client adds some 80 characters, and a file name may have 255


def inherited(*, on_this_host: bool = True, in_container: bool = False) -> dict[str, str]:
    """What is passed on of the launcher's own environment."""
    dropped = [_HOST_ONLY, *[_LOGIN_NODE_ONLY] * (not on_this_host), *[_OUTSIDE_CONTAINERS_ONLY] * in_container]
    return {name: value for name, value in os.environ.items() if not any(one.fullmatch(name) for one in dropped)}


def job_environment(job: Job, facts: Facts, model: str, eval_limit: str) -> dict[str, str]:
    """A recipe that runs without a row gets the same variables, from its own facts."""
    fields = job.cell.fields if job.cell else _as_row(job, facts, model)
    is_agentic = facts.get("scenario") == "agentic"
    values: dict[str, Any] = {name: fields.get(key) for name, key in _FROM_ROW.items()}
    values |= {
        "DISAGG": fields.get("disagg", False),
        "RUN_EVAL": job.evals,
        "EVAL_ONLY": job.evals_only,
        "EVAL_LIMIT": eval_limit,
        "EVAL_CONC": _spaced(job.eval_concurrencies),
        "SCENARIO_TYPE": "agentic-coding" if is_agentic else "fixed-seq-len",
        "SCENARIO_SUBDIR": "agentic/" if is_agentic else "fixed_seq_len/",
        "IS_AGENTIC": int(is_agentic),
        "REQUIRE_POWER": int(bool(fields.get("require-power"))),
        "KV_OFFLOAD_BACKEND": fields.get("kv-offload-backend", {}).get("name"),
        "RANDOM_RANGE_RATIO": 0.8,
        "PYTHONDONTWRITEBYTECODE": 1,
        "CONC_LIST": _spaced(job.concurrencies),
    }
    if len(job.concurrencies) == 1:
        values["CONC"] = job.concurrencies[0]
    if "prefill" in fields:
        values["IS_MULTINODE"] = True
        for role in ("prefill", "decode"):
            values |= {f"{role.upper()}_{name}": fields[role].get(key) for name, key in _OF_A_ROLE.items()}
    else:
        values |= {name: fields[key] for name, key in _OF_ONE_NODE.items()} | {"GPU_COUNT": facts.get("gpus")}
    if job.cell and not job.cell.is_multinode and not is_agentic:
        values["USE_CHAT_TEMPLATE"] = fields["spec-decoding"] != "none"
    values["RESULT_FILENAME"] = _result_stem(fields, job)
    settings = {name: found.value for name, found in job.cell.row.settings.items()} if job.cell else {}
    return {name: as_text(value) for name, value in values.items()} | settings


def for_runner(environment: Mapping[str, str], runner: str, tag: str) -> dict[str, str]:
    """Completes the variables once the job has its name. `tag` is the short part of it, for file names."""
    fingerprint = environment.get("RECIPE_FINGERPRINT")
    file_name = f"{environment['RESULT_FILENAME']}_{tag}" + (f"_recipe-{fingerprint[:16]}" if fingerprint else "")
    return {**environment, "RUNNER_NAME": runner, "RESULT_FILENAME": file_name}


def check_eval_limit(limit: object, origin: str) -> None:
    """lm-eval takes a count of documents or a share of them, and fails on anything else after the model has loaded."""
    text = "" if limit is None else str(limit)
    if text and not (re.fullmatch(r"[0-9]{1,9}|0?\.[0-9]{1,9}", text) and float(text) > 0):
        raise InputError(
            f"{origin}: the eval limit must be a number of documents, not {text[:40]!r}; leave it empty for all of them"
        )


def as_text(value: Any) -> str:
    if value is None:
        return ""
    return json.dumps(value) if isinstance(value, bool | dict | list) else str(value)


def _spaced(loads: tuple[int, ...]) -> str:
    return " ".join(map(str, loads))


def _as_row(job: Job, facts: Facts, model: str) -> dict[str, Any]:
    prefix, lengths = str(facts.get("model", "")).rpartition("/")[2], (facts.get("isl"), facts.get("osl"))
    fields = {key: facts.get(key) for key in ("image", "precision", "framework", "isl", "osl")}
    fields |= {"model": model, "model-prefix": prefix, "exp-name": prefix}
    fields |= {"spec-decoding": facts.get("speculation", "none"), "disagg": facts.get("disaggregated", False)}
    if lengths[0] and lengths[1]:
        fields["max-model-len"] = lengths[0] + lengths[1] + CONTEXT_MARGIN
        fields["exp-name"] = f"{prefix}_{length_name(lengths[0], lengths[1])}"
    if fields["disagg"]:
        return fields | {role: _as_worker(facts, ROLE_PREFIXES[role]) for role in ("prefill", "decode")}
    worker = _as_worker(facts, "")
    if job.recipe and job.recipe.topology.nodes > 1:
        return fields | {"prefill": worker, "decode": worker | {"num-worker": 0}}
    return fields | worker


def _as_worker(facts: Facts, prefix: str) -> dict[str, Any]:
    size = {key: facts.get(prefix + key, 1) for key in ("workers", "gpus", "pp", "dcp", "pcp", "ep")}
    return {
        "num-worker": size["workers"],
        "tp": size["gpus"] // (size["workers"] * size["pp"] * size["pcp"]),
        "pp": size["pp"],
        "dcp-size": size["dcp"],
        "pcp-size": size["pcp"],
        "ep": size["ep"],
        "dp-attn": facts.get(f"{prefix}dp_attention", False),
    }


def _result_stem(fields: dict[str, Any], job: Job) -> str:
    def sizes(worker: dict[str, Any]) -> str:
        return "-".join(f"{key.removesuffix('-size')}{worker[key]}" for key in (*_SIZES.values(), "ep"))

    if "prefill" in fields:
        topology = "_".join(
            f"{role}-{sizes(fields[role])}-dp{as_text(fields[role]['dp-attn'])}-nw{fields[role]['num-worker']}"
            for role in ("prefill", "decode")
        )
    else:
        topology = f"{sizes(fields)}-dpa{as_text(fields['dp-attn'])}"
    parts = [fields["exp-name"], fields["precision"], fields["framework"], topology]
    parts += [f"disagg-{as_text(fields.get('disagg', False))}", f"spec-{fields['spec-decoding']}"]
    parts.append(f"conc{'x'.join(map(str, job.concurrencies))}")
    stem = re.sub(r"[^A-Za-z0-9._+-]", "-", "_".join(map(as_text, parts)))
    # Cut at a word's end, since half of `conc128` would be read as another concurrency.
    return stem if len(stem) <= _LONGEST_STEM else stem[: _LONGEST_STEM + 1].rpartition("_")[0]
