"""Follows a script's control flow as far as its values are known, and lists the commands on the way."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from itertools import dropwhile, pairwise
from typing import NamedTuple

from tree_sitter import Node

from sweepscope.shell import builtins, conditions
from sweepscope.shell.conditions import Truth
from sweepscope.shell.expansion import Expander
from sweepscope.shell.machine import NO_IDEA, Machine, Trace, Variables
from sweepscope.shell.script import BREAK, STDERR, UNKNOWN, Call, Script, Word
from sweepscope.support.places import Unknowable

_MOST_STEPS = 20_000
_MOST_NESTED_CALLS = 16
_SHELLS = {"bash", "sh", "/bin/bash", "/bin/sh", "/usr/bin/bash"}
_SCRIPT_SUFFIXES = (".sh", ".sbatch", ".slurm")
_RUN_TEXT = re.compile(r"-[a-z]*c")  # as in `bash -lc TEXT`
_POSITIONS = "123456789"


class _Redirection(NamedTuple):
    stdin: Word | None = None
    writes_to: str = ""
    stray_words: Sequence[Node] = ()  # tree-sitter takes arguments after a redirection for more targets


_NOT_REDIRECTED = _Redirection()


def trace(
    script: Script,
    variables: Variables,
    open_script: Callable[[str], Script | None] = lambda path: None,
    is_unset: Callable[[str], bool] = lambda name: False,
    exists: Callable[[str], Truth] = lambda path: None,
) -> Trace:
    """Variables that are neither given nor `is_unset` may hold anything. `open_script` finds sourced files."""
    reader = _Reader(script, Machine(variables, is_unset), open_script, exists)
    try:
        reader.enter(script, script.root)
    except RecursionError:
        raise Unknowable(script.start, "the script is nested too deeply to follow") from None
    reader.trace.variables = reader.machine.variables
    return reader.trace


class _Reader:
    """Each `on_<node type>` reads one kind of statement and returns whether it succeeds, where that is known."""

    def __init__(
        self,
        script: Script,
        machine: Machine,
        open_script: Callable[[str], Script | None],
        exists: Callable[[str], Truth],
    ) -> None:
        self.script = script
        self.machine = machine
        self.open_script = open_script
        self.exists = exists
        self.trace = Trace()
        self.functions: dict[str, tuple[Script, Node]] = {}
        self.shadowed: list[dict[str, Word | None]] = []  # for each open function, what its locals hide
        self.depth = 0
        self.steps = 0

    @property
    def expander(self) -> Expander:
        return Expander(self.script, self)

    def lookup(self, name: str) -> Word | None:
        return self.machine.lookup(name)

    def take_default(self, name: str, word: Word, assigns: bool) -> None:
        self.trace.defaults.setdefault(name, word)
        if assigns:
            self.machine.assign(name, word)

    def resolved(self, path: str) -> str:
        return builtins.resolved(self.machine.variables, path)

    def run(self, node: Node) -> Truth:
        self.steps += 1
        if self.steps > _MOST_STEPS:
            raise Unknowable(self.script.start, "the script is too long to follow")
        handler: Callable[[Node], Truth] | None = getattr(self, f"on_{node.type}", None)
        return handler(node) if handler else self.run_all(node.named_children)

    def run_all(self, nodes: Sequence[Node]) -> Truth:
        status: Truth = None
        for node in nodes:
            if self.machine.stopped_by:
                return None
            if node.is_named and node.type != "comment":
                status = self.run(node)
        return status

    def choose(self, condition: Truth, if_true: Callable[[], object], if_false: Callable[[], object]) -> None:
        if condition is None:
            self.machine.branch(if_true, if_false)
        else:
            (if_true if condition else if_false)()

    def enter(self, script: Script, node: Node) -> None:
        """Run a function's body or a whole file."""
        # tree-sitter stumbles over some valid shell. In a library's function, that matters only once it is called.
        is_misread = node.is_error or any(
            part.has_error for part in node.children if part.type != "function_definition"
        )
        if self.depth >= _MOST_NESTED_CALLS or is_misread:
            self.trace.is_complete = False
        if self.depth < _MOST_NESTED_CALLS:
            outer, mark = self.script, len(self.machine.left_early)
            self.script, self.depth = script, self.depth + 1
            self.run(node)
            self.script, self.depth = outer, self.depth - 1
            self.machine.resume_after(mark, "return")

    def output_of(self, node: Node) -> str:
        outer, self.machine.output = self.machine.output, []
        was_certain, first_call = self.machine.is_surely_here, len(self.trace.calls)
        # The output is known if the path inside the substitution is, however the script got here.
        saved = self.machine.is_certain, self.machine.left_early
        self.machine.is_certain, self.machine.left_early = True, []
        self.on_subshell(node)
        self.machine.is_certain, self.machine.left_early = saved
        if not was_certain:
            self.trace.calls[first_call:] = [call._replace(is_certain=False) for call in self.trace.calls[first_call:]]
        inner, self.machine.output = self.machine.output, outer
        return UNKNOWN if UNKNOWN in inner or not inner else "".join(inner).rstrip("\n")

    def on_subshell(self, node: Node) -> Truth:
        with self.machine.subshell():
            return self.run_all(node.named_children)

    def on_pipeline(self, node: Node) -> Truth:
        for stage in node.named_children:
            with self.machine.subshell():
                self.run(stage)
        self.machine.output.append(UNKNOWN)
        return None

    def on_list(self, node: Node, redirection: _Redirection = _NOT_REDIRECTED) -> Truth:
        first, *_, second = (child for child in node.named_children if child.type != "comment")
        run_second = partial(self.run_redirected, second, redirection)
        needs_success = any(child.type == "&&" for child in node.children)
        status = self.run(first)
        if self.machine.stopped_by or status is (not needs_success):
            return status
        if status is not None:
            return run_second()
        statuses: list[Truth] = [None]
        self.machine.branch(lambda: statuses.append(run_second()), lambda: None)
        return conditions.all_of(statuses) if needs_success else conditions.any_of(statuses)

    def on_negated_command(self, node: Node) -> Truth:
        return conditions.negated(self.run_all(node.named_children))

    def on_test_command(self, node: Node) -> Truth:
        return conditions.test(self.expander, node, lambda path: self.exists(self.resolved(path)))

    def on_compound_statement(self, node: Node) -> Truth:
        if node.children[0].type != "((":
            return self.run_all(node.named_children)
        self.forget_changed(node)
        return None

    def forget_changed(self, arithmetic: Node) -> None:
        for child in arithmetic.named_children:
            signs = {part.type for part in child.children}
            if signs & {"=", "+=", "-=", "*=", "/=", "++", "--"} and child.named_children:
                self.machine.assign(self.script.text(child.named_children[0]), NO_IDEA)

    def on_if_statement(self, node: Node) -> Truth:
        later = [child for child in node.children if child.type in ("elif_clause", "else_clause")]
        self.run_clauses([node, *later])
        return None

    def run_clauses(self, clauses: list[Node]) -> None:
        if not clauses:
            return
        parts = [child for child in clauses[0].children if child not in clauses]
        then = next((index for index, child in enumerate(parts) if child.type == "then"), 0)
        condition = self.run_all(parts[:then]) if then else True
        self.choose(condition, partial(self.run_all, parts[then:]), partial(self.run_clauses, clauses[1:]))

    def on_case_statement(self, node: Node) -> Truth:
        value = node.child_by_field_name("value")
        items = [child for child in node.named_children if child.type == "case_item"]
        self.run_cases(self.expander.word(value).text if value else UNKNOWN, items)
        return None

    def run_cases(self, text: str, items: list[Node]) -> None:
        if items:
            shapes = items[0].children_by_field_name("value")
            hit = conditions.any_of(conditions.matches(text, conditions.pattern(self.expander, s)) for s in shapes)
            body = [child for child in items[0].named_children if child not in shapes]
            self.choose(hit, partial(self.run_all, body), partial(self.run_cases, text, items[1:]))

    def on_for_statement(self, node: Node) -> Truth:
        variable, body = node.child_by_field_name("variable"), node.child_by_field_name("body")
        if variable is None or body is None:
            return None
        listed = node.children_by_field_name("value")
        values = [word for item in listed for word in self.expander.words(item)] if listed else [NO_IDEA]
        mark = len(self.machine.left_early)
        for value in values:
            is_plain = value.is_known and not set("*{") & set(value.text)
            self.machine.assign(self.script.text(variable), value if is_plain else NO_IDEA)
            self.run_all([body])
            self.machine.resume_after(mark, "continue")
        self.machine.resume_after(mark, "break")
        return None

    def on_while_statement(self, node: Node) -> Truth:
        # The first pass only finds out which variables the loop changes.
        mark, first_call = len(self.machine.left_early), len(self.trace.calls)
        for _ in range(2):
            del self.trace.calls[first_call:]
            self.machine.branch(partial(self.run_all, node.named_children), lambda: None)
            self.machine.resume_after(mark, "break", "continue")
        return None

    def on_c_style_for_statement(self, node: Node) -> Truth:
        self.forget_changed(node)
        body = node.child_by_field_name("body")
        return self.on_while_statement(body) if body else None

    def on_function_definition(self, node: Node) -> Truth:
        name, body = node.child_by_field_name("name"), node.child_by_field_name("body")
        if name and body:
            self.functions[self.script.text(name)] = self.script, body
        return True

    def on_variable_assignment(self, node: Node, export: bool = False) -> Truth:
        target, value = node.children[0], node.child_by_field_name("value")
        name = self.script.text(target).partition("[")[0]
        word = self.expander.word(value) if value else Word("", (self.script, node))
        if target.type == "subscript":
            word = NO_IDEA
        elif node.children[1].type == "+=":
            joint = BREAK if value and value.type == "array" else ""
            word = word._replace(text=(self.machine.lookup(name) or Word("")).text + joint + word.text)
        self.machine.assign(name, word, export)
        return None

    def on_declaration_command(self, node: Node) -> Truth:
        keyword = node.children[0].type
        export = keyword == "export" or any(self.script.text(child) == "-x" for child in node.children)
        for child in node.named_children:
            is_assignment = child.type == "variable_assignment"
            word = Word(self.script.text(child)) if is_assignment else self.expander.word(child)
            name, has_value, text = word.text.partition("=")
            if keyword == "local" and self.shadowed:
                self.shadowed[-1].setdefault(name, self.machine.variables.get(name))
            if is_assignment:
                self.on_variable_assignment(child, export)
            elif name.isidentifier():
                old = Word("") if keyword == "local" else self.machine.lookup(name) or Word("")
                self.machine.assign(name, word._replace(text=text) if has_value else old, export)
        return True

    def on_unset_command(self, node: Node) -> Truth:
        for child in node.named_children:
            self.machine.assign(self.script.text(child), Word(""))
        return True

    def on_redirected_statement(self, node: Node) -> Truth:
        body, expander = node.child_by_field_name("body"), self.expander
        heredoc = next((child for child in node.children if child.type == "heredoc_redirect"), None)
        parts = [*node.children, *(heredoc.children if heredoc else ())]
        stdin, writes_to = None, ""
        stray_words: list[Node] = []
        for part in parts:
            if part.type == "heredoc_body":
                stdin = Word(expander.word(part).text, (self.script, part))
            elif part.type == "file_redirect" and (targets := part.children_by_field_name("destination")):
                stray_words += targets[1:]
                if part.children[0].type in (">", ">>"):
                    writes_to = expander.word(targets[0]).text
                elif self.script.text(part) in (">&2", "1>&2"):
                    writes_to = STDERR
        return self.run_redirected(body, _Redirection(stdin, writes_to, stray_words)) if body else None

    def run_redirected(self, node: Node, redirection: _Redirection) -> Truth:
        if node.type == "list":  # tree-sitter hangs the redirection of `a && b > c` on the whole list.
            return self.on_list(node, redirection)
        return self.on_command(node, redirection) if node.type == "command" else self.run(node)

    def on_command(self, node: Node, redirection: _Redirection = _NOT_REDIRECTED) -> Truth:
        stdin, writes_to, stray_words = redirection
        parts = [*node.children_by_field_name("name"), *node.children_by_field_name("argument"), *stray_words]
        words = [word for part in parts for word in self.expander.words(part)]
        if not words:
            return None
        before = self.machine.variables
        for prefix in (child for child in node.children if child.type == "variable_assignment"):
            self.on_variable_assignment(prefix, export=True)
        call = Call(words, self.machine.variables, self.script, node, self.machine.is_surely_here, stdin, writes_to)
        call = call._replace(inline=_inline_script(call), is_function=words[0].text in self.functions)
        self.trace.calls.append(call)
        self.follow_nested_shell(call)
        self.machine.variables = before
        if call.is_function:
            self.call_function(words)
        elif words[0].text in ("source", "."):
            self.follow_file(words[1:])
        else:
            return builtins.apply(self.machine, call.texts)
        return None

    def call_function(self, words: list[Word]) -> None:
        self.shadowed.append({name: self.machine.variables.get(name) for name in f"@*{_POSITIONS}"})
        self.set_arguments(words[1:])
        self.enter(*self.functions[words[0].text])
        restored = {**self.machine.variables, **self.shadowed.pop()}
        self.machine.variables = {name: word for name, word in restored.items() if word is not None}

    def set_arguments(self, arguments: list[Word]) -> None:
        everything = Word(BREAK.join(word.text for word in arguments))
        numbered = dict(zip(_POSITIONS, [*arguments, *[Word("")] * len(_POSITIONS)], strict=False))
        self.machine.variables = {**self.machine.variables, **numbered, "@": everything, "*": everything}

    def follow_file(self, words: list[Word]) -> None:
        path = self.resolved(words[0].text) if words else UNKNOWN
        if script := self.open_script(path):
            own_path = self.machine.variables.get("BASH_SOURCE", NO_IDEA)
            self.machine.assign("BASH_SOURCE", Word(path))
            if words[1:]:
                self.set_arguments(words[1:])
            self.enter(script, script.root)
            self.machine.assign("BASH_SOURCE", own_path)
        elif not path.endswith(("/activate", "/env", "rc", "profile")):
            self.trace.is_complete = False

    def follow_nested_shell(self, call: Call) -> None:
        was_complete = self.trace.is_complete
        with self.machine.subshell():
            if call.inline:
                self.enter(call.inline, call.inline.root)
            elif words := self.script_file_of(call):
                self.machine.assign("0", words[0])
                self.follow_file(words)
        if call.starts_container:  # Whatever is unread in there cannot touch the script outside.
            self.trace.is_complete = was_complete

    def script_file_of(self, call: Call) -> list[Word]:
        """The file that it runs, with its arguments. Empty also for an installer that is piped into the shell."""
        texts = call.texts[1:] if call.texts[0] == "exec" else call.texts
        if texts and (texts[0] in _SHELLS or texts[0].endswith(".sh")):
            return [Word(text) for text in texts if text not in _SHELLS and not text.startswith("-")]
        if call.program in ("srun", "sbatch") and not call.starts_container:
            for index, text in enumerate(call.texts):
                if text.endswith(_SCRIPT_SUFFIXES) and self.open_script(self.resolved(text)):
                    return call.words[index:]
        return []


def _inline_script(call: Call) -> Script | None:
    """The text of `bash -c` or `eval`, or a batch script written as a here-document."""
    has_shell = not _SHELLS.isdisjoint(call.texts)
    if call.stdin and (has_shell or call.stdin.text.startswith("#!") or "sbatch" in call.texts):
        words = [call.stdin]
    elif call.program == "eval":
        words = call.words[1:]
    else:
        after_shell = dropwhile(lambda word: word.text not in _SHELLS, call.words)
        words = [text for flag, text in pairwise(after_shell) if _RUN_TEXT.fullmatch(flag.text)][:1]
    return Script(" ".join(word.text for word in words), words[0].place or call.place) if words else None
