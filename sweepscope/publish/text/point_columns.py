"""The columns of `points`: the usual ones, and any field or metric that is asked for."""

from collections.abc import Mapping, Sequence
from typing import Any

from sweepscope.publish.text.numbers import MISSING, figure, measured
from sweepscope.publish.text.point_words import status_text
from sweepscope.publish.text.tables import flat_value, point_record
from sweepscope.records.metrics import THROUGHPUT, Metric, default_statistic, is_metric, metric, usual_keys
from sweepscope.records.model import Curve, Deployment, Point, Workload
from sweepscope.records.series import Series
from sweepscope.support.errors import InputError
from sweepscope.support.spelling import closest
from sweepscope.support.terminal import aligned

Record = Mapping[str, Any]

RATIOS, FLEET = ("cost_ratio", "throughput_ratio"), ("replicas", "gpus_needed")
GOODPUT = ("goodput_share", "goodput", "goodput_per_gpu")
# Columns that only an option of `points` gives.
_BY_OPTION = {"--best-by": RATIOS, "--demand": FLEET, "--goodput": GOODPUT}
_SHARES = ("spread", "goodput_share")
_IN_WORDS = ("curve", "load")


def _fields() -> list[str]:
    blank = Point(Curve("", "", "", "", "", False, ""), Deployment(1), {}, status="failed")
    stated = point_record(blank, Series(blank.curve, "", False, None, ()))
    return [*(key for key in stated if key not in ("workload", "metrics")), *Workload.__struct_fields__, *_IN_WORDS]


def checked_columns(names: Sequence[str], options: Sequence[str]) -> list[str]:
    """Spells each name as its column, or refuses it. `options` are those in use that add columns."""
    fields, columns = _fields(), []
    for name in (given.lower() for given in names):
        option = next((option for option, own in _BY_OPTION.items() if name in own), None)
        if option and option not in options:
            raise InputError(f"the column {name} needs {option}")
        if not (option or name in fields or is_metric(name)):
            close = closest(name, [*fields, *usual_keys()])
            hint = f"did you mean {close}?" if close else f"name a metric or one of {', '.join(fields)}"
            raise InputError(f"there is no column {name!r}; {hint}")
        columns.append(metric(name).key if is_metric(name) else name)
    return columns


def usual_columns(points: Sequence[Point], extra: Sequence[Metric], added: Sequence[str]) -> list[str]:
    statistics = dict.fromkeys(default_statistic(point.curve.scenario) for point in points)
    latencies = [f"{statistic}_{family}" for statistic in statistics for family in ("intvty", "ttft")]
    variant = ["variant"] if any(point.variant for point in points) else []
    labels = ["run", "date", "model", "scenario", "curve", "topology", *variant, "gpus", "load"]
    return list(dict.fromkeys([*labels, THROUGHPUT, *latencies, *(one.key for one in extra), *added, "status"]))


def chosen(point: Point, record: Record, columns: Sequence[str]) -> dict[str, Any]:
    """Cuts a point's record down to these columns."""
    values = {**record["workload"], **record["metrics"], **record, "curve": point.curve.label, "load": point.load_text}
    return {column: values.get(column) for column in columns}


def points_table(listed: Sequence[tuple[Point, Series]], records: Sequence[Record], columns: Sequence[str]) -> str:
    rows = [chosen(point, record, columns) for (point, _), record in zip(listed, records, strict=True)]
    numeric = [
        index
        for index, column in enumerate(columns)
        if column == "load" or is_metric(column) or any(type(row[column]) in (int, float) for row in rows)
    ]
    texts = (
        [status_text(*owner) if column == "status" else _cell(column, value) for column, value in row.items()]
        for owner, row in zip(listed, rows, strict=True)
    )
    return aligned(columns, texts, numeric)


def _cell(column: str, value: Any) -> str:
    if value is None or value in ("", []):
        return MISSING
    if isinstance(value, bool):
        return str(value).lower()
    if is_metric(column):
        return measured(value, metric(column))
    if column in RATIOS:
        return f"{value:.1f}x"
    if column in _SHARES:
        return f"{value:.1%}"
    if column in FLEET:
        return f"{value:,}"
    return figure(value) if isinstance(value, float) else str(flat_value(value))
