"""Makes text from a config fit to be shown."""

import re

from sweepscope.shell.script import UNKNOWN
from sweepscope.support.terminal import printable


def safe(text: str) -> str:
    """Without credentials and without control characters."""
    from sweepscope.support.secrets import scrub_text  # A clean report need not compile its many patterns.

    return printable(scrub_text(text))


def sentence(text: str, longest: int = 600) -> str:
    """`safe`, on one line of bounded length, since a message may quote any value."""
    line = " ".join(safe(re.sub(f"{UNKNOWN}+", "?", text[: 4 * longest])).split())
    return line if len(line) <= longest else f"{line[:longest]}..."
