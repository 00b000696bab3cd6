"""`@fabric.NAME`: a value that a recipe leaves to the record of the cluster that runs it."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from sweepscope.config.recipe import Recipe
from sweepscope.config.tree import Map, Seq
from sweepscope.jobs.cluster_record import FABRIC, ClusterRecord
from sweepscope.support.places import ConfigError, Located
from sweepscope.support.spelling import did_you_mean

_NAMES = ("rdma-devices", "rdma-device-ports", "socket-ifname", "rdma-gid-index", "rdma-tc")


def fabric_references(data: Any) -> Iterator[Located[str]]:
    """Finds every value in a tree that mentions `@fabric`."""
    items = map(data.at, data) if type(data) is Map else data.located() if type(data) is Seq else ()
    for item in filter(None, items):
        if type(item.value) is str and FABRIC in item.value:
            yield item
        else:
            yield from fabric_references(item.value)


def fabric_error(reference: Located[str], record: ClusterRecord | None) -> ConfigError | None:
    """Says why a reference cannot be filled in on that cluster or, without a record, on any."""
    name = reference.value.removeprefix(FABRIC)
    if record and record.fabric.get(name) is not None and reference.value.startswith(FABRIC):
        return None
    if not reference.value.startswith(FABRIC) or not name.replace("-", "").replace("_", "").isalnum():
        return ConfigError(reference.place, "`@fabric` must be the whole value", "Write nothing before or after it.")
    if name not in _NAMES:
        hint = did_you_mean(name, [*_NAMES, *(record.fabric if record else ())])
        return ConfigError(reference.place, f"`{name}` is no fabric name", hint or f"Use one of: {', '.join(_NAMES)}.")
    if record is None:
        return None
    place = reference.place.reached_by(record.srt.place_of("fabric"), "the cluster's fabric")
    return ConfigError(place, f"the cluster `{record.name}` has no `{name}`", "Add it to `slurm.srt-slurm.fabric`.")


def with_fabric(recipe: Recipe, record: ClusterRecord | None) -> Recipe:
    """Fills in a recipe's references. Raises `ConfigError` where it or the record has one without a value."""
    references = list(fabric_references(recipe.data))
    if record is None:
        if references:
            raise ConfigError(references[0].place, f"no cluster record says what `{references[0].value}` is")
        return recipe
    for reference in (*references, *fabric_references(record.data)):
        if error := fabric_error(reference, record):
            raise error
    return replace(recipe, data=_filled(recipe.data, record)) if references else recipe


def _filled(value: Any, record: ClusterRecord) -> Any:
    if type(value) not in (Map, Seq):
        return record.filled_in(value) if type(value) is str else value
    filled = value.copy()
    for key, item in value.items() if type(value) is Map else enumerate(value):
        filled[key] = _filled(item, record)
    return filled
