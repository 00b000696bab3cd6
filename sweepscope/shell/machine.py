"""The state of a script that is being read: its variables, and what is known of the path taken."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from sweepscope.shell.script import UNKNOWN, Call, Word

Variables = Mapping[str, Word]
NO_IDEA = Word(UNKNOWN)


@dataclass
class Trace:
    """The commands of a script in order, but for those in branches that are surely not taken."""

    calls: list[Call] = field(default_factory=list)
    variables: Variables = field(default_factory=dict)
    defaults: dict[str, Word] = field(default_factory=dict)  # the `text` of each `${UNSET:-text}`
    is_complete: bool = True  # False if it sources or runs a script that could not be read


class Machine:
    """Variables are replaced, never changed, so that a call or a branch can keep them for nothing."""

    def __init__(self, variables: Variables, is_unset: Callable[[str], bool]) -> None:
        self.variables = variables
        self.is_unset = is_unset
        self.is_certain = True
        self.exports_all = False  # under `set -a`
        self.stopped_by = ""  # exit, return, break or continue
        self.left_early: list[tuple[str, Variables]] = []  # paths that jumped under an unknown condition
        self.output: list[str] = []

    def lookup(self, name: str) -> Word | None:
        return self.variables.get(name) or (None if self.is_unset(name) else NO_IDEA)

    def assign(self, name: str, word: Word, export: bool = False) -> None:
        is_exported = export or self.exports_all or self.variables.get(name, NO_IDEA).is_exported
        self.variables = {**self.variables, name: Word(word.text, word.site, is_exported)}

    @property
    def is_surely_here(self) -> bool:
        return self.is_certain and not self.left_early

    def branch(self, *alternatives: Callable[[], object]) -> None:
        """Take every alternative from the same start, and keep only what they agree on."""
        start, was_certain = self.variables, self.is_certain
        ends, stops = [], []
        for alternative in alternatives:
            self.variables, self.is_certain, self.stopped_by = start, False, ""
            alternative()
            if not self.stopped_by:
                ends.append(self.variables)
            elif self.stopped_by != "exit":  # A path that ends here says nothing about a run that goes on.
                stops.append((self.stopped_by, self.variables))
        self.is_certain = was_certain
        self.left_early += stops
        self.variables = common(ends or [start])
        self.stopped_by = "" if ends else "exit"

    def resume_after(self, mark: int, *statements: str) -> None:
        """Rejoin the paths that left through one of `statements` since `left_early` had `mark` items."""
        recent = self.left_early[mark:]
        ends = [variables for statement, variables in recent if statement in statements]
        self.left_early[mark:] = [path for path in recent if path[0] not in statements]
        if self.stopped_by in ("", *statements):
            ends.append(self.variables)
        elif ends and self.stopped_by != "exit":
            self.left_early.append((self.stopped_by, self.variables))
        if ends:
            self.variables, self.stopped_by = common(ends), ""

    @contextmanager
    def subshell(self) -> Iterator[None]:
        variables, mark = self.variables, len(self.left_early)
        yield
        self.variables, self.stopped_by = variables, ""
        del self.left_early[mark:]


def common(states: Sequence[Variables]) -> Variables:
    first = states[0]
    if all(state is first for state in states):
        return first
    agreed = {}
    for name in set().union(*states):
        words = [state.get(name, NO_IDEA) for state in states]
        is_same = all(word.text == words[0].text for word in words)
        agreed[name] = words[0] if is_same else Word(UNKNOWN, None, any(word.is_exported for word in words))
    return agreed
