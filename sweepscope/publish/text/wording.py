"""Words that depend on what was measured."""

from collections.abc import Iterable

from sweepscope.records.model import Curve


def for_hardware(text: str, curves: Iterable[Curve]) -> str:
    """Says "device" for "GPU" where every curve ran on a CPU."""
    return text.replace("GPU", "device") if {curve.hardware for curve in curves} == {"cpu"} else text
