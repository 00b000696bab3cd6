"""Fetches a GitHub Actions workflow run into the archive."""

import json
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date as Date
from datetime import timedelta

from sweepscope.archive.store import Archive, checked_run_id
from sweepscope.ingest.importing import Submission, archive_all
from sweepscope.ingest.reading import Hints, ParsedResults, read_results
from sweepscope.ingest.sources import DamagedFileError, Source
from sweepscope.records.provenance import LeftOut, Provenance
from sweepscope.remote import artifacts
from sweepscope.remote.artifacts import Artifact
from sweepscope.remote.fetched import Fetched
from sweepscope.remote.github import API_URL, SET_A_TOKEN, GitHub, api_address
from sweepscope.remote.pull_requests import pull_request_of_run
from sweepscope.remote.service import Notify, RateLimitError, RemoteError
from sweepscope.support.dates import now
from sweepscope.support.errors import InputError
from sweepscope.support.json_rows import Row, day, record, text, web_link
from sweepscope.support.secrets import scrub_json

_RUN_NUMBER = r"[1-9][0-9]{0,17}"
_RUN_LINK = re.compile(
    rf"https?://(?P<host>[^/]+)/(?P<repository>[^/]+/[^/]+)/actions/runs/(?P<id>{_RUN_NUMBER})([/?#].*)?"
)
_USUAL_RETENTION = timedelta(days=90)
_NAMED = 5


def fetch_workflow_run(
    archive: Archive,
    workflow_run: str,
    *,
    repository: str | None = None,
    api_url: str | None = None,
    run_id: str | None = None,
    patterns: Sequence[str] = (),
    hints: Hints | None = None,
    partial: bool = False,
    notify: Notify | None = None,
) -> Fetched:
    """Archives the run under its number, or `run_id`. A re-run adds an attempt; an error changes nothing.

    A run that ended without results is archived too, with the reason as its outcome. `patterns` name the artifacts,
    and `partial` takes a run that is still going. Raises InputError.
    """
    if not re.fullmatch(_RUN_NUMBER, workflow_run):
        raise InputError(f"{workflow_run[:60]!r} is not the number of a workflow run")
    run_id = checked_run_id(run_id or workflow_run)
    with GitHub(repository, api_url, notify) as github:
        _refuse_other_repository(archive, run_id, github.repository)
        try:
            submission = _submission(github, int(workflow_run), run_id, patterns, hints, partial)
            if submission.parsed.is_empty and archive.has(run_id) and archive.run(run_id).points:
                raise RemoteError(f"workflow run {workflow_run} no longer offers results; they may have expired", 410)
        except RateLimitError as error:
            raise RateLimitError(f"{error}{'' if github.has_token else f', or {SET_A_TOKEN}'}") from None
        except RemoteError as error:
            cause = github.explained(error, "actions: read")
            kept = f". Run {run_id} stays in the archive as it was" if archive.has(run_id) else ""
            raise RemoteError(f"{cause}{kept}", error.status) from None
    return Fetched(archive_all(archive, [submission]), submission.parsed.left_out)


def split_link(reference: str, api_url: str | None) -> tuple[str, str | None]:
    """The run number and repository in a run's web address. Anything else is taken for a number."""
    if not (link := _RUN_LINK.fullmatch(reference.strip())):
        return reference.strip(), None
    # The token goes to the API that the user has named, never to wherever a pasted link points.
    if api_address(api_url) == API_URL and link["host"].lower() not in ("github.com", "www.github.com"):
        raise InputError("that run is not on github.com; give its server's API with --api-url https://HOST/api/v3")
    return link["id"], link["repository"]


def _refuse_other_repository(archive: Archive, run_id: str, repository: str) -> None:
    for attempt in archive.attempts(run_id) if archive.has(run_id) else ():
        if attempt.repository and attempt.repository.lower() != repository.lower():
            raise InputError(f"run {run_id} in the archive is of {attempt.repository}; give this one an id with --run")


