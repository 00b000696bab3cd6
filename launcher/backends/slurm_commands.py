"""Slurm's commands, and the reading of their answers."""

import math
import os
import re
import subprocess
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

from launcher.backends.base import SchedulerStatus, UnreachableError
from launcher.script.environment import inherited

_FINAL_STATES = {
    *("COMPLETED", "FAILED", "CANCELLED", "TIMEOUT", "NODE_FAIL", "OUT_OF_MEMORY"),
    *("PREEMPTED", "BOOT_FAIL", "DEADLINE", "REVOKED"),
}
# Slurm accepts such a job, and then leaves it pending for ever.
_HOPELESS_REASONS = {"PartitionConfig", "PartitionTimeLimit", "BadConstraints", "DependencyNeverSatisfied"}
# A size of 0 keeps a field whole. The name goes last, since another job's may hold the separator.
_QUEUE_FIELDS = "JobID:0|,State:0|,exit_code:0|,RestartCnt:0|,NodeList:0|,NumNodes:0|,Partition:0|,Reason:0|,Name:0"
_GPUS = re.compile(r"(?:^|,)gpu:(?:[^:,(]+:)?(\d+)")
_ANSWER_SECONDS = 120
_NO_CLUSTER, _ABSENT = "Could not establish a configuration source", "is not on the PATH"


def ask(*command: str) -> str:
    try:
        done = subprocess.run(
            command,
            env=inherited(),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_ANSWER_SECONDS,
            check=False,
        )
    except FileNotFoundError:
        raise UnreachableError(f"{command[0]} {_ABSENT}") from None
    except subprocess.TimeoutExpired:
        raise UnreachableError(f"{command[0]} gave no answer in {_ANSWER_SECONDS} s") from None
    if done.returncode:
        raise UnreachableError(done.stderr.strip().rpartition("\n")[2] or f"{command[0]} exited {done.returncode}")
    return done.stdout


def version() -> str | None:
    """Gives None where Slurm is not installed, or has no cluster configured. It needs no controller."""
    try:
        return ask("sinfo", "--version").strip().rpartition(" ")[2]
    except (UnreachableError, OSError) as error:
        return None if _NO_CLUSTER in str(error) or _ABSENT in str(error) else "unknown"


def queue() -> Iterator[tuple[str, SchedulerStatus]]:
    """The user's jobs with their names, ended ones included for as long as the controller remembers them.

    Asking by user makes failure mean one thing: with job ids, a forgotten job and a dead controller both exit 1.
    """
    answer = ask("squeue", "--noheader", "--all", "--states=all", f"--user={os.getuid()}", f"--Format={_QUEUE_FIELDS}")
    for fields in (line.split("|", 8) for line in answer.splitlines()):
        if len(fields) == 9:
            job_id, state, exit_code, restarts, nodes, size, partition, reason, name = map(str.strip, fields)
            seen = _sighting(job_id, state, exit_code, nodes)
            if restarts not in ("", "0"):
                state = "REQUEUED" if seen.is_final else state
                seen = seen._replace(state=state, reason="Slurm restarted the job", is_doomed=True)
            elif state == "PENDING" and reason != "None":
                is_too_big = reason == "PartitionNodeLimit" and _count(size) > _most_nodes(partition)
                seen = seen._replace(reason=reason, is_doomed=is_too_big or reason in _HOPELESS_REASONS)
            yield name, seen


def allocations() -> Iterator[tuple[str, Path, str]]:
    """Lists the id, working folder and name of each of the user's jobs that has not ended."""
    answer = ask("squeue", "--noheader", "--all", f"--user={os.getuid()}", "--Format=JobID:0|,WorkDir:0|,Name:0")
    rows = (line.split("|", 2) for line in answer.splitlines() if line.count("|") > 1)
    return ((job_id, Path(folder), name) for job_id, folder, name in rows)


@cache
def node_sizes(partitions: str) -> list[tuple[int, int, int]]:
    """Lists the CPUs, MiB and GPUs of each kind of node in the partitions, or else in the default one."""
    chosen = [f"--partition={partitions}"] if partitions else []
    rows = map(str.split, ask("sinfo", "--noheader", "--exact", *chosen, "--format=%P %c %m %G").splitlines())
    return [
        (int(row[1]), int(row[2]), sum(map(int, _GPUS.findall(row[3]))))
        for row in rows
        if len(row) == 4 and (row[1] + row[2]).isdigit() and (partitions or row[0].endswith("*"))
    ]


@cache
def _most_nodes(partitions: str) -> float:
    """Slurm gives the same reason for a job that is too big and for one that waits for nodes that are down."""
    answer = ask("sinfo", "--noheader", f"--partition={partitions}", "--format=%R %D %s")
    rows = (fields for fields in map(str.split, answer.splitlines()) if len(fields) == 3)
    return max((min(_count(nodes), _count(sizes.rpartition("-")[2])) for _, nodes, sizes in rows), default=math.inf)


def _count(text: str) -> float:
    """The number that `text` begins with, as in `2-4`. Words such as `infinite` are no limit."""
    return int(match[0]) if (match := re.match(r"\d+", text)) else math.inf


def accounts(job_ids: Sequence[str]) -> Iterator[tuple[str, SchedulerStatus]]:
    """Only ends count: accounting calls a job pending or running for a while after it has ended."""
    answer = ask(
        "sacct", "-X", "-n", "-P", f"--jobs={','.join(job_ids)}", "-o", "JobID,State,ExitCode,NodeList,JobName"
    )
    for fields in (line.split("|", 4) for line in answer.splitlines()):
        # A heterogeneous job has a row for each part, and the first holds the script.
        if len(fields) == 5 and (seen := _sighting(fields[0].removesuffix("+0"), *fields[1:4])).is_final:
            yield fields[4], seen


def _sighting(job_id: str, state: str, exit_code: str, nodes: str) -> SchedulerStatus:
    word = re.split(r"[ +]", state)[0]  # as in `CANCELLED by 1000` and `CANCELLED+`
    is_final = word in _FINAL_STATES
    placed = nodes if nodes not in ("", "None assigned") else None
    return SchedulerStatus(word, job_id, is_final, _exit_code(exit_code) if is_final else None, placed)


def _exit_code(text: str) -> str:
    """Older releases of squeue print the raw wait status."""
    return f"{int(text) >> 8 & 0xFF}:{int(text) & 0x7F}" if text.isdigit() else text
