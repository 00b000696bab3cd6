"""`--repeat`: the jobs in rounds, so that a machine that drifts favours no variant."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from sweepscope.jobs.job import Job


def in_rounds(jobs: Sequence[Job], rounds: int) -> Iterator[Job]:
    """Runs every job once before any runs again, and begins each round one rival later: A B C, then B C A.

    Evals run in the first round only.
    """
    if rounds == 1:
        yield from jobs
        return
    rivals: dict[object, list[Job]] = defaultdict(list)
    for job in jobs:
        rivals[job.cell and job.cell.row, job.concurrencies, job.evals_only].append(job)
    for done in range(rounds):
        for group in rivals.values():
            first = done % len(group)
            for job in (*group[first:], *group[:first]):
                if job.evals_only or not job.can_run:
                    yield from () if done else [job]
                else:
                    again = replace(job, evals=False, eval_concurrencies=()) if done else job
                    yield replace(again, name=f"{job.name}_r{done + 1}")
