"""The keys that TensorRT-LLM takes in its options file."""

import tomllib
from functools import cache
from pathlib import Path

import msgspec


class Section(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    switches: frozenset[str] = frozenset()
    numbers: frozenset[str] = frozenset()
    others: frozenset[str] = frozenset()
    choices: dict[str, list[str]] = {}


@cache
def sections() -> dict[str, Section]:
    """Gives the sections by name. That of the top level is empty."""
    text = Path(__file__).with_name("trtllm-options.toml").read_text("utf-8")
    return msgspec.convert(tomllib.loads(text), dict[str, Section])


@cache
def keys_of(name: str) -> frozenset[str]:
    section = sections()[name]
    own = section.switches | section.numbers | section.others | frozenset(section.choices)
    return own if name else own | frozenset(filter(None, sections()))
