"""Turns a server's counters into a point's cache hit rates and acceptance length."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from sweepscope.archive.details import server_readings
from sweepscope.ingest.sources import Source
from sweepscope.records.details import Reading
from sweepscope.records.model import Point
from sweepscope.review.figures import has_random_prompts

# How a file's name ends, and with which sign its counters go into those of the measurement.
_SIGNS = {"_before.prom": -1, "_after.prom": 1, "server_metrics_export.json": 1}
_LARGEST = 20 * 2**20
_SGLANG_TIERS = {"device": "gpu", "host": "cpu", "storage": "external"}


def with_server_figures(point: Point, sources: Iterable[Source]) -> Point:
    """Adds what two scrapes around the point, or AIPerf's summary of them, say. The client's own figures stand."""
    files = {ending: source for source in sources for ending in _SIGNS if source.path.name.endswith(ending)}
    endings = (
        ["server_metrics_export.json"] if "server_metrics_export.json" in files else ["_before.prom", "_after.prom"]
    )
    if point.status == "failed" or not all(ending in files for ending in endings):
        return point
    counted: dict[str, float] = defaultdict(float)
    try:
        for ending in endings:
            for reading in _readings(files[ending]):
                counted[_counter(reading)] += _SIGNS[ending] * reading.value
    except (ValueError, TypeError, AttributeError, RecursionError):
        return point  # the file is kept, and reading it later names its damage
    found = _figures(counted, point)
    return replace(point, metrics=found | point.metrics) if found else point


def _readings(source: Source) -> Iterable[Reading]:
    lines: list[str] = []
    size = 0
    for block in source.blocks():
        if (size := size + len(block)) > _LARGEST:
            raise ValueError("too large to read at once")
        lines += block.decode("utf-8-sig").splitlines()
    return (
        one for one in server_readings(source.path.name, iter(lines)) if one.labels.get("statistic", "total") == "total"
    )


def _counter(reading: Reading) -> str:
    name = reading.name.removesuffix("_total")
    if name == "sglang:cached_tokens":
        return f"{name}:{_SGLANG_TIERS.get(reading.labels.get('cache_source', 'device').partition('_')[0])}"
    return name


def _figures(counted: Mapping[str, float], point: Point) -> dict[str, float]:
    found = {}
    drafts, accepted = (counted[f"vllm:spec_decode_num_{name}"] for name in ("drafts", "accepted_tokens"))
    if drafts > 0 and accepted >= 0:  # a counter that fell was reset
        found["acceptance_length"] = 1 + accepted / drafts
    names = {"gpu": "vllm:prefix_cache_hits", "external": "vllm:external_prefix_cache_hits"}
    if (asked := counted["vllm:prefix_cache_queries"]) <= 0:
        names = {tier: f"sglang:cached_tokens:{tier}" for tier in _SGLANG_TIERS.values()}
        asked = counted["sglang:prompt_tokens"]
    # Scrapes may span a warm-up that sends one prompt again and again. Hits that it could explain are not counted.
    measured = point.totals.input_tokens
    warm_up = max(asked - measured, 0) if measured and has_random_prompts(point) else 0
    for tier, name in names.items():
        if asked > 0 and name in counted and 0 <= counted[name] <= asked:
            found[f"{tier}_cache_hit_rate"] = max(counted[name] - warm_up, 0) / (asked - warm_up)
    return found
