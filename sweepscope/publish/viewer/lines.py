"""A series as the script draws it: named, tagged for the filters, and with every figure of its points."""

from collections.abc import Iterable

from sweepscope.publish.text.links import short_digest
from sweepscope.publish.text.point_words import repeats_text, soundness_text
from sweepscope.publish.viewer.subjects import ChartKey, Data
from sweepscope.records.metrics import THROUGHPUT, in_table_order
from sweepscope.records.model import Curve, Eval, Point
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
        "unit": curve.device,
        "run": series.run,
        "date": series.date,
        "official": series.official,
        "credit": credit_for(points),
        "tags": tags_of(curve, (point.deployment.gpus for point in points)),
        "cells": [series.official, curve.model, curve.scenario, *setup],
        "failedGpus": [point.deployment.gpus for point in series.failed],
        "points": [_packed_point(point, series) for point in points],
        "values": {key: [point.metrics.get(key) for point in points] for key in keys},
    }


def _packed_point(point: Point, series: Series) -> Data:
    status = soundness_text(point)
    cells: list[Cell] = [
        point.topology,
        point.concurrency,
        point.variant,
        point.request_rate,
        point.deployment.gpus,
        status,
        repeats_text(point, series),
        point.date.isoformat() if point.date else None,
        point.run,
        point.image,
        web_link(point.url),
    ]
    variant = f" [{point.variant}]" if point.variant else ""
    sizes = "".join(f"{role.workers}{role.name[0].upper()}" for role in point.deployment.roles if role.name != "agg")
    load = f"c{point.concurrency}" if point.concurrency else point.load
    mark = "suspect" if point.suspect else point.status
    return {
        "id": point_id(point),
        "label": point.label,
        "short": f"{sizes or point.topology}{variant} {load}",
        "variant": point.variant or "",
        "gpus": point.deployment.gpus,
        "mark": "" if mark == "ok" else mark,
        "caveat": "" if mark == "ok" else status,
        "cells": cells,
    }


def credit_for(results: Iterable[Point | Eval]) -> str | None:
    """Names whoever asks for credit where these results are shown."""
    for result in results:
        if getattr(result, "response", None) or "github.com/semianalysisai/" in (result.url or "").lower():
            return _INFERENCEX_CREDIT
    return None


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
