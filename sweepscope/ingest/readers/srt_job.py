"""An srt-slurm job folder, whose recipe and metadata say what the client's files do not."""

import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from datetime import date as Date
from pathlib import PurePosixPath
from typing import Any

from sweepscope.ingest.filenames import conventional_facts, conventional_lengths
from sweepscope.ingest.readers.document import NO_JOB, Document, File, Job
from sweepscope.records.facts import PARALLEL_SIZES
from sweepscope.records.model import NODES
from sweepscope.support.dates import parse_date
from sweepscope.support.json_rows import Row, section, storable

RESULTS_FOLDER_PREFIX = "sa-bench_"
_RECIPES = ("recipe.lock.yaml", "config.yaml")
_DEEPEST_UNDER_LOGS = 5
_GENERATED_AT = re.compile(r"""["']?generated_at["']?: ["']?(\d{4}-\d\d-\d\d)""")
# The metadata has no engine arguments or client options, so its answer to these would be a default.
_ONLY_IN_RECIPES = {"range_ratio", "dp_attention", *PARALLEL_SIZES} - {"workers"}
_TOPOLOGY = {"gpus", "disaggregated", "dp_attention", *PARALLEL_SIZES}


def job_of(document: File) -> Job:
    """Finds the job that wrote `document`, whose files are then archived with it."""
    folders = _job_folders(document.source.path)
    recipes = [found for folder in folders for found in _candidates(document, folder, r"config_.*\.ya?ml", _RECIPES)]
    metadata = [
        found
        for folder in folders
        for found in _candidates(document, folder, r"\d+\.json", _metadata_names(folder))
        if len(found.rows) == 1 and found.any_row(lambda row: "job_id" in row and "resources" in row)
    ]
    if not recipes and not metadata:
        return NO_JOB
    job = _described(document, recipes, metadata)
    if not job.facts:
        return NO_JOB
    # One job can run several lengths, and names a folder for each.
    facts = _yielding_to_name(dict(job.facts), document.source.path) | conventional_lengths(document.source.path)
    folder = (recipes or metadata)[0].source.path.parent
    name = (folder.parent if folder.name == "logs" else folder).name.encode(errors="replace").decode()
    return replace(job, facts=facts, date=next(filter(None, map(_date, document.consulted)), None), name=name or None)


def _yielding_to_name(facts: dict[str, Any], path: PurePosixPath) -> dict[str, Any]:
    """sa-bench names each file for the GPUs that it ran on. Where the recipe has others, an audit should see both."""
    named = conventional_facts(path)
    if "gpus" not in named or "gpus" not in facts:
        return facts
    allocated = facts.get("allocated_gpus", facts["gpus"])
    roles_agree = all(facts.get(key) == named[key] for key in ("prefill_gpus", "decode_gpus") if key in named)
    if roles_agree and named["gpus"] in (facts["gpus"], allocated):
        return facts
    labels = {key: value for key, value in facts.items() if _without_role(key) not in _TOPOLOGY}
    return labels | {"allocated_gpus": allocated}


def _job_folders(path: PurePosixPath) -> list[PurePosixPath]:
    """Nearest first. A flat layout has everything in one folder; the usual one has results somewhere under logs/."""
    folders = [path.parent]
    if path.parent.name.startswith(RESULTS_FOLDER_PREFIX):
        folders.append(path.parent.parent)
    logs = next((folder for folder in path.parents[:_DEEPEST_UNDER_LOGS] if folder.name == "logs"), None)
    return list(dict.fromkeys([*folders, logs, logs.parent] if logs else folders))


def _metadata_names(folder: PurePosixPath) -> tuple[str, ...]:
    job_id = re.search(r"^\d+|\d+$", folder.name)
    return (f"{job_id[0]}.json",) if job_id else ()


def _candidates(document: File, folder: PurePosixPath, pattern: str, names: tuple[str, ...]) -> list[Document]:
    """The files of those names, and the folder's only file to match the pattern."""
    matching = document.files.matching(folder, pattern)
    paths = dict.fromkeys(folder / name for name in (*names, *(matching if len(matching) == 1 else ())))
    return [found for path in paths if path != document.source.path and (found := document.neighbour(path))]


def _described(document: File, recipe_files: list[Document], metadata_files: list[Document]) -> Job:
    # Most imports need no recipe machinery.
    from sweepscope.config.tree import plain
    from sweepscope.jobs import recipe_facts
    from sweepscope.jobs.recipe_settings import recipe_settings

    facts: dict[str, Any] = {}
    arguments = settings = platform = None
    for file in sorted(recipe_files, key=lambda file: file.source.path.name != _RECIPES[0]):
        if recipe := recipe_facts.recipe_in(file.text):
            facts, arguments = recipe_facts.recipe_facts(recipe), recipe_facts.engine_arguments(recipe)
            settings = recipe_settings(recipe)
            platform = _platform(storable(plain(recipe.variant.document.root.section("lock"))))
            document.consulted.append(file)
            break
    if metadata_files and (resolved := recipe_facts.recipe_in_metadata(metadata_files[0].rows[0])):
        stated = {
            key: value
            for key, value in recipe_facts.recipe_facts(resolved).items()
            if _without_role(key) not in _ONLY_IN_RECIPES
        }
        # The metadata holds what the cluster profile added, and paths where the recipe has names.
        facts = facts | stated | {key: facts[key] for key in ("model", "image") if key in facts}
        document.consulted.append(metadata_files[0])
    return Job(facts, arguments, settings=settings, platform=platform)


def _platform(lock: Row) -> dict[str, str] | None:
    """Reads the nodes that a job ran on and the versions that its workers found there."""
    found: dict[str, set[str]] = defaultdict(set)
    for worker in (section(lock, "fingerprints", name) for name in section(lock, "fingerprints")):
        versions = {
            **section(worker, "frameworks"),
            **{name: worker.get(f"{name.lower()}_version") for name in ("CUDA", "NCCL", "Python")},
            "GPU driver": section(worker, "gpu").get("driver"),
            "model": section(worker, "model").get("hf_revision"),
        }
        for name, version in versions.items():
            if version:
                found[f"{name} version"].add(str(version))
    if nodes := section(lock, "slurm").get("nodelist"):
        found[NODES].add(str(nodes))
    return {name: ", ".join(sorted(values)) for name, values in found.items()} or None


def _without_role(key: str) -> str:
    return key.removeprefix("prefill_").removeprefix("decode_")


def _date(file: Document) -> Date | None:
    with suppress(ValueError):
        return parse_date(match[1]) if (match := _GENERATED_AT.search(file.text)) else None
    return None
