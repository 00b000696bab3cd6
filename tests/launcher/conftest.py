import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.launcher.project import Project
from tests.support import require_program


@pytest.fixture
def project(tmp_path):
    made = Project(tmp_path)
    yield made
    made.close()


@pytest.fixture
def run(project):
    def start(*recipes, flags=(), **settings):
        return project.start("run", *project.recipes(*recipes), "--backend", "local", "--run", "r", *flags, **settings)

    return start


@pytest.fixture(scope="session")
def slurm_installed():
    for program in ("slurmctld", "slurmd", "munged", "sbatch", "ss"):
        require_program(program, f"/usr/sbin/{program}")
    if os.geteuid():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("the Slurm sandbox needs root")


@pytest.fixture(scope="module")
def scenarios(request, slurm_installed, tmp_path_factory):
    """Starts the module's selected scenarios together, since each mostly waits for Slurm."""
    tests = [item.function for item in request.session.items if item.module is request.module]
    with ThreadPoolExecutor(12) as pool:
        yield {
            test: pool.submit(test.scenario, tmp_path_factory.mktemp("slurm"))
            for test in tests
            if hasattr(test, "scenario")
        }
