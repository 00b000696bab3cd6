"""`--conc` and `--rate`: new loads for a recipe, and a filter for a master row."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from sweepscope.config.recipe import Recipe
from sweepscope.jobs.job import Job, own_loads
from sweepscope.support.errors import InputError
from sweepscope.support.terminal import some_of

_LISTS, _VARIABLES = ("concurrencies", "concurrency"), ("CONC_LIST", "CONC")


def at_loads(recipe: Recipe, concurrencies: Sequence[int], rates: Sequence[float]) -> Recipe:
    """Puts these loads in place of all the recipe's own. A command with concurrencies written in stays as it is."""
    if rates and recipe.workload.type != "aiperf":
        raise InputError(f"{recipe.origin}: --rate needs the benchmark type `aiperf`, not `{recipe.workload.type}`")
    fixed, loads = own_loads(recipe), list(dict.fromkeys(concurrencies))
    if not (loads or rates) or (fixed and not _can_change(recipe, fixed.key, loads)):
        return recipe
    benchmark: dict[str, Any] = {"concurrencies": loads or None, "concurrency": None}
    if fixed and fixed.key in _VARIABLES:
        benchmark["env"] = {fixed.key: " ".join(map(str, loads))}
    return recipe.with_values({"benchmark": benchmark | {"request_rates": list(dict.fromkeys(rates)) or None}})


def narrowed(job: Job, wanted: Sequence[int]) -> Job | None:
    """Keeps the wanted concurrencies of a job. A command that has them written in runs whole or not at all."""
    kept = tuple(load for load in job.concurrencies if load in wanted)
    if not wanted or job.recipe is None or kept == job.concurrencies:
        return job
    fixed = job.recipe.workload.concurrencies
    if not kept or (fixed and fixed.key != "concurrencies"):
        return job if kept else None
    return replace(job, recipe=job.recipe.with_values({"benchmark": {"concurrencies": list(kept)}}), concurrencies=kept)


def filter_notes(subject: str, own: set[int], run: set[int], wanted: Sequence[int]) -> Iterator[str]:
    """Says what `--conc` did to jobs whose loads it cannot replace. They have the loads `own`, and will `run`."""
    if missing := set(wanted) - run:
        yield f"--conc can only choose among the loads of {subject}, so it dropped {_listed(missing)}"
    if left_out := own - run:
        yield f"--conc left out concurrency {_listed(left_out)} of {subject}"
    if unasked := run - set(wanted):
        yield f"concurrency {_listed(unasked)} of {subject} is written into a command, so it runs too"


def _can_change(recipe: Recipe, key: str, loads: Sequence[int]) -> bool:
    is_variable = key in _VARIABLES and key in recipe.workload.env
    return key in _LISTS or (is_variable and (key == "CONC_LIST" or len(loads) == 1))


def _listed(loads: set[int]) -> str:
    return some_of([str(load) for load in sorted(loads)], 12)
