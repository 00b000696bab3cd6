"""A subject is what one chart is about: a model with a scenario, or with an eval task."""

from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import date as Date
from typing import NamedTuple

from sweepscope.archive.ledger import Ledger
from sweepscope.catalog import names
from sweepscope.publish.viewer import address as url
from sweepscope.publish.viewer.choices import Choices
from sweepscope.publish.viewer.sentences import say
from sweepscope.records.runs import Run

TITLE_CONTROLS = (url.MODEL, url.SCENARIO, url.TASK, url.CURVE)


class ChartKey(NamedTuple):
    model: str
    topic: str


def ranked(subjects: Iterable[ChartKey]) -> list[ChartKey]:
    """The model that comes up most often first, and likewise its topics."""
    counts = Counter(subjects)
    by_model: Counter[str] = Counter()
    for subject, count in counts.items():
        by_model[subject.model] += count
    return sorted(counts, key=lambda one: (-by_model[one.model], one.model, -counts[one], one.topic))


def official_subjects(ledger: Ledger, as_of: Date | None = None) -> list[ChartKey]:
    """In an order that does not depend on the date."""
    subjects = ranked(ChartKey(curve.model, curve.scenario) for curve in ledger.curves())
    then = {ChartKey(curve.model, curve.scenario) for curve in ledger.curves(as_of)} if as_of else set(subjects)
    return [subject for subject in subjects if subject in then]


def run_subjects(run: Run) -> list[ChartKey]:
    """A run in which everything failed still opens on what it tried."""
    points = [point for point in run.points if point.status != "failed"] or run.points
    return ranked(ChartKey(point.curve.model, point.curve.scenario) for point in points)


def model_label(model: str) -> str:
    """Point releases share a display name, so all but the one that bears it also show their key."""
    family = names.model_display(model)
    return family if model in (family, names.known_model(family)) else f"{family} ({model})"


def model_spellings(model: str) -> list[str]:
    spellings = (model, model.rpartition("/")[2], names.model_display(model), *names.model_aliases(model))
    return sorted({spelling.lower() for spelling in spellings})


def topic_spellings(topic: str) -> list[str]:
    lengths = [str(int(part[:-1]) * 1024) if _is_thousands(part) else part for part in topic.split("/")]
    return sorted({topic.lower(), topic.replace("k/", "k"), "/".join(lengths)})


def _is_thousands(length: str) -> bool:
    return length.endswith("k") and length[:-1].isdecimal()


def choose_subjects(choices: Choices, candidates: Sequence[ChartKey], topic_parameter: str) -> list[ChartKey]:
    """The first candidate that fits the URL. A display name that several point releases share gives them all."""
    model, topic = choices.address.text(url.MODEL), choices.address.text(topic_parameter)
    named = [one for one in candidates if one.model == model] or [
        one for one in candidates if model.lower() in model_spellings(one.model)
    ]
    on_topic = [one for one in named or candidates if topic.lower() in topic_spellings(one.topic)]
    first = (on_topic or named or candidates)[0]
    family = names.model_display(first.model)
    models = {one.model for one in named if names.model_display(one.model) == family} or {first.model}

    options = {one.model: model_label(one.model) for one in candidates}
    chosen = family if len(models) > 1 else first.model
    options.setdefault(chosen, say("all_releases", family=family))
    topics = sorted({one.topic for one in candidates if one.model in models})
    choices.offer(url.MODEL, dict(sorted(options.items(), key=lambda option: option[1].lower())), chosen)
    choices.offer(topic_parameter, {name: name for name in topics}, first.topic)
    if model and not named:
        choices.note("substituted", label=url.LABELS[url.MODEL], wanted=model, shown=options[chosen])
    if topic and not on_topic:
        choices.note("substituted", label=url.LABELS[topic_parameter], wanted=topic, shown=first.topic)
    # Spelt out, so that a shared link shows the same when the archive has grown.
    choices.settle(url.MODEL, chosen)
    choices.settle(topic_parameter, first.topic)
    return sorted({one for one in candidates if one.model in models and one.topic == first.topic})


def subject_title(choices: Choices, as_of: Date | None = None) -> str:
    controls = [choices.controls[key] for key in TITLE_CONTROLS if key in choices.controls]
    parts = [control.options[control.chosen[0]] for control in controls]
    return " · ".join([*parts, say("as_of", date=as_of)] if as_of else parts)
