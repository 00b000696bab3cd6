"""What is known of each point beyond its figures: its configuration, audit findings, provenance and requests."""

import json
from collections.abc import Iterator, Sequence

from msgspec import to_builtins

from sweepscope.archive.reviews import audit_run
from sweepscope.archive.store import Archive
from sweepscope.publish.text.pieces import SEVERITY_TONES
from sweepscope.publish.viewer.lines import point_id
from sweepscope.publish.viewer.subjects import Data
from sweepscope.records.details import Request
from sweepscope.records.metrics import FAMILIES
from sweepscope.records.model import Point
from sweepscope.records.runs import Run
from sweepscope.records.variants import flat_settings
from sweepscope.review.requests import distributions, timeline

Facts = tuple[tuple[str, str], ...]
_SLICES = 40
_OVER_TIME = {
    "output_throughput": "Output (tok/s)",
    "in_flight": "Requests in flight",
    "median_ttft": "Median TTFT (s)",
    "failed": "Failed requests",
}


def packed_details(attempts: Sequence[Run], archive: Archive) -> Data:
    """Packs the points of every attempt, since an official curve may hold those of an earlier one."""
    configurations: dict[Facts, int] = {}
    points: dict[str, Data] = {}
    for run in attempts:
        for point in run.points:
            points[point_id(point)] = {
                "facts": list(_provenance(point, run)),
                "configuration": configurations.setdefault(_configuration(point), len(configurations)),
                "findings": [],
                "hasRequests": has_requests(point),
            }
        for finding in audit_run(archive, run).findings:
            if finding.point:
                statement = SEVERITY_TONES[finding.severity], f"{finding.rule}: {finding.message}"
                points[point_id(finding.point)]["findings"].append(statement)
    return {"points": points, "configurations": list(configurations)}


def has_requests(point: Point) -> bool:
    """Tells whether the archive keeps the point's requests. It keeps nothing of dropped files."""
    return bool(point.attempt) and any(detail.kind == "requests" for detail in point.details)


def packed_requests(requests: Sequence[Request]) -> Data:
    slices = timeline(requests, _SLICES)
    over_time = {title: [getattr(one, field) for one in slices] for field, title in _OVER_TIME.items()}
    return {
        "distributions": [
            {
                "title": f"{FAMILIES[one.field].label} ({FAMILIES[one.field].unit})",
                "edges": one.edges,
                "counts": one.counts,
                "isLogarithmic": one.is_logarithmic,
                "median": one.statistics["median"],
                "p99": one.statistics["p99"],
            }
            for one in distributions(requests)
        ],
        "timeline": {
            "seconds": [(one.start + one.end) / 2 for one in slices],
            "series": [{"title": title, "values": values} for title, values in over_time.items() if any(values)],
        },
    }


def _provenance(point: Point, run: Run) -> Iterator[tuple[str, str]]:
    totals = point.totals
    facts = {
        "Requests completed": totals.completed,
        "Requests failed": totals.failed,
        "Job": point.job,
        "Attempt": point.attempt or None,
        "Commit": run.commit,
        "Source file": point.source,
        **(point.platform or {}),
    }
    return ((name, str(value)) for name, value in facts.items() if value is not None)


def _configuration(point: Point) -> Facts:
    workload = {"input length": point.isl, "output length": point.osl, **to_builtins(point.workload)}
    stated = flat_settings({"workload": workload, **(point.engine_args or {}), **(point.settings or {})})
    return tuple((name, value if isinstance(value, str) else json.dumps(value)) for name, value in stated.items())
