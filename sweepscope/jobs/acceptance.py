"""Imposes the golden acceptance length on a speculative agentic job, as InferenceX's launcher does."""

import json
from typing import Any

from sweepscope.config.checkout import Checkout
from sweepscope.config.files import is_folder
from sweepscope.config.recipe import Recipe, Worker
from sweepscope.config.tree import plain
from sweepscope.jobs.drafting import speculation_of
from sweepscope.jobs.golden import CURRENT_FOLDER, golden_curve, golden_folder
from sweepscope.support.places import ConfigError, Located

_INFERENCEX_CLIENTS = ("srt_fixed_sequence.sh", "srt_agentic.sh")
# For each engine that is told through its environment, the variable of the length and those that go with it.
_VARIABLES = {
    "sglang": (
        "SGLANG_SIMULATE_ACC_LEN",
        {"SGLANG_SIMULATE_ACC_METHOD": "match-expected", "SGLANG_SIMULATE_ACC_TOKEN_MODE": "real-draft-token"},
    ),
    "trtllm": ("TLLM_SPEC_DECODE_FORCE_NUM_ACCEPTED_TOKENS", {}),
    "tilert": ("TILERT_SIMULATE_ACC_LEN", {"TILERT_SIMULATE_ACC_METHOD": "match-expected"}),
}
_FLAGS = {"atom": "spec-decode-acceptance-length", "tokenspeed": "synthetic-acceptance-length"}


def has_inferencex_client(recipe: Recipe) -> bool:
    """Tells whether the benchmark is one of the scripts that InferenceX's shared blocks name."""
    return recipe.workload.benchmark.word("command").strip().endswith(_INFERENCEX_CLIENTS)


def launcher_sets_acceptance(recipe: Recipe, checkout: Checkout) -> bool:
    """Tells whether the checkout is of a date at which the launcher, and not the recipe, decides on acceptance."""
    if recipe.row is None or recipe.schema != 2:
        return False
    if is_folder(checkout.root / CURRENT_FOLDER):
        return True
    return recipe.is_fragment and (has_inferencex_client(recipe) or golden_folder(checkout) is not None)


def golden_length(recipe: Recipe, checkout: Checkout) -> Located[float] | None:
    """Gives the length that the recipe's throughput jobs simulate, if any. Raises `ConfigError` where it has none."""
    row = recipe.row
    worker = next((worker for worker in recipe.workers.values() if worker.decodes), None)
    if row is None or worker is None or not row.is_agentic or row.speculation.value == "none":
        return None
    if worker.engine_type not in ("vllm", *_VARIABLES, *_FLAGS):
        problem = f"we do not know how to impose an acceptance length on the engine `{worker.engine_type}`"
        raise ConfigError(worker.place, problem, "Run this row through InferenceX's own launcher.")
    speculation = speculation_of(worker)
    if speculation is None or _verifies_adaptively(worker):
        return None
    return golden_curve(checkout, row.entry.data.word("model-prefix"), worker, speculation).imposed_length(speculation)


def with_acceptance(recipe: Recipe, length: float | None) -> Recipe:
    """Makes every drafting worker simulate `length`. With None they verify for real, whatever the recipe has set."""
    changes: dict[str, Any] = {"roles": {}}
    for role, worker in recipe.workers.items():
        drafts = speculation_of(worker) and not _verifies_adaptively(worker)
        settings = _settings(worker, length if drafts else None)
        for section, values in settings.items():
            if kept := _effective(values, worker.settings.section(section)):
                changes["roles"].setdefault(role, {})[section] = kept
        if overriding := _effective(dict.fromkeys(settings.get("env", ())), recipe.data.section("environment")):
            changes["environment"] = changes.get("environment", {}) | overriding
    return recipe.with_values(changes) if changes["roles"] or "environment" in changes else recipe


def _effective(values: dict[str, Any], present: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value is not None or key in present}


def _settings(worker: Worker, length: float | None) -> dict[str, dict[str, Any]]:
    """Gives the changes to a role's `env` and `args`, in which None removes a key."""
    engine = worker.engine_type
    if engine in _VARIABLES:
        name, companions = _VARIABLES[engine]
        if length is None:
            return {"env": dict.fromkeys([name, *companions])}
        # TensorRT-LLM counts accepted drafts, without the token that every step yields.
        return {"env": {name: f"{length - 1 if engine == 'trtllm' else length:g}", **companions}}
    if engine in _FLAGS:
        args: dict[str, Any] = {_FLAGS[engine]: length}
        if engine == "tokenspeed" and speculation_of(worker):
            args["sampling-backend"] = "flashinfer" if length is None else "greedy"
        return {"args": args}
    return {"args": _vllm_arguments(worker, length)} if engine == "vllm" else {}


def _vllm_arguments(worker: Worker, length: float | None) -> dict[str, str]:
    if worker.engine is None or not worker.engine.speculation():
        return {}
    config = plain(worker.engine.json("speculation"))
    if length is not None:
        config |= {"rejection_sample_method": "synthetic", "synthetic_acceptance_length": length}
    elif config.pop("synthetic_acceptance_length", None) or config.get("rejection_sample_method") == "synthetic":
        config["rejection_sample_method"] = "block"
    else:
        return {}
    return {worker.engine.flag("speculation"): json.dumps(config)}


def _verifies_adaptively(worker: Worker) -> bool:
    if worker.engine is None or worker.engine_type != "vllm":
        return False
    return worker.engine.json("speculation").get("enable_adaptive_verification") is True
