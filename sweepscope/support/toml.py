"""Reads a TOML file into a typed record."""

from pathlib import Path
from typing import TypeVar

import msgspec

from sweepscope.support.errors import InputError

T = TypeVar("T")


def read_toml(path: Path, kind: type[T]) -> T:
    """The file's content, or the defaults where there is no such file."""
    try:
        return msgspec.toml.decode(path.read_text("utf-8-sig") if path.exists() else "", type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"{path}: {error}") from None
