"""Which archive the app shows."""

import os
from pathlib import Path

import sweepscope
from sweepscope.archive.store import ARCHIVE_VARIABLE, Archive


def shown_archive() -> Archive:
    """The user's own or, where none is named and ./data has none yet, the sample. Only the former is written to."""
    own = Archive()
    if os.environ.get(ARCHIVE_VARIABLE) or (own.root / "runs").is_dir():
        return own
    package = Path(sweepscope.__file__).parent
    in_wheel, in_checkout = package / "sample", package.parent / "data"
    return Archive(in_wheel if in_wheel.is_dir() else in_checkout)
