"""Finding and reading files whose names come from users' configs."""

import os
from collections.abc import Iterator
from pathlib import Path

from sweepscope.support.places import ConfigError, Place, Source

MAX_BYTES = 4 * 2**20
YAML_SUFFIXES = (".yaml", ".yml")
SCRIPT_SUFFIXES = (".sh", ".bash", ".sbatch", ".slurm")

# Unlike their twins in pathlib, these survive a symlink loop, a forbidden folder and an overlong name.
is_file = os.path.isfile
is_folder = os.path.isdir


def absolute(path: Path) -> Path:
    """One name for each file."""
    return Path(os.path.realpath(path))


def names_in(folder: Path) -> list[str]:
    return sorted(path.name for path in folder.iterdir()) if is_folder(folder) and os.access(folder, os.R_OK) else []


def read_source(path: Path) -> Source:
    start = Source(path, "").start
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ConfigError(start, f"larger than {MAX_BYTES // 2**20} MiB", "Split or exclude it.")
        if not path.is_file():
            raise ConfigError(start, "not a regular file")
        return Source(path, path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise ConfigError(start, f"cannot be read: {error.strerror}", "Repair or remove it.") from None
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise ConfigError(Place(start.source, line, 1, 0), "not UTF-8 text", "Save it as UTF-8.") from None


def yaml_files(folder: Path) -> Iterator[Path]:
    return files_below(folder, YAML_SUFFIXES)


def files_below(folder: Path, suffixes: tuple[str, ...]) -> Iterator[Path]:
    """Yields the files in a stable order. Each real folder is entered once, however it is linked."""
    seen: set[Path] = set()
    for parent, folders, files in os.walk(folder, followlinks=True):
        real = absolute(Path(parent))
        if real in seen or "pyvenv.cfg" in files:
            folders.clear()
            continue
        seen.update((real, *real.parents))
        folders[:] = sorted(name for name in folders if _may_hold_configs(name))
        yield from (real / name for name in sorted(files) if name.lower().endswith(suffixes) and name[0] != ".")


def _may_hold_configs(name: str) -> bool:
    return name == ".github" or not (name.startswith(".") or name in ("node_modules", "__MACOSX"))
