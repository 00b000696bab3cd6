"""The job script under sbatch."""

import re
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence

from msgspec.structs import replace

from launcher.backends import slurm_commands
from launcher.backends.base import Failure, Output, SchedulerStatus, UnreachableError, output_of_script, write_script
from launcher.plan.model import JobPlan, Plan
from launcher.script.environment import inherited
from launcher.state.folder import ANSWER, COMPLAINT, JOB_LOG, SCRIPT, JobFolder
from launcher.state.journal import UNKNOWN, SubmittedJob

_PASSING_TROUBLE = re.compile(
    r"timed out|unable to contact|zero bytes|connection (refused|reset|failure)|communication \w+ failure"
    r"|temporarily|try again|standby|unexpected message|MaxSubmitJob",
    re.IGNORECASE,
)
_JOB_ID = re.compile(r"^(\d+)(?:;.*)?$", re.MULTILINE)
_SUBMIT_SECONDS = 900
_MEMORY_FOR_JOBS = 0.9  # a node may keep some for its system
# How long accounting gets to catch up on a job that the controller has forgotten.
_LAG_SECONDS, _LAG_SECONDS_WITH_EXIT_RECORD = 120, 15


def with_share(job: JobPlan, sizes_in: Callable[[str], list[tuple[int, int, int]]]) -> JobPlan:
    """Asks for the CPUs and memory that go with the job's GPUs, unless its own options do. Slurm would give one CPU."""
    given = {name: value for name, _, value in (one[2:].partition("=") for one in job.directives)}
    is_whole, has_cpus = "exclusive" in given, bool(given.keys() & {"cpus-per-task", "cpus-per-gpu", "mincpus"})
    has_memory = bool(given.keys() & {"mem", "mem-per-cpu", "mem-per-gpu"})
    if not job.gpus or (has_memory and (has_cpus or is_whole)):
        return job
    sizes = [] if is_whole else sizes_in(given.get("partition", ""))
    sizes = [one for one in sizes if one[2] >= job.gpus] or [(cpus, mib, job.gpus_per_node) for cpus, mib, _ in sizes]
    if all(gpus <= job.gpus for *_, gpus in sizes):
        cpus, memory = ["--exclusive"] * (not is_whole), ["--mem=0"]
    else:
        cpus = [f"--cpus-per-task={max(min(cpus * job.gpus // gpus for cpus, _, gpus in sizes), 1)}"]
        share = int(_MEMORY_FOR_JOBS * min(mib * job.gpus / gpus for _, mib, gpus in sizes))
        memory = [f"--mem={share}M"] if share else []  # a cluster that does not count memory says 1 MiB
    return replace(job, directives=[*job.directives, *cpus * (not has_cpus), *memory * (not has_memory)])


class Slurm:
    def __init__(self) -> None:
        self._forgotten_since: dict[SubmittedJob, float] = {}
        self._has_accounting = True

    def submit(self, submitted: SubmittedJob, job: JobPlan, plan: Plan) -> Failure | None:
        try:
            write_script(submitted, with_share(job, slurm_commands.node_sizes))
        except UnreachableError as error:
            return Failure(str(error), is_transient=True)
        path = submitted.folder.path
        log = str(path / JOB_LOG).replace("%", "%%")
        command = ["sbatch", "--parsable", f"--job-name={submitted.key}", f"--output={log}", "--open-mode=append"]
        environment = inherited(on_this_host=False, in_container="image" in job.planned.facts)
        return self._hand_over(submitted, [*command, "--export=ALL", str(path / SCRIPT), str(path)], environment, plan)

    def identify(self, submitted: SubmittedJob) -> str | None:
        answer = _JOB_ID.search(submitted.folder.read(ANSWER))
        return submitted.folder.claimant or (answer[1] if answer else None)

    def survey(self, submissions: Sequence[SubmittedJob]) -> dict[SubmittedJob, SchedulerStatus]:
        found = _matched(submissions, list(slurm_commands.queue()))
        if forgotten := [submitted for submitted in submissions if submitted.status.id and submitted not in found]:
            found |= self._from_accounting(forgotten)
            found |= {one: end for one in forgotten if one not in found and (end := self._from_folder(one))}
        return found

    def cancel(self, submissions: Sequence[SubmittedJob]) -> None:
        # An id from the journal may be another job's by now, so only those that the queue confirms are used.
        seen = _matched(submissions, list(slurm_commands.queue())).values()
        if job_ids := [one.id for one in seen if one.id and not one.is_final]:
            slurm_commands.ask("scancel", *job_ids)

    def output(self, submitted: SubmittedJob) -> Output:
        return output_of_script(submitted)

    def _hand_over(
        self, submitted: SubmittedJob, command: list[str], variables: Mapping[str, str], plan: Plan
    ) -> Failure | None:
        folder = submitted.folder
        folder.write({ANSWER: "", COMPLAINT: ""})
        process = folder.spawn(command, plan.directory, {**variables, "PATH": plan.search_path}, ANSWER, COMPLAINT)
        try:
            code = process.wait(_SUBMIT_SECONDS)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()
            return Failure(f"{command[0]} gave no answer in {_SUBMIT_SECONDS} s", is_transient=True)
        if self.identify(submitted):
            return None
        message = self._complaint(folder) or f"{command[0]} exited {code} and named no job"
        return Failure(message, is_transient=code < 0 or bool(_PASSING_TROUBLE.search(message)))

    def _complaint(self, folder: JobFolder) -> str:
        return "\n".join(folder.read(COMPLAINT).splitlines()[-12:])

    def _from_accounting(self, submissions: Sequence[SubmittedJob]) -> dict[SubmittedJob, SchedulerStatus]:
        if self._has_accounting:
            try:
                return _matched(submissions, list(slurm_commands.accounts([str(one.status.id) for one in submissions])))
            except UnreachableError as error:
                self._has_accounting = not re.search("disabled|not on the PATH", str(error))
        return {}

    def _from_folder(self, submitted: SubmittedJob) -> SchedulerStatus | None:
        """Once accounting has had its time. A job that left no word of its own is never taken for a success."""
        end = submitted.folder.exit
        waited = time.monotonic() - self._forgotten_since.setdefault(submitted, time.monotonic())
        if self._has_accounting and waited < (_LAG_SECONDS_WITH_EXIT_RECORD if end else _LAG_SECONDS):
            return None
        if end is None:
            return SchedulerStatus(UNKNOWN, is_final=True, reason="Slurm has no record of how the job ended")
        reason = "Slurm has no record of how the job ended, so this is the job's own"
        return SchedulerStatus(end.state, is_final=True, exit_code=end.code, reason=reason)


def _matched(
    submissions: Sequence[SubmittedJob], rows: Sequence[tuple[str, SchedulerStatus]]
) -> dict[SubmittedJob, SchedulerStatus]:
    by_id = {seen.id: (name, seen) for name, seen in rows}
    by_name = dict(sorted(rows, key=lambda row: (len(row[1].id or ""), row[1].id or ""), reverse=True))
    found = {}
    for submitted in submissions:
        if submitted.status.id is None and submitted.key in by_name:
            found[submitted] = by_name[submitted.key]
        elif submitted.status.id in by_id:
            name, seen = by_id[submitted.status.id]
            # What srtctl calls its jobs is up to its release, so there the id has to do.
            if name == submitted.key or submitted.backend == "srtctl":
                found[submitted] = seen
    return found
