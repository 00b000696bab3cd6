"""What the GitHub Action runs. Its inputs arrive in variables and become arguments, so no shell ever reads them."""

import base64
import json
import os
import secrets
import shlex
import sys
from collections.abc import Callable
from dataclasses import dataclass, fields
from pathlib import Path

import click

from sweepscope.archive.store import Archive, checked_run_id
from sweepscope.commands import main
from sweepscope.remote.github import GitHub
from sweepscope.remote.pull_requests import merged_by
from sweepscope.review.audit.run_rules import same_commit
from sweepscope.support.errors import InputError
from sweepscope.support.git import Git
from sweepscope.support.json_rows import Row, section
from sweepscope.support.terminal import notice

_PUSH_TRIES = 5
_AUTHOR = ("-c", "user.name=github-actions[bot]", "-c", "user.email=github-actions[bot]@users.noreply.github.com")


@dataclass(frozen=True)
class Inputs:
    command: str
    paths: str
    run: str
    archive: str
    site_url: str
    args: str
    push: str

    @property
    def path_list(self) -> list[str]:
        return [line.strip() for line in self.paths.splitlines() if line.strip()]

    @property
    def run_id(self) -> str:
        triggering = section(_event(), "workflow_run").get("id")
        return checked_run_id(self.run or str(triggering or os.environ.get("GITHUB_RUN_ID", "")))

    def call(self, *words: str, operands: list[str]) -> int:
        """Runs a verb. Operands follow `--`, so that none can pass for an option."""
        try:
            extra = shlex.split(self.args)
        except ValueError as error:
            raise InputError(f"the input args cannot be split into words: {error}") from None
        try:
            return int(main([*words, *extra, "--", *operands], "sweepscope", standalone_mode=False) or 0)
        except click.ClickException as error:
            raise InputError(error.format_message()) from None


def _check(inputs: Inputs) -> int:
    return inputs.call("check", "--format", "github", operands=inputs.path_list or ["."])


def _archive(inputs: Inputs) -> int:
    run_id, where = inputs.run_id, f"--archive={inputs.archive}"
    if inputs.path_list:
        pull = section(_event(), "pull_request")
        known = {
            "--commit": section(pull, "head").get("sha") or os.environ.get("GITHUB_SHA"),
            "--pr": pull.get("number"),
        }
        provenance = [f"{flag}={value}" for flag, value in known.items() if value]
        code = inputs.call("import", where, f"--run={run_id}", "--new-attempt", *provenance, operands=inputs.path_list)
    else:
        code = inputs.call("fetch", "github", where, operands=[run_id])
    # A sweep without results is archived all the same, so that its comment can say why.
    return _saved(inputs, run_id, f"Archive run {run_id}") if code < 2 else code


def _site(inputs: Inputs) -> int:
    return inputs.call("site", f"--archive={inputs.archive}", operands=inputs.path_list or ["_site"])


def _comment(inputs: Inputs) -> int:
    site = [f"--site-url={inputs.site_url}"] if inputs.site_url else []
    return inputs.call("comment", "--post", f"--archive={inputs.archive}", *site, operands=[inputs.run_id])


def _promote(inputs: Inputs) -> int:
    run_id, checks = (checked_run_id(inputs.run), []) if inputs.run else _merged_run(Archive(inputs.archive))
    if run_id is None:
        return 0
    code = inputs.call("promote", f"--archive={inputs.archive}", *checks, operands=[run_id])
    return code or _saved(inputs, run_id, f"Promote run {run_id}")


def _merged_run(archive: Archive) -> tuple[str | None, list[str]]:
    """The newest run of the pull request that this push merged, and the option that ties it to that head."""
    with GitHub(notify=notice) as github:
        pull = merged_by(github, os.environ.get("GITHUB_SHA", ""))
    if pull is None or pull.head is None:
        notice("This push merged no pull request, so there is nothing to promote.")
        return None, []
    measured = [
        attempt
        for run_id in archive.run_ids()
        for attempt in archive.attempts(run_id)
        if attempt.pull_request == pull.number
        and (attempt.repository or github.repository).lower() == github.repository.lower()
        and (attempt.summary.points or attempt.summary.evals)
    ]
    if not measured:
        notice(f"Pull request {pull.number} has no run with results, so there is nothing to promote.")
        return None, []
    of_head = [attempt for attempt in measured if attempt.commit and same_commit(attempt.commit, pull.head)]
    # Without a run of the head, `promote` refuses the newest one and says why.
    newest = max(of_head or measured, key=lambda attempt: (attempt.archived_at, len(attempt.run), attempt.run))
    return newest.run, [f"--commit={pull.head}"]


def _saved(inputs: Inputs, run_id: str, message: str) -> int:
    if output := os.environ.get("GITHUB_OUTPUT"):
        with Path(output).open("a") as file:
            file.write(f"run={run_id}\n")
    if inputs.push.lower() != "true":
        return 0
    git = Git(Path(inputs.archive), _git_environment())
    git.run("add", "--", ".")
    if not git.text("diff", "--cached", "--name-only", "--", "."):
        return 0
    git.run(*_AUTHOR, "commit", "--quiet", "--message", message, "--", ".")
    for _ in range(_PUSH_TRIES):
        if git.ask("push", "--quiet", "origin", "HEAD") is not None:
            return 0
        # Another sweep was first. Runs are folders of their own and the ledger merges line by line.
        git.run(*_AUTHOR, "pull", "--quiet", "--rebase", "--autostash")
    git.run("push", "--quiet", "origin", "HEAD")
    return 0


def _git_environment() -> dict[str, str]:
    """Hands the token over in the environment, where no file or process list keeps it."""
    header = f"http.{os.environ.get('GITHUB_SERVER_URL', 'https://github.com')}/.extraheader"
    credential = base64.b64encode(f"x-access-token:{os.environ.get('GH_TOKEN', '')}".encode()).decode()
    # The empty value drops a header that the checkout left.
    settings = {"GIT_CONFIG_COUNT": "2", "GIT_CONFIG_KEY_0": header, "GIT_CONFIG_VALUE_0": ""}
    return settings | {"GIT_CONFIG_KEY_1": header, "GIT_CONFIG_VALUE_1": f"AUTHORIZATION: basic {credential}"}


def _event() -> Row:
    path = os.environ.get("GITHUB_EVENT_PATH")
    return dict(json.loads(Path(path).read_bytes())) if path else {}


COMMANDS: dict[str, Callable[[Inputs], int]] = {
    "check": _check,
    "archive": _archive,
    "site": _site,
    "comment": _comment,
    "promote": _promote,
}


def run() -> int:
    inputs = Inputs(
        **{field.name: os.environ.get(f"INPUT_{field.name.upper()}", "").strip() for field in fields(Inputs)}
    )
    # Names from a fork's artifacts are printed, and a line that starts with :: would be a command to the runner.
    resume = None if inputs.command == "check" else secrets.token_hex(16)
    if resume:
        click.echo(f"::stop-commands::{resume}")
    try:
        if inputs.command not in COMMANDS:
            raise InputError(f"the input command must be one of {', '.join(COMMANDS)}")
        return COMMANDS[inputs.command](inputs)
    except (InputError, OSError) as error:
        notice(f"error: {error}")
        return 2
    finally:
        if resume:
            click.echo(f"::{resume}::")


if __name__ == "__main__":
    sys.exit(run())
