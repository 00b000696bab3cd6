"""The git side of the GitHub stand-in: a real bare repository, and what the API says about its commits."""

import base64
import io
import subprocess
import zipfile

_STATUSES = {"A": "added", "M": "modified", "D": "removed"}
# The runner sets this variable from the job's permissions.
_HOOK = '#!/bin/sh\n[ "${CONTENTS_PERMISSION-write}" = write ] || { echo "Write access not granted."; exit 1; }\n'


def git(folder, *words, text=True):
    done = subprocess.run(["git", *map(str, words)], cwd=folder, capture_output=True, text=text)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip() if text else done.stdout


class Repository:
    def __init__(self, folder):
        self.folder = folder
        git(folder.parent, "init", "--bare", "--initial-branch=main", folder)
        (folder / "hooks/pre-receive").write_text(_HOOK)
        (folder / "hooks/pre-receive").chmod(0o755)

    def git(self, *words):
        return git(self.folder, *words)

    def files(self, branch):
        with zipfile.ZipFile(io.BytesIO(git(self.folder, "archive", "--format=zip", "-0", branch, text=False))) as tree:
            return {name: tree.read(name) for name in tree.namelist()}

    def described(self, sha):
        return {"sha": sha, "parents": [{"sha": parent} for parent in self.git("rev-parse", f"{sha}^@").split()]}

    def compare(self, base, head):
        """Lists what `head` changed since it left `base`. An unknown commit raises KeyError, which is a 404."""
        if subprocess.run(["git", "cat-file", "-e", head], cwd=self.folder, capture_output=True).returncode:
            raise KeyError(head)
        span, files = f"{base}...{head}", []
        for line in self.git("diff", "--raw", "--no-abbrev", "--no-renames", span).splitlines():
            details, name = line.split("\t")
            *_, sha, status = details.split()
            _, start, hunks = self.git("diff", span, "--", name).partition("@@")
            files.append({"filename": name, "status": _STATUSES[status], "sha": sha})
            if hunks:
                files[-1]["patch"] = start + hunks
        return {"merge_base_commit": {"sha": self.git("merge-base", base, head)}, "files": files}

    def content(self, name, ref):
        done = subprocess.run(["git", "show", f"{ref}:{name}"], cwd=self.folder, capture_output=True)
        if done.returncode:
            raise KeyError(name)
        return {"encoding": "base64", "content": base64.encodebytes(done.stdout).decode()}
