"""One name for each scenario."""

AGENTIC = "agentic"
# Published fixed-length runs draw each length from this share of the nominal one up to all of it.
PUBLISHED_RANGE_RATIO = 0.8


def scenario_name(isl: int, osl: int) -> str:
    return "/".join(f"{length // 1024}k" if length % 1024 == 0 else str(length) for length in (isl, osl))


def scenario_key(text: str) -> str:
    """`8k/1k` for `8K1K` and `8192/1024`, and `agentic` for `agentic-traces`."""
    text = text.strip().lower()
    if text.startswith(AGENTIC):
        return AGENTIC
    lengths = text.replace("k", "k/").replace("//", "/").strip("/").split("/")
    if len(lengths) != 2 or not all(length.removesuffix("k").isdecimal() and len(length) < 10 for length in lengths):
        return text
    isl, osl = (int(length[:-1]) * 1024 if length.endswith("k") else int(length) for length in lengths)
    return scenario_name(isl, osl)
