"""A review and an audit for the terminal."""

from collections.abc import Iterator
from itertools import groupby

import click

from sweepscope.publish.text import review_words as words
from sweepscope.review.audit import Audit
from sweepscope.review.review import Review
from sweepscope.support.terminal import aligned, printable

_COLOURS = {"bad": "red", "caution": "yellow", "good": "green", "plain": None}
_FINDINGS_OF_ONE_RULE = 10


def review_text(review: Review, *, with_points: bool = False) -> str:
    """Print it with click.echo, which drops the colours in a pipe."""
    blocks = ["\n".join([_styled(words.headline(review), bold=True), *map(_styled, words.summary(review))])]
    if review.curves:
        blocks.append(aligned(*words.curves_table(review)))
    for comparison in review.curves:
        lines = [_styled(line) for line in words.explanation(comparison)]
        if with_points and comparison.pairs:
            lines += aligned(*words.pairs_table(comparison)).splitlines()
        if lines:
            blocks.append("\n  ".join([printable(comparison.curve.title), *lines]))
    if review.evals:
        blocks.append(aligned(*words.evals_table(review)))
    blocks += ["\n".join(_findings(audit, with_notes=False)) for audit in review.audits]
    return "\n\n".join(filter(None, blocks))


def audit_text(audit: Audit) -> str:
    checks = aligned(["Rule", "Result"], ([check.rule.name, words.check_status(check)] for check in audit.checks))
    blocks = [
        checks,
        "\n".join(_findings(audit, with_notes=True)),
        _styled(words.audit_line(audit, named=True), bold=True),
    ]
    return "\n\n".join(filter(None, blocks))


def _findings(audit: Audit, *, with_notes: bool) -> Iterator[str]:
    for (rule, severity), group in groupby(audit.findings, key=lambda finding: (finding.rule, finding.severity)):
        if severity == "note" and not with_notes:
            continue
        messages = [finding.message for finding in group]
        if (more := len(messages) - _FINDINGS_OF_ONE_RULE) > 0:
            messages[-more:] = [f"and {more:,} more, which `audit --format json` lists"]
        label = _styled(words.Line(words.SEVERITY_TONES[severity], f"{severity}[{rule}]"))
        yield from (f"{label} {printable(message)}" for message in messages)


def _styled(line: words.Line, *, bold: bool = False) -> str:
    return click.style(printable(line.text), fg=_COLOURS[line.tone], bold=bold)
