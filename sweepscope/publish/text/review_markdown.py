"""A review as Markdown, in parts that a pull-request comment can arrange and shorten."""

from collections.abc import Iterable

from sweepscope.publish.text import markdown
from sweepscope.publish.text import review_words as words
from sweepscope.review.audit import Audit
from sweepscope.review.comparison import Comparison
from sweepscope.review.review import Review

_SIGNS = {"bad": "❌ ", "caution": "⚠️ ", "good": "✅ ", "plain": ""}


def review_markdown(review: Review) -> str:
    blocks = [
        lead(review),
        curves(review),
        *map(curve_detail, review.curves),
        evals(review),
        *map(findings, review.audits),
    ]
    return "\n\n".join(filter(None, blocks))


def lead(review: Review) -> str:
    return f"### {sentence(words.headline(review))}\n\n{bullets(words.summary(review))}"


def curves(review: Review) -> str:
    return markdown.table(*words.curves_table(review)) if review.curves else ""


def curve_detail(comparison: Comparison) -> str:
    points = markdown.table(*words.pairs_table(comparison)) if comparison.pairs else ""
    body = "\n\n".join(filter(None, [bullets(words.explanation(comparison)), points]))
    return body and f"#### {markdown.escaped(comparison.curve.title)}: {words.verdict_word(comparison)}\n\n{body}"


def evals(review: Review) -> str:
    return markdown.table(*words.evals_table(review)) if review.evals else ""


def findings(audit: Audit) -> str:
    lines = (words.Line(words.SEVERITY_TONES[one.severity], f"{one.rule}: {one.message}") for one in audit.findings)
    return f"#### Audit of {markdown.escaped(audit.run)}\n\n{bullets(lines)}" if audit.findings else ""


def bullets(lines: Iterable[words.Line]) -> str:
    return "\n".join(f"- {sentence(line)}" for line in lines)


def sentence(line: words.Line) -> str:
    return _SIGNS[line.tone] + markdown.escaped(line.text)
