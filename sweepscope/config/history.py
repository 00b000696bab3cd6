"""A checkout as it was before a change, read from git."""

import subprocess
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from sweepscope.config.files import MAX_BYTES, YAML_SUFFIXES, absolute
from sweepscope.support.errors import InputError

_SUFFIXES = (*YAML_SUFFIXES, ".sh", ".sbatch", ".slurm")


@dataclass(frozen=True)
class Revision:
    top: Path  # of the working tree
    commit: str

    @classmethod
    def forked_from(cls, ref: str, inside: Path) -> "Revision":
        """Where HEAD left `ref`, so that what `ref` has gained since does not count as removed."""
        folder = inside if inside.is_dir() else inside.parent
        top = _git(folder, "rev-parse", "--show-toplevel")
        if top is None:
            raise InputError(f"--since needs a git repository, and {inside} is not in one")
        commit = _git(folder, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}")
        if commit is None:
            raise InputError(f"--since: git knows no commit '{ref}'. In a shallow clone, fetch it first")
        fork = _git(folder, "merge-base", commit.decode().strip(), "HEAD") or commit
        return cls(absolute(Path(top.decode().rstrip("\n"))), fork.decode().strip())

    def former_name(self, path: Path) -> str:
        name = path.relative_to(self.top).as_posix() if path.is_relative_to(self.top) else str(path)
        return self._renames.get(name, name)

    @cached_property
    def _renames(self) -> dict[str, str]:
        listing = _git(self.top, "diff", "-M", "--diff-filter=R", "--name-status", "-z", self.commit, "--") or b""
        fields = listing.decode(errors="surrogateescape").split("\0")
        return dict(zip(fields[2::3], fields[1::3], strict=False))

    def export(self, target: Path) -> None:
        """Write the configs and scripts of that commit into the empty folder `target`."""
        listing = (_git(self.top, "ls-tree", "-r", "-l", "-z", self.commit) or b"").decode(errors="surrogateescape")
        blobs = {}
        for record in filter(None, listing.split("\0")):
            details, _, name = record.partition("\t")
            mode, _, blob, size = details.split()
            is_inside = ".." not in name.split("/")
            if mode.startswith("100") and name.lower().endswith(_SUFFIXES) and int(size) <= MAX_BYTES and is_inside:
                blobs[name] = blob, int(size)
        wanted = "".join(f"{blob}\n" for blob, _ in blobs.values()).encode()
        contents, offset = _git(self.top, "cat-file", "--batch", stdin=wanted) or b"", 0
        for name, (_, length) in blobs.items():
            start = contents.index(b"\n", offset) + 1
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            (target / name).write_bytes(contents[start : start + length])
            offset = start + length + 1
        (target / ".git").mkdir()  # ends the search for a checkout


def commits_lf(path: Path) -> bool:
    """Does git turn this file's CRLF into LF when it is committed, as under `core.autocrlf`?"""
    as_committed, as_written = (
        _git(path.parent, "hash-object", *option, "--", path.name) for option in ((), ("--no-filters",))
    )
    return as_committed != as_written


def _git(folder: Path, *arguments: str, stdin: bytes = b"") -> bytes | None:
    try:
        done = subprocess.run(["git", *arguments], cwd=folder, input=stdin, capture_output=True, check=False)
    except FileNotFoundError:
        raise InputError("--since needs git, which is not installed") from None
    return done.stdout if done.returncode == 0 else None
