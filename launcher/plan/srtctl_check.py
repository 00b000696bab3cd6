"""Asks the installed srtctl, before anything is submitted, what it is and whether it can load our files."""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import yaml

from launcher.plan.model import JobPlan
from launcher.state.folder import RECIPE, JobFolder
from sweepscope.config.checkout import PROFILE_FILE
from sweepscope.support.git import Git

_WHERE = "import srtctl, importlib.metadata as m; print(m.version('srtctl'), srtctl.__path__[0], sep='\\n')"
_OTHER_SCHEMA = re.compile(
    r"'(schema|backend)': \['Unknown field|schema.{0,40}(support|no longer|required)|srtctl migrate"
)
_DROPPED_PROFILE = re.compile(r"Failed to load or validate srtslurm.yaml: (.*)")


def srtctl_version() -> str:
    """Gives the package's version and its clone's tag. Releases share one package version, and have no --version."""
    with suppress(OSError, ValueError), Path(shutil.which("srtctl") or "").open(errors="replace") as program:
        if python := re.search(r"/[^\s'\"]*/python[\d.]*\b", program.readline(999) + program.readline(999)):
            version, folder = _ask([python[0], "-c", _WHERE]).splitlines()
            is_clone = Git(Path(folder)).ask("ls-files", "__init__.py")
            return f"{version} ({Git(Path(folder)).ask('describe', '--tags', '--always')})" if is_clone else version
    told = re.fullmatch(r"(?:srtctl,? )?(?:version )?(v?\d\S*)", _ask(["srtctl", "--version"]).strip())
    return told[1] if told else "unknown"


def refusals(jobs: Sequence[JobPlan], version: str) -> Iterator[str]:
    """Tries `srtctl dry-run` on one job of each schema and profile. A fault of that job alone is left to it."""
    for job in {(job.schema, job.files.get(PROFILE_FILE)): job for job in jobs}.values():
        # With these two, srtctl would call Hugging Face and the team's status server.
        recipe = {
            key: value for key, value in yaml.safe_load(job.recipe).items() if key not in ("identity", "reporting")
        }
        with tempfile.TemporaryDirectory() as folder:
            JobFolder(Path(folder)).write({**job.files, RECIPE: yaml.safe_dump(recipe)})
            profile = {"SRTSLURM_CONFIG": f"{folder}/{PROFILE_FILE}"} if job.files else {}
            answer = _ask(["srtctl", "dry-run", "-f", f"{folder}/{RECIPE}"], **profile)
        if dropped := _DROPPED_PROFILE.search(answer):
            yield f"srtctl {version} would ignore the whole cluster profile: {dropped[1]}"
        error = " ".join("".join(answer.partition("Error:")[1:]).split())
        if _OTHER_SCHEMA.search(error):
            advice = "install a newer srtctl" if job.schema == 2 else "`srtctl migrate` rewrites it"
            yield f"srtctl {version} cannot load schema {job.schema}, as in {job.origin}; {advice}. It says: {error}"


def _ask(command: list[str], **variables: str) -> str:
    with suppress(OSError, subprocess.TimeoutExpired):
        environment = os.environ | variables | {"COLUMNS": "9999"}
        done = subprocess.run(command, env=environment, input=b"", capture_output=True, timeout=120, check=False)
        return (done.stdout + done.stderr).decode(errors="replace")
    return ""
