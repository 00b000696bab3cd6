"""The job script under sbatch."""

import re
import subprocess
import time
from collections.abc import Mapping, Sequence

from launcher.backends import slurm_commands
from launcher.backends.base import Failure, Output, Sighting, UnreachableError, output_of_script, write_script
from launcher.plan.model import JobPlan, Plan
from launcher.script.environment import inherited
from launcher.state.folder import ANSWER, COMPLAINT, JOB_LOG, SCRIPT, JobFolder
from launcher.state.journal import UNKNOWN, Ticket

_PASSING_TROUBLE = re.compile(
    r"timed out|unable to contact|zero bytes|connection (refused|reset|failure)|communication \w+ failure"
    r"|temporarily|try again|standby|unexpected message|MaxSubmitJob",
    re.IGNORECASE,
)
_JOB_ID = re.compile(r"^(\d+)(?:;.*)?$", re.MULTILINE)
_SUBMIT_SECONDS = 900
# How long accounting gets to catch up on a job that the controller has forgotten.
_LAG_SECONDS, _LAG_SECONDS_WITH_EXIT_RECORD = 120, 15


class Slurm:
    def __init__(self) -> None:
        self._forgotten_since: dict[Ticket, float] = {}
        self._has_accounting = True

    def submit(self, ticket: Ticket, job: JobPlan, plan: Plan) -> Failure | None:
        write_script(ticket, job)
        path = ticket.folder.path
        log = str(path / JOB_LOG).replace("%", "%%")
        command = ["sbatch", "--parsable", f"--job-name={ticket.key}", f"--output={log}", "--open-mode=append"]
        environment = inherited(on_this_host=False, in_container=job.image is not None)
        return self._hand_over(ticket, [*command, "--export=ALL", str(path / SCRIPT), str(path)], environment, plan)

    def identify(self, ticket: Ticket) -> str | None:
        answer = _JOB_ID.search(ticket.folder.read(ANSWER))
        return ticket.folder.claimant or (answer[1] if answer else None)

    def survey(self, tickets: Sequence[Ticket]) -> dict[Ticket, Sighting]:
        found = _matched(tickets, list(slurm_commands.queue()))
        if forgotten := [ticket for ticket in tickets if ticket.status.id and ticket not in found]:
            found |= self._from_accounting(forgotten)
            found |= {one: end for one in forgotten if one not in found and (end := self._from_folder(one))}
        return found

    def cancel(self, tickets: Sequence[Ticket]) -> None:
        # An id from the journal may be another job's by now, so only those that the queue confirms are used.
        seen = _matched(tickets, list(slurm_commands.queue())).values()
        if job_ids := [sighting.id for sighting in seen if sighting.id and not sighting.is_final]:
            slurm_commands.ask("scancel", *job_ids)

    def output(self, ticket: Ticket) -> Output:
        return output_of_script(ticket)

    def _hand_over(
        self, ticket: Ticket, command: list[str], variables: Mapping[str, str], plan: Plan
    ) -> Failure | None:
        folder = ticket.folder
        folder.write({ANSWER: "", COMPLAINT: ""})
        process = folder.spawn(command, plan.directory, {**variables, "PATH": plan.search_path}, ANSWER, COMPLAINT)
        try:
            code = process.wait(_SUBMIT_SECONDS)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()
            return Failure(f"{command[0]} gave no answer in {_SUBMIT_SECONDS} s", is_passing=True)
        if self.identify(ticket):
            return None
        message = self._complaint(folder) or f"{command[0]} exited {code} and named no job"
        return Failure(message, is_passing=code < 0 or bool(_PASSING_TROUBLE.search(message)))

    def _complaint(self, folder: JobFolder) -> str:
        return "\n".join(folder.read(COMPLAINT).splitlines()[-12:])

    def _from_accounting(self, tickets: Sequence[Ticket]) -> dict[Ticket, Sighting]:
        if self._has_accounting:
            try:
                return _matched(tickets, list(slurm_commands.accounts([str(one.status.id) for one in tickets])))
            except (UnreachableError, FileNotFoundError) as error:
                self._has_accounting = isinstance(error, UnreachableError) and "disabled" not in str(error)
        return {}

    def _from_folder(self, ticket: Ticket) -> Sighting | None:
        """Once accounting has had its time. A job that left no word of its own is never taken for a success."""
        end = ticket.folder.exit
        waited = time.monotonic() - self._forgotten_since.setdefault(ticket, time.monotonic())
        if self._has_accounting and waited < (_LAG_SECONDS_WITH_EXIT_RECORD if end else _LAG_SECONDS):
            return None
        if end is None:
            return Sighting(UNKNOWN, is_final=True, reason="Slurm has no record of how the job ended")
        reason = "Slurm has no record of how the job ended, so this is the job's own"
        return Sighting(end.state, is_final=True, exit_code=end.code, reason=reason)


def _matched(tickets: Sequence[Ticket], rows: Sequence[tuple[str, Sighting]]) -> dict[Ticket, Sighting]:
    by_id = {sighting.id: (name, sighting) for name, sighting in rows}
    by_name = dict(sorted(rows, key=lambda row: (len(row[1].id or ""), row[1].id or ""), reverse=True))
    found = {}
    for ticket in tickets:
        if ticket.status.id is None and ticket.key in by_name:
            found[ticket] = by_name[ticket.key]
        elif ticket.status.id in by_id:
            name, sighting = by_id[ticket.status.id]
            # What srtctl calls its jobs is up to its release, so there the id has to do.
            if name == ticket.key or ticket.backend == "srtctl":
                found[ticket] = sighting
    return found