def _submission(
    github: GitHub, number: int, run_id: str, patterns: Sequence[str], hints: Hints | None, partial: bool
) -> Submission:
    run = _described(github, number)
    # A workflow's last job may fetch the run that it is part of.
    is_unfinished = run.get("status") != "completed" and os.environ.get("GITHUB_RUN_ID") != str(number)
    if is_unfinished and not partial:
        raise RemoteError(f"workflow run {number} is still in progress; wait for it, or give --partial")
    present = artifacts.listed(github, number)
    chosen = artifacts.with_results(present, patterns)
    _refuse_expired(run, number, present, chosen)
    extras = [one for one in artifacts.named(present, artifacts.RUN_STATS) if not one.is_expired and one not in chosen]
    found = read_results(artifacts.download(github, [one for one in chosen if not one.is_expired] + extras), hints)
    found.left_out += [LeftOut(one.name, "the artifact has expired", lost=True) for one in chosen if one.is_expired]
    if is_unfinished:
        found.left_out.append(LeftOut("the rest of the run", "it was still in progress when fetched", lost=True))
    outcome = [_ending(github, run, number), _why_empty(found, present, chosen, patterns)]
    if not found.points and not found.evals:
        found.job_counts.clear()  # they would pass for results
    changelogs = [one for one in artifacts.named(present, artifacts.CHANGELOG) if not one.is_expired]
    stated = {
        "title": text(run, "display_title") or text(run, "name"),
        "commit": text(run, "head_sha"),
        "branch": text(run, "head_branch"),
        "repository": github.repository,
        "pull_request": pull_request_of_run(github, run),
        "url": web_link(run, "html_url"),
        "outcome": "; ".join(filter(None, outcome)) or None,
        "append_only": any(map(_is_append_only, artifacts.download(github, changelogs))),
    }
    return Submission(found, run_id, Provenance(**scrub_json(stated)), _date(run), new_attempt=True)


def _described(github: GitHub, number: int) -> Row:
    try:
        return github.get(f"{github.root}/actions/runs/{number}", dict)
    except RemoteError as error:
        if error.status != 404:
            raise
        private = "the token cannot read it" if github.has_token else f"it is private ({SET_A_TOKEN})"
        raise RemoteError(
            f"workflow run {number} was not found in {github.repository}: the number or the repository is wrong, "
            f"{private}, or the run has expired and GitHub has deleted it"
        ) from None


def _date(run: Row) -> Date | None:
    with suppress(ValueError):
        return day(run, "run_started_at", "created_at")
    return None


def _refuse_expired(run: Row, number: int, present: Sequence[Artifact], chosen: Sequence[Artifact]) -> None:
    if chosen and all(artifact.is_expired for artifact in chosen):
        raise RemoteError(f"the artifacts of workflow run {number} have expired, and GitHub keeps no copy", 410)
    # Expired artifacts can also vanish from the list.
    if not present and (date := _date(run)) and now().date() - date >= _USUAL_RETENTION:
        raise RemoteError(f"workflow run {number} of {date} lists no artifacts; they have probably expired", 410)


def _ending(github: GitHub, run: Row, number: int) -> str:
    if run.get("status") != "completed":
        return "fetched while the workflow run was in progress"
    conclusion = text(run, "conclusion") or "unknown"
    failed: list[str] = []
    if conclusion != "success":
        with suppress(RemoteError):  # only the explanation suffers
            jobs = github.items(f"{github.root}/actions/runs/{number}/jobs", "jobs")
            failed = [text(job, "name") or "?" for job in jobs if job.get("conclusion") in ("failure", "timed_out")]
    return f"the workflow run's conclusion is {conclusion.replace('_', ' ')}" + (
        f" (failed jobs: {_some(failed)})" if failed else ""
    )


def _why_empty(
    found: ParsedResults, present: Sequence[Artifact], chosen: Sequence[Artifact], patterns: Sequence[str]
) -> str | None:
    if found.points or found.evals:
        return None
    if chosen:
        return f"its artifacts hold no result ({_some([f'{item.source}: {item.reason}' for item in found.left_out])})"
    if not present:
        return "it uploaded no artifacts, or they have expired"
    wanted = ", ".join(patterns or [name for pair in artifacts.LISTS_AND_PARTS for name in pair])
    return f"none of its artifacts ({_some([artifact.name for artifact in present])}) is named {wanted}"


def _some(names: Sequence[str]) -> str:
    more = f" and {len(names) - _NAMED:,} more" if len(names) > _NAMED else ""
    return ", ".join(name[:200] for name in names[:_NAMED]) + more


def _is_append_only(changelog: Source) -> bool:
    """Without readable metadata a run replaces its curves, and `promote` then names what that would lose."""
    with suppress(DamagedFileError, ValueError, RecursionError):
        entries = record(json.loads(changelog.read())).get("entries")
        if entries and isinstance(entries, list):
            return all(isinstance(entry, dict) and entry.get("append-only") is True for entry in entries)
    return False
