"""The verbs `run`, `status`, `resume` and `cancel`."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from launcher import lifecycle, reports
from launcher.backends import slurm_commands
from launcher.plan.model import Plan
from launcher.plan.planning import Planner
from launcher.state.journal import Journal, launched_runs
from launcher.state.watching import GaveUpError
from sweepscope.archive.store import Archive
from sweepscope.commands.matrix_options import (
    WordListVerb,
    eval_mode,
    exp_names_option,
    file_options,
    row_options,
    words,
)
from sweepscope.commands.options import archive_option, format_option
from sweepscope.jobs.matrix.expansion import RowFilter
from sweepscope.jobs.selection import Request, Selection
from sweepscope.records.provenance import Provenance
from sweepscope.support.errors import InputError
from sweepscope.support.secrets import scrub_text
from sweepscope.support.terminal import notice, print_json, verb
from validators.finding import Severity
from validators.gates import preflight
from validators.output.text import render

_JOBS_IN_FLIGHT = 50
_PROGRAMS = {"local": ("bash",), "slurm": ("sbatch", "squeue"), "srtctl": ("srtctl", "sbatch", "squeue")}

_max_jobs = click.option(
    "--max-jobs",
    type=click.IntRange(min=1),
    metavar="N",
    help=f"The most jobs queued or running at once.  [default: {_JOBS_IN_FLIGHT}; locally 1]",
)
_detach = click.option("--detach", is_flag=True, help="Submit, and leave the watching to a background process.")
_site_url = click.option("--site-url", metavar="URL", help="Link to the run on this site, not in the local app.")


@verb(
    "run",
    "sweepscope run recipes/sglang/overrides.yaml:base --dry-run\nsweepscope run --config-keys 'dsr1-fp8-*'",
    WordListVerb,
)
@click.argument("specs", metavar="[RECIPE[:SELECTOR]]...", nargs=-1)
@words("--config-keys", "KEY", "Entries of the master configs; * and ? are wildcards.")
@click.option("--since", metavar="REF", help="What the changelog entries added since this git revision ask for.")
@file_options
@words("--conc", "N", "Only these concurrencies.", type=click.IntRange(min=1))
@exp_names_option
@row_options
@click.option("--eval-limit", envvar="EVAL_LIMIT", default="", metavar="N", help="Evaluate only N documents.")
@click.option("--backend", type=click.Choice(["auto", *_PROGRAMS]), default="auto", show_default=True)
@click.option("--run", "run_id", metavar="ID", help="The run's id.  [default: from the time]")
@click.option("--title", help="A few words on what the run is.")
@click.option("--pr", "pull_request", type=click.IntRange(1, 10**9), metavar="NUMBER", help="Its pull request.")
@click.option("--dry-run", is_flag=True, help="Print the jobs, their scripts and their cost, and submit nothing.")
@click.option("--force", is_flag=True, help="Run even if the check finds errors.")
@_max_jobs
@click.option(
    "--client-timeout",
    type=click.IntRange(1, 10**7),
    default=1800,
    show_default=True,
    metavar="SECONDS",
    help="End a job once neither its client nor its server has written anything for this long.",
)
@click.option(
    "--work-dir",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help=f"For scripts and raw output; the nodes must see it.  [default: {lifecycle.WORK_FOLDER}]",
)
@_detach
@_site_url
@archive_option
def run(archive: Archive, run_id: str | None, backend: str, **options: Any) -> None:
    """Check recipes, run them, archive the results and give the verdict."""
    journal = Journal(archive, run_id or lifecycle.new_run_id())
    selection = Selection(_request(options))
    is_refused = _check(selection, options["force"], options["dry_run"])
    planner = Planner(selection, _chosen(backend), backend != "auto", options["eval_limit"], options["client_timeout"])
    plan = planner.plan()
    for note in planner.notes:
        notice(f"note: {note}")
    _require_jobs(plan)
    obstacles = [*planner.obstacles, *_missing_programs(plan)]
    if options["dry_run"]:
        for block in reports.dry_run(plan, journal.run_id):
            click.echo(block)
        for obstacle in obstacles:
            notice(f"warning: a real run would be refused: {obstacle}")
        raise click.exceptions.Exit(1 if is_refused else 0)
    if obstacles:
        raise InputError("\n".join(obstacles))
    for line in (*(f"warning: {row}" for row in reports.rows_without_recipes(plan)), reports.plan_summary(plan)):
        notice(line)
    given = Provenance(title=options["title"] and scrub_text(options["title"]), pull_request=options["pull_request"])
    max_jobs = options["max_jobs"] or (1 if planner.backend == "local" else _JOBS_IN_FLIGHT)
    lifecycle.begin(journal, plan, given, max_jobs, options["work_dir"])
    _carry_on(journal, options["detach"], options["site_url"])


@verb("resume", "sweepscope resume nightly-0412\nsweepscope resume nightly-0412 --retry-failed")
@click.argument("run_id", metavar="ID")
@click.option("--retry-failed", is_flag=True, help="Run the jobs that failed again, as a new attempt.")
@_max_jobs
@_detach
@_site_url
@archive_option
def resume(
    run_id: str, retry_failed: bool, max_jobs: int | None, detach: bool, site_url: str | None, archive: Archive
) -> None:
    """Go on with a run from where it stands. No job is submitted twice."""
    if max_jobs and not retry_failed:
        raise click.UsageError("an attempt keeps its limit, so --max-jobs goes with --retry-failed")
    journal = Journal.existing(archive, run_id)
    if retry_failed and not lifecycle.retry(journal, max_jobs):
        notice(f"Run {run_id} has no failed job to run again.")
    _carry_on(journal, detach and not journal.launch.archived, site_url)


@verb("cancel", "sweepscope cancel nightly-0412")
@click.argument("run_id", metavar="ID")
@archive_option
def cancel(run_id: str, archive: Archive) -> None:
    """Cancel a run's jobs, and archive what they have finished."""
    journal = Journal.existing(archive, run_id)
    if journal.launch.archived:
        click.echo(f"Run {run_id} has already ended; nothing was cancelled.")
        return
    with _interruptible(journal):
        lifecycle.cancel(journal)
        lifecycle.see_through(journal)
    click.echo(f"Cancelled run {run_id}. Its logs and finished points are archived.")


