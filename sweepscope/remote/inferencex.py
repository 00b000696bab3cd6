"""Fetches the results that InferenceX publishes into the archive, as official."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from hashlib import sha256
from typing import Any

import msgspec
from msgspec.structs import replace

from sweepscope.archive.store import Archive
from sweepscope.catalog import names
from sweepscope.ingest.importing import Submission, archive_all
from sweepscope.ingest.readers.inferencex_setup import is_agentic
from sweepscope.ingest.reading import ParsedResults, read_results
from sweepscope.ingest.sources import sources_in
from sweepscope.records.model import ApiSourceKind
from sweepscope.records.provenance import LeftOut, Provenance
from sweepscope.remote.fetched import Fetched
from sweepscope.remote.service import Notify, RemoteError, Service
from sweepscope.support.errors import InputError
from sweepscope.support.json_rows import Row, text

API_URL = "https://inferencex.semianalysis.com"
API_URL_VARIABLE = "SWEEPSCOPE_INFERENCEX_URL"
_VERSION = "/api/v1"


def fetch_published(
    archive: Archive,
    models: Sequence[str] = (),
    *,
    api_url: str | None = None,
    history: bool = True,
    notify: Notify | None = None,
) -> Fetched:
    """The curves, history and evals of `models`, or of all models, and the job success counts.

    What the archive already holds is not added again, and an error changes nothing. Raises InputError.
    """
    address = (api_url or os.environ.get(API_URL_VARIABLE) or API_URL).strip().rstrip("/").removesuffix(_VERSION)
    with Service("InferenceX", address + _VERSION, notify=notify) as service:
        download = _Download(service, archive, history, notify or (lambda _: None))
        submissions = list(download.submissions(models))
    return Fetched(archive_all(archive, submissions), download.left_out)


class _Download:
    def __init__(self, service: Service, archive: Archive, with_history: bool, notify: Notify) -> None:
        self.service, self.archive, self.with_history, self.notify = service, archive, with_history, notify
        self.left_out: list[LeftOut] = []

    def submissions(self, wanted: Sequence[str]) -> Iterator[Submission]:
        # Without a model to look for, the list of what exists is the only way in.
        available = self._optional("/availability") if wanted else self.service.get("/availability", list)
        known = list(dict.fromkeys(_display(name) for row in available if (name := _model(row))))
        evals = self._optional("/evaluations")
        fetched = 0
        for model in dict.fromkeys(map(_display, wanted or known)):
            self.notify(f"Fetching {model}")
            if rows := self._curves(model, known, is_asked_for=bool(wanted)):
                yield from self._of_model(model, rows, available, evals)
                fetched += 1
        if not fetched:
            raise RemoteError("InferenceX publishes no results")
        if not (counts := self._harvest({"reliability.json": self._optional("/reliability")})).is_empty:
            # Each answer covers every day so far, so it replaces the last instead of standing beside it.
            yield Submission(counts, "inferencex-reliability", _about("job success"), new_attempt=True, official=True)

    def _curves(self, model: str, known: Sequence[str], is_asked_for: bool) -> list[Any]:
        try:
            rows = self.service.get("/benchmarks", list, model=model)
        except RemoteError as error:
            if error.status != 400:
                raise
            rows = []
        if not rows and is_asked_for:
            listing = f"; it has {', '.join(sorted(known, key=str.lower))}" if known else ""
            raise InputError(f"InferenceX publishes nothing for the model {model[:100]!r}{listing}")
        if not rows:
            self.left_out.append(LeftOut(model, "InferenceX lists this model but gives no results for it"))
        return rows

    def _of_model(self, model: str, rows: list[Any], available: list[Any], evals: list[Any]) -> Iterator[Submission]:
        keys = {_model(row) for row in rows} - {None}
        files = {"benchmarks.json": rows, "evaluations.json": [row for row in evals if _model(row) in keys]}
        current = self._harvest(files, "snapshot")
        if not current.points:
            cause = current.left_out[0].message if current.left_out else "no rows"
            raise RemoteError(f"InferenceX's answer for {model} holds no result that can be read: {cause}")
        if self.with_history:
            past = self._history(model, [row for row in (*rows, *available) if _model(row) in keys])
            if past.points:
                yield Submission(past, _run_id(f"{model}-history", past), _about(f"history of {model}"), official=True)
        yield Submission(current, _run_id(model, current), _about(model), official=True)

    def _history(self, model: str, rows: list[Row]) -> ParsedResults:
        queries = {"-".join(map(str, query.values())): query for query in map(_scenario_query, rows) if query}
        answers = {
            f"history-{name}.json": self._optional("/benchmarks/history", model=model, **query)
            for name, query in sorted(queries.items())
        }
        past = self._harvest(answers, "history")
        # A history only grows, so the days that the archive has need not be stored again.
        held = {
            (edition.curve, edition.date)
            for entry in self.archive.ledger().live
            for edition in entry.curves
            if edition.response == "history"
        }
        usable = {(point.curve, point.date) for point in past.points if point.status != "failed"} - held
        past.points = [point for point in past.points if (point.curve, point.date) in usable]
        return past

    def _optional(self, path: str, **query: Any) -> list[Any]:
        try:
            return self.service.get(path, list, **query)
        except RemoteError as error:
            if error.status not in (400, 404):
                raise
            self.left_out.append(LeftOut(path, str(error)))
            return []

    def _harvest(self, answers: dict[str, list[Any]], response: ApiSourceKind | None = None) -> ParsedResults:
        files = {name: json.dumps(rows).encode() for name, rows in answers.items() if rows}
        found = read_results(source for name, content in files.items() for source in sources_in(name, content))
        # A saved answer must be told by its content; here it is known what was asked.
        found.points = [replace(point, response=response) if point.response else point for point in found.points]
        self.left_out += found.left_out
        return found


def _model(row: Any) -> str | None:
    return text(row, "model") if isinstance(row, dict) else None


def _display(name: str) -> str:
    return names.model_display(names.model(name))


def _scenario_query(row: Row) -> dict[str, Any]:
    if is_agentic(row):
        return {"benchmarkType": "agentic_traces"}
    lengths = {key: row.get(key) for key in ("isl", "osl")}
    return lengths if all(type(length) is int for length in lengths.values()) else {}


def _run_id(name: str, found: ParsedResults) -> str:
    """Each state of the published curves is a run of its own, so that a point withdrawn there is gone here too."""
    encoder = msgspec.json.Encoder(order="deterministic")
    digest = sha256(b"".join(sorted(map(encoder.encode, (*found.points, *found.evals))))).hexdigest()
    return f"inferencex-{re.sub(r'[^a-z0-9.]+', '-', name.lower())[:60]}-{digest[:8]}"


def _about(subject: str) -> Provenance:
    return Provenance(title=f"Published by InferenceX: {subject}", url=API_URL)
