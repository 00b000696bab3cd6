"""A review as Markdown, in parts that a pull-request comment can arrange and shorten."""

from collections.abc import Iterable, Sequence

from sweepscope.publish.text import markdown
from sweepscope.publish.text.audit_words import finding_groups
from sweepscope.publish.text.curve_words import deployment_lists, explanation, verdict_word
from sweepscope.publish.text.pieces import SEVERITY_TONES, Line
from sweepscope.publish.text.review_tables import curves_table, evals_table, pairs_table
from sweepscope.publish.text.review_words import audited_headline, remedy_lines, summary
from sweepscope.records.metrics import Metric
from sweepscope.review.audit import Audit
from sweepscope.review.comparison import Comparison
from sweepscope.review.review import Review

_SIGNS = {"bad": "❌ ", "caution": "⚠️ ", "good": "✅ ", "plain": ""}


def review_markdown(review: Review) -> str:
    blocks = [
        f"### {sentence(audited_headline(review))}",
        bullets([*summary(review), *remedy_lines(review.audits)]),
        curves(review),
        *(curve_detail(one, review.metrics) for one in review.curves),
        evals(review),
        *map(findings, review.audits),
    ]
    return "\n\n".join(filter(None, blocks))


def curves(review: Review) -> str:
    return markdown.table(*curves_table(review)) if review.curves else ""


def curve_detail(comparison: Comparison, metrics: Sequence[Metric] = ()) -> str:
    points = markdown.table(*pairs_table(comparison, metrics)) if comparison.pairs else ""
    lists = bullets(deployment_lists(comparison))
    folded = lists and markdown.folded("Deployments lost and gained", lists)
    body = "\n\n".join(filter(None, [bullets(explanation(comparison)), points, folded]))
    return body and f"#### {markdown.escaped(comparison.curve.title)}: {verdict_word(comparison)}\n\n{body}"


def evals(review: Review) -> str:
    return markdown.table(*evals_table(review)) if review.evals else ""


def findings(audit: Audit) -> str:
    lines = []
    for group in finding_groups(audit):
        lines += [Line(SEVERITY_TONES[one.severity], f"{one.rule}: {one.facts}") for one in group]
        if group[0].advice:
            lines.append(Line("plain", group[0].advice))
    return f"#### Audit of {markdown.escaped(audit.run)}\n\n{bullets(lines)}" if lines else ""


def bullets(lines: Iterable[Line]) -> str:
    return "\n".join(f"- {sentence(line)}" for line in lines)


def sentence(line: Line) -> str:
    return _SIGNS[line.tone] + markdown.escaped(line.text)
