"""A private Slurm cluster, as slurm-sandbox makes it."""

import os
import shutil
import subprocess
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

from tests.launcher.project import Project
from tests.support import require_program

SCRIPT = Path(__file__).with_name("slurm-sandbox")
_ACCOUNTING_PROGRAMS = ("slurmdbd", "mariadbd", "mariadb", "mariadb-install-db")


class Sandbox:
    def __init__(self, folder):
        self.folder = folder
        self.variables = {"SLURM_CONF": str(folder / "etc" / "slurm.conf")}

    def __call__(self, *command):
        done = subprocess.run(command, env=os.environ | self.variables, capture_output=True, text=True, check=True)
        return done.stdout

    def stop(self, part):
        self(SCRIPT, "stop", self.folder, part)

    def start(self, part):
        self(SCRIPT, "start", self.folder, part)

    def jobs(self):
        """The name and state of each job that the controller remembers, by id."""
        lines = self("squeue", "--noheader", "--states=all", "--format=%i %T %j").splitlines()
        return {job_id: (name, state) for job_id, state, name in (line.split(" ", 2) for line in lines)}

    def states_of(self, run):
        return sorted(state for name, state in self.jobs().values() if name.startswith(f"{run}."))

    def jobs_ever(self):
        """Ids count up from 1, so the next one tells how many there have been, forgotten ones included."""
        return int(self("sbatch", "--parsable", "--hold", "--wrap", "true")) - 1

    def process_of(self, daemon):
        parent = (self.folder / "pids" / daemon).read_text().split()[0]
        return int(Path(f"/proc/{parent}/task/{parent}/children").read_text().split()[0])


@contextmanager
def sandbox(nodes=1, accounting=False, settings=()):
    # Not under pytest's folder: it holds sockets, whose paths must be short.
    cluster = Sandbox(Path(tempfile.mkdtemp(prefix="slurm-", dir="/tmp")))
    # A node that is slow on a busy machine must not be taken for dead.
    configuration = "\n".join(["SlurmdTimeout=300", *settings])
    variables = {"SANDBOX_NODES": str(nodes), "SANDBOX_ACCOUNTING": str(int(accounting)), "SANDBOX_CONF": configuration}
    subprocess.run([SCRIPT, "up", cluster.folder], env=os.environ | variables, stdout=subprocess.DEVNULL, check=True)
    try:
        yield cluster
    finally:
        cluster(SCRIPT, "down", cluster.folder)
        shutil.rmtree(cluster.folder)


def on_slurm(**settings):
    """Makes a test of `function(project, cluster)`, with a cluster of its own. The `scenarios` fixture runs it."""

    def declare(function):
        def scenario(root):
            for program in _ACCOUNTING_PROGRAMS if settings.get("accounting") else ():
                require_program(program, f"/usr/sbin/{program}")
            with sandbox(**settings) as cluster, closing(Project(root, cluster.variables)) as project:
                function(project, cluster)

        def test(scenarios):
            scenarios[test].result()

        test.scenario = scenario
        return test

    return declare
