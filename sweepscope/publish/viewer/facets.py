"""Filters that offer only what has data."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Protocol, TypeVar

from sweepscope.publish.viewer import address as url
from sweepscope.publish.viewer.choices import Choices
from sweepscope.records.model import Curve

Tags = Mapping[str, Sequence[str]]

SETUP_FACETS = (url.PRECISION, url.HARDWARE, url.FRAMEWORK, url.SPECULATION, url.DISAGGREGATION, url.SERIES)
POINT_FACETS = (*SETUP_FACETS, url.GPUS)
OPTION_LABELS = {url.DISAGGREGATION: {"agg": "aggregated", "disagg": "disaggregated"}}


class Tagged(Protocol):
    @property
    def tags(self) -> Tags: ...


T = TypeVar("T", bound=Tagged)


def tags_of(curve: Curve, gpus: Iterable[int] = ()) -> Tags:
    series = [curve.hardware, curve.framework, *([curve.speculation] if curve.speculation != "none" else [])]
    values = {
        url.PRECISION: curve.precision,
        url.HARDWARE: curve.hardware,
        url.FRAMEWORK: curve.framework,
        url.SPECULATION: curve.speculation,
        url.DISAGGREGATION: "disagg" if curve.disaggregated else "agg",
        url.SERIES: "_".join(series),
    }
    # A comma would split the value in the URL.
    tags = {facet: [value.lower().replace(",", ";")] for facet, value in values.items()}
    return tags | {url.GPUS: [str(count) for count in sorted(set(gpus))]}


def filtered(choices: Choices, items: Sequence[T], facets: Sequence[str]) -> list[T]:
    """Applies the URL's filters in order, passing over any that would leave nothing."""
    chosen: dict[str, list[str]] = {}
    for facet in facets:
        everywhere, here = _options(facet, items), _options(facet, _passing(items, chosen))
        applies = any(value in here for value in choices.address.items(facet))
        chosen[facet] = choices.many(facet, everywhere if applies else here)
    for facet in facets:
        others = _passing(items, chosen | {facet: []})
        choices.offer_many(facet, _options(facet, others, chosen[facet]), chosen[facet])
    return _passing(items, chosen)


def _passing(items: Sequence[T], chosen: Mapping[str, Sequence[str]]) -> list[T]:
    return [
        item
        for item in items
        if all(not values or set(values) & set(item.tags[facet]) for facet, values in chosen.items())
    ]


def _options(facet: str, items: Sequence[Tagged], also: Iterable[str] = ()) -> dict[str, str]:
    values = {value for item in items for value in item.tags[facet]} | set(also)
    ordered = sorted(values, key=int) if facet == url.GPUS else sorted(values)
    return {value: OPTION_LABELS.get(facet, {}).get(value, value) for value in ordered}
