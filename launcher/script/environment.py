"""The launcher's part of a job's environment: what it passes on of its own, and the job's name."""

import os
import re
from collections.abc import Mapping

from sweepscope.support.errors import InputError

_HOST_ONLY = re.compile(
    r"PYTHONPYCACHEPREFIX|VIRTUAL_ENV|BASH_ENV|BASH_FUNC_.*|SHELLOPTS|BASHOPTS|DISPLAY|SSH_.*|DBUS_.*|XDG_RUNTIME_DIR"
    # Slurm's commands read these, and they would beat the job's own options or hide jobs from a query.
    r"|(SBATCH|SRUN|SALLOC|SQUEUE|SINFO|SACCT|SCANCEL)_.*|SLURM_(?!(CONF|CONF_SERVER|JWT|CLUSTERS|ACCOUNT|PARTITION)$).*"
    # Stale values of these would tell a job to do something that was not planned.
    r"|CONC|CONC_LIST|EVAL_CONC|IS_MULTINODE|ISL|OSL"
)
# A script that calls Slurm itself has no other way to learn these.
_SITE = re.compile(r"(SBATCH|SALLOC|SLURM)_(ACCOUNT|PARTITION|QOS|RESERVATION|EXCLUDE|TIME_LIMIT)")
_LOGIN_NODE_ONLY = re.compile(r"TMPDIR|(CUDA|ROCR|HIP)_VISIBLE_DEVICES")
_OUTSIDE_CONTAINERS_ONLY = re.compile(r"PYTHON(PATH|HOME|USERBASE)|LD_PRELOAD|CONDA_.*")


def inherited(*, on_this_host: bool = True, in_container: bool = False, for_script: bool = False) -> dict[str, str]:
    """Gives the launcher's own environment, without what belongs to its host."""
    dropped = [_HOST_ONLY]
    if not on_this_host:
        dropped.append(_LOGIN_NODE_ONLY)
    if in_container:
        dropped.append(_OUTSIDE_CONTAINERS_ONLY)
    kept = (name for name in os.environ if not any(one.fullmatch(name) for one in dropped))
    of_site = filter(_SITE.fullmatch, os.environ) if for_script else ()
    return {name: os.environ[name] for name in (*kept, *of_site)}


def for_runner(environment: Mapping[str, str], runner: str, tag: str) -> dict[str, str]:
    """Completes the variables once the job has its name. `tag` is the short part of it, for file names."""
    fingerprint = environment.get("RECIPE_FINGERPRINT")
    file_name = f"{environment.get('RESULT_FILENAME')}_{tag}" + (f"_recipe-{fingerprint[:16]}" if fingerprint else "")
    # A pool's script reads its pool from the start of the name.
    return {**environment, "RUNNER_NAME": environment.get("RUNNER_NAME", "") + runner, "RESULT_FILENAME": file_name}


def check_eval_limit(limit: object, origin: str) -> None:
    """Refuses all but a count or share of documents, on which lm-eval would fail after the model has loaded."""
    text = "" if limit is None else str(limit)
    if text and not (re.fullmatch(r"[0-9]{1,9}|0?\.[0-9]{1,9}", text) and float(text) > 0):
        raise InputError(
            f"{origin}: the eval limit must be a number of documents, not {text[:40]!r}; leave it empty for all of them"
        )
