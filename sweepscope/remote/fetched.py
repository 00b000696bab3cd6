"""What a fetch hands back."""

from collections.abc import Sequence
from dataclasses import dataclass

from sweepscope.ingest.importing import Receipt
from sweepscope.records.provenance import LeftOut


@dataclass(frozen=True)
class Fetched:
    receipts: Sequence[Receipt]  # one for each run
    left_out: Sequence[LeftOut] = ()
    missing: Sequence[LeftOut] = ()  # the models that the service lists but did not give
