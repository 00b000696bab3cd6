"""tests/format_1 is an archive of made-up results as format version 1 wrote it. Never change or regenerate it."""

import json

import msgspec
import pytest

from sweepscope.archive.store import Archive
from tests.support import ROOT

FROZEN = ROOT / "tests/format_1"
ANSWERS = json.loads((FROZEN / "answers.json").read_text())


def holds(found, expected):
    """Whether `found` has all that `expected` has. A later release may add fields."""
    if isinstance(expected, dict):
        return all(key in found and holds(found[key], value) for key, value in expected.items())
    if isinstance(expected, list):
        return len(found) == len(expected) and all(map(holds, found, expected))
    return found == expected


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


@pytest.mark.parametrize("question", ANSWERS)
def test_it_gives_the_answers_it_always_gave(ask, question):
    assert holds(ask(*question.split(), "--archive", FROZEN / "archive"), ANSWERS[question])


def test_no_stored_field_is_lost():
    archive = Archive(FROZEN / "archive")
    read = [archive.ledger().entries]
    stored = [lines(archive.ledger_path)]
    for folder in sorted(archive.root.glob("runs/*/*")):
        run = archive.run(folder.parent.name, [int(folder.name)])
        read += [run.attempts[0], run.points, run.evals, run.job_counts]
        stored.append(json.loads((folder / "run.json").read_text()))
        stored += [lines(folder / f"{name}.jsonl") for name in ("points", "evals", "job-counts")]
    assert len(stored) == 33
    assert holds(json.loads(msgspec.json.encode(read)), stored)


def test_its_run_keeps_its_verdict(ask):
    review = ask("compare", "retried", "--archive", FROZEN / "archive")
    assert [(curve["verdict"], curve["matched"], curve["lost_points"]) for curve in review["curves"]] == [
        ("worse", 3, 1)
    ]
    assert review["audit_errors"] == 0
