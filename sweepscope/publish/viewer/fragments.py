"""The pieces of HTML that the app, the site and the report share. Jinja escapes everything that users wrote."""

from collections.abc import Iterable, Sequence
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined

from sweepscope.archive.ledger import Ledger
from sweepscope.publish.text import review_words
from sweepscope.publish.viewer import address as url
from sweepscope.publish.viewer import run_facts
from sweepscope.publish.viewer.address import Query
from sweepscope.publish.viewer.changes import comparisons_of
from sweepscope.publish.viewer.facets import tags_of
from sweepscope.publish.viewer.lines import web_link
from sweepscope.publish.viewer.subjects import ChartKey, model_label, run_subjects
from sweepscope.records.model import JobCount
from sweepscope.records.runs import Run
from sweepscope.review.review import Review
from sweepscope.support.terminal import plural

TEMPLATES = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
TEMPLATES.globals |= {"words": review_words, "facts": run_facts, "plural": plural, "web_link": web_link}
STYLESHEET = files(__package__).joinpath("templates/fragments.css").read_text("utf-8")


def notes_html(notes: Iterable[str], kind: str = "note") -> str:
    """`kind` is note, notice, caption, title or problem."""
    return _render("notes.html", notes=notes, kind=kind)


def verdict_html(review: Review, ledger: Ledger) -> str:
    """Of one run: what a reviewer reads first."""
    (run,) = review.runs
    start = Query({url.RUNS: run.id}).changed({url.AGAINST: ",".join(review.against)})
    links = {
        f"{model_label(subject.model)} {subject.topic}": start.changed(_narrowed(review, subject)).query
        for subject in (run_subjects(run) if run.attempts else ())
    }
    official = run.id in ledger.official_runs
    return _render("verdict.html", review=review, tone=_tone(review), run=run, official=official, links=links)


def together_html(review: Review) -> str:
    """Of several runs as one candidate, which is how `compare` and the pull-request comment judge them."""
    return _render("together.html", review=review, tone=_tone(review))


def deltas_html(review: Review, subject: ChartKey) -> str:
    return _render("deltas.html", comparisons=comparisons_of(review, subject))


def run_html(run: Run, ledger: Ledger) -> str:
    return _render("run.html", run=run, ledger=ledger, query=Query({url.RUNS: run.id}).query)


def success_html(counts: Sequence[JobCount]) -> str:
    return _render("success.html", counts=counts)


def _narrowed(review: Review, subject: ChartKey) -> dict[str, str]:
    """The filters that leave only the run's curves of one chart, and their baselines."""
    tags = [tags_of(one.curve) for one in comparisons_of(review, subject)]
    filters = {facet: ",".join(sorted({one[facet][0] for one in tags})) for facet in (url.PRECISION, url.SERIES)}
    return {url.MODEL: subject.model, url.SCENARIO: subject.topic} | filters


def _tone(review: Review) -> str:
    """Better numbers must not paint lost coverage or a failed audit green."""
    is_bad = any(line.tone == "bad" for line in review_words.summary(review))
    return "bad" if is_bad else review_words.headline(review).tone


def _render(template: str, **values: object) -> str:
    return TEMPLATES.get_template(template).render(values).strip()
