"""An archive as data for the script: a catalogue, and chunks that a page loads only when it shows them."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from hashlib import sha256
from typing import Any

import msgspec

from sweepscope.archive.official import Official
from sweepscope.archive.reviews import review
from sweepscope.archive.store import Archive
from sweepscope.catalog import names
from sweepscope.publish.site.packing import curve_key, is_x_metric, packed
from sweepscope.publish.viewer.axes import X_FAMILIES, statistic_parameter
from sweepscope.publish.viewer.changes import change_figure
from sweepscope.publish.viewer.evals import Scores, official_scores, run_scores, subjects_of
from sweepscope.publish.viewer.fragments import deltas_html, verdict_html
from sweepscope.publish.viewer.history import version_name
from sweepscope.publish.viewer.lines import Line, official_lines, run_lines
from sweepscope.publish.viewer.scene import baseline_of, replaced_by
from sweepscope.publish.viewer.subjects import ChartKey, model_label, model_spellings, run_subjects, topic_spellings
from sweepscope.records.metrics import TABLE, Metric, default_statistic, in_table_order, metric, split_statistic
from sweepscope.records.model import Curve
from sweepscope.records.runs import Run
from sweepscope.review.review import Review

Data = dict[str, Any]


def script_json(data: object) -> str:
    """JSON that can stand inside a <script> element."""
    return msgspec.json.encode(data).decode().replace("<", "\\u003c")


def content_name(text: str) -> str:
    """Names made from content are safe as file names, and no browser's cache can serve a stale one."""
    return sha256(text.encode()).hexdigest()[:16]


class Bundle:
    """Hands each chunk to `keep` as a name and a script, and remembers what the catalogue must describe."""

    def __init__(self, archive: Archive, keep: Callable[[str, str], object]) -> None:
        self.archive, self.ledger, self._keep = archive, archive.ledger(), keep
        self._subjects: set[ChartKey] = set()
        self._hardware: set[str] = set()
        self._metrics: set[str] = set()

    def chunk(self, data: object) -> str:
        # A script, because a page opened from disk may not fetch().
        text = script_json(data)
        name = content_name(text)
        self._keep(name, f'sweepscopeChunks.set("{name}", {text});\n')
        return name

    def latest(self, subject: ChartKey) -> Data:
        series = Official(self.archive).series(self._curves(subject))
        return subject._asdict() | {"latest": self.chunk(self._packed(official_lines(series, self.ledger)))}

    def with_history(self, subject: ChartKey) -> Data:
        histories = []
        for curve in self._curves(subject):
            lines = official_lines([series for _, series in Official(self.archive).history(curve)], self.ledger)
            versions = zip(lines, self._packed(lines), strict=True)
            histories.append([data | {"version": version_name(line.series)} for line, data in versions])
        return subject._asdict() | {
            "dates": sorted({version["date"] for versions in histories for version in versions}),
            "latest": self.chunk([versions[-1] for versions in histories]),
            "history": self.chunk(histories),
        }

    def evals(self) -> list[Data]:
        every, by_subject = official_scores(self.archive), defaultdict(list)
        for scores in every:
            by_subject[scores.subject].append(scores)
        return [
            subject._asdict()
            | {
                "dates": sorted({scores.since for scores in by_subject[subject] if scores.since}),
                "scores": self.chunk(self._scores(by_subject[subject])),
            }
            for subject in subjects_of(every)
        ]

    def run(self, run: Run, against: str | None = None) -> tuple[str, Review]:
        baseline, scores = baseline_of(self.archive, run.id), run_scores(self.archive, run)
        verdict = review(self.archive, [run], [against] if against else [], official=baseline)
        replaced = replaced_by(run.id, baseline, self.ledger.curves())
        data = {
            "id": run.id,
            "subjects": [subject._asdict() for subject in run_subjects(run)],
            "lines": self._packed(run_lines(run, self.ledger)),
            "published": [
                {"curve": curve_key(curve), "model": curve.model, "topic": curve.scenario} for curve in replaced
            ],
            "replaced": self._packed(official_lines(list(filter(None, replaced.values())), self.ledger)),
            "evalSubjects": [subject._asdict() for subject in subjects_of(scores)],
            "scores": self._scores(scores),
            "judgedAgainst": against or "",
            "verdict": verdict_html(verdict, self.ledger),
            "changes": [
                subject._asdict()
                | {"html": deltas_html(verdict, subject), "figure": change_figure(verdict, subject, self.ledger)}
                for subject in reviewed_subjects(verdict)
            ],
        }
        return self.chunk(data), verdict

    def baseline_run(self, run: Run, subjects: Sequence[ChartKey]) -> str:
        """Only as much of a run as another stands against."""
        lines = [one for one in run_lines(run, self.ledger) if (one.curve.model, one.curve.scenario) in subjects]
        shared = [subject._asdict() for subject in run_subjects(run) if subject in subjects]
        return self.chunk({"id": run.id, "subjects": shared, "lines": self._packed(lines)})

    def descriptions(self) -> Data:
        """Of every name in the chunks so far. Names are users' text, so they are listed in pairs and are never keys."""
        hardware = self.archive.hardware()
        measures = [*TABLE.values(), *map(metric, in_table_order(filter(is_x_metric, self._metrics)))]
        measures += [metric(f"{default_statistic(one.topic)}_intvty") for one in sorted(self._subjects)]
        factors = {
            kind: {
                one.key: one.derivation.compute(1, figure)
                for one in TABLE.values()
                if one.derivation and (figure := hardware.figure(kind, one.derivation.figure))
            }
            for kind in sorted(self._hardware)
        }
        return {
            "models": [[model, _model(model)] for model in sorted({one.model for one in self._subjects})],
            "topics": [[topic, _topic(topic)] for topic in sorted({one.topic for one in self._subjects})],
            "metrics": [_metric(one) for one in dict.fromkeys(measures)],
            "factors": list(factors.items()),
            "credit": hardware.credit,
        }

    def _curves(self, subject: ChartKey) -> list[Curve]:
        return [curve for curve in self.ledger.curves() if (curve.model, curve.scenario) == subject]

    def _packed(self, lines: Sequence[Line]) -> list[Data]:
        data = [packed(line) for line in lines]
        self._subjects.update(ChartKey(line.curve.model, line.curve.scenario) for line in lines)
        self._hardware.update(line.curve.hardware for line in lines)
        self._metrics.update(key for line in data for key in line["values"])
        return data

    def _scores(self, scores: Iterable[Scores]) -> list[Data]:
        listed = list(scores)
        self._subjects.update(one.subject for one in listed)
        return [vars(one) | one.subject._asdict() for one in listed]


def reviewed_subjects(verdict: Review) -> list[ChartKey]:
    return sorted({ChartKey(one.curve.model, one.curve.scenario) for one in verdict.curves})


def _model(model: str) -> Data:
    return {"label": model_label(model), "family": names.model_display(model), "spellings": model_spellings(model)}


def _topic(topic: str) -> Data:
    return {
        "spellings": topic_spellings(topic),
        "statistic": default_statistic(topic),
        "statisticParameter": statistic_parameter(topic),
    }


def _metric(one: Metric) -> Data:
    statistic, family = split_statistic(one.key) or (None, None)
    return {
        "key": one.key,
        "label": one.label,
        "title": one.title,
        "unit": one.unit,
        "higherIsBetter": one.higher_is_better,
        "derivedFrom": one.derivation and one.derivation.throughput,
        "statistic": statistic,
        "mode": next((mode for mode, known in X_FAMILIES.items() if known == family), None),
    }
