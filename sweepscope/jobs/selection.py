"""The jobs that a command line names: recipes with their selectors, config keys, or a change's changelog entries."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from sweepscope.config.checkout import Workspace
from sweepscope.config.recipe import Recipe
from sweepscope.config.tree import Map, with_place
from sweepscope.jobs.binding import load_recipes
from sweepscope.jobs.cluster import users_profile
from sweepscope.jobs.job import Job, job_of_recipe, jobs_of_cells, with_distinct_names
from sweepscope.jobs.matrix.cells import Cell
from sweepscope.jobs.matrix.changes import plan_change
from sweepscope.jobs.matrix.evals import EvalMode, with_evals
from sweepscope.jobs.matrix.expansion import RowFilter, expand
from sweepscope.jobs.matrix.masters import Masters, load_masters
from sweepscope.jobs.plans import masters_and_recipes
from sweepscope.support.errors import InputError
from sweepscope.support.values import as_switch

MAX_JOBS = 10_000


@dataclass(frozen=True)
class Request:
    specs: Sequence[str]
    config_keys: Sequence[str]
    config_files: Sequence[str]
    runner_config: str | None
    since: str | None
    rows: RowFilter
    evals: EvalMode


class Selection:
    """Finds the recipes at once, so that they can be checked before anything is worked out from them."""

    def __init__(self, request: Request) -> None:
        self._request = request
        self._workspace = Workspace()
        self._profile = users_profile(self._workspace)
        self.is_append_only = False
        master_files, references = masters_and_recipes(request.specs, self._workspace)
        found = (recipe for reference in references for recipe in load_recipes(reference, self._workspace))
        once = {(one.variant.document, one.variant.label): one for one in found}
        self._standalone = [self._with_profile(recipe) for recipe in once.values()]
        self._of_rows: list[Job] = []
        if master_files or request.config_keys or request.since:
            masters = load_masters([*master_files, *request.config_files], request.runner_config, self._workspace)
            jobs = jobs_of_cells(masters, self._cells(masters))
            self._of_rows = [replace(job, recipe=job.recipe and self._with_profile(job.recipe)) for job in jobs]
        if (count := len(self._standalone) + len(self._of_rows)) > MAX_JOBS:
            raise InputError(f"that is {count:,} jobs, and a run may have {MAX_JOBS:,}; select fewer")

    @property
    def recipes(self) -> list[Recipe]:
        return [*self._standalone, *(job.recipe for job in self._of_rows if job.recipe)]

    @property
    def files(self) -> list[Path]:
        masters = (job.cell.row.entry.document.path for job in self._of_rows if job.cell)
        return list(dict.fromkeys([*(recipe.variant.document.path for recipe in self.recipes), *masters]))

    @cached_property
    def jobs(self) -> list[Job]:
        every = [*map(job_of_recipe, self._standalone), *self._of_rows]
        jobs = filter(None, (_narrowed(job, self._request.rows.conc) for job in every))
        return with_distinct_names([job if job.cell else self._with_evals(job) for job in jobs])

    def root_of(self, recipe: Recipe) -> Path:
        """The checkout that a recipe belongs to, or else the working folder."""
        if recipe.row:
            return self._workspace.checkout_of_master(recipe.row.entry.document).root
        checkout = self._workspace.checkout_around(recipe.variant.document.path.parent)
        return checkout.root if checkout else Path.cwd()

    def _cells(self, masters: Masters) -> list[Cell]:
        request = self._request
        if request.since is None:
            return with_evals(expand(masters, masters.named(request.config_keys or ["*"]), request.rows), request.evals)
        if request.config_keys or request.rows != RowFilter():
            raise InputError("with --since the changelog chooses the rows, so leave out config keys and row filters")
        widest = request.evals == "all"
        change = plan_change(masters, request.since, evals_only=widest or request.evals == "only", all_evals=widest)
        self.is_append_only = change.is_append_only
        return [*change.throughput, *(change.evals if request.evals != "none" else [])]

    def _with_profile(self, recipe: Recipe) -> Recipe:
        return replace(recipe, profile=self._profile) if self._profile else recipe

    def _with_evals(self, job: Job) -> Job:
        """A recipe has no row to mark it, so the flags do, or the two variables that srtctl reads."""
        mode = self._request.evals
        only = mode in ("only", "all") or (mode != "none" and bool(as_switch(os.environ.get("EVAL_ONLY"))))
        asked = only or (mode != "none" and bool(as_switch(os.environ.get("RUN_EVAL"))))
        job = replace(job, evals=job.evals or asked, evals_only=job.evals_only or only)
        return replace(job, eval_concurrencies=tuple(sorted(job.concurrencies)[-1:])) if job.evals else job


def _narrowed(job: Job, wanted: Sequence[int]) -> Job | None:
    """`--conc` shortens a recipe's own list. A command with concurrencies written in runs whole or not at all."""
    kept = tuple(load for load in job.concurrencies if load in wanted)
    if not wanted or job.recipe is None or kept == job.concurrencies:
        return job
    recipe, fixed = job.recipe, job.recipe.workload.concurrencies
    if not kept or (fixed and fixed.key != "concurrencies"):
        return job if kept else None
    benchmark: Map = recipe.data.section("benchmark").copy()
    place = benchmark.place_of("concurrencies")
    benchmark.put("concurrencies", with_place(list(kept), place), place)
    data = recipe.data.copy()
    data["benchmark"] = benchmark
    return replace(job, recipe=replace(recipe, data=data), concurrencies=kept)
