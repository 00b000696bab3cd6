"""What a rule is, and what it is given."""

import importlib
import pkgutil
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple, TypeVar

from sweepscope.support.errors import InputError
from sweepscope.support.spelling import did_you_mean
from validators import rules
from validators.context import Context
from validators.finding import Fault, Severity

Subject = TypeVar("Subject")
Hook = Callable[[Subject, Context], Iterable[Fault]]

# How the names begin of rules that see only checkouts, entries and rows. They take a tenth of a small check to load.
_NEED_A_CHECKOUT = (
    *("changelog-append-only", "changelog-key", "changelog-missing-entry", "config-file-", "image-mismatch"),
    *("key-", "launcher-", "master-", "stale-pin", "unknown-runner"),
)


class Example(NamedTuple):
    """`good` stands once in `file` of the project's `recipes/` folder. With `bad` in its place, the rule fires."""

    file: str
    bad: str
    good: str


@dataclass(frozen=True, eq=False)
class Rule:
    name: str
    severity: Severity
    summary: str
    details: str
    example: Example
    needs_history: bool = False
    reads_scripts: bool = False  # its hooks for recipes and workers also get those that scripts resolve to
    hooks: list[tuple[type, Hook[Any]]] = field(default_factory=list)

    def on(self, subject: type[Subject]) -> Callable[[Hook[Subject]], Hook[Subject]]:
        """Run the decorated function on every `subject`. If it meets an `Unknowable` value, it is dropped silently."""

        def register(hook: Hook[Subject]) -> Hook[Subject]:
            self.hooks.append((subject, hook))
            return hook

        return register


@cache
def rule_names() -> list[str]:
    """List the rules without loading them. Every module of `validators.rules` defines one `RULE` of its own name."""
    return [module.name.replace("_", "-") for module in pkgutil.iter_modules(rules.__path__)]


def all_rules() -> dict[str, Rule]:
    return {name: rule_named(name) for name in rule_names()}


def rules_without_checkout() -> list[Rule]:
    """Load only the rules that can apply where there is no master config."""
    return [rule_named(name) for name in rule_names() if not name.startswith(_NEED_A_CHECKOUT)]


def rule_named(name: str) -> Rule:
    spelt = name.lower().replace("_", "-")
    if spelt not in rule_names():
        raise InputError(f"there is no rule '{name}'. {did_you_mean(name, rule_names()) or 'See `sweepscope rules`.'}")
    rule: Rule = importlib.import_module(f"{rules.__name__}.{spelt.replace('-', '_')}").RULE
    return rule
