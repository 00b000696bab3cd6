"""Folders of configs to check and plan."""

import json
import shutil
import subprocess

import pytest
import yaml
from click.testing import CliRunner

from sweepscope.commands import main
from tests.support import ROOT, require_program


class Tree:
    """A folder of configs, which is the working directory."""

    def __init__(self, root):
        self.root = root

    def write(self, name, content):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else yaml.safe_dump(content, sort_keys=False))

    def edit(self, name, old, new):
        text = (self.root / name).read_text()
        assert old in text
        self.write(name, text.replace(old, new, 1))

    def append(self, name, text):
        self.write(name, (self.root / name).read_text() + text)

    def findings(self, *args):
        result = CliRunner().invoke(main, ["check", *(args or ["."]), "--format", "json"], catch_exceptions=False)
        assert result.exit_code in (0, 1), result.output
        return json.loads(result.stdout)["findings"]

    def rules(self, *args):
        """The rules with an error or a warning."""
        return sorted({finding["rule"] for finding in self.findings(*args) if finding["severity"] != "note"})

    def git(self, *args):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"]
        subprocess.run([require_program("git"), *identity, *args], cwd=self.root, check=True, capture_output=True)

    def commit(self):
        self.git("init", "--initial-branch=main")
        self.git("add", ".")
        self.git("commit", "-m", "state")


@pytest.fixture
def tree(tmp_path, monkeypatch):
    root = tmp_path / "recipes"
    root.mkdir()
    monkeypatch.chdir(root)
    monkeypatch.delenv("SRTSLURM_CONFIG", raising=False)
    return Tree(root)


@pytest.fixture
def examples(tree):
    """A checkout in the older layouts, with whole recipes and a pool's launcher."""
    shutil.copytree(ROOT / "tests/older_layout", tree.root, dirs_exist_ok=True)
    return tree


@pytest.fixture
def shipped(tree):
    """A copy of the project's `recipes/`, which is in the current layout."""
    shutil.copytree(ROOT / "recipes", tree.root, dirs_exist_ok=True)
    return tree
