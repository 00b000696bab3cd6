"""The job script as a process on this machine. It is not the launcher's child in any way that matters."""

import subprocess
from collections.abc import Sequence

from launcher.backends.base import Failure, Output, Sighting, output_of_script, write_script
from launcher.plan.model import JobPlan, Plan
from launcher.script.environment import inherited
from launcher.state.folder import JOB_LOG, SCRIPT
from launcher.state.journal import Ticket


class Local:
    def __init__(self) -> None:
        self._processes: dict[Ticket, subprocess.Popen[bytes]] = {}

    def submit(self, ticket: Ticket, job: JobPlan, plan: Plan) -> Failure | None:
        write_script(ticket, job)
        folder = ticket.folder
        command = ["bash", str(folder.path / SCRIPT), str(folder.path)]
        environment = inherited() | {"PATH": plan.search_path}
        self._processes[ticket] = folder.spawn(command, plan.directory, environment, JOB_LOG, JOB_LOG)
        return None

    def identify(self, ticket: Ticket) -> str | None:
        return str(self._processes[ticket].pid) if ticket in self._processes else ticket.folder.claimant

    def survey(self, tickets: Sequence[Ticket]) -> dict[Ticket, Sighting]:
        found = {}
        for ticket in tickets:
            folder = ticket.folder
            if folder.is_writing(JOB_LOG):
                found[ticket] = Sighting("RUNNING")
            elif self.identify(ticket) or ticket.status.id:
                if ticket in self._processes:
                    self._processes.pop(ticket).wait()
                end, killed = folder.exit, Sighting("FAILED", is_final=True, reason="the job's script was killed")
                found[ticket] = Sighting(end.state, is_final=True, exit_code=end.code) if end else killed
        return found

    def cancel(self, tickets: Sequence[Ticket]) -> None:
        # The script looks for this file. A signal could reach a stranger who has inherited the process id.
        for ticket in tickets:
            ticket.folder.write({"cancel": ""})

    def output(self, ticket: Ticket) -> Output:
        return output_of_script(ticket)