@verb("status", "sweepscope status\nsweepscope status nightly-0412 --format json")
@click.argument("run_id", metavar="[ID]", required=False)
@format_option("text", "json")
@archive_option
def status(run_id: str | None, output_format: str, archive: Archive) -> None:
    """Show the runs that were launched, or the jobs of one."""
    every = (Journal(archive, one) for one in launched_runs(archive))
    journals = [Journal.existing(archive, run_id)] if run_id else [journal for journal in every if journal.launches]
    records = sorted(map(reports.run_record, journals), key=lambda record: record["began"])
    if output_format == "json":
        print_json(records)
    elif records:
        click.echo(reports.runs_table(records) + (f"\n\n{reports.jobs_table(records[0])}" if run_id else ""))
    else:
        notice(f"No run has been launched into {archive.root}.")
    for record in (record for record in records if record["state"] == "unwatched"):
        notice(f"Nothing watches {record['run']}: {reports.command_line(Journal(archive, record['run']), 'resume')}")


def _request(options: dict[str, Any]) -> Request:
    if not (options["specs"] or options["config_keys"] or options["since"]):
        raise click.UsageError("name a recipe, or give --config-keys or --since")
    return Request(
        **{key: options[key] for key in ("specs", "config_keys", "config_files", "runner_config", "since")},
        rows=RowFilter(**{key: options[key] for key in ("scenario_type", "seq_lens", "conc", "exp_names")}),
        smoke=options["smoke"],
        evals=eval_mode(options["no_evals"], options["evals_only"], options["all_evals"], options["smoke"]),
    )


def _check(selection: Selection, force: bool, is_dry_run: bool) -> bool:
    """Shows the findings, and exits on an error. A dry run goes on with the sound entries, and True is returned."""
    report = preflight(selection.recipes, selection.entries, selection.workspace)
    if report.findings:
        click.echo(f"{render(report)}\n", err=True)
    if force or not report.reaches(Severity.ERROR):
        return False
    notice("Nothing was submitted. Correct the errors, or give --force to run in spite of them.")
    for entry in selection.entries if is_dry_run else ():
        recipes = [recipe for recipe in selection.recipes if recipe.row and recipe.row.entry is entry]
        if preflight(recipes, [entry], selection.workspace).reaches(Severity.ERROR):
            selection.refuse(entry, "the check finds errors in its entry")
    if not is_dry_run or not selection.recipes or preflight(selection.recipes, []).reaches(Severity.ERROR):
        raise click.exceptions.Exit(1)
    return True


def _chosen(backend: str) -> str:
    if backend != "auto":
        return backend
    return "slurm" if shutil.which("sbatch") and slurm_commands.version() else "local"


def _require_jobs(plan: Plan) -> None:
    if not any(job.backend for job in plan.jobs):
        rows = list(reports.rows_without_recipes(plan))
        raise InputError("\n".join(["there is no job to run" + (":" if rows else " with these filters"), *rows]))


def _missing_programs(plan: Plan) -> Iterator[str]:
    needed = {job.backend: job for job in reversed(plan.jobs) if job.backend}
    for backend, job in needed.items():
        if missing := [program for program in _PROGRAMS[backend] if not shutil.which(program)]:
            yield f"{job.name} needs the {backend} backend, but {missing[0]} is not on the PATH"
        elif backend != "local" and not slurm_commands.version():
            yield f"{job.name} needs the {backend} backend, but Slurm has no cluster configured here"


def _carry_on(journal: Journal, detach: bool, site_url: str | None) -> None:
    with _interruptible(journal):
        if detach:
            log = lifecycle.detach(journal)
            notice(f"It is watched in the background, which logs to {log}")
            notice(f"To look: {reports.command_line(journal, 'status')}\n{_ways_on(journal)}")
            click.echo(journal.run_id)
            return
        lifecycle.see_through(journal)
    if not reports.show_ending(journal, site_url):
        raise click.exceptions.Exit(1)


@contextmanager
def _interruptible(journal: Journal) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        notice(f"\nInterrupted. The jobs that were submitted go on.\n{_ways_on(journal)}")
        raise click.exceptions.Exit(130) from None
    except GaveUpError as error:
        notice(f"error: Slurm does not answer ({error}). Nothing is lost.\n{_ways_on(journal)}")
        raise click.exceptions.Exit(1) from None


def _ways_on(journal: Journal) -> str:
    return f"To go on: {reports.command_line(journal, 'resume')}\nTo stop: {reports.command_line(journal, 'cancel')}"
