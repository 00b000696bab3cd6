"""From what the user asked for to a plan: which jobs, on which backend, with which scripts."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
import yaml

from launcher.backends.srtctl import PROFILE_FILE
from launcher.plan.model import JobPlan, Plan
from launcher.script.commandlines import ENGINE_CONFIG
from launcher.script.environment import check_eval_limit, job_environment
from launcher.script.job_script import Steps
from sweepscope.config.recipe import Recipe
from sweepscope.config.tree import Map, plain
from sweepscope.jobs.cluster import Cluster, filled_in
from sweepscope.jobs.job import Job, why_srtctl
from sweepscope.jobs.nodes import nodes_requested
from sweepscope.jobs.plans import planned
from sweepscope.jobs.recipe_facts import engine_arguments
from sweepscope.jobs.selection import Selection
from sweepscope.records.provenance import Planned
from sweepscope.support.errors import InputError

_CURVE_LABELS = {"model": "`model.path`", "hardware": "`resources.gpu_type`", "precision": "`model.precision`"}


@dataclass
class Planner:
    """`notes` are for the user to read. `obstacles` stop a real run, but not a dry one."""

    selection: Selection
    backend: str  # for the recipes that we run ourselves, or `srtctl` for all
    is_forced: bool
    eval_limit: str
    client_timeout: int
    notes: list[str] = field(default_factory=list)
    obstacles: list[str] = field(default_factory=list)
    _output_dir: str | None = None

    def plan(self) -> Plan:
        check_eval_limit(self.eval_limit, "--eval-limit")
        jobs = [self._job(job, job.recipe) if job.recipe else _without_recipe(job) for job in self.selection.jobs]
        for job in (job for job in jobs if any("\0" in text for text in (job.steps, *job.environment.values()))):
            raise InputError(f"{job.origin} has a NUL character, which no command or variable can hold")
        self.notes = list(dict.fromkeys([*self.notes, *_indistinguishable(jobs)]))
        self.obstacles = list(dict.fromkeys(self.obstacles))
        return Plan(
            jobs=jobs,
            directory=str(Path.cwd()),
            search_path=os.environ.get("PATH", os.defpath),
            inputs=[str(path) for path in self.selection.files],
            output_dir=self._output_dir,
            append_only=self.selection.is_append_only,
        )

    def _job(self, job: Job, recipe: Recipe) -> JobPlan:
        backend = self._backend_for(job, recipe)
        intent = planned(job, is_direct=backend != "srtctl")
        workspace = self.selection.root_of(recipe)
        cluster = self._cluster(job, recipe, intent, workspace)
        common: dict[str, Any] = {"backend": backend, "seconds": cluster.seconds, "origin": _origin(recipe)}
        common |= {"engine_args": engine_arguments(recipe), "workspace": str(workspace)}
        self._check(job, recipe, intent)
        if backend == "srtctl":
            return self._for_srtctl(job, cluster, intent, workspace, common)
        steps = Steps(job, recipe, cluster, workspace, backend == "slurm", self.client_timeout)
        return self._for_script(steps, intent, common)

    def _backend_for(self, job: Job, recipe: Recipe) -> str:
        reason = why_srtctl(recipe)
        if reason and self.is_forced and self.backend != "srtctl":
            raise InputError(f"{job.name} {reason}, so it needs srtctl and cannot run with --backend {self.backend}")
        if (reason or self.backend == "srtctl") and (
            recipe.engine_type == "command" or recipe.workload.type == "aiperf"
        ):
            why = f"{job.name} {reason}, so it needs srtctl, which" if reason else f"{job.name}: srtctl"
            raise InputError(f"{why} knows neither the engine `command` nor the benchmark `aiperf`")
        has_client = self.backend == "slurm" and recipe.profile and recipe.profile.word("srtctl_root")
        if recipe.workload.type != "sa-bench" or has_client or reason or self.backend == "srtctl":
            return "srtctl" if reason else self.backend
        if self.is_forced:
            self.obstacles.append("sa-bench needs the srtctl backend, or slurm with `srtctl_root` in the profile")
        return self.backend if self.is_forced else "srtctl"

    def _cluster(self, job: Job, recipe: Recipe, intent: Planned, workspace: Path) -> Cluster:
        variables = {"GITHUB_WORKSPACE": str(workspace), **os.environ, **self._environment(job, intent, "")}
        profile, unset = filled_in(recipe.profile or Map(recipe.data.place), variables)
        if unset:
            self.obstacles.append(
                f"the profile template {profile.place.source.shown} needs {', '.join(sorted(unset))}; "
                "export them, or name a finished profile in SRTSLURM_CONFIG"
            )
        cluster = Cluster(recipe, profile, variables)
        self._output_dir = self._output_dir or cluster.output_dir or None
        return cluster

    def _environment(self, job: Job, intent: Planned, model: str) -> dict[str, str]:
        return job_environment(job, intent.facts, model, self.eval_limit)

    def _check(self, job: Job, recipe: Recipe, intent: Planned) -> None:
        setting = job.cell.row.settings.get("EVAL_LIMIT") if job.cell else None
        for limit in filter(None, (setting, recipe.workload.env.at("EVAL_LIMIT"))):
            check_eval_limit(limit.value, str(limit.place))
        file = recipe.variant.document.source.shown
        self.obstacles += [f"{file} {shortfall}" for shortfall in _shortfalls(job, recipe, intent)]
        if job.cell and not job.evals_only and "SYNTHETIC_ACCEPTANCE" in job.cell.row.settings:
            self.notes.append(
                f"{job.cell.row.entry.key} sets SYNTHETIC_ACCEPTANCE, which is passed on but not written into the "
                "recipe: unless the recipe imposes that acceptance itself, its results will not match published ones"
            )

    def _for_script(self, steps: Steps, intent: Planned, common: dict[str, Any]) -> JobPlan:
        job, recipe, cluster = steps.job, steps.recipe, steps.cluster
        facts = dict(intent.facts)
        if not (steps.has_pyxis and cluster.is_exclusive):
            facts.pop("allocated_gpus", None)
        if steps.image is None and facts.pop("image", None):
            self.notes.append("the local backend runs no containers: the recipe's programs must be installed here")
        if job.evals and not steps.runs_evals:
            self.obstacles.append(f"{job.name} is to run evals but has no `post_eval.command`; add one, or --no-evals")
        is_trtllm = steps.worker.engine_type == "trtllm"
        return JobPlan(
            planned=msgspec.structs.replace(intent, facts=facts),
            recipe=_as_yaml(recipe.values()),
            nodes=1,
            gpus=facts.get("allocated_gpus", recipe.topology.total_gpus) if cluster.has_gpus else 0,
            image=facts.get("image"),
            environment=self._environment(job, intent, steps.model),
            directives=cluster.directives() if steps.has_pyxis else [],
            steps=steps.text(),
            files={ENGINE_CONFIG: _as_yaml(plain(steps.worker.args))} if is_trtllm else {},
            **common,
        )

    def _for_srtctl(
        self, job: Job, cluster: Cluster, intent: Planned, workspace: Path, common: dict[str, Any]
    ) -> JobPlan:
        recipe = cluster.recipe
        values = recipe.values() | {"sbatch_directives": cluster.job_directives()}
        if recipe.is_fragment:
            for name, role in recipe.topology.roles.items():
                values["roles"][name] = {"workers": role.workers.value, "gpus": role.gpus.value} | values["roles"][name]
        text = _as_yaml(values)
        if "@fabric." in text:
            self.obstacles.append(f"{recipe.name} has `@fabric` values, which only InferenceX's launcher fills in")
        model = recipe.data.section("model").word("path").removeprefix("hf:")
        nodes = nodes_requested(recipe)
        return JobPlan(
            planned=intent,
            recipe=text,
            nodes=nodes,
            gpus=nodes * recipe.gpus_per_node.value if cluster.has_gpus else 0,
            image=intent.facts.get("image"),
            environment={"INFMAX_WORKSPACE": str(workspace), "RESULT_DIR": "/logs"}
            | self._environment(job, intent, model),
            files={PROFILE_FILE: _as_yaml(plain(cluster.profile))} if cluster.profile else {},
            **common,
        )


def _shortfalls(job: Job, recipe: Recipe, intent: Planned) -> Iterator[str]:
    if recipe.is_fragment and recipe.row is None:
        yield "is a fragment, which its master row completes; run it with --config-keys"
        return
    for key in (key for fact, key in _CURVE_LABELS.items() if fact not in intent.facts):
        yield f"lacks {key}, without which its results cannot be labelled"
    if "gpus" not in intent.facts:
        yield "does not settle its GPU count; state `resources.gpus_per_node`"
    if recipe.workload.type == "manual" and not job.evals_only:
        yield "has no benchmark, so it would only serve until its time is up"


def _without_recipe(job: Job) -> JobPlan:
    origin = str(job.cell.row.place) if job.cell else ""
    return JobPlan(planned=planned(job, is_direct=False), skip_reason=job.skip_reason, origin=origin)


def _origin(recipe: Recipe) -> str:
    variant = recipe.variant
    which = f":{variant.selector}" if variant.selector else f" ({variant.label})" if variant.label else ""
    return variant.document.source.shown + which


def _as_yaml(values: Any) -> str:
    return yaml.dump(values, Dumper=yaml.CSafeDumper, sort_keys=False, allow_unicode=True, width=2**16)


def same_point_groups(jobs: Sequence[JobPlan]) -> Iterator[list[JobPlan]]:
    """The groups of jobs whose results nothing but a concurrency tells apart."""
    groups = defaultdict(list)
    for job in (job for job in jobs if job.backend):
        facts = job.planned.facts
        groups[frozenset((key, facts[key]) for key in facts.keys() - {"image", "allocated_gpus"})].append(job)
    return (group for group in groups.values() if len(group) > 1)


def _indistinguishable(jobs: Sequence[JobPlan]) -> Iterator[str]:
    for group in same_point_groups(jobs):
        runs_at = Counter(load for job in group for load in set(job.planned.concurrencies))
        if shared := next((load for load, count in runs_at.items() if count > 1), None):
            alike = [job for job in group if shared in job.planned.concurrencies]
            others = f" and {len(alike) - 2:,} more" if len(alike) > 2 else ""
            yield (
                f"{alike[0].name}, {alike[1].name}{others} have the same labels, topology and lengths, so their points "
                "count as repeats of one another; to compare them, give each a run of its own"
            )
