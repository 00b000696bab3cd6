"""From paths to a report."""

import os
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from sweepscope.config.checkout import Workspace
from sweepscope.config.files import is_folder
from sweepscope.config.history import Revision
from sweepscope.support.errors import InputError
from validators.finding import Finding, Severity
from validators.ignoring import is_ignored, with_comment_hint
from validators.inspection import Inspection
from validators.rule import Rule, all_rules
from validators.scope import Scope, Target
from validators.settings import Settings, settings_for


@dataclass
class Report:
    findings: list[Finding] = field(default_factory=list)
    files: int = 0
    unrelated: int = 0
    excluded: int = 0
    ignored: int = 0  # findings silenced by a comment

    def reaches(self, severity: Severity) -> bool:
        return any(finding.severity.rank >= severity.rank for finding in self.findings)

    def add(self, findings: list[Finding]) -> None:
        kept = [finding for finding in findings if not is_ignored(finding)]
        merged = _merged(kept)
        self.ignored += len(_merged(findings)) - len(merged) if len(kept) < len(findings) else 0
        self.findings += map(with_comment_hint, merged)
        self.findings.sort(key=_reading_order)


def check_paths(paths: Sequence[str], rules: Iterable[Rule] | None = None, since: str | None = None) -> Report:
    chosen = list(all_rules().values() if rules is None else rules)
    by_settings: dict[Settings, list[Target]] = defaultdict(list)
    for target in map(Target.parse, paths):
        by_settings[settings_for(target.path)].append(target)
    scopes = [Scope(targets, settings) for settings, targets in by_settings.items()]
    _refuse_barren(scopes, len(paths))
    report = Report()
    for scope in scopes:
        report.files += len(scope.documents) + len(scope.scripts)
        report.unrelated += len(scope.unrelated)
        report.excluded += len(scope.excluded)
        report.add(_introduced(scope, chosen, since) if since is not None else _findings(scope, chosen))
    return report


def _refuse_barren(scopes: list[Scope], paths: int) -> None:
    """An unrelated file among others is passed over, so that `configs/*.yaml` works."""
    barren = [target for scope in scopes for target in scope.barren]
    for target in barren:
        if len(barren) == paths or is_folder(target.path):
            kinds = "recipe, master config, runner list, cluster profile or changelog"
            raise InputError(f"{os.path.relpath(target.path)}: found no {kinds}")


def _findings(scope: Scope, rules: list[Rule]) -> list[Finding]:
    inspection = Inspection(rules, scope.settings)
    inspection.visit_scope(scope)
    return _within(scope, inspection.findings)


def _within(scope: Scope, findings: list[Finding]) -> list[Finding]:
    def matters(finding: Finding) -> bool:
        if scope.settings.excludes(finding.place.source.path):
            return False
        # The first test spares most findings the listing of their related places.
        return scope.covers(finding.place.source.path) or any(scope.covers(at.source.path) for at in finding.places)

    return list(filter(matters, findings))


def _introduced(scope: Scope, rules: list[Rule], ref: str) -> list[Finding]:
    """Check the files as they were too, and keep what is new."""
    revision = Revision.forked_from(ref, scope.targets[0].path)
    for target in scope.targets:
        if not target.path.is_relative_to(revision.top):
            raise InputError(f"--since covers one git repository, and {target.path} is outside {revision.top}")
    with tempfile.TemporaryDirectory() as folder:
        past = Path(folder).resolve()
        workspace = Workspace(past / revision.former_name(Path.cwd()))
        revision.export(past)
        inspection = Inspection(rules, scope.settings)
        inspection.visit_scope(scope, lambda now: workspace.checkout_at(past / revision.former_name(now.root)))
        findings = _within(scope, inspection.findings)
        former_paths = (past / revision.former_name(target.path) for target in scope.targets)
        targets = [Target(path) for path in former_paths if findings and path.exists()]
        earlier = Inspection(rules, scope.settings)
        earlier.visit_scope(Scope(targets, replace(scope.settings, exclude=()), workspace))
        known = Counter(_identity(old, lambda path: os.path.relpath(path, past)) for old in earlier.findings)
    introduced = []
    for finding in findings:
        known[identity := _identity(finding, revision.former_name)] -= 1
        if known[identity] < 0:
            introduced.append(finding)
    return introduced


def _identity(finding: Finding, name_of: Callable[[Path], str]) -> tuple[str, ...]:
    """Free of line numbers, so that a fault that only moved is still the same fault."""
    place = finding.place
    return finding.rule, name_of(place.source.path), finding.fault.message, *finding.subjects


def _merged(findings: list[Finding]) -> list[Finding]:
    """A fault that many variants or rows share becomes one finding."""
    groups: dict[tuple[object, ...], list[Finding]] = defaultdict(list)
    for finding in findings:
        groups[finding.rule, finding.place.source.path, finding.place.line, finding.fault.topic].append(finding)
    merged = []
    for group in groups.values():
        shown = max(group, key=lambda finding: (finding.severity.rank, finding.fault.weight))
        subjects = dict.fromkeys(subject for finding in (shown, *group) for subject in finding.subjects)
        merged.append(replace(shown, subjects=list(subjects)))
    return merged


def _reading_order(finding: Finding) -> tuple[object, ...]:
    """A file's `schema` findings lead, because a misplaced key is often the cause of the others."""
    return finding.place.source.shown, finding.rule != "schema", *finding.place[1:3], finding.rule
