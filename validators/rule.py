"""What a rule is, and what it is given."""

import importlib
import pkgutil
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple, TypeVar

from sweepscope.support.errors import InputError
from sweepscope.support.spelling import did_you_mean
from validators.context import Context
from validators.finding import Fault, Severity

Subject = TypeVar("Subject")
Hook = Callable[[Subject, Context], Iterable[Fault]]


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
def all_rules() -> dict[str, Rule]:
    """Every module of `validators.rules` defines one `RULE`."""
    package = importlib.import_module("validators.rules")
    modules = (f"{package.__name__}.{module.name}" for module in pkgutil.iter_modules(package.__path__))
    return {rule.name: rule for rule in (importlib.import_module(module).RULE for module in modules)}


def rule_named(name: str) -> Rule:
    rules = all_rules()
    if name.lower().replace("_", "-") not in rules:
        raise InputError(f"there is no rule '{name}'. {did_you_mean(name, rules) or 'See `sweepscope rules`.'}")
    return rules[name.lower().replace("_", "-")]
