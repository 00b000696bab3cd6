"""Checks paths, and sums up what was found and what was examined."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from sweepscope.config.files import is_folder
from sweepscope.support.errors import InputError
from validators.finding import Finding, Severity
from validators.ignoring import is_ignored, with_comment_hint
from validators.inspection import Inspection
from validators.rule import Rule
from validators.scope import Scope, Target
from validators.settings import Settings, settings_for
from validators.survey import Survey


@dataclass
class Report:
    findings: list[Finding] = field(default_factory=list)
    files: int = 0
    unrelated: int = 0
    excluded: int = 0
    ignored: int = 0  # findings silenced by a comment
    rows: int = 0
    unexamined: Counter[str] = field(default_factory=Counter)  # rows, by why they were not followed to their server
    barren: list[Target] = field(default_factory=list)  # targets in which no rule had anything to look into

    @property
    def examined_rows(self) -> int:
        return self.rows - self.unexamined.total()

    def count(self, survey: Survey) -> None:
        scope = survey.scope
        unrelated = scope.unrelated | (set(scope.scripts) - survey.checked_scripts)
        self.files += len(scope.documents) + len(survey.checked_scripts.intersection(scope.scripts))
        self.unrelated += len(unrelated)
        self.excluded += len(scope.excluded)
        self.rows += survey.rows.total()
        self.unexamined += Counter({obstacle: rows for obstacle, rows in survey.rows.items() if obstacle})
        self.barren += [target for target, files in scope.files_of.items() if unrelated.issuperset(files)]

    def reaches(self, severity: Severity) -> bool:
        return any(finding.severity.rank >= severity.rank for finding in self.findings)

    def add(self, findings: list[Finding]) -> None:
        kept = [finding for finding in findings if not is_ignored(finding)]
        merged = _merged(kept)
        self.ignored += len(_merged(findings)) - len(merged) if len(kept) < len(findings) else 0
        self.findings += map(with_comment_hint, merged)
        self.findings.sort(key=_reading_order)


def check_paths(paths: Sequence[str], rules: Iterable[Rule] | None = None, since: str | None = None) -> Report:
    chosen = None if rules is None else list(rules)
    by_settings: dict[Settings, list[Target]] = defaultdict(list)
    for target in map(Target.parse, paths):
        by_settings[settings_for(target.path)].append(target)
    report = Report()
    for settings, targets in by_settings.items():
        if since is None:
            survey = Survey(Inspection(chosen, settings), Scope(targets, settings)).run()
            findings = survey.scope.within(survey.inspection.findings)
        else:
            from validators.since import introduced  # Slow to load, and most checks have no use for git.

            survey, findings = introduced(targets, settings, chosen, since)
        report.count(survey)
        report.add(findings)
    _refuse_barren(report.barren, len(paths))
    return report


def _refuse_barren(barren: list[Target], paths: int) -> None:
    """Refuse paths with nothing to check. One file among others is passed over, so that `configs/*.yaml` works."""
    for target in barren:
        if len(barren) == paths or is_folder(target.path):
            kinds = "recipe, master config, runner list, cluster profile, changelog or script that starts a server"
            raise InputError(f"{os.path.relpath(target.path)}: found no {kinds}")


def _merged(findings: list[Finding]) -> list[Finding]:
    """Make one finding of a fault that many variants or rows share."""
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
    """Put a file's `schema` findings first, because a misplaced key is often the cause of the others."""
    return finding.place.source.shown, finding.rule != "schema", *finding.place[1:3], finding.rule
