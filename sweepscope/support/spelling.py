"""Suggestions for misspelt names."""

from collections.abc import Iterable
from difflib import get_close_matches


def closest(word: str, known: Iterable[str]) -> str | None:
    by_shape = {_shape(name): name for name in known}
    matches = get_close_matches(_shape(word)[:200], by_shape, n=1, cutoff=0.7)
    return by_shape[matches[0]] if matches else None


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A sentence that names the nearest known word; empty if none is near."""
    match = closest(word, known)
    return f"Did you mean `{match}`?" if match else ""


def slip_of(name: str, known: Iterable[str]) -> str | None:
    """The known name that differs only by a slip in one word. Stricter than `closest`, for lists that are open."""
    words = _shape(name).split("_")
    for candidate in known:
        wanted = _shape(candidate).split("_")
        differing = [pair for pair in zip(words, wanted, strict=False) if pair[0] != pair[1]]
        if len(words) == len(wanted) > 1 and len(differing) == 1 and _is_slip(*differing[0]):
            return candidate
    return None


def _is_slip(word: str, wanted: str) -> bool:
    if {word, wanted} == {"len", "length"}:
        return True
    # Short words, such as `tp` and `dcp`, are a letter apart from other real ones.
    return len(wanted) > 3 and (sorted(word) == sorted(wanted) or bool(get_close_matches(word, [wanted], cutoff=0.8)))


def _shape(name: str) -> str:
    return name.lower().replace("-", "_")
