"""A run's life: begun, seen through by whichever process is there to do it, retried or cancelled."""

import secrets
import subprocess
import sys
import time
from collections.abc import Iterable
from pathlib import Path

from launcher.backends import backends
from launcher.backends.base import UnreachableError
from launcher.collect.collecting import archive_attempt
from launcher.collect.provenance import with_origins
from launcher.plan.model import Plan, load_plan
from launcher.state.journal import Begun, Cancelled, Entry, Journal
from launcher.state.progress import Progress
from launcher.state.watching import TICK_SECONDS, GaveUpError, Watcher, watching_backend
from sweepscope.archive.store import Archive
from sweepscope.records.provenance import Provenance
from sweepscope.support.dates import now
from sweepscope.support.errors import InputError
from sweepscope.support.terminal import notice

WORK_FOLDER = ".sweepscope"


def new_run_id() -> str:
    return f"{now():%Y%m%d-%H%M%S}-{secrets.token_hex(2)}"


def require_unused(journal: Journal) -> None:
    run_id = journal.run_id
    if journal.launches:
        advice = f"`sweepscope resume {run_id}` goes on with it, and with --retry-failed runs its failed jobs again"
        raise InputError(f"run {run_id} has already been launched; {advice}. For a new run, choose another --run")
    if journal.archive.has(run_id):
        raise InputError(f"run {run_id} is already in the archive; choose another --run")


def begin(journal: Journal, plan: Plan, given: Provenance, max_jobs: int, work_root: Path | None) -> None:
    root = (work_root or Path(plan.output_dir or "") / WORK_FOLDER).resolve()
    _require_outside(root, journal.archive)
    with journal.watch() as is_ours:
        if not is_ours:
            raise InputError(f"run {journal.run_id} is being launched by another process; choose another --run")
        require_unused(journal)
        work = root / f"{journal.run_id}.{secrets.token_hex(3)}"
        root.mkdir(parents=True, exist_ok=True)
        work.mkdir(mode=0o700)
        (work / ".gitignore").write_text("*\n")
        plan.save(work)
        _begin_attempt(journal, plan, work, range(len(plan.jobs)), given, max_jobs)


def retry(journal: Journal, max_jobs: int | None) -> bool:
    """Begins an attempt with the jobs that failed in the last one. False if there are none."""
    with journal.watch() as is_ours:
        last = journal.launch
        if not is_ours or last.archived is None:
            raise InputError(f"run {journal.run_id} is still under way; resume or cancel it before retrying")
        failed = [
            number for number in last.archived.failed if number in last.submissions and last.submissions[number].backend
        ]
        if failed:
            plan = load_plan(last.work)
            _begin_attempt(journal, plan, last.work, failed, last.begun.provenance, max_jobs or last.begun.max_jobs)
        return bool(failed)


def see_through(journal: Journal) -> None:
    """Until the attempt is archived. While another process watches it, this one looks on, ready to take over."""
    launch = journal.launch
    progress = Progress(launch)
    while launch.archived is None:
        with journal.watch() as is_ours:
            if is_ours and launch.archived is None:
                plan = load_plan(launch.work)
                Watcher(journal, plan, progress).run()
                archive_attempt(journal, plan)
                return
        time.sleep(TICK_SECONDS)
        journal.refresh()
        progress.show()


def detach(journal: Journal) -> Path:
    """Submits what may be in flight, and leaves the rest to a process of its own. Returns that one's log."""
    launch = journal.launch
    with journal.watch() as is_ours:
        if is_ours:
            Watcher(journal, load_plan(launch.work), Progress(launch)).submit_more()
    log = launch.work / "launcher.log"
    # -P: a folder named `launcher` in the user's project must not stand in for ours.
    command = [sys.executable, "-P", "-m", "launcher", "resume", journal.run_id, "--archive", str(journal.archive.root)]
    with log.open("ab") as output:
        subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True)
    return log


def cancel(journal: Journal) -> None:
    """Whoever watches the run reads this in the journal. The jobs are told directly too, in case it is suspended."""
    journal.append(Cancelled())
    if submissions := [submitted for submitted in journal.launch.submissions.values() if submitted.is_in_flight]:
        try:
            watching_backend(submissions, backends()).cancel(submissions)
        except UnreachableError as error:
            raise GaveUpError(f"{error}; the cancellation is noted for whoever watches the run") from None


def _begin_attempt(
    journal: Journal, plan: Plan, work: Path, numbers: Iterable[int], given: Provenance, max_jobs: int
) -> None:
    begun = Begun(
        attempt=len(journal.launches) + 1,
        at=now(),
        token=secrets.token_hex(4),
        work=journal.place_of(work),
        max_jobs=max_jobs,
        jobs=[Entry(number, plan.jobs[number].name, plan.jobs[number].backend) for number in numbers],
        provenance=with_origins(given, plan, journal.archive.root),
    )
    journal.append(begun)
    notice(f"Run {journal.run_id}, attempt {begun.attempt}, works in {work}")


def _require_outside(work_root: Path, archive: Archive) -> None:
    if work_root.is_relative_to(archive.root.resolve()):
        raise InputError(
            f"the work folder {work_root} lies in the archive, which must never hold a job's raw logs; give --work-dir"
        )
