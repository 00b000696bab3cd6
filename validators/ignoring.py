"""Comments that silence a finding: `# sweepscope: ignore[rule]`."""

import re
from dataclasses import replace

from sweepscope.support.places import Place
from validators.finding import Finding
from validators.rule import rule_names

_COMMENT = re.compile(r"#\s*sweepscope:\s*ignore\s*(?:\[([^\]]*)\])?", re.I)


def is_ignored(finding: Finding) -> bool:
    return finding.rule in _named_near(finding)


def with_comment_hint(finding: Finding) -> Finding:
    """Says why a comment beside the finding did not silence it."""
    if _named_near(finding).issubset(rule_names()):
        return finding
    hint = f"The ignore comment here names no rule; it takes the form `# sweepscope: ignore[{finding.rule}]`."
    return replace(finding, fault=replace(finding.fault, fix=f"{finding.fault.fix} {hint}"))


def _named_near(finding: Finding) -> set[str]:
    lists = (names for place in finding.places for line in _lines_of(place) for names in _COMMENT.findall(line))
    return {name for names in lists for name in re.findall(r"[^\s,]+", names.lower().replace("_", "-")) or [""]}


def _lines_of(place: Place) -> list[str]:
    """The line, and the comment lines just above it."""
    source, lines, above = place.source, [place.source.line(place.line)], place.line - 1
    while source.line(above).lstrip().startswith("#"):
        lines.append(source.line(above))
        above -= 1
    return lines
