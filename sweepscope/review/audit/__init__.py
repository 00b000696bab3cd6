"""Is a run complete and believable?"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, get_args

from sweepscope.records.runs import Run
from sweepscope.review.audit import eval_rules, plan_rules, point_rules, repeat_rules, run_rules
from sweepscope.review.audit.outcome import Expectations, Rule, Severity

RULES: tuple[Rule, ...] = (
    *run_rules.RULES,
    *plan_rules.RULES,
    *point_rules.RULES,
    *repeat_rules.RULES,
    *eval_rules.RULES,
)


class Finding(NamedTuple):
    rule: str
    severity: Severity
    message: str


class Check(NamedTuple):
    rule: Rule
    status: Literal["failed", "warned", "passed", "partly checked", "not checked"]
    checked: int
    not_checked: int


@dataclass(frozen=True)
class Audit:
    run: str
    findings: Sequence[Finding]  # errors first
    checks: Sequence[Check]

    def count(self, severity: Severity) -> int:
        return sum(finding.severity == severity for finding in self.findings)

    @property
    def is_clean(self) -> bool:
        return not self.count("error")


def audit(run: Run, expectations: Expectations) -> Audit:
    findings: list[Finding] = []
    checks = []
    for rule in RULES:
        outcomes = list(rule.check(run, expectations))
        found = [Finding(rule.name, *problem) for outcome in outcomes for problem in outcome or ()]
        findings += found
        checks.append(_check(rule, {finding.severity for finding in found}, len(outcomes), outcomes.count(None)))
    return Audit(run.id, sorted(findings, key=lambda finding: get_args(Severity).index(finding.severity)), checks)


def _check(rule: Rule, severities: set[Severity], looked_at: int, not_checked: int) -> Check:
    counts = (looked_at - not_checked, not_checked)
    if severities - {"note"}:
        return Check(rule, "failed" if "error" in severities else "warned", *counts)
    if looked_at == not_checked:
        return Check(rule, "not checked", *counts)
    return Check(rule, "partly checked" if not_checked else "passed", *counts)
