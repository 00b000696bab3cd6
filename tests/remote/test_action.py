"""The Action's own step, run as the runner would, and the linters on the workflows."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest
import yaml

from sweepscope.archive.store import Archive
from tests.rows import sweep, write_json
from tests.stand_in import ACTIONS_TOKEN, HEAD
from tests.support import ROOT, require_program

ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
MERGE = "c" * 40


def git(folder, *words):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    return subprocess.run(["git", *identity, *words], cwd=folder, check=True, capture_output=True, text=True).stdout


@pytest.fixture
def action(tmp_path):
    workspace, python = tmp_path / "workspace", tmp_path / "temp/sweepscope/bin/python"
    workspace.mkdir()
    python.parent.mkdir(parents=True)
    python.write_text(f'#!/bin/sh\nexec "{sys.executable}" "$@"\n')
    python.chmod(0o755)

    def run(command, code=0, event=None, **given):
        inputs = {name: spec.get("default") for name, spec in ACTION["inputs"].items()}
        inputs |= {"command": command, "token": ACTIONS_TOKEN} | {key.replace("_", "-"): given[key] for key in given}
        step = ACTION["runs"]["steps"][-1]
        env = {name: inputs[re.search(r"inputs\.(\S+)", value)[1]] for name, value in step["env"].items()}
        env |= {"RUNNER_TEMP": str(tmp_path / "temp"), "GITHUB_OUTPUT": str(tmp_path / "output"), "GITHUB_SHA": MERGE}
        env |= {"GITHUB_EVENT_PATH": str(write_json(tmp_path / "event.json", event or {})), "GITHUB_RUN_ID": "55"}
        (tmp_path / "output").write_text("")
        done = subprocess.run(
            ["bash", "-eo", "pipefail", "-c", step["run"]],
            cwd=workspace,
            env=os.environ | env,
            capture_output=True,
            text=True,
        )
        assert done.returncode == code, done.stdout
        assert ACTIONS_TOKEN not in done.stdout
        return done.stdout

    run.workspace, run.output = workspace, tmp_path / "output"
    return run


def test_check_annotates_and_runs_nothing_from_the_pull_request(action):
    (action.workspace / "click.py").write_text("raise SystemExit(99)")
    (action.workspace / "a $(touch x).yaml").write_text("name: x\nmodel: {path: m, precision: fp8}\nresources: [\n")
    assert "::error file=a $(touch x).yaml" in action("check", code=1, paths="a $(touch x).yaml\n")
    assert not (action.workspace / "x").exists()


def test_a_sweep_is_archived_pushed_commented_on_and_promoted_on_merge(server, action, tmp_path):
    origin, folder, rival = tmp_path / "origin.git", action.workspace / "data", tmp_path / "rival"
    git(tmp_path, "init", "--bare", origin)
    git(tmp_path, "clone", origin, rival)
    git(rival, "commit", "--allow-empty", "-m", "Start")
    git(rival, "push", "origin", "HEAD")
    git(tmp_path, "clone", origin, folder)
    git(rival, "commit", "--allow-empty", "-m", "Another sweep")
    git(rival, "push", "origin", "HEAD")
    pull = server.add_pull(12)
    server.add_run(7, pull_requests=[pull]).upload("results_bmk", {"agg_bmk.json": sweep()})

    event = {"workflow_run": {"id": 7}}
    log = action("archive", event=event, push="true").splitlines()
    assert log[-1] == f"::{log[0].removeprefix('::stop-commands::')}::"
    action("comment", event=event, site_url="https://acme.example")
    assert "https://acme.example/inference/index.html?unofficialRun=7" in server.comments[0]["body"]
    assert "nothing to promote" in action("promote", push="true")

    server.add_pull(12, head="9" * 40, merged_at="2026-01-01T00:00:00Z", merge_commit_sha=MERGE)
    assert "was not promoted" in action("promote", code=1, push="true")
    server.pulls[12]["head"]["sha"] = HEAD
    action("promote", push="true")
    assert action.output.read_text() == "run=7\n"
    assert git(origin, "log", "--format=%s").splitlines() == [
        "Promote run 7",
        "Archive run 7",
        "Another sweep",
        "Start",
    ]
    assert ACTIONS_TOKEN not in (folder / ".git/config").read_text()


def test_files_are_archived_with_the_pull_requests_head(action):
    write_json(action.workspace / "results/agg.json", sweep())
    action("archive", paths="results", event={"pull_request": {"number": 12, "head": {"sha": HEAD}}})
    run = Archive(action.workspace / "data").run("55")
    assert (run.commit, run.pull_request, len(run.points)) == (HEAD, 12, 6)
    action("promote", run="55", args="--reason=" + json.dumps('it\'s "fine"; $(true)'))
    assert Archive(action.workspace / "data").ledger().entries[0].reason == 'it\'s "fine"; $(true)'


def test_the_site_is_built_where_pages_looks_for_it(action):
    write_json(action.workspace / "agg.json", sweep())
    action("archive", paths="agg.json")
    action("site")
    assert (action.workspace / "_site/inference/index.html").is_file()


def test_a_sweep_without_results_does_not_stop_its_comment(server, action):
    server.add_run(7, conclusion="failure", pull_requests=[server.add_pull(12)])
    action("archive", run="7")
    action("comment", run="7")
    assert "uploaded no artifacts" in server.comments[0]["body"]


@pytest.mark.parametrize(
    ("command", "inputs", "cause"),
    [
        ("deploy", {}, "must be one of"),
        ("comment", {"run": "--help"}, "cannot be a run id"),
        ("check", {"args": "'"}, "args"),
    ],
)
def test_bad_inputs_are_named(action, command, inputs, cause):
    assert cause in action(command, code=2, **inputs)


@pytest.mark.parametrize(("linter", "flags"), [("actionlint", []), ("zizmor", ["--offline", "."])])
def test_the_workflows_pass_the_linters(tmp_path, linter, flags):
    """They are laid out as in a user's repository, so that the Action's inputs are checked too."""
    workflows, vendored = tmp_path / ".github/workflows", tmp_path / ".github/actions/sweepscope"
    shutil.copytree(ROOT / "examples/workflows", workflows)
    shutil.copytree(ROOT / ".github/workflows", workflows, dirs_exist_ok=True)
    vendored.mkdir(parents=True)
    shutil.copy(ROOT / "action.yml", vendored)
    git(tmp_path, "init")
    done = subprocess.run([require_program(linter), *flags], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
