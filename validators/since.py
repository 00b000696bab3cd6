"""Checks only what a change bears on, as it is and as it was, and keeps the findings that are new."""

import os
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from sweepscope.config.checkout import Workspace
from sweepscope.config.history import Revision
from sweepscope.jobs.changed import Past, changed_parts
from sweepscope.support.errors import InputError
from validators.finding import Finding
from validators.inspection import Inspection
from validators.rule import Rule
from validators.scope import Scope, Target
from validators.settings import Settings
from validators.survey import Survey


def introduced(
    targets: list[Target], settings: Settings, rules: list[Rule] | None, ref: str
) -> tuple[Survey, list[Finding]]:
    revision = Revision.forked_from(ref, targets[0].path)
    for target in targets:
        if not target.path.is_relative_to(revision.top):
            raise InputError(f"--since covers one git repository, and {target.path} is outside {revision.top}")
    with Past.of(revision) as past:
        workspace = Workspace()
        parts = changed_parts(workspace, past)
        only, keys = (parts.files, parts.keys) if parts else (None, None)
        scope = Scope(targets, settings, workspace, only, keys)
        survey = Survey(Inspection(rules, settings), scope).run(past.checkout)
        findings = scope.within(survey.inspection.findings)
        former = [Target(path) for target in targets if findings and (path := past.path(target.path)).exists()]
        then = Scope(former, replace(settings, exclude=()), past.workspace, only and set(map(past.path, only)), keys)
        earlier = Survey(Inspection(rules, settings), then).run().inspection.findings
        known = Counter(_identity(old, lambda path: os.path.relpath(path, past.folder)) for old in earlier)
    new = []
    for finding in findings:
        identity = _identity(finding, revision.former_name)
        known[identity] -= 1
        if known[identity] < 0:
            new.append(finding)
    return survey, new


def _identity(finding: Finding, name_of: Callable[[Path], str]) -> tuple[str, ...]:
    """Sum up a finding without line numbers, so that a fault that only moved is still the same fault."""
    return finding.rule, finding.severity, name_of(finding.place.source.path), finding.fault.message, *finding.subjects
