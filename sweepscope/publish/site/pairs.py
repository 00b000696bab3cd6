"""Which runs the site judges against each other."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice

from sweepscope.publish.viewer.outlines import Outline

NEIGHBOURS = 3
MOST_OF_A_PULL_REQUEST = 10


def sweeps_with_evals(oldest_first: Mapping[str, Outline]) -> list[tuple[str, str]]:
    """Pairs each pull request's last sweep with its last run of evals alone, which its comment judges as one."""
    of_pull_requests = [(run_id, outline) for run_id, outline in oldest_first.items() if outline.pull_request]
    sweeps = {outline.pull_request: run_id for run_id, outline in of_pull_requests if outline.curve_ids}
    evals = {one.pull_request: run_id for run_id, one in of_pull_requests if one.has_evals and not one.curve_ids}
    return [(sweep, evals[number]) for number, sweep in sweeps.items() if number in evals]


def likely_pairs(oldest_first: Mapping[str, Outline], unofficial: set[str]) -> dict[str, list[str]]:
    """Gives each run those that people will hold it against.

    They are the other runs of its pull request, and of the runs that share a curve with it, the few before it. A run
    that is still unofficial also gets the few after it, and the newest few.
    """
    order = list(oldest_first)
    curves = {run_id: set(outline.curve_ids) for run_id, outline in oldest_first.items()}
    of_pull_request = defaultdict(list)
    for run_id, outline in oldest_first.items():
        if outline.pull_request:
            of_pull_request[outline.pull_request].append(run_id)

    def sharing(run_id: str, places: Iterable[int]) -> Iterator[str]:
        others = (order[place] for place in places)
        return islice((other for other in others if not curves[run_id].isdisjoint(curves[other])), NEIGHBOURS)

    pairs = {}
    for place, run_id in enumerate(order):
        others = [*sharing(run_id, reversed(range(place)))]
        if run_id in unofficial:
            later = range(place + 1, len(order))
            others += [*sharing(run_id, later), *sharing(run_id, reversed(later))]
        siblings: Sequence[str] = of_pull_request.get(oldest_first[run_id].pull_request or 0, ())
        others += siblings[-MOST_OF_A_PULL_REQUEST:]
        pairs[run_id] = [other for other in dict.fromkeys(others) if other != run_id]
    return pairs
