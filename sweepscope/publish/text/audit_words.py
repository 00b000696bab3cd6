"""An audit in words: what it examined, what it found, and what would let the rest of its rules run."""

from collections import Counter, defaultdict

from sweepscope.review.audit import Audit, Finding
from sweepscope.support.severity import Severity
from sweepscope.support.terminal import plural


def audit_sentence(audit: Audit, *, named: bool = False) -> str:
    """Leads with what was examined, unless there is an error to lead with."""
    errors, warnings, skipped = audit.count(Severity.ERROR), audit.count(Severity.WARNING), len(audit.unchecked)
    things = [plural(count, noun) for count, noun in ((audit.points, "point"), (audit.evals, "eval")) if count]
    found = [plural(errors, "error") if errors else "no errors", *([plural(warnings, "warning")] if warnings else [])]
    examined = (
        f"{len(audit.checks) - skipped} of {len(audit.checks)} rules examined {' and '.join(things) or 'the run'}"
    )
    result = f"{', '.join(found)}; {examined}" if errors else f"{examined} and found {', '.join(found)}"
    text = f"Audit{f' of {audit.run}' if named else ''}: {result}"
    return text + (f"; {plural(skipped, 'rule')} not checked, for lack of data" if skipped else "")


def remedy_sentence(audit: Audit) -> str | None:
    remedies = Counter(rule.remedy for rule in audit.unchecked if rule.remedy).most_common()
    steps = "; ".join(f"{remedy} ({plural(count, 'rule')})" for remedy, count in remedies)
    return f"To check more: {steps}" if steps else None


def finding_groups(audit: Audit) -> list[list[Finding]]:
    """Groups the findings that share a rule, a severity and their advice, which then needs saying only once."""
    groups = defaultdict(list)
    for finding in audit.findings:
        groups[finding.rule, finding.severity, finding.advice].append(finding)
    return list(groups.values())
