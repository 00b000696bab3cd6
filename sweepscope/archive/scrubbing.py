"""Takes secrets out of whatever is about to be stored."""

import gzip
import io
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from operator import attrgetter
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec.structs import astuple

from sweepscope.records.model import Point, Record
from sweepscope.support.secrets import scrub_json, scrub_text, without

R = TypeVar("R", bound=Record)

_COMPRESSION_LEVEL = 3
_BLOCK = 2**20
_FIGURES = ("metrics", "totals", "concurrency", "request_rate", "isl", "osl", "date")
_OWN_PARTS = ("curve", "deployment", "engine_args")
# Every field that is not known to hold only figures, so that a new one is scrubbed too.
_PARTS_WITH_TEXT: tuple[Callable[[Point], object], ...] = (
    *map(attrgetter, _OWN_PARTS),
    attrgetter(*(name for name in Point.__struct_fields__ if name not in (*_FIGURES, *_OWN_PARTS))),
    lambda point: [value for value in astuple(point.totals) if value and not isinstance(value, int | float)],
)


class Packed(bytes):
    """The gzip of text that has been scrubbed."""


def packed(blocks: Iterable[str], room: float = math.inf) -> Packed:
    """Scrubs and compresses text a block at a time. It stops early once the result is larger than `room`."""
    output = io.BytesIO()
    with gzip.GzipFile(fileobj=output, mode="wb", compresslevel=_COMPRESSION_LEVEL, mtime=0) as packer:
        for block in blocks:
            packer.write(scrub_text(block).encode(errors="replace"))
            if output.tell() > room:
                break
    return Packed(output.getvalue())


def unpacked_blocks(path: Path) -> Iterator[str]:
    """Reads a compressed original in blocks of whole lines."""
    with gzip.open(path) as stream:
        while block := stream.read(_BLOCK) + stream.readline():
            yield block.decode(errors="replace")


def scrubbed(record: R, known: Sequence[str] = ()) -> R:
    """Gives the record without credentials, or any of the `known` secrets."""
    stated = msgspec.json.decode(msgspec.json.encode(record))
    clean = scrub_json(without(known, stated) if known else stated)
    return record if clean == stated else msgspec.convert(clean, type(record))


def scrubbed_points(points: Sequence[Point]) -> list[Point]:
    """Scrubs points. Thousands of them share a few texts, so those are looked at first, once each."""
    encoder = msgspec.json.Encoder()
    texts = {encoder.encode(part(point)) for part in _PARTS_WITH_TEXT for point in points}
    values = [msgspec.json.decode(text) for text in texts]
    return list(points) if scrub_json(values) == values else [scrubbed(point) for point in points]
