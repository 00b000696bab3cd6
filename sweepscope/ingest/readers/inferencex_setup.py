"""What an InferenceX row says was benchmarked. Artifacts and the API spell it differently and share the traps."""

from functools import lru_cache
from typing import Any

from sweepscope.catalog import names
from sweepscope.records.facts import normalised
from sweepscope.records.metrics import FAMILIES
from sweepscope.support.json_rows import Row, count, section, switch, text

_SIZES = {"tp": "tp", "ep": "ep", "pp": "pp", "pcp": "pcp_size", "dcp": "dcp_size"}


def is_agentic(row: Row) -> bool:
    return str(row.get("scenario_type") or row.get("benchmark_type")).lower().startswith("agentic")


def setup_facts(row: Row, *, is_eval: bool = False) -> dict[str, Any]:
    """Reads the row's labels, lengths, deployment and load. The rows of a sweep share all but the load."""
    keys = _setup_keys(tuple(row))
    try:
        shared = _remembered_setup(keys, tuple(map(row.get, keys)), is_eval)
    except TypeError:  # a nested value cannot be remembered
        shared = _setup(row, is_eval)
    return shared | normalised({"concurrency": row.get("conc") or row.get("users")})


@lru_cache(maxsize=256)
def _setup_keys(keys: tuple[str, ...]) -> tuple[str, ...]:
    figures = {key for key in keys if "tput" in key or key.partition("_")[2] in FAMILIES}
    return tuple(key for key in keys if key not in figures and key not in ("conc", "users"))


@lru_cache(maxsize=4096)
def _remembered_setup(keys: tuple[str, ...], values: tuple[Any, ...], is_eval: bool) -> dict[str, Any]:
    return _setup(dict(zip(keys, values, strict=True)), is_eval)


def _setup(row: Row, is_eval: bool) -> dict[str, Any]:
    # The API keeps the newer identity fields among its metrics.
    extras = section(row, "metrics")
    framework = names.framework(text(row, "framework") or "")
    stated = {
        "model": row.get("infmax_model_prefix") or row.get("model_prefix") or row.get("model"),
        "hardware": _hardware(row),
        "framework": framework,
        "precision": row.get("precision"),
        "speculation": row.get("spec_decoding") or row.get("spec_method") or ("mtp" if switch(row, "mtp") else None),
        "image": row.get("image"),
        "kv_offload": _offload(row) or _offload(extras) or row.get("offload_mode"),
    }
    if is_agentic(row):
        stated["scenario"] = "agentic"
    elif not is_eval:
        stated |= {"isl": row.get("isl"), "osl": row.get("osl")}
    topology = _two_halves({**extras, **row}, framework, is_eval) if _has_halves(row) else _one_engine(row, framework)
    return normalised(stated | topology)


def _hardware(row: Row) -> Any:
    prefill, decode = text(row, "prefill_hw"), text(row, "decode_hw")
    if prefill and decode and names.hardware(prefill) != names.hardware(decode):
        return f"{names.hardware(prefill)}+{names.hardware(decode)}"
    return row.get("hw") or row.get("hardware")


def _offload(row: Row) -> Any:
    tier = row.get("kv_offloading") or row.get("offloading")
    if tier in (None, "none"):
        return tier
    backend = row.get("kv_offload_backend")
    return (backend.get("name") if isinstance(backend, dict) else backend) or tier


def _has_halves(row: Row) -> bool:
    return any(row.get(key) for key in ("prefill_tp", "decode_tp", "num_prefill_gpu", "num_decode_gpu"))


def _one_engine(row: Row, framework: str) -> dict[str, Any]:
    stated = switch(row, "disagg")
    if names.always_disaggregated(framework) or (stated is not False and names.disaggregated_unless_stated(framework)):
        # Before rows described each role, `tp` held the GPUs of the whole deployment.
        return {"disaggregated": True, "gpus": row.get("tp")}
    return {"disaggregated": False, **_sizes(row, "")}


def _two_halves(row: Row, framework: str, is_eval: bool) -> dict[str, Any]:
    multinode, disaggregated = switch(row, "is_multinode"), switch(row, "disagg")
    prefill_gpus, decode_gpus = count(row, "num_prefill_gpu"), count(row, "num_decode_gpu")
    decode_workers = count(row, "decode_num_workers")
    if not multinode and disaggregated and not decode_workers and names.disaggregated_unless_stated(framework):
        # Early GB200 rows hold the whole deployment's count in both halves.
        return {"disaggregated": True, "gpus": decode_gpus or prefill_gpus}
    # Single-node eval rows claim disaggregation and a worker in each half, and are one engine all the same.
    separate_roles = (
        multinode or (disaggregated and not is_eval) or (multinode is None and not is_eval and disaggregated is None)
    )
    if separate_roles and decode_gpus != 0 and (decode_workers or (decode_workers is None and disaggregated)):
        return {"disaggregated": True, **_half(row, "prefill"), **_half(row, "decode")}
    return {"disaggregated": False, **_copied_engine(row, bool(multinode))}


def _half(row: Row, role: str) -> dict[str, Any]:
    facts = _sizes(row, f"{role}_") | {"workers": row.get(f"{role}_num_workers"), "gpus": row.get(f"num_{role}_gpu")}
    return {f"{role}_{key}": value or None for key, value in facts.items()}


def _copied_engine(row: Row, multinode: bool) -> dict[str, Any]:
    """An aggregated row holds one engine in one half or in both, and its GPU counts were often filled in as TP x EP."""
    role = "prefill" if count(row, "prefill_tp") and (multinode or not count(row, "decode_tp")) else "decode"
    facts = _sizes(row, f"{role}_")
    for size, key in _SIZES.items():
        facts[size] = facts[size] or row.get(key) or None
    tp, ep, gpus = count(facts, "tp"), count(facts, "ep") or 1, count(row, f"num_{role}_gpu")
    if multinode:
        facts["workers"] = count(row, f"{role}_num_workers") or None
    if not tp or (multinode and not (1 < ep <= tp and gpus == tp * ep)):
        facts["gpus"] = gpus or None
    return facts


def _sizes(row: Row, prefix: str) -> dict[str, Any]:
    sizes = {size: row.get(prefix + key) or None for size, key in _SIZES.items()}
    return sizes | {"dp_attention": switch(row, prefix + "dp_attention")}
