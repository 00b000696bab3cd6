"""Points as records and as CSV, the same for the terminal, the app and the site."""

import csv
import io
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

from msgspec import to_builtins
from msgspec.structs import asdict

from sweepscope.records.metrics import in_table_order
from sweepscope.records.model import Point, Workload
from sweepscope.records.series import Series
from sweepscope.support.terminal import printable

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def point_record(point: Point, series: Series, derived: Mapping[str, float] | None = None) -> dict[str, Any]:
    return {
        **asdict(point.curve),
        "run": point.run,
        "attempt": point.attempt,
        "official": series.official,
        "replaced": series.replaced,
        "date": point.date and point.date.isoformat(),
        "isl": point.isl,
        "osl": point.osl,
        "concurrency": point.concurrency,
        "request_rate": point.request_rate,
        "topology": point.topology,
        "gpus": point.deployment.gpus,
        "allocated_gpus": point.allocated_gpus,
        "status": point.status,
        "status_reason": point.status_reason,
        "requests_completed": point.totals.completed,
        "requests_failed": point.totals.failed,
        "repeats": len(series.repeats.get(point.identity, ())),
        "stands_for_repeats": series.stands(point),
        "spread": series.spread(point),
        "image": point.image,
        "source": point.source,
        "url": point.url,
        "variant": point.variant,
        "job": point.job,
        "suspect": [one.rule for one in point.suspect],
        "error_kinds": point.totals.error_kinds,
        "workload": to_builtins(point.workload),
        "metrics": {**point.metrics, **(derived or {})},
    }


def flat_records(records: Sequence[Mapping[str, Any]]) -> Iterator[dict[str, Any]]:
    """Point records with a column for each workload field and for each metric that any of them has."""
    metrics = in_table_order({key for record in records for key in record["metrics"]})
    return (
        {key: flat_value(value) for key, value in record.items() if key not in ("workload", "metrics")}
        | {key: record["workload"].get(key) for key in Workload.__struct_fields__}
        | {key: record["metrics"].get(key) for key in metrics}
        for record in records
    )


def flat_value(value: object) -> object:
    if isinstance(value, dict):
        return "; ".join(f"{key}: {item}" for key, item in value.items())
    return "; ".join(value) if isinstance(value, list) else value


def points_csv(records: Sequence[Mapping[str, Any]]) -> str:
    rows = flat_records(records)
    if (first := next(rows, None)) is None:
        return ""
    return csv_text(list(first), (list(row.values()) for row in chain([first], rows)))


def csv_text(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """A missing value is an empty cell, and text stays text in a spreadsheet."""
    output = io.StringIO()
    writer = csv.writer(output, lineterminator="\n")
    writer.writerow(map(_cell, headings))
    writer.writerows(map(_cell, row) for row in rows)
    return output.getvalue()


def _cell(value: object) -> object:
    if isinstance(value, bool):
        return str(value).lower()
    if not isinstance(value, str):
        return value
    return printable(f"'{value}" if value.startswith(FORMULA_STARTS) else value)
