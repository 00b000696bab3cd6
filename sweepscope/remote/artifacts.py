"""Which of a workflow run's artifacts hold its results, and their download."""

import io
import zipfile
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import partial
from hashlib import sha256

from sweepscope.ingest.sources import MAX_FILE_BYTES, MAX_ZIP_BYTES, DamagedFileError, Source, sources_in
from sweepscope.remote.github import GitHub, identifier
from sweepscope.remote.service import BrokenReplyError, RemoteError, Reply
from sweepscope.support.json_rows import Row, text

CHANGELOG, RUN_STATS = "changelog-metadata", "run-stats"
# Each list is collected from the artifacts of single jobs, so taking both would count every result twice.
LISTS_AND_PARTS = (("results_bmk", "bmk_*"), ("eval_results_all", "eval_*"))
_AT_ONCE = 8


@dataclass(frozen=True)
class Artifact:
    id: int
    name: str
    size: int
    is_expired: bool
    created_at: str
    digest: str


def listed(github: GitHub, run_id: int) -> list[Artifact]:
    """The newest of each name, since a re-run leaves the earlier ones in the list."""
    found = map(_artifact, github.items(f"{github.root}/actions/runs/{run_id}/artifacts", "artifacts"))
    newest = {artifact.name: artifact for artifact in sorted(found, key=lambda artifact: artifact.id)}
    return sorted(newest.values(), key=lambda artifact: artifact.name)


def with_results(artifacts: Sequence[Artifact], patterns: Sequence[str]) -> list[Artifact]:
    if patterns:
        return named(artifacts, *patterns)
    chosen = []
    for list_name, part_pattern in LISTS_AND_PARTS:
        collected = named(artifacts, list_name)
        parts = [part for part in named(artifacts, part_pattern) if part.name != list_name]
        # Re-running a job does not always collect the list again.
        is_stale = collected and any(part.created_at > collected[0].created_at for part in parts)
        is_gone = collected and collected[0].is_expired and not all(part.is_expired for part in parts)
        chosen += parts if is_stale or is_gone or not collected else collected
    return chosen


def named(artifacts: Iterable[Artifact], *patterns: str) -> list[Artifact]:
    return [artifact for artifact in artifacts if any(fnmatchcase(artifact.name, pattern) for pattern in patterns)]


def download(github: GitHub, artifacts: Sequence[Artifact]) -> list[Source]:
    """The files of all of them, or an error."""
    if large := next((artifact for artifact in artifacts if artifact.size > MAX_FILE_BYTES), None):
        raise RemoteError(f"artifact {large.name} is larger than the limit of {MAX_FILE_BYTES // 2**20} MiB")
    if sum(artifact.size for artifact in artifacts) > MAX_ZIP_BYTES:
        raise RemoteError(f"the artifacts are larger than the limit of {MAX_ZIP_BYTES // 2**30} GiB in all")
    pool = ThreadPoolExecutor(_AT_ONCE)
    try:
        return [source for sources in pool.map(partial(_download, github), artifacts) for source in sources]
    finally:
        pool.shutdown(cancel_futures=True)


def _artifact(item: Row) -> Artifact:
    size = item.get("size_in_bytes")
    name, created_at, digest = (text(item, key) or "" for key in ("name", "created_at", "digest"))
    return Artifact(
        identifier(item), name, size if type(size) is int else 0, bool(item.get("expired")), created_at, digest
    )


def _download(github: GitHub, artifact: Artifact) -> list[Source]:
    try:
        return github.request("GET", f"{github.root}/actions/artifacts/{artifact.id}/zip", partial(_unpacked, artifact))
    except RemoteError as error:
        if error.status == 410:
            raise RemoteError(f"artifact {artifact.name} has expired, and GitHub keeps no copy", 410) from None
        raise


def _unpacked(artifact: Artifact, reply: Reply) -> list[Source]:
    broken = f"the download of artifact {artifact.name} is broken"
    if artifact.digest.startswith("sha256:") and artifact.digest != f"sha256:{sha256(reply.content).hexdigest()}":
        raise BrokenReplyError(f"{broken}: its checksum is not the one listed")
    # An artifact may be one file as it was uploaded, and then only the checksum vouches for it.
    is_zip = zipfile.is_zipfile(io.BytesIO(reply.content))
    if not is_zip and not artifact.digest:
        raise BrokenReplyError(f"{broken}: it is no whole zip")
    sources = sources_in(f"{artifact.name}.zip" if is_zip else artifact.name, reply.content)
    if not artifact.digest:
        try:
            for source in sources:
                source.read()
        except DamagedFileError as error:
            raise BrokenReplyError(f"{broken}: {error}") from None
    return sources
