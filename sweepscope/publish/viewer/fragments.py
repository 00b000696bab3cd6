"""The pieces of HTML that need no selecting. Jinja escapes everything that users wrote."""

import re
from collections.abc import Sequence
from html import escape
from urllib.parse import urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from sweepscope.archive.ledger import Ledger
from sweepscope.publish.text import curve_words, numbers, pieces, review_tables, review_words
from sweepscope.publish.text.audit_words import finding_groups
from sweepscope.publish.text.comment import opening_words
from sweepscope.publish.text.pieces import Table
from sweepscope.publish.text.variant_words import VariantsBlock
from sweepscope.publish.viewer import run_facts
from sweepscope.publish.viewer.address import RUNS
from sweepscope.publish.viewer.lines import web_link
from sweepscope.records.model import JobCount
from sweepscope.records.runs import Run
from sweepscope.review.comparison import Comparison
from sweepscope.review.review import Review
from sweepscope.support.terminal import plural


def table_html(table: Table) -> Markup:
    """Renders a table. A site holds millions of cells, so this is no template and leaves out the optional end tags."""
    classes = [" class=ss-number" if column in table.numeric else "" for column in range(len(table.headings))]
    head = "".join(f"<th scope=col{kind}>{escape(text)}" for kind, text in zip(classes, table.headings, strict=True))
    rows = ("".join(f"<td{kind}>{escape(text)}" for kind, text in zip(classes, row, strict=True)) for row in table.rows)
    body = "".join(f"<tr>{row}" for row in rows).replace(" -&gt; ", " → ")
    return Markup(f"<table class=ss-table><thead><tr>{head}<tbody>{body}</table>")


TEMPLATES = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
TEMPLATES.globals |= {"words": review_words, "curve_words": curve_words, "tables": review_tables, "pieces": pieces}
TEMPLATES.globals |= {"facts": run_facts, "plural": plural, "web_link": web_link}
TEMPLATES.globals |= {"table_html": table_html, "finding_groups": finding_groups}
TEMPLATES.filters["change"] = numbers.change
_MOST_UNFOLDED = 3
# Where the headline goes on to name its baseline or count its curves, in lighter type.
_PARTICULARS = re.compile(r" \((?:\d+ )?run|: of \d|, but ")


def card_html(review: Review, ledger: Ledger, variants: Sequence[VariantsBlock]) -> str:
    """Renders what a reviewer reads first."""
    headline, *lines = opening_words(review)
    # Better numbers must not paint lost coverage or a failed audit green.
    tone = "caution" if headline.tone != "bad" and any(line.tone == "bad" for line in lines) else headline.tone
    official = all(ledger.publishes(run) for run in review.runs)
    audits = [review_words.audit_line(audit) for audit in review.audits]
    pressing = [line for line in lines if line.tone == "bad" or line in audits]
    winners = [one.lines[0] if len(variants) == 1 else one.titled_outcome for one in variants]
    lines = [*winners[:1], *pressing, *winners[1:], *(line for line in lines if line not in pressing)]
    # A single line takes no more room than the fold that would hide it.
    shown = max(len(pressing) + bool(winners), _MOST_UNFOLDED)
    shown += len(lines) == shown + 1
    verdict = _PARTICULARS.split(headline.text)[0]
    values: dict[str, object] = {
        "verdict": verdict,
        "particulars": headline.text.removeprefix(verdict),
        "tone": tone,
        "official": official,
    }
    values |= {"lines": lines[:shown], "more": lines[shown:]}
    return _render("card.html", review=review, **values)


def review_html(review: Review) -> str:
    """Renders the verdict by curve, the evals and the audit."""
    return _render("review.html", review=review)


def deltas_html(comparisons: Sequence[Comparison]) -> str:
    return _render("deltas.html", comparisons=comparisons)


def variants_html(block: VariantsBlock) -> str:
    return _render("variants.html", block=block)


def publications_html(comparisons: Sequence[Comparison]) -> str:
    return _render("publications.html", comparisons=comparisons)


def run_html(run: Run, ledger: Ledger) -> str:
    # Dropped files are overlaid without being named.
    query = urlencode({RUNS: run.id} if run.attempts else {})
    return _render("run.html", run=run, ledger=ledger, official=ledger.publishes(run), query=query)


def success_html(counts: Sequence[JobCount]) -> str:
    return _render("success.html", counts=counts)


def note_html(text: str, kind: str = "note") -> str:
    """Renders a note, notice, caption or problem. Backticks mark commands."""
    return _render("note.html", note=text, kind=kind)


def _render(template: str, **values: object) -> str:
    return TEMPLATES.get_template(template).render(values).strip()
