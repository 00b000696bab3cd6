"""What the launcher prints: a plan, the state of runs, and the end of one."""

import shlex
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
import msgspec

from launcher.backends import backends
from launcher.backends.base import UnreachableError, script_of
from launcher.backends.srtctl import apply_command
from launcher.collect.redaction import Privacy
from launcher.plan.model import JobPlan, Plan, slug
from launcher.script.environment import for_runner
from launcher.state.folder import RECIPE
from launcher.state.journal import Journal, SubmittedJob
from launcher.state.progress import details
from launcher.state.watching import watching_backend
from sweepscope.archive.reviews import review_runs
from sweepscope.ingest.importing import Receipt
from sweepscope.publish.text.import_summary import receipt_line
from sweepscope.publish.text.links import review_link
from sweepscope.publish.text.review_text import review_text
from sweepscope.support.terminal import aligned, notice, plural, printable

_FAILURES_SHOWN = 10


def plan_summary(plan: Plan) -> str:
    jobs = [job for job in plan.jobs if job.backend]
    hours = [_gpu_hours(job) for job in jobs]
    most = "no limit on GPU hours" if None in hours else f"at most {_number(sum(filter(None, hours)))} GPU hours"
    left = f"; {plural(len(plan.jobs) - len(jobs), 'row')} cannot run" if len(jobs) < len(plan.jobs) else ""
    used = " and ".join(dict.fromkeys(str(job.backend) for job in jobs))
    size = f"{plural(len(jobs), 'job')} on {plural(sum(job.nodes for job in jobs), 'node')} in all"
    return f"Backend {used}: {size}, {most}{left}"


def rows_without_recipes(plan: Plan) -> Iterator[str]:
    return (f"{job.name} cannot run: {job.skip_reason} ({job.origin})" for job in plan.jobs if not job.backend)


def dry_run(plan: Plan, run_id: str) -> Iterator[str]:
    runnable = [(number, job) for number, job in enumerate(plan.jobs) if job.backend]
    for number, job in runnable:
        text = Privacy(plan, job).without_secrets(_submission(job, number, run_id))
        yield printable(f"==> {job.name} ({job.backend}, {job.origin})\n{text.rstrip()}\n")
    headings = [
        "Job",
        "Backend",
        "Nodes",
        "GPUs",
        "Minutes",
        "GPU hours",
        "Workers x GPUs",
        "Acceptance",
        "Concurrencies",
    ]
    yield aligned(headings, (_plan_row(job) for _, job in runnable), right=range(2, 6))
    yield from map(printable, rows_without_recipes(plan))
    yield f"\n{plan_summary(plan)}. Nothing was submitted."


def _submission(job: JobPlan, number: int, run_id: str) -> str:
    tag = f"TOKEN.{number + 1}"
    if job.backend != "srtctl":
        return script_of(job, f"{run_id}.{tag}", tag)
    variables = for_runner(job.environment, f"{run_id}.{tag}", tag)
    lines = [f"export {name}={shlex.quote(value)}" for name, value in variables.items()]
    lines.append(shlex.join(apply_command(Path(slug(number, job.name)), job)))
    return "\n".join([*lines, *(f"# {name}:\n{text}" for name, text in {**job.files, RECIPE: job.recipe}.items())])


