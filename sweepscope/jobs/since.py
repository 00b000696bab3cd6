"""Compares what a checkout's jobs resolve to now with what they resolved to at a commit."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from sweepscope.config.checkout import Checkout, Workspace
from sweepscope.config.documents import Kind
from sweepscope.config.files import SCRIPT_SUFFIXES, YAML_SUFFIXES, absolute, is_file
from sweepscope.config.history import Revision
from sweepscope.config.master import Entry
from sweepscope.jobs.changed import ChangedParts, Past, changed_parts
from sweepscope.jobs.differences import PROBLEM, Change, Point, Settings, changes, points_of, points_of_recipe
from sweepscope.jobs.launch_scripts import LaunchScripts
from sweepscope.jobs.scripts.following import RowScripts


class Comparison(NamedTuple):
    changes: list[Change]
    points: int  # that were compared
    unresolved: int  # of those, how many could not be followed to their server


def compare_jobs(ref: str, folder: Path, is_wanted: Callable[[str, list[Path]], bool]) -> Comparison:
    """Compare the entries, and the recipes that no row runs, that a change bears on.

    `is_wanted` gets an entry's key, or a recipe's path as shown, and the files that it is made from.
    """
    workspace = Workspace()
    before: dict[Point, Settings] = {}
    after: dict[Point, Settings] = {}
    with Past.of(Revision.forked_from(ref, folder)) as past:
        checkout = workspace.checkout_around(folder)
        parts, changed = changed_parts(workspace, past), past.revision.changed_files()
        if checkout:
            now, then = (RowScripts(LaunchScripts(one)) for one in (checkout, past.checkout(checkout)))
            for old, new in _entries(now, then, parts):
                entry = new or old
                if entry and is_wanted(entry.key, _files_of(entry, now) if new else [checkout.root]):
                    before |= points_of(old, then)
                    after |= points_of(new, now)
        for path in (path for path in changed if path.name.lower().endswith(YAML_SUFFIXES)):
            name, former = past.revision.shown(path), past.path(path)
            if is_wanted(name, [path]) and not (checkout and _is_run(path, former, checkout, past)):
                before |= _points_of_file(former, past.workspace, name)
                after |= _points_of_file(path, workspace, name)
    points = before | after
    return Comparison(changes(before, after), len(points), sum(PROBLEM in settings for settings in points.values()))


def _entries(
    now: RowScripts, then: RowScripts, parts: ChangedParts | None
) -> Iterator[tuple[Entry | None, Entry | None]]:
    checkout = now.launchers.checkout
    for master in (*checkout.masters(), *then.launchers.checkout.masters()):
        master.expect(Kind.MASTER)
    new, old = ({entry.key: entry for entry in side.launchers.checkout.entries} for side in (now, then))
    keys = set(new | old)
    if parts:
        scripts = [path for path in parts.files if path.suffix.lower() in SCRIPT_SUFFIXES]
        rows = [*checkout.rows_using(parts.files), *(now.rows_reaching(scripts) if scripts else ())]
        keys = parts.keys | {row.entry.key for row in rows}
    return ((old.get(key), new.get(key)) for key in new | old if key in keys)


def _files_of(entry: Entry, scripts: RowScripts) -> list[Path]:
    checkout = scripts.launchers.checkout
    recipes = (checkout.recipe_path(row, reference) for row in entry.rows for reference in row.references)
    own = (script.start.source.path for row in entry.rows if not row.references for script in scripts.own_scripts(row))
    return [entry.document.path, *filter(None, recipes), *own]


def _is_run(path: Path, former: Path, checkout: Checkout, past: Past) -> bool:
    return any(checkout.rows_using([path])) if is_file(path) else any(past.checkout(checkout).rows_using([former]))


def _points_of_file(path: Path, workspace: Workspace, name: str) -> dict[Point, Settings]:
    document = workspace.document(absolute(path)) if is_file(path) else None
    if document is None or document.kind not in (Kind.RECIPE, Kind.BROKEN):
        return {}
    return points_of_recipe(document, workspace, name)
