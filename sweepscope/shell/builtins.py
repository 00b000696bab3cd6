"""The few commands whose effect or output a script's values commonly rest on."""

import posixpath
import re

from sweepscope.shell.machine import NO_IDEA, Machine, Variables
from sweepscope.shell.script import UNKNOWN, Word
from sweepscope.support.values import as_integer

_SILENT = {"mkdir", "sleep", "trap", "shopt", ":", "true", "false"}
# In a run that works. Commands that scripts also use as questions, such as grep, are not among them.
_NEVER_FAIL = {"true", ":", "echo", "printf", "cd", "mkdir", "sleep", "cp", "rsync", "git clone", "git checkout"}
_LONGEST_SEQUENCE = 1000


def apply(machine: Machine, texts: list[str]) -> bool | None:
    """Record what a command does to the shell and prints. Returns whether it succeeds, where that is known."""
    name, arguments = texts[0], [text for text in texts[1:] if text != "--"]
    if name in ("exit", "return", "break", "continue"):
        machine.stopped_by = name
    elif name == "exec":
        machine.stopped_by = "exit" if arguments and not arguments[0].startswith("{") else ""
    elif name in ("cd", "pushd", "popd"):
        machine.assign("PWD", Word(resolved(machine.variables, arguments[-1]) if arguments else UNKNOWN))
    elif name in ("read", "mapfile", "readarray", "getopts") or texts[:2] == ["printf", "-v"]:
        for target in filter(str.isidentifier, arguments):
            machine.assign(target, NO_IDEA)
    elif name == "set":
        _set_options(machine, arguments)
    elif name == "shift":
        for position in "@*123456789":
            machine.assign(position, NO_IDEA)
    elif name not in _SILENT:
        machine.output.append(_output(machine, name, arguments) if machine.is_surely_here else UNKNOWN)
    if name in _NEVER_FAIL or " ".join(texts[:2]) in _NEVER_FAIL:
        return True
    return False if name == "false" else None


def _set_options(machine: Machine, options: list[str]) -> None:
    for option in options:
        if re.fullmatch(r"[-+][a-z]*a[a-z]*", option):
            machine.exports_all = option.startswith("-")


def resolved(variables: Variables, path: str) -> str:
    """`path` as seen from the script's working directory."""
    if path.startswith(UNKNOWN):
        return path
    joined = posixpath.join(variables.get("PWD", NO_IDEA).text, path)
    return joined if UNKNOWN in joined else posixpath.normpath(joined)


def _output(machine: Machine, name: str, arguments: list[str]) -> str:
    match [name, *arguments]:
        case ["echo", *words] if not (words and words[0].startswith("-")):
            return " ".join(words) + "\n"
        case ["printf", template, *words]:
            return _formatted(template.replace("\\n", "\n"), words)
        case ["pwd", *_]:
            return machine.variables.get("PWD", NO_IDEA).text
        case ["realpath", path] | ["readlink", "-f", path]:
            return resolved(machine.variables, path)
        case ["dirname", path] if not path.endswith(UNKNOWN):
            return posixpath.dirname(path) or "."
        case ["basename", path] if UNKNOWN not in path:
            return posixpath.basename(path)
        case ["seq", *bounds]:
            return _sequence([as_integer(bound) or 0 for bound in bounds])
    return UNKNOWN


def _formatted(template: str, words: list[str]) -> str:
    """Only where each word has a `%s` of its own."""
    is_plain = not re.search(r"\\|%(?!s)", template) and template.count("%s") == len(words)
    return template % tuple(words) if is_plain else UNKNOWN


def _sequence(bounds: list[int]) -> str:
    if not 1 <= len(bounds) <= 3 or min(bounds) < 1:
        return UNKNOWN
    numbers = range(bounds[0] if len(bounds) > 1 else 1, bounds[-1] + 1, bounds[1] if len(bounds) == 3 else 1)
    return " ".join(map(str, numbers)) if len(numbers) <= _LONGEST_SEQUENCE else UNKNOWN
