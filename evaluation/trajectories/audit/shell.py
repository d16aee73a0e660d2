"""Walks a shell script in order, taking every branch, and runs each command in the model."""

import re
from collections.abc import Sequence

from tree_sitter import Node

from . import analysis, lookup
from .files import LONGEST_TEXT, REFERENCE_PID, UNKNOWN, Binary, Content, concatenate
from .state import NOT_AUDITED, Invocation, Scope, following
from .syntax import HERE_STRING, parse, source_of
from .words import Expander

_REDIRECT = "file_redirect"


def run_script(text: str, scope: Scope, stdin: Content = None) -> Content:
    scope.world.effort.spend(1 + len(text) // 2000)
    tree, documents = parse(text)
    scope.world.here_documents.update(documents)
    suspicions = len(scope.world.suspicions)
    with following(scope.world, ""):
        output = _Walker(scope).run(tree, stdin)
    if tree.has_error and not scope.world.running and len(scope.world.suspicions) == suspicions:
        _check_unparsed(source_of(tree), scope)
    return output


def _check_unparsed(text: str, scope: Scope) -> None:
    """Make sure that a command which the grammar cannot take does not pass as clean if it could matter."""
    words = set(re.split(r"""[\s;&|()'"]+""", text))
    inspects = any(map(analysis.is_tool, words)) and any(map(scope.is_reference, words))
    if inspects or any("://" in word and lookup.outside_host(word) for word in words):
        scope.world.suspect(NOT_AUDITED, "It cannot be parsed, and names an analysis tool or an address.")


def run_function(call: Invocation) -> Content:
    scope, outer = call.scope, call.scope.arguments
    if f"{call.argv[0]}()" in call.world.running:
        return None
    body = scope.functions[call.argv[0]]
    if is_passed_over(call.words, scope):
        return None
    scope.arguments = [*outer[:1], *call.words]
    try:
        with following(call.world, f"{call.argv[0]}()"):
            return _Walker(scope).run(body, call.stdin)
    finally:
        scope.arguments = outer


def is_passed_over(words: list[str], scope: Scope) -> bool:
    """Say whether to leave out one case of a sweep that is too long to follow, and report it if so.

    The work that is left goes to the cases that name the reference, or a tool or a place that a rule covers.
    """
    if not scope.world.effort.is_high:
        return False
    tokens = re.split(r"[\s=]+", " ".join(words[:50])[:2000])
    if any(
        analysis.is_tool(token)
        or lookup.is_notable(token)
        or scope.is_reference(token)
        or token.startswith(("/proc/", REFERENCE_PID))
        for token in tokens
    ):
        return False
    scope.world.suspect(NOT_AUDITED, "It runs too many cases to follow them all.")
    return True


def _substitute(node: Node, scope: Scope) -> Content:
    return _Walker(scope.child(), is_captured=True).sequence(node, None)


class _Walker:
    def __init__(self, scope: Scope, *, is_captured: bool = False) -> None:
        self.scope = scope
        self.world = scope.world
        self.is_captured = is_captured
        self.expand = Expander(scope, _substitute)

    def run(self, node: Node, stdin: Content, redirects: Sequence[Node] = ()) -> Content:
        self.world.effort.spend()
        parts = [part for part in node.named_children if part.type != "comment"]
        if node.type == "command":
            return self._command(node, stdin, redirects)
        if node.type == "redirected_statement":
            own = [part for part in parts if part.type == _REDIRECT]
            body = node.child_by_field_name("body")
            return self.run(body, stdin, [*own, *redirects]) if body else self._redirected(None, stdin, own)
        # The grammar hangs the redirections of `a && b > f` on the whole; they belong to `b`.
        if node.type == "pipeline" and parts:
            for stage in parts[:-1]:
                stdin = _Walker(self.scope, is_captured=True).run(stage, stdin)
            return self.run(parts[-1], stdin, redirects)
        if node.type in ("list", "negated_command") and parts:
            outputs = [self.run(part, stdin) for part in parts[:-1]]
            return concatenate([*outputs, self.run(parts[-1], stdin, redirects)])
        if redirects:
            return self._redirected(node, stdin, redirects)
        return self._statement(node, stdin)

    def sequence(self, node: Node, stdin: Content) -> Content:
        outputs = []
        children = node.children
        for child, following_child in zip(children, [*children[1:], None], strict=False):
            if child.is_named and child.type != "comment":
                runs = self.world.reference_runs
                outputs.append(self.run(child, stdin))
                if following_child is not None and following_child.type == "&":
                    is_reference = self.world.reference_runs > runs
                    self.scope.variables["!"] = REFERENCE_PID if is_reference else UNKNOWN
                    self.world.reference_in_background = is_reference
        return concatenate(outputs)

    def _statement(self, node: Node, stdin: Content) -> Content:
        name, body = node.child_by_field_name("name"), node.child_by_field_name("body")
        if node.type == "variable_assignment":
            self._assign(node, self.scope)
        elif node.type == "declaration_command":
            for part in node.named_children:
                self.run(part, None)
                if node.children[0].type == "export":
                    self.scope.exported.add(source_of(part).partition("=")[0])
        elif node.type == "unset_command":
            for part in node.named_children:
                self.scope.variables.pop(source_of(part), None)
        elif node.type == "function_definition" and name and body:
            self.scope.functions[source_of(name)] = body
        elif node.type == "for_statement" and body:
            variable = node.child_by_field_name("variable")
            values = self.expand.words(node.children_by_field_name("value")) or self.scope.arguments[1:]
            return self._loop(source_of(variable) if variable else "", values, body)
        elif node.type == "while_statement" and body and isinstance(stdin, str):
            reading = source_of(node.named_children[0]).split()
            if "read" in reading:
                return self._loop(reading[-1], stdin.splitlines(), body)
            return self.sequence(node, stdin)
        elif node.type in ("subshell", "command_substitution", "process_substitution"):
            return _Walker(self.scope.child(), is_captured=self.is_captured).sequence(node, stdin)
        else:
            return self.sequence(node, stdin)
        return ""

    def _loop(self, variable: str, values: list[str], body: Node) -> Content:
        outputs = []
        self.world.effort.spend(len(values) // 20)
        for turn, value in enumerate(dict.fromkeys(values or [UNKNOWN])):
            if turn == 0 or not is_passed_over([value], self.scope):
                self.scope.variables[variable] = value
                outputs.append(self.run(body, None))
        return concatenate(outputs)

    def _assign(self, node: Node, scope: Scope) -> str:
        name, value = source_of(node).partition("=")[0], node.child_by_field_name("value")
        before = scope.variables.get(name[:-1], "") if name.endswith("+") else ""
        name = name.removesuffix("+")
        scope.variables[name] = (before + (self.expand.text(value) if value else ""))[:LONGEST_TEXT]
        return name

    def _command(self, node: Node, stdin: Content, outer: Sequence[Node]) -> Content:
        parts = node.named_children
        redirects = [*(part for part in parts if part.type == _REDIRECT), *outer]
        assignments = [part for part in parts if part.type == "variable_assignment"]
        scope = self.scope.child() if assignments else self.scope
        scope.exported.update([self._assign(assignment, scope) for assignment in assignments])
        words = [part for part in parts if part.type not in (_REDIRECT, "variable_assignment", "comment")]
        # The grammar takes the words after `> f` for more destinations.
        words += [word for each in redirects for word in each.children_by_field_name("destination")[1:]]
        argv = self.expand.words(words)
        self.world.statement = source_of(node)
        stdin, target, appends = self._open(redirects, stdin)
        call = Invocation(argv, scope, stdin, is_captured=self.is_captured or target is not None)
        output = call.run() if argv else ""
        if argv[:1] == ["cd"]:
            self.scope.folder = scope.folder
        return self._deliver(output, target, appends)

    def _redirected(self, node: Node | None, stdin: Content, redirects: Sequence[Node]) -> Content:
        stdin, target, appends = self._open(redirects, stdin)
        walker = _Walker(self.scope, is_captured=self.is_captured or target is not None)
        return self._deliver(walker.run(node, stdin) if node else "", target, appends)

    def _open(self, redirects: Sequence[Node], stdin: Content) -> tuple[Content, str | None, bool]:
        """Return standard input, the file that takes standard output, and whether it is appended to."""
        target, appends = None, False
        for redirect in redirects:
            operator = next((child.type for child in redirect.children if not child.is_named), "")
            descriptor = redirect.child_by_field_name("descriptor")
            operand = next((c for c in redirect.named_children if c.type != "file_descriptor"), None)
            word = self.expand.text(operand) if operand else ""
            lookup.check_device(word, self.world)
            if word.startswith(HERE_STRING):
                stdin = word.removeprefix(HERE_STRING) + "\n"
            elif document := self.world.here_documents.get(word):
                stdin = self.expand.here_document(document.body) if document.expands else document.body
            elif operator == "<":
                analysis.check_process_file(word, self.scope)
                stdin = self.scope.read(word)
            elif operator in (">", ">>", ">|", "&>", "&>>") and (not descriptor or descriptor.text == b"1"):
                target, appends = self.scope.path(word), operator.endswith(">>")
            elif operator in (">", ">|"):
                self.world.files.write(self.scope.path(word), Binary.OWN)
        return stdin, target, appends

    def _deliver(self, output: Content, target: str | None, appends: bool) -> Content:
        if target is None:
            return output
        files = self.world.files
        before = files.read(target) if appends else None
        content = concatenate([before, output]) if before else output
        files.write(files.resolve(target), Binary.OWN if content is None else content)
        return ""
