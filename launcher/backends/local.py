"""The job script as a process on this machine. It is not the launcher's child in any way that matters."""

import subprocess
from collections.abc import Sequence

from launcher.backends.base import Failure, Output, SchedulerStatus, output_of_script, write_script
from launcher.plan.model import JobPlan, Plan
from launcher.script.environment import inherited
from launcher.state.folder import JOB_LOG, SCRIPT
from launcher.state.journal import SubmittedJob


class Local:
    def __init__(self) -> None:
        self._processes: dict[SubmittedJob, subprocess.Popen[bytes]] = {}

    def submit(self, submitted: SubmittedJob, job: JobPlan, plan: Plan) -> Failure | None:
        write_script(submitted, job)
        folder = submitted.folder
        command = ["bash", str(folder.path / SCRIPT), str(folder.path)]
        environment = inherited(for_script=job.backend == "script") | {"PATH": plan.search_path}
        self._processes[submitted] = folder.spawn(command, plan.directory, environment, JOB_LOG, JOB_LOG)
        return None

    def identify(self, submitted: SubmittedJob) -> str | None:
        return str(self._processes[submitted].pid) if submitted in self._processes else submitted.folder.claimant

    def survey(self, submissions: Sequence[SubmittedJob]) -> dict[SubmittedJob, SchedulerStatus]:
        found = {}
        for submitted in submissions:
            folder = submitted.folder
            if folder.is_writing(JOB_LOG):
                found[submitted] = SchedulerStatus("RUNNING")
            elif self.identify(submitted) or submitted.status.id:
                if submitted in self._processes:
                    self._processes.pop(submitted).wait()
                end, killed = (
                    folder.exit,
                    SchedulerStatus("FAILED", is_final=True, reason="the job's script was killed"),
                )
                found[submitted] = SchedulerStatus(end.state, is_final=True, exit_code=end.code) if end else killed
        return found

    def cancel(self, submissions: Sequence[SubmittedJob]) -> None:
        # The script looks for this file. A signal could reach a stranger who has inherited the process id.
        for submitted in submissions:
            submitted.folder.write({"cancel": ""})

    def output(self, submitted: SubmittedJob) -> Output:
        return output_of_script(submitted)
