"""Chooses the cluster profile of a job, the same for every verb."""

import os
from collections.abc import Mapping
from pathlib import Path
from string import Template
from typing import Any

from sweepscope.config.checkout import Checkout, Workspace
from sweepscope.config.documents import Kind
from sweepscope.config.files import is_file
from sweepscope.config.master import Row
from sweepscope.config.tree import Map, plain, with_place
from sweepscope.jobs.cluster_record import ClusterRecord, records_for
from sweepscope.support.errors import InputError


def own_profile(workspace: Workspace, folder: Path) -> Map | None:
    """Finds the `srtslurm.yaml` of a recipe in `folder`: the one that srtctl would read, or else the nearest above."""
    users = workspace.users_profile
    return (users and users.root) or workspace.profile_above(folder)


def require_readable_profile(workspace: Workspace) -> None:
    """Refuses a broken profile, which a check passes over but a launch must not."""
    named = os.environ.get("SRTSLURM_CONFIG")
    if named and not is_file(named):
        raise InputError(f"SRTSLURM_CONFIG names {named}, which is not a file")
    if (users := workspace.users_profile) and not users.root:
        users.expect(Kind.PROFILE)


def profile_of_row(checkout: Checkout, row: Row, folder: Path) -> Map | None:
    """Gives the user's own profile, or else that of the row's pool. The first may take the pool's node size."""
    own = own_profile(checkout.workspace, folder)
    label = row.entry.data.word("runner")
    template = next(filter(None, map(checkout.profile_of, checkout.pools(label))), None)
    record = record_of_row(checkout, row, own)
    of_pool = template or (record.profile(row) if record else _node_size(checkout.hardware(label), "gpus-per-node"))
    return with_node_size(own, of_pool) if own else of_pool


def record_of_row(checkout: Checkout, row: Row, profile: Map | None) -> ClusterRecord | None:
    """Chooses among the clusters of the row's runner label: the one that the profile names, or else the first."""
    records = records_for(checkout, row.entry.data.word("runner"))
    named = (record for record in records if profile and profile.word("cluster") == record.name)
    return next(named, records[0] if records else None)


def with_node_size(profile: Map | None, other: Map | None) -> Map | None:
    """Gives `profile` the node size of `other`, unless it has one."""
    size = _node_size(other, "gpus_per_node")
    if profile is None or size is None or "gpus_per_node" in profile:
        return profile or size
    completed = profile.copy()
    completed.put("gpus_per_node", size["gpus_per_node"], size.place)
    return completed


def _node_size(section: Map | None, key: str) -> Map | None:
    size = section.at(key) if section else None
    return with_place({"gpus_per_node": size.value}, size.place) if size else None


def filled_in(profile: Map, variables: Mapping[str, str]) -> tuple[Map, set[str]]:
    """Fills in a pool's template. Returns the profile, and the variables that had no value."""
    unset: set[str] = set()

    def fill(value: Any) -> Any:
        if isinstance(value, str):
            unset.update(name for name in Template(value).get_identifiers() if name not in variables)
            return Template(value).safe_substitute(variables)
        if isinstance(value, dict):
            return {fill(key): fill(item) for key, item in value.items()}
        return [fill(item) for item in value] if isinstance(value, list) else value

    is_template = profile.place.source.path.parts[-3:-1] == ("runners", "srt-slurm")
    return (with_place(fill(plain(profile)), profile.place) if is_template else profile), unset
