"""Finds in a failed job's logs the message that says why, and quotes it whole."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

_KINDS = {
    "out of memory": r"out of memory|OutOfMemoryError:|oom[-_]kill|\bMemoryError\b|No available memory for the cache"
    r"|Not enough memory\.|Free memory on device .* is less|larger than the available KV cache",
    "a refused flag": r"unrecognized (arguments|option)|error: (argument -|ambiguous option|invalid argument)"
    r"|No such option|unknown (option|argument|flag)\b|Extra inputs are not permitted",
    "a port in use": r"address already in use|EADDRINUSE|port \d+ is (already )?in use|couldn't bind",
    "a missing image": r"failed to import docker image|manifest unknown|manifest for .* not found|pull access denied"
    r"|/manifests/\S* returned error code|No such file or directory: \S+\.sqsh|\.sqsh'?: No such file",
    "a full disk": r"No space left on device|Disk quota exceeded",
}
_KNOWN = {kind: re.compile(pattern, re.IGNORECASE) for kind, pattern in _KINDS.items()}
_EXCEPTION = re.compile(r"(?<![\w.])[\w.]*(Error|Exception): ")
_ERROR = re.compile(
    rf"{_EXCEPTION.pattern}|\b(ERROR|FATAL|CRITICAL|error:)|Segmentation fault|Killed|: (command )?not found"
)
# Warnings, lines of source in a traceback, a shell's trace, and errors that only say that another came before.
_BESIDE_THE_POINT = re.compile(
    r"\bWARN|\bINFO\b|[Ww]arning|^\++ |  (raise|except|if|File) |root cause above|EngineDeadError|ChildFailedError"
    r"|srun: error: .*(Exited with|Terminated|Killed)|\*\*\* (JOB|STEP) .* CANCELLED"
)
_NEW_MESSAGE = re.compile(r"\s*$|[\[(+]|\d+[-:/]\d|[A-Z]{4,}\b|Traceback|[\w-]+: ")
_MOST_LINES, _NEAR_THE_END = 30, 300


class Cause(NamedTuple):
    kind: str  # empty for an error of no known kind
    log: str
    lines: list[str]


def cause_in(logs: Mapping[str, Sequence[str]], *, any_error: bool) -> Cause | None:
    """Gives the first message of a known kind; else, with `any_error`, the last error of the first log."""
    for kind, pattern in _KNOWN.items():
        for name, lines in logs.items():
            for index in _matches(pattern, lines, range(len(lines))):
                return Cause(kind, name, _message_at(lines, index))
    for name, lines in list(logs.items())[:1] if any_error else ():
        for pattern in (_EXCEPTION, _ERROR):
            for index in _matches(pattern, lines, range(len(lines))[::-1][:_NEAR_THE_END]):
                return Cause("", name, _message_at(lines, index))
    return None


def _matches(pattern: re.Pattern[str], lines: Sequence[str], indexes: range) -> Iterator[int]:
    return (index for index in indexes if pattern.search(lines[index]) and not _BESIDE_THE_POINT.search(lines[index]))


def _message_at(lines: Sequence[str], index: int) -> list[str]:
    """Takes a line with those that belong to it: the start of its exception or its box, and its continuation."""
    start = index
    while start and index - start < _MOST_LINES and not _opens_message(lines[start]):
        start -= 1
    start = start if _EXCEPTION.search(lines[start]) or lines[start].startswith("╭") else index
    # A logger puts one prefix before every line of a message.
    prefix = lines[start][: found.start()] if (found := _EXCEPTION.search(lines[start])) else ""
    end = index + 1
    while end < len(lines) and end - start < _MOST_LINES and not lines[end - 1].startswith("╰"):
        if _NEW_MESSAGE.match(lines[end].removeprefix(prefix)) or not lines[end].startswith(prefix):
            break
        end += 1
    return list(lines[start:end])


def _opens_message(line: str) -> bool:
    return line.startswith("╭") or (
        not line.startswith("│") and bool(_EXCEPTION.search(line) or _NEW_MESSAGE.match(line))
    )
