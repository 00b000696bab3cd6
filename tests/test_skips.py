import os
import subprocess
import sys

from tests.support import ROOT


def test_github_is_told_which_tests_did_not_run(tmp_path):
    (tmp_path / "test_real.py").write_text("import pytest\ndef test_it(): pytest.skip('no real data')\n")
    variables = {"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": str(tmp_path / "summary"), "PYTHONPATH": str(ROOT)}
    variables["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    command = [sys.executable, "-m", "pytest", "-p", "tests.skips"]
    output = subprocess.check_output(command, cwd=tmp_path, env=os.environ | variables, text=True)
    assert "\n::warning title=Tests did not run::1 skipped: no real data\n" in output
    assert "- `test_real.py`: 1" in (tmp_path / "summary").read_text()
