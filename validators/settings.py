"""Project settings: `[check]` in `sweepscope.toml`, or `[tool.sweepscope.check]` in `pyproject.toml`."""

import tomllib
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from sweepscope.config.files import is_file
from sweepscope.support.errors import InputError
from sweepscope.support.spelling import did_you_mean
from validators.finding import Severity
from validators.rule import rule_named

_OWN_FILE = "sweepscope.toml"
_TABLES = {_OWN_FILE: ("check",), "pyproject.toml": ("tool", "sweepscope", "check")}
_KEYS = ("severity", "exclude", "range-ratio")
_OFF = "off"


@dataclass(frozen=True)
class Settings:
    folder: Path | None = None
    severities: dict[str, Severity | None] = field(default_factory=dict, hash=False)  # None turns a rule off
    exclude: tuple[str, ...] = ()
    range_ratio: float = 0.8

    def excludes(self, path: Path) -> bool:
        """A pattern matches a file or a folder above it: by path from the settings file, or by bare name."""
        if not self.exclude or self.folder is None or not path.is_relative_to(self.folder):
            return False
        relative = path.relative_to(self.folder)
        names = [*relative.parts, *(part.as_posix() for part in (relative, *relative.parents[:-1]))]
        shapes = (pattern.removeprefix("./").removeprefix("**/").rstrip("/") for pattern in self.exclude)
        return any(fnmatchcase(name, shape) for shape in shapes for name in names)


def settings_for(path: Path) -> Settings:
    """From the nearest file at or above `path` that has the table."""
    for folder in (path, *path.parents):
        for name, keys in _TABLES.items():
            if is_file(folder / name) and (table := _table(folder / name, keys)) is not None:
                try:
                    return _settings(folder, table)
                except InputError as error:
                    raise InputError(f"{folder / name}: {error}") from None
    return Settings()


def _table(path: Path, keys: tuple[str, ...]) -> Any:
    try:
        table: Any = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not valid TOML: {error}") from None
    if path.name == _OWN_FILE and (strangers := table.keys() - {"check"}):
        raise InputError(f"{path}: `{min(strangers)}` is outside the table `[check]`, where all settings go")
    for key in keys:
        table = table.get(key) if isinstance(table, dict) else None
    return table


def _settings(folder: Path, table: Any) -> Settings:
    if not isinstance(table, dict):
        raise InputError("`check` must be a table")
    for key in table.keys() - set(_KEYS):
        raise InputError(f"unknown setting `{key}`. {did_you_mean(key, _KEYS) or 'Known: ' + ', '.join(_KEYS)}")
    exclude, ratio, severities = table.get("exclude", []), table.get("range-ratio", 0.8), table.get("severity", {})
    if not isinstance(exclude, list) or not all(isinstance(pattern, str) for pattern in exclude):
        raise InputError('`exclude` must be a list of patterns, such as ["experiments/*"]')
    if type(ratio) not in (int, float) or not 0 <= ratio <= 1:
        raise InputError("`range-ratio` must be a number from 0 to 1")
    if not isinstance(severities, dict):
        raise InputError('`severity` must be a table, such as {graph-coverage = "error"}')
    by_rule = {rule_named(name).name: _severity(name, level) for name, level in severities.items()}
    return Settings(folder, by_rule, tuple(exclude), float(ratio))


def _severity(rule: str, level: Any) -> Severity | None:
    word = str(level).lower()
    if word != _OFF and word not in list(Severity):
        raise InputError(f"the severity of `{rule}` must be error, warning, note or {_OFF}")
    return None if word == _OFF else Severity(word)
