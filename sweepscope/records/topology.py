"""From facts to a deployment. This is the one place where a result's GPUs are counted."""

from math import prod

from sweepscope.catalog import names
from sweepscope.records.facts import PARALLEL_SIZES, ROLE_PREFIXES, ContradictionError, Facts
from sweepscope.records.model import Deployment, Role, RoleName

# Expert parallelism, decode context parallelism and DP attention reuse the GPUs that these sizes add up to.
_SIZES_THAT_ADD_GPUS = ("workers", "tp", "pp", "dp", "pcp")


def is_disaggregated(facts: Facts) -> bool:
    framework = facts.get("framework", "")
    if names.always_disaggregated(framework) or (_role_gpus(facts, "prefill") and _role_gpus(facts, "decode")):
        return True
    return bool(facts.get("disaggregated", names.disaggregated_unless_stated(framework)))


def deployment_of(facts: Facts) -> Deployment | None:
    """None where nothing gives the GPU count."""
    offload = facts.get("kv_offload", "none")
    if not is_disaggregated(facts):
        role = _role(facts, "agg")
        return Deployment(role.gpus, (role,), offload) if role else None
    prefill, decode = _role(facts, "prefill"), _role(facts, "decode")
    if prefill and decode:
        # A stated total below the sum means that the roles share GPUs; one above it, that some GPUs idle.
        total = min(facts.get("gpus", prefill.gpus + decode.gpus), prefill.gpus + decode.gpus)
        if total < max(prefill.gpus, decode.gpus):
            raise ValueError(f"{total} GPUs cannot hold {prefill.gpus} for prefill and {decode.gpus} for decode")
        return Deployment(total, (prefill, decode), offload)
    workers = (facts.get("prefill_workers", 0), facts.get("decode_workers", 0))
    return Deployment(facts["gpus"], (), offload, workers if all(workers) else ()) if "gpus" in facts else None


def check_given_gpus(facts: Facts, stated: Facts) -> None:
    """Refuse a given GPU count that the sizes stated by the file or its name, in `stated`, do not add up to."""
    if "gpus" not in facts or "gpus" in stated:
        return
    implied = deployment_of({key: value for key, value in facts.items() if key != "gpus"})
    if implied and implied.gpus != facts["gpus"] and ("tp" in stated or len(implied.roles) == 2):
        raise ContradictionError(
            f"gpus={facts['gpus']} was given, but the file or its name says {implied.label}, which is {implied.gpus} "
            "in all; if there were replicas, give workers or dp instead"
        )


def _role(facts: Facts, name: RoleName) -> Role | None:
    if not (gpus := _role_gpus(facts, name)):
        return None
    prefix = ROLE_PREFIXES[name]
    sizes = {size: facts[prefix + size] for size in (*PARALLEL_SIZES, "dp_attention") if prefix + size in facts}
    return Role(name, gpus, **sizes)


def _role_gpus(facts: Facts, name: RoleName) -> int | None:
    prefix = ROLE_PREFIXES[name]
    if prefix + "gpus" in facts:
        return int(facts[prefix + "gpus"])
    return prod(facts.get(prefix + size, 1) for size in _SIZES_THAT_ADD_GPUS) if prefix + "tp" in facts else None
