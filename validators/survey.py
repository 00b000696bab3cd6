"""Takes an inspection through every subject of a scope, and records how much it could look into."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path

from sweepscope.config.checkout import Checkout, repository_around
from sweepscope.config.documents import Document, Kind
from sweepscope.config.engines import ENGINES
from sweepscope.config.master import Entry, Row
from sweepscope.config.recipe import Recipe
from sweepscope.config.variants import every_variant, select
from sweepscope.jobs.binding import bind_if_possible, standalone
from sweepscope.jobs.scripts.runs import ScriptFiles, run_alone
from sweepscope.jobs.scripts.servers import MAY_START_SERVER
from sweepscope.shell.parser import parse
from sweepscope.shell.script import Script
from sweepscope.support.places import Unknowable
from validators.context import Context
from validators.inspection import Inspection
from validators.scope import Scope

_Bound = dict[tuple[Path, str], list[Recipe]]  # by file and variant
_MOST_ROWS_READ_JOB_BY_JOB = 50
_UNUSED = "No live row runs this file."


class Survey:
    def __init__(self, inspection: Inspection, scope: Scope) -> None:
        self.inspection = inspection
        self.scope = scope
        self.rows: Counter[str] = Counter()  # by what kept them from being followed to their server, if anything did
        self.checked_scripts: set[Path] = set()

    def run(self, former: Callable[[Checkout], Checkout | None] = lambda _: None) -> "Survey":
        """`former` gives a checkout as it was before the change under review."""
        for checkout, (documents, scripts) in _by_checkout(self.scope).items():
            context = self.inspection.context(checkout, checkout and former(checkout))
            bound = self._visit_checkout(checkout, documents, scripts, context) if checkout else {}
            for document in documents:
                is_unused = (
                    checkout and document.kind in (Kind.RECIPE, Kind.BROKEN) and self._is_unused(checkout, document)
                )
                with self.inspection.only_noting(_UNUSED if is_unused else ""):
                    self.inspection.visit(document, context)
                    if document.kind is Kind.RECIPE:
                        self._visit_variants(document, bound, context)
            self._visit_scripts(scripts, context)
        return self

    def _is_unused(self, checkout: Checkout, document: Document) -> bool:
        """A recipe that is asked for by name may be on its way into a row, unless a row was retired with it."""
        if self.scope.is_named(document.path):
            return checkout.is_retired(document.path)
        return checkout.is_unused(document.path)

    def _visit_checkout(
        self, checkout: Checkout, documents: list[Document], scripts: list[Path], context: Context
    ) -> _Bound:
        """Visit the rows that bear on the files. Returns their recipes."""
        kinds = {document.kind for document in documents}
        if scripts or kinds & {Kind.MASTER, Kind.CHANGELOG, Kind.PROFILE}:
            self.inspection.visit(checkout, context)
        entries, rows = self._entries_in_scope(checkout, documents), list[Row]()
        rows += (row for entry in entries for row in entry.rows)
        rows += checkout.rows_using(document.path for document in documents if document.kind is not Kind.MASTER)
        if scripts and context.scripts and len(entries) < len(checkout.entries):
            rows += context.scripts.rows_reaching(scripts)
        for entry in dict.fromkeys([*entries, *(row.entry for row in rows)]):
            self.inspection.visit(entry, context, entry.key)
        for entry in entries:
            for scenario in entry.unknown_scenarios:
                self.rows["its scenario is not known"] += len(entry.rows_of(scenario))
        bound: _Bound = defaultdict(list)
        every_job = sum(not row.references for row in set(rows)) <= _MOST_ROWS_READ_JOB_BY_JOB
        for row in dict.fromkeys(rows):
            for recipe in self._visit_row(row, checkout, context, every_job):
                bound[recipe.variant.document.path, recipe.variant.label].append(recipe)
        return bound

    def _entries_in_scope(self, checkout: Checkout, documents: list[Document]) -> list[Entry]:
        if any(document.kind is Kind.PROFILE for document in documents):
            return checkout.entries
        masters = [document for document in documents if document.kind is Kind.MASTER and not document.is_archived]
        keys = self.scope.keys
        return [
            entry for master in masters for entry in checkout.entries_in(master) if keys is None or entry.key in keys
        ]

    def _visit_row(self, row: Row, checkout: Checkout, context: Context, every_job: bool) -> list[Recipe]:
        recipes = bind_if_possible(checkout, row, row.recipe_reference)
        of_evals = bind_if_possible(checkout, row, row.eval_recipe_reference)
        wanted = [recipe for recipe in (*recipes, *of_evals) if self._is_selected(recipe)]
        if recipes and not wanted:
            return []
        self.inspection.visit_row(row, recipes, context)
        if row.recipe_reference:
            self.rows[_obstacle(recipes, checkout.recipe_path(row, row.recipe_reference))] += 1
        elif context.scripts:
            followed = context.scripts.follow(row, every_job)
            self.rows[followed.obstacle] += 1
            for run in followed.runs:
                self.inspection.visit_run(run, context)
        return wanted

    def _is_selected(self, recipe: Recipe) -> bool:
        document = recipe.variant.document
        selectors = self.scope.documents.get(document, [None])
        chosen = (variant.label for selector in selectors for variant in select(document, selector))
        return None in selectors or recipe.variant.label in chosen

    def _visit_variants(self, document: Document, bound: _Bound, context: Context) -> None:
        selectors = self.scope.documents[document]
        if None in selectors:
            variants, errors = every_variant(document, with_base=(document.path, "base") in bound)
        else:
            variants, errors = [variant for selector in selectors for variant in select(document, selector)], []
        for error in errors:
            self.inspection.visit(error, context)
        for variant in variants:
            for recipe in bound.get((document.path, variant.label)) or [standalone(variant, self.scope.workspace)]:
                self.inspection.visit_recipe(recipe, context, len(variants))

    def _visit_scripts(self, paths: list[Path], context: Context) -> None:
        """Look at the text of the scripts that rows have led to. Read each other one alone, if it starts a server."""
        reached = list(context.scripts.launchers.files.opened) if context.scripts else []
        known = {script.start.source.path for script in reached}
        self._visit_texts(reached, context)
        for path in (path for path in paths if path not in known and self.scope.may_be_live(path)):
            is_unused = (
                bool(reached) and not self.scope.is_named(path) and path.is_relative_to(context.root / "benchmarks")
            )
            if is_unused and self.scope.only is None:
                continue
            files = ScriptFiles(context.checkout.root if context.checkout else repository_around(path.parent))
            script = files.open(str(path))
            if script is None or not MAY_START_SERVER.search(script.text):
                continue
            run = run_alone(script, files)
            if run.servers or run.trace.endless or run.trace.failure or parse(script).error:
                with self.inspection.only_noting(_UNUSED if is_unused else ""):
                    self.inspection.visit_run(run, context)
                    self._visit_texts(files.opened, context)

    def _visit_texts(self, scripts: Iterable[Script], context: Context) -> None:
        for script in scripts:
            if script.start.source.path not in self.checked_scripts:
                self.checked_scripts.add(script.start.source.path)
                self.inspection.visit(script, context)


def _obstacle(recipes: list[Recipe], path: Path | None) -> str:
    """Say what keeps a row's recipes from being followed to their servers; empty if nothing does."""
    if not recipes:
        return "its recipe could not be resolved" if path else "its recipe is not here"
    try:
        workers = [worker for recipe in recipes for worker in recipe.workers.values()]
    except Unknowable:
        return "its recipe could not be resolved"
    return "" if workers and all(worker.engine_type in ENGINES for worker in workers) else "its engine is not known"


def _by_checkout(scope: Scope) -> dict[Checkout | None, tuple[list[Document], list[Path]]]:
    workspace = scope.workspace
    groups: dict[Checkout | None, tuple[list[Document], list[Path]]] = defaultdict(lambda: ([], []))
    # Masters go first: one with an unusual name or folder is what makes its folder a checkout.
    for document in sorted(scope.documents, key=lambda document: document.kind is not Kind.MASTER):
        is_master = document.kind is Kind.MASTER
        checkout = (
            workspace.checkout_of_master(document) if is_master else workspace.checkout_around(document.path.parent)
        )
        groups[checkout][0].append(document)
    for script in scope.scripts:
        groups[workspace.checkout_around(script.parent)][1].append(script)
    return groups
