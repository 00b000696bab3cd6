"""Runs the rules over one subject at a time, and collects what they find."""

import contextlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from sweepscope.config.checkout import Checkout
from sweepscope.config.master import Row
from sweepscope.config.recipe import Recipe, Worker
from sweepscope.jobs.scripts.recipes import ScriptRecipe, ScriptWorker
from sweepscope.jobs.scripts.runs import ScriptRun
from sweepscope.support.places import ConfigError, Unknowable
from validators.context import Binding, Context
from validators.finding import Finding, Severity
from validators.rule import Hook, Rule, all_rules, rules_without_checkout
from validators.settings import Settings

_IN_SCRIPTS: dict[type, type] = {Recipe: ScriptRecipe, Worker: ScriptWorker}


class Inspection:
    """Collects one finding for each fault in each subject. Merging and filtering come later."""

    def __init__(self, rules: Iterable[Rule] | None, settings: Settings) -> None:
        """With None for `rules` all apply, and those about checkouts are loaded when the first one turns up."""
        self.settings = settings
        self.findings: list[Finding] = []
        self._hooks: dict[type, list[tuple[Rule, Hook[Any]]]] = defaultdict(list)
        self._awaits_checkout = rules is None
        self._use(rules_without_checkout() if rules is None else rules)

    def _use(self, rules: Iterable[Rule]) -> None:
        self._hooks.clear()
        for rule in rules:
            if self.settings.severities.get(rule.name, rule.severity) is not None:
                for subject, hook in rule.hooks:
                    self._hooks[subject].append((rule, hook))
                    if rule.reads_scripts and subject in _IN_SCRIPTS:
                        self._hooks[_IN_SCRIPTS[subject]].append((rule, hook))

    def context(self, checkout: Checkout | None = None, before: Checkout | None = None) -> Context:
        if checkout and self._awaits_checkout:
            self._awaits_checkout = False
            self._use(all_rules().values())
        return Context(self.settings.range_ratio, checkout, before, self.settings.own_keys, self.settings.house)

    def visit(self, subject: object, context: Context, label: str = "", variants: int = 0) -> None:
        for rule, hook in self._hooks[ConfigError if isinstance(subject, ConfigError) else type(subject)]:
            try:
                for fault in hook(subject, context):
                    severity = self.settings.severities.get(rule.name) or fault.severity or rule.severity
                    self.findings.append(Finding(rule.name, severity, fault, [label], variants))
            except Unknowable:
                continue

    def visit_recipe(self, recipe: Recipe, context: Context, variants: int, label: str = "") -> None:
        label = label or recipe.variant.label
        self.visit(recipe, context, label, variants)
        with contextlib.suppress(Unknowable):
            for worker in recipe.workers.values():
                self.visit(worker, context, label, variants)

    def visit_row(self, row: Row, recipes: list[Recipe], context: Context) -> None:
        self.visit(row, context, row.entry.key)
        if recipes:
            self.visit(Binding(row, recipes), context, row.entry.key)

    def visit_run(self, run: ScriptRun, context: Context) -> None:
        label = run.row.entry.key if run.row else ""
        self.visit(run, context, label)
        for recipe in run.recipes:
            self.visit_recipe(recipe, context, 0, label)

    @contextlib.contextmanager
    def only_noting(self, reason: str) -> Iterator[None]:
        """Make notes of what is found meanwhile, if there is a reason why it can harm no job."""
        first = len(self.findings)
        yield
        for finding in self.findings[first:] if reason else ():
            finding.severity = Severity.NOTE
            finding.fault.effect = f"{reason} Otherwise: {finding.fault.effect}"
