"""Runs the rules over every subject of a scope."""

import contextlib
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from sweepscope.config.checkout import Checkout
from sweepscope.config.documents import Document, Kind
from sweepscope.config.master import Entry, Row
from sweepscope.config.recipe import Recipe
from sweepscope.config.variants import every_variant, select
from sweepscope.jobs.binding import bind_if_possible, standalone
from sweepscope.support.places import ConfigError, Unknowable
from validators.context import Binding, Context
from validators.finding import Finding
from validators.rule import Hook, Rule
from validators.scope import Scope
from validators.settings import Settings


class Inspection:
    """Collects one finding for each fault in each subject. Merging and filtering come later."""

    def __init__(self, rules: Iterable[Rule], settings: Settings) -> None:
        self.settings = settings
        self.findings: list[Finding] = []
        self._hooks: dict[type, list[tuple[Rule, Hook[Any]]]] = defaultdict(list)
        for rule in rules:
            if settings.severities.get(rule.name, rule.severity) is not None:
                for subject, hook in rule.hooks:
                    self._hooks[subject].append((rule, hook))

    def context(self, checkout: Checkout | None = None, before: Checkout | None = None) -> Context:
        return Context(self.settings.range_ratio, checkout, before, self.settings.own_keys)

    def visit(self, subject: object, context: Context, label: str = "", variants: int = 0) -> None:
        for rule, hook in self._hooks[ConfigError if isinstance(subject, ConfigError) else type(subject)]:
            try:
                for fault in hook(subject, context):
                    severity = self.settings.severities.get(rule.name) or fault.severity or rule.severity
                    self.findings.append(Finding(rule.name, severity, fault, [label], variants))
            except Unknowable:
                continue

    def visit_recipe(self, recipe: Recipe, context: Context, variants: int) -> None:
        self.visit(recipe, context, recipe.variant.label, variants)
        with contextlib.suppress(Unknowable):
            for worker in recipe.workers.values():
                self.visit(worker, context, recipe.variant.label, variants)

    def visit_row(self, row: Row, recipes: list[Recipe], context: Context) -> None:
        self.visit(row, context, row.entry.key)
        if recipes:
            self.visit(Binding(row, recipes), context, row.entry.key)

    def visit_scope(self, scope: Scope, former: Callable[[Checkout], Checkout | None] = lambda _: None) -> None:
        for checkout, documents in _by_checkout(scope).items():
            context = self.context(checkout, checkout and former(checkout))
            bound = self._visit_checkout(scope, checkout, documents, context) if checkout else {}
            for document in documents:
                self.visit(document, context)
                if document.kind is Kind.RECIPE:
                    self._visit_variants(scope, document, bound, context)

    def _visit_checkout(
        self, scope: Scope, checkout: Checkout, documents: list[Document], context: Context
    ) -> dict[tuple[Path, str], list[Recipe]]:
        """Visit the rows that bear on `documents`. Returns their recipes by file and variant."""
        if any(doc.kind in (Kind.MASTER, Kind.CHANGELOG, Kind.PROFILE) for doc in documents) or scope.scripts:
            self.visit(checkout, context)
            entries: Iterable[Entry] = checkout.entries
            rows = [row for entry in entries for row in entry.rows]
        else:
            rows = list(checkout.rows_using(document.path for document in documents))
            entries = dict.fromkeys(row.entry for row in rows)
        for entry in entries:
            self.visit(entry, context, entry.key)
        bound = defaultdict(list)
        for row in rows:
            recipes = bind_if_possible(checkout, row, row.recipe_reference)
            of_evals = bind_if_possible(checkout, row, row.eval_recipe_reference)
            wanted = [recipe for recipe in (*recipes, *of_evals) if _is_selected(scope, recipe)]
            if wanted or not recipes:
                self.visit_row(row, recipes, context)
            for recipe in wanted:
                bound[recipe.variant.document.path, recipe.variant.label].append(recipe)
        return bound

    def _visit_variants(
        self, scope: Scope, document: Document, bound: dict[tuple[Path, str], list[Recipe]], context: Context
    ) -> None:
        selectors = scope.documents[document]
        if None in selectors:
            variants, errors = every_variant(document, with_base=(document.path, "base") in bound)
        else:
            variants, errors = [variant for selector in selectors for variant in select(document, selector)], []
        for error in errors:
            self.visit(error, context)
        for variant in variants:
            for recipe in bound.get((document.path, variant.label)) or [standalone(variant, scope.workspace)]:
                self.visit_recipe(recipe, context, len(variants))


def _is_selected(scope: Scope, recipe: Recipe) -> bool:
    document = recipe.variant.document
    selectors = scope.documents.get(document, [None])
    return None in selectors or any(v.label == recipe.variant.label for s in selectors for v in select(document, s))


def _by_checkout(scope: Scope) -> dict[Checkout | None, list[Document]]:
    workspace = scope.workspace
    groups: dict[Checkout | None, list[Document]] = defaultdict(list)
    # Masters go first: one with an unusual name or folder is what makes its folder a checkout.
    for document in sorted(scope.documents, key=lambda document: document.kind is not Kind.MASTER):
        is_master = document.kind is Kind.MASTER
        checkout = (
            workspace.checkout_of_master(document) if is_master else workspace.checkout_around(document.path.parent)
        )
        groups[checkout].append(document)
    for script in scope.scripts:
        groups.setdefault(workspace.checkout_around(script.parent), [])
    return groups
