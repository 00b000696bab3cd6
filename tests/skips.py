"""Shows on GitHub which tests did not run, since a green job would otherwise pass for a whole one."""

import os
from collections import Counter, defaultdict
from pathlib import Path


def pytest_terminal_summary(terminalreporter):
    skipped = terminalreporter.stats.get("skipped")
    if not skipped or os.environ.get("GITHUB_ACTIONS") != "true":
        return
    files_by_reason = defaultdict(Counter)
    for report in skipped:
        *_, reason = report.longrepr
        files_by_reason[reason.removeprefix("Skipped: ")][report.nodeid.partition("::")[0]] += 1
    lines = [f"### Tests that did not run: {len(skipped)}"]
    for reason, files in files_by_reason.items():
        terminalreporter.write_line(f"::warning title=Tests did not run::{files.total()} skipped: {reason}")
        lines += ["", f"{files.total()} skipped: {reason}", ""]
        lines += [f"- `{file}`: {count}" for file, count in sorted(files.items())]
    if summary := os.environ.get("GITHUB_STEP_SUMMARY"):
        with Path(summary).open("a") as file:
            file.write("\n".join(lines) + "\n")
