"""Holds TensorRT-LLM's options against the catalogue. No image proves a release, so nothing here is an error."""

from collections.abc import Iterator
from functools import lru_cache

from sweepscope.catalog.flags.trtllm_options import Section, keys_of, sections
from sweepscope.config.tree import Map
from sweepscope.shell.script import UNKNOWN
from sweepscope.support.spelling import closest, slip_of
from sweepscope.support.values import as_number, as_switch
from validators.finding import Fault, Severity

_EFFECT = "Unless this image differs from the source that is known, the server refuses its options."


def wrong_options(options: Map, placeholders: tuple[str, ...], name: str = "") -> Iterator[Fault]:
    """Check one section and those within it. A value with one of `placeholders` in it is filled in later."""
    known, section = keys_of(name), sections()[name]
    for key, value in options.items():
        path = f"{name}.{key}" if name else key
        if key not in known:
            fix, severity = _advice(key, name)
            yield Fault(options.places[key], f"TensorRT-LLM has no `{path}`", _EFFECT, fix, [], severity, key)
        elif type(value) is Map:
            yield from wrong_options(value, placeholders, key) if key in sections() and not name else ()
        elif _is_plain_text(value, placeholders) and (wanted := _wanted_instead(section, key, value)):
            message = f"`{path}` takes {wanted}, and gets `{value[:60]}`"
            yield Fault(options.places[key], message, _EFFECT, "Correct the value.", [], Severity.WARNING, key)


def _is_plain_text(value: object, placeholders: tuple[str, ...]) -> bool:
    return type(value) is str and not any(mark in value for mark in (UNKNOWN, *placeholders))


@lru_cache(maxsize=1024)
def _advice(key: str, name: str) -> tuple[str, Severity]:
    homes = [f"under `{other}`" if other else "at the top level" for other in sections() if key in keys_of(other)]
    if homes:
        return f"It belongs {' or '.join(homes)}: check the indentation.", Severity.WARNING
    known = sorted(keys_of(name))
    if near := closest(key, known, cutoff=0.9) or slip_of(key, known):
        return f"Did you mean `{near}`?", Severity.WARNING
    if "-" in key:
        return "Its keys have underscores, so this may be another engine's flag.", Severity.WARNING
    return "Remove it, or name it in the setting `own-keys` if your release has it.", Severity.NOTE


def _wanted_instead(section: Section, key: str, value: str) -> str:
    if key in section.switches and as_switch(value) is None:
        return "true or false"
    if key in section.numbers and as_number(value) is None:
        return "a number"
    choices = section.choices.get(key)
    return f"one of {', '.join(choices)}" if choices and value not in choices else ""
