"""A series as the script draws it: named, tagged for the filters, and with every figure of its points."""

from collections.abc import Iterable

from sweepscope.publish.text.links import short_digest
from sweepscope.publish.text.wording import for_hardware
from sweepscope.publish.viewer.subjects import ChartKey, Data
from sweepscope.records.metrics import THROUGHPUT, in_table_order
from sweepscope.records.model import Curve, Point
from sweepscope.records.series import Series

Cell = str | float | bool | None

POINT_COLUMNS = (
    "Topology", "Concurrency", "Variant", "Request rate", "Total GPUs", "Status", "Repeats", "Date", "Run", "Image",
    "Link",
)  # fmt: skip
LINE_COLUMNS = ("Official", "Model", "Scenario", "Hardware", "Framework", "Precision", "Speculation", "Disaggregated")
_INFERENCEX_CREDIT = "InferenceX (SemiAnalysis)"


def packed_line(series: Series) -> Data:
    """Packs a series. Costs and energy are left out, since each is a throughput and one factor of the catalogue."""
    curve, points = series.curve, series.representatives
    keys = in_table_order({key for point in points for key in point.metrics})
    setup = (curve.hardware, curve.framework, curve.precision, curve.speculation, curve.disaggregated)
    return {
        "curve": curve_id(curve),
        "subject": ChartKey.of(curve).id,
        "label": curve.label,
        "hardware": curve.hardware,
        "unit": for_hardware("GPU", [curve]),
        "run": series.run,
        "date": series.date,
        "official": series.official,
        "credit": _INFERENCEX_CREDIT if any(map(_is_from_inferencex, points)) else None,
        "tags": tags_of(curve, (point.deployment.gpus for point in points)),
        "cells": [series.official, curve.model, curve.scenario, *setup],
        "failedGpus": [point.deployment.gpus for point in series.failed],
        "points": [_packed_point(point, series) for point in points],
        "values": {key: [point.metrics.get(key) for point in points] for key in keys},
    }


def _packed_point(point: Point, series: Series) -> Data:
    spread, topology = series.spread(point), for_hardware(point.deployment.label, [point.curve])
    status = f"{point.status}: {point.status_reason}" if point.status_reason else point.status
    cells: list[Cell] = [
        topology,
        point.concurrency,
        point.variant,
        point.request_rate,
        point.deployment.gpus,
        status,
        None if spread is None else f"{len(series.repeats[point.identity])} repeats, {spread:.1%} apart",
        point.date.isoformat() if point.date else None,
        point.run,
        point.image,
        web_link(point.url),
    ]
    variant = f" [{point.variant}]" if point.variant else ""
    sizes = "".join(f"{role.workers}{role.name[0].upper()}" for role in point.deployment.roles if role.name != "agg")
    return {
        "id": point_id(point),
        "label": f"{topology}{variant} at {point.load}",
        "short": f"{sizes or topology}{variant} {f'c{point.concurrency}' if point.concurrency else point.load}",
        "gpus": point.deployment.gpus,
        "mark": "degraded" if point.status == "degraded" else "",
        "caveat": "" if point.status == "ok" else status,
        "cells": cells,
    }


def _is_from_inferencex(point: Point) -> bool:
    return bool(point.response) or "github.com/semianalysisai/" in (point.url or "").lower()


def curve_id(curve: Curve) -> str:
    return short_digest(curve.title)


def point_id(point: Point) -> str:
    """Names one measurement, for a URL and for finding its details. A variant's name may change with its rivals."""
    measured = (point.curve.title, point.deployment.label, point.load, point.metrics.get(THROUGHPUT), point.source)
    return f"{point.run}:{short_digest(point.attempt, *measured)}"


def tags_of(curve: Curve, gpus: Iterable[int] = ()) -> dict[str, list[str]]:
    """Gives the values under which each filter of the URL finds the curve."""
    series = [curve.hardware, curve.framework, *([curve.speculation] if curve.speculation != "none" else [])]
    values = {
        "i_prec": curve.precision,
        "hardware": curve.hardware,
        "i_fw": curve.framework,
        "i_spec": curve.speculation,
        "i_disagg": "disagg" if curve.disaggregated else "agg",
        "i_active": "_".join(series),
    }
    # A comma would split the value in the URL.
    tags = {facet: [value.lower().replace(",", ";")] for facet, value in values.items()}
    return tags | {"gpus": [str(count) for count in sorted(set(gpus))]}


def web_link(address: str | None) -> str | None:
    return address if address and address.lower().startswith(("http://", "https://")) else None
