"""Suggestions for misspelt names."""

import re
from collections.abc import Iterable
from difflib import get_close_matches


def closest(word: str, known: Iterable[str], cutoff: float = 0.7) -> str | None:
    by_shape = {_shape(name): name for name in known}
    matches = get_close_matches(_shape(word)[:200], by_shape, n=1, cutoff=cutoff)
    return by_shape[matches[0]] if matches else None


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A sentence that names the nearest known word; empty if none is near."""
    match = closest(word, known)
    return f"Did you mean `{match}`?" if match else ""


def mistyped(word: str, known: Iterable[str]) -> str | None:
    """Finds the known name that `word` is one slip from: a letter or two, a separator, the case or a word."""
    by_shape = {_shape(name): name for name in known}
    shape = _shape(word)[:200]
    swapped = (name for name in by_shape if sorted(name) == sorted(shape))
    found = next(swapped, None) or next(iter(get_close_matches(shape, by_shape, n=1, cutoff=0.8)), None)
    if found and abs(len(found) - len(shape)) <= 2:
        return by_shape[found]
    shortened = (by_shape[name] for name in by_shape if shape in _without_an_inner_word(name))
    return slip_of(word, by_shape.values()) or next(shortened, None)


def _without_an_inner_word(name: str) -> list[str]:
    words = name.split("_")
    return ["_".join(words[:index] + words[index + 1 :]) for index in range(1, len(words) - 1)]


def slip_of(name: str, known: Iterable[str]) -> str | None:
    """The known name that differs only by a slip in one word. Stricter than `closest`, for lists that are open."""
    words = _shape(name).split("_")
    for candidate in known:
        wanted = _shape(candidate).split("_")
        differing = [pair for pair in zip(words, wanted, strict=False) if pair[0] != pair[1]]
        if len(words) == len(wanted) > 1 and len(differing) == 1 and _is_slip(*differing[0]):
            return candidate
    return None


def abbreviated(name: str, known: Iterable[str]) -> str | None:
    """Find the known name that differs only in that one of its words is cut short, or written out."""
    words = _shape(name).split("_")
    for candidate in known:
        wanted = _shape(candidate).split("_")
        differing = [sorted(pair, key=len) for pair in zip(words, wanted, strict=False) if pair[0] != pair[1]]
        if len(words) == len(wanted) and len(differing) == 1:
            short, long = differing[0]
            if len(short) > 3 and long.startswith(short[:3]) and re.match(".*".join(map(re.escape, short)), long):
                return candidate
    return None


def _is_slip(word: str, wanted: str) -> bool:
    if {word, wanted} == {"len", "length"}:
        return True
    # Short words, such as `tp` and `dcp`, are a letter apart from other real ones.
    return len(wanted) > 3 and (sorted(word) == sorted(wanted) or bool(get_close_matches(word, [wanted], cutoff=0.8)))


def _shape(name: str) -> str:
    return name.lower().replace("-", "_")
