"""What is known of a run's origin before any job starts: its commit, and the tools on this side."""

import os
import platform
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from launcher.backends import slurm_commands
from launcher.plan.model import Plan
from sweepscope import __version__
from sweepscope.records.provenance import Provenance
from sweepscope.support.git import Git


def with_origins(given: Provenance, plan: Plan, archive_root: Path) -> Provenance:
    """The commit is that of the repository that holds the configs."""
    git = Git(Path(plan.inputs[0]).parent)
    commit = git.ask("rev-parse", "--verify", "HEAD")
    # A retry runs the recipes as they were first read, which a newer commit does not describe.
    has_moved = given.commit is not None and (given.commit != commit or bool(given.dirty))
    return replace(
        given,
        commit=commit,
        dirty=(has_moved or _is_dirty(git, plan.inputs, archive_root.resolve())) if commit else None,
        branch=os.environ.get("GITHUB_HEAD_REF") or git.ask("symbolic-ref", "--short", "HEAD"),
        repository=os.environ.get("GITHUB_REPOSITORY"),
        append_only=plan.append_only,
        tools=_tools(plan),
    )


def _is_dirty(git: Git, inputs: Sequence[str], archive_root: Path) -> bool:
    """A tracked file outside the archive has changed, or a config is not tracked. Stray files do not count."""
    top = Path(git.ask("rev-parse", "--show-toplevel") or git.folder)
    changed = (Git(top).ask("diff", "--name-only", "-z", "HEAD", "--") or "").split("\0")
    is_inside = archive_root != top and archive_root.is_relative_to(top)
    if any(name and not (is_inside and (top / name).is_relative_to(archive_root)) for name in changed):
        return True
    tracked = {top / name for name in (Git(top).ask("ls-files", "-z") or "").split("\0")}
    return not tracked.issuperset(map(Path, inputs))


def _tools(plan: Plan) -> dict[str, str]:
    tools = {"sweepscope": __version__, "python": platform.python_version()} | plan.tools
    if any(job.backend in ("slurm", "srtctl") for job in plan.jobs):
        tools["slurm"] = slurm_commands.version() or "unknown"
    return tools
