"""The jobs that a command line names: recipes with their selectors, config keys, or a change's changelog entries."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from sweepscope.config.checkout import Workspace
from sweepscope.config.documents import Kind
from sweepscope.config.master import Entry, Row
from sweepscope.config.recipe import Recipe
from sweepscope.config.variants import Variant
from sweepscope.jobs.binding import load_recipes
from sweepscope.jobs.completion import completed
from sweepscope.jobs.job import Job, job_of_recipe, jobs_of_cells, own_loads, with_distinct_names
from sweepscope.jobs.matrix.cells import Cell
from sweepscope.jobs.matrix.changes import plan_change
from sweepscope.jobs.matrix.evals import EvalMode, with_evals
from sweepscope.jobs.matrix.expansion import RowFilter, cells_of, expand, named_experiments, passed_over
from sweepscope.jobs.matrix.masters import Masters, load_masters
from sweepscope.jobs.matrix.trimming import smoke_test
from sweepscope.jobs.profile import require_readable_profile
from sweepscope.jobs.rows_of_recipes import with_rows
from sweepscope.support.errors import InputError
from sweepscope.support.places import ConfigError
from sweepscope.support.values import as_switch

MAX_JOBS = 10_000


@dataclass(frozen=True)
class Request:
    specs: Sequence[str] = ()
    config_keys: Sequence[str] = ()
    config_files: Sequence[str] = ()
    runner_config: str | None = None
    since: str | None = None
    rows: RowFilter = field(default_factory=RowFilter)
    evals: EvalMode = "default"
    smoke: bool = False


class Selection:
    """Finds the recipes at once, so that they can be checked before anything is worked out from them."""

    def __init__(self, request: Request, workspace: Workspace | None = None) -> None:
        self._request = request
        self.workspace = workspace or Workspace()
        require_readable_profile(self.workspace)
        self.is_append_only = False
        self.notes: list[str] = []
        self._alone: list[Recipe] = []  # named by path, and with loads of their own
        self._of_rows: list[Job] = []
        master_files = [spec for spec in request.specs if self._is_master(spec)]
        self._add_recipes([spec for spec in request.specs if spec not in master_files])
        if master_files or request.config_keys or request.since:
            self._add_rows(load_masters([*master_files, *request.config_files], request.runner_config, self.workspace))
        elif request.smoke or request.rows.exp_names:
            raise InputError("--smoke and --exp-names choose among master rows, so they need --config-keys")
        if (count := len(self._alone) + len(self._of_rows)) > MAX_JOBS:
            raise InputError(f"that is {count:,} jobs, and a run may have {MAX_JOBS:,}; select fewer")

    @property
    def recipes(self) -> list[Recipe]:
        """Lists the recipes as their authors wrote them, for the checker."""
        return [*self._alone, *dict.fromkeys(job.recipe for job in self._of_rows if job.recipe)]

    @property
    def entries(self) -> list[Entry]:
        """Lists the master entries whose rows run. One that only lends a recipe its labels is not among them."""
        return list(dict.fromkeys(job.cell.row.entry for job in self._of_rows if job.cell))

    @property
    def files(self) -> list[Path]:
        masters = (entry.document.path for entry in self.entries)
        return list(dict.fromkeys([*(recipe.variant.document.path for recipe in self.recipes), *masters]))

    @cached_property
    def jobs(self) -> list[Job]:
        """Resolves each job to what will be submitted."""
        return [completed(job, self.workspace) for job in self.written_jobs]

    @cached_property
    def written_jobs(self) -> list[Job]:
        """Lists the jobs before a launcher adds anything, and so before we may have to refuse one."""
        alone = [job_of_recipe(recipe, self.workspace) for recipe in self._alone]
        narrowed = filter(None, (_narrowed(job, self._request.rows.conc) for job in (*alone, *self._of_rows)))
        return with_distinct_names([job if job.cell else self._with_evals(job) for job in narrowed])

    def refuse(self, entry: Entry, reason: str) -> None:
        """Keeps an entry's jobs from running. Call it before `jobs`."""
        error = ConfigError(entry.place, reason)
        self._of_rows = [job.refused(error) if job.row and job.row.entry is entry else job for job in self._of_rows]

    def _is_master(self, spec: str) -> bool:
        return Path(spec).is_file() and self.workspace.document(Path(spec)).kind is Kind.MASTER

    def _add_recipes(self, references: Sequence[str]) -> None:
        """Adds recipes named by path. One that leaves its loads or its model to master rows runs as those rows do."""
        found = (recipe for reference in references for recipe in load_recipes(reference, self.workspace))
        once = {_identity(recipe.variant): recipe for recipe in found}
        rows: dict[Row, None] = {}
        for recipes in with_rows(list(once.values()), self.workspace):
            if recipes[0].row is None or (own_loads(recipes[0]) and not recipes[0].is_fragment):
                self._alone.append(recipes[0])
            else:
                rows |= {recipe.row: None for recipe in recipes if recipe.row}
        cells = [
            cell
            for row in rows
            for cell in cells_of(row, self.workspace.checkout_of_master(row.entry.document), self._request.rows)
        ]
        mode = self._request.evals if self._request.evals != "default" else "none"
        jobs = jobs_of_cells(self.workspace, with_evals(cells, mode))
        self._of_rows += [job for job in jobs if job.recipe is None or _identity(job.recipe.variant) in once]

    def _add_rows(self, masters: Masters) -> None:
        request = self._request
        if request.since is None:
            entries = masters.named(request.config_keys or ["*"])
            self.notes += passed_over(entries)
            cells = list(self._cells_of_sound(masters, entries))
            cells = named_experiments(cells, request.rows.exp_names) if request.rows.exp_names else cells
            cells = smoke_test(cells) if request.smoke else with_evals(cells, request.evals)
        else:
            cells = self._cells_of_change(masters, request.since)
        self._of_rows += jobs_of_cells(self.workspace, cells)

    def _cells_of_sound(self, masters: Masters, entries: Sequence[Entry]) -> Iterator[Cell]:
        """Expands each entry that can be expanded. A broken one becomes a job that cannot run."""
        for entry in entries:
            try:
                yield from expand(masters, [entry], replace(self._request.rows, exp_names=()))
            except ConfigError as error:
                self._of_rows.append(Job(entry.key, None, masters.checkout(entry).root, "").refused(error))

    def _cells_of_change(self, masters: Masters, since: str) -> list[Cell]:
        request = self._request
        if request.config_keys or request.rows != RowFilter() or request.smoke:
            raise InputError("with --since the changelog chooses the rows, so leave out config keys and row filters")
        widest = request.evals == "all"
        change = plan_change(masters, since, evals_only=widest or request.evals == "only", all_evals=widest)
        self.is_append_only = change.is_append_only
        self.notes += change.passed_over
        return [*change.throughput, *(change.evals if request.evals != "none" else [])]

    def _with_evals(self, job: Job) -> Job:
        """Marks a job that has no row to do so: by the flags, or by the two variables that srtctl reads."""
        mode = self._request.evals
        only = mode in ("only", "all") or (mode != "none" and bool(as_switch(os.environ.get("EVAL_ONLY"))))
        asked = only or (mode != "none" and bool(as_switch(os.environ.get("RUN_EVAL"))))
        job = replace(job, evals=job.evals or asked, evals_only=job.evals_only or only)
        return replace(job, eval_concurrencies=tuple(sorted(job.concurrencies)[-1:])) if job.evals else job


def _identity(variant: Variant) -> tuple[Path, str]:
    return variant.document.path, variant.label


def _narrowed(job: Job, wanted: Sequence[int]) -> Job | None:
    """Applies `--conc` to a recipe's own list. A command with concurrencies written in runs whole or not at all."""
    kept = tuple(load for load in job.concurrencies if load in wanted)
    if not wanted or job.recipe is None or kept == job.concurrencies:
        return job
    fixed = job.recipe.workload.concurrencies
    if not kept or (fixed and fixed.key != "concurrencies"):
        return job if kept else None
    return replace(job, recipe=job.recipe.with_values({"benchmark": {"concurrencies": list(kept)}}), concurrencies=kept)