def _plan_row(job: JobPlan) -> list[str]:
    hours, planned = _gpu_hours(job), job.planned
    limits = [str(job.seconds // 60) if job.seconds else "unlimited", "unlimited" if hours is None else _number(hours)]
    loads = " ".join([*map(str, planned.concurrencies), "evals" if planned.evals else ""]).strip() or "not stated"
    acceptance = f"{job.acceptance_length:g}" if job.acceptance_length else "-"
    return [job.name, str(job.backend), str(job.nodes), str(job.gpus), *limits, job.workers, acceptance, loads]


def _gpu_hours(job: JobPlan) -> float | None:
    return None if job.gpus and job.seconds is None else job.gpus * (job.seconds or 0) / 3600


def _number(value: float) -> str:
    return f"{value:,.2f}".rstrip("0").rstrip(".")


def show_ending(journal: Journal, site_url: str | None) -> bool:
    """Prints the failed jobs, the verdict and the link. True if every job succeeded and the audit is clean."""
    archive, run_id = journal.archive, journal.run_id
    archived = next(launch.archived for launch in reversed(journal.launches) if launch.archived)
    (attempt,) = archive.attempts(run_id, [archived.attempt])
    names = {submitted.name for number, submitted in journal.launch.submissions.items() if number in archived.failed}
    failed = [job for job in attempt.jobs if job.name in names]
    for job in failed[:_FAILURES_SHOWN]:
        notice(f"\n{job.name}{f' (job {job.id})' if job.id else ''} {job.message}")
    if failed:
        folder = archive.folder(run_id, attempt.attempt)
        notice(f"\nThe logs of {plural(len(failed), 'failed job')} are in {folder / 'originals'}")
        if any(job.backend for job in failed):
            notice(f"To run the failed jobs again: {command_line(journal, 'resume')} --retry-failed\n")
    worth_a_word = msgspec.structs.replace(attempt, left_out=tuple(item for item in attempt.left_out if item.lost))
    review = review_runs(archive, [run_id])
    click.echo(f"{receipt_line(Receipt(worth_a_word, True, None))}; {attempt.outcome}\n")
    click.echo(f"{review_text(review)}\n\n{review_link(review, site_url)}")
    return not failed and not review.audit_errors


def command_line(journal: Journal, verb: str) -> str:
    return shlex.join(["sweepscope", verb, journal.run_id, "--archive", str(journal.archive.root)])


def run_record(journal: Journal) -> dict[str, Any]:
    launch = journal.launch
    submissions = list(launch.submissions.values())
    if launch.archived:
        state = "cancelled" if launch.is_cancelled else "failed" if launch.archived.failed else "succeeded"
    else:
        with journal.watch() as is_unwatched:
            state = "unwatched" if is_unwatched else "running"
        submissions = _as_they_are_now(submissions) if is_unwatched else submissions
    failed = launch.archived.failed if launch.archived else []
    jobs = [_job_record(submitted, submitted.number in failed) for submitted in submissions]
    begun = launch.begun
    return {
        "run": journal.run_id,
        "attempt": begun.attempt,
        "began": begun.at.isoformat(),
        "state": state,
        "jobs": jobs,
    }


def _as_they_are_now(submissions: list[SubmittedJob]) -> list[SubmittedJob]:
    """With nobody watching, the journal is behind. It is left so, since only the watcher may write states."""
    in_flight = [submitted for submitted in submissions if submitted.is_in_flight]
    try:
        seen = watching_backend(in_flight, backends()).survey(in_flight) if in_flight else {}
    except UnreachableError as error:
        notice(f"warning: Slurm does not answer ({error}), so these states may be old")
        return submissions
    current = []
    for submitted in submissions:
        stated = seen[submitted]._asdict() if submitted in seen else {}
        changes = {key: value for key, value in stated.items() if key != "is_doomed" and (value or key == "reason")}
        current.append(replace(submitted, status=msgspec.structs.replace(submitted.status, **changes)))
    return current


def _job_record(submitted: SubmittedJob, has_failed: bool) -> dict[str, Any]:
    status = submitted.status
    detail = "its results fail the audit" if has_failed and status.state == "COMPLETED" else details(submitted)
    record = {"name": submitted.name, "backend": submitted.backend, "id": status.id, "state": status.state}
    return record | {"exit_code": status.exit_code, "nodes": status.nodes, "detail": detail or None}


def runs_table(records: list[dict[str, Any]]) -> str:
    def jobs(record: dict[str, Any]) -> str:
        counts = Counter(job["state"] for job in record["jobs"])
        return ", ".join(f"{count:,} {state}" for state, count in counts.items())

    rows = ([one["run"], str(one["attempt"]), one["began"], one["state"], jobs(one)] for one in records)
    return aligned(["Run", "Attempt", "Began", "State", "Jobs"], rows, right=[1])


def jobs_table(record: dict[str, Any]) -> str:
    keys = ("name", "backend", "id", "state", "exit_code", "detail")
    rows = ([job[key] or "" for key in keys] for job in record["jobs"])
    return aligned(["Job", "Backend", "Id", "State", "Exit", "Detail"], rows)
