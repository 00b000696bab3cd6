"""Puts a site in a folder. Only files that an earlier build listed are ever removed."""

from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from sweepscope.support.errors import InputError

MANIFEST = ".sweepscope-site"

Write = Callable[[str, str], None]


def publish(folder: Path, build: Callable[[Write], None]) -> int:
    """Nothing in `folder` changes until `build` has written every file. Returns their number."""
    earlier = _made_earlier(folder)
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder, prefix=".building-") as name:
        staging, made = Path(name), dict[str, None]()

        def write(path: str, text: str) -> None:
            (staging / path).parent.mkdir(exist_ok=True)
            (staging / path).write_bytes(text.encode())
            made[path] = None

        def put(path: str) -> None:
            (folder / path).parent.mkdir(exist_ok=True)
            (staging / path).replace(folder / path)

        def record(paths: set[str]) -> None:
            (staging / MANIFEST).write_text("".join(f"{path}\n" for path in sorted(paths)), "utf-8")
            put(MANIFEST)

        build(write)
        # Old and new files are both listed while both exist, and pages come last: an interruption breaks nothing.
        record(earlier | made.keys())
        for path in made:
            put(path)
        for path in earlier - made.keys():
            (folder / path).unlink(missing_ok=True)
        record(set(made))
    return len(made)


def _made_earlier(folder: Path) -> set[str]:
    if not folder.exists():
        return set()
    if not folder.is_dir():
        raise InputError(f"{folder}: a site is a folder, and this is a file")
    if (folder / MANIFEST).is_file():
        listed = (folder / MANIFEST).read_text("utf-8", errors="replace").splitlines()
        inside = folder.resolve()
        return {path for path in listed if (folder / path).is_file() and inside in (folder / path).resolve().parents}
    # A fresh checkout of a pages branch holds .git, and perhaps CNAME.
    if any(not entry.name.startswith(".") and entry.name != "CNAME" for entry in folder.iterdir()):
        raise InputError(f"{folder}: holds files that `sweepscope site` did not make; choose a new or empty folder")
    return set()
