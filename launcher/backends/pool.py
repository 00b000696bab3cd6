"""A pool's own launcher script, as a process on this machine. It makes its allocations itself."""

import tarfile
from collections.abc import Sequence
from pathlib import Path

from launcher.backends import slurm_commands
from launcher.backends.base import Output, SchedulerStatus, output_of_script
from launcher.backends.local import Local
from launcher.state.folder import WORKSPACE
from launcher.state.journal import SubmittedJob
from sweepscope.support.git import Git

# What InferenceX's workflows upload, beside the files that are named after RESULT_FILENAME.
_RESULTS = ("results", "results*.json", "sample*.jsonl", "meta_env.json", "gpu_metrics.csv", "LOGS/agentic")
_LOGS = ("*.log", "results/*.log", "LOGS/*.log", "LOGS/*.out")


def pack_checkout(root: Path, target: Path, outside: Sequence[Path]) -> None:
    """Packs the files that git does not ignore, so that each job starts from the same clean copy."""
    listed = Git(root).ask("ls-files", "-z", "--cached", "--others", "--exclude-standard")
    names = filter(None, listed.split("\0")) if listed else (path.name for path in root.glob("[!.]*"))

    def wanted(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
        is_output = any(Path(f"/{member.name}").match(f"/{pattern}") for pattern in (*_RESULTS, *_LOGS, "results/*"))
        return None if is_output or any((root / member.name).is_relative_to(path) for path in outside) else member

    with tarfile.open(target, "w") as bundle:
        for name in (name for name in names if (root / name).exists()):
            bundle.add(root / name, name, filter=wanted)


class PoolScript(Local):
    def survey(self, submissions: Sequence[SubmittedJob]) -> dict[SubmittedJob, SchedulerStatus]:
        """Calls a job ended only once Slurm holds nothing more of it, however its script went."""
        found = super().survey(submissions)
        ended = [submitted for submitted, seen in found.items() if seen.is_final]
        left = []
        for job_id, folder, name in slurm_commands.allocations() if ended and slurm_commands.version() else ():
            for one in (one for one in ended if name.endswith(one.key) or folder.is_relative_to(one.folder.path)):
                left.append(job_id)
                found[one] = SchedulerStatus("COMPLETING", reason=f"releasing allocation {job_id}")
        if left:
            slurm_commands.ask("scancel", *left)
        return found

    def output(self, submitted: SubmittedJob) -> Output:
        own, workspace = output_of_script(submitted), submitted.folder.path / WORKSPACE
        results, logs = ([path for one in each for path in sorted(workspace.glob(one))] for each in (_RESULTS, _LOGS))
        return Output(own.root, results, [own.root / "launcher.log", *logs, own.logs[0]])
