"""Expands shell words as far as that can be done without running anything."""

import posixpath
import re
from collections.abc import Callable

from tree_sitter import Node

from .files import LONGEST_TEXT, SWEPT, UNKNOWN, Binary, Content
from .state import HOME, Scope
from .syntax import TooIntricate, parse, source_of

# Marks left in a word for what only applies to its unquoted parts.
_SPLIT = "\ue010"
_HAS_PATTERN = "\ue011"
_EMPTY = "\ue012"
_MOST_WORDS = 30_000
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "\\": "\\", "'": "'", '"': '"'}
_PARAMETER = re.compile(r"\$\{?(\w+|[@*!#?$])(\[[^\]]*\])?(?:(:?[-=]|##?|%%?)(.*))?\}?", re.DOTALL)
_BRACES = re.compile(r"([^{]*)\{([^{},]*,[^{}]*)\}(.*)")
_IN_HERE_DOCUMENT = re.compile(
    r"\\[$`\\]|\$[\w@*]\w*|\$\{[^{}\n]{1,200}\}|\$\((?:[^()]|\([^()]{0,999}\)){1,999}+\)|`[^`\n]{1,999}`"
)


class Expander:
    def __init__(self, scope: Scope, substitute: Callable[[Node, Scope], Content]) -> None:
        self._scope = scope
        self._substitute = substitute

    def words(self, nodes: list[Node]) -> list[str]:
        words = []
        for node in nodes:
            text = self._expand(node, quoted=False)
            may_vanish, text = _SPLIT in text or _EMPTY in text, text.replace(_EMPTY, "")
            for word in filter(None, text.split(_SPLIT)) if may_vanish else [text]:
                words += self._patterns(word.replace(_HAS_PATTERN, "")) if _HAS_PATTERN in word else [word]
            if len(words) > _MOST_WORDS:
                raise TooIntricate
        self._scope.world.effort.spend(len(words) // 20)
        return words

    def text(self, node: Node) -> str:
        """Expand a word as in an assignment: to one string, with no splitting and no patterns."""
        text = self._expand(node, quoted=False)
        return text.replace(_SPLIT, " ").replace(_HAS_PATTERN, "").replace(_EMPTY, "")

    def here_document(self, body: str) -> str:
        def expand(found: re.Match[str]) -> str:
            if found[0].startswith("\\"):
                return found[0][1]
            if not found[0].startswith(("$(", "`")):
                return self._charged(self._parameter(found[0]).replace(_SPLIT, " "))
            self._scope.world.effort.spend(5)
            inside = found[0][1:-1].removeprefix("(")
            return self._charged(_printed(self._substitute(parse(inside)[0], self._scope)))

        return _IN_HERE_DOCUMENT.sub(expand, body)

    def _charged(self, text: str) -> str:
        self._scope.world.effort.spend(len(text) // 1000)
        return text

    def _expand(self, node: Node, *, quoted: bool) -> str:
        self._scope.world.effort.spend(bool(node.child_count))
        kind, source = node.type, source_of(node)
        if kind == "raw_string":
            return source[1:-1]
        if kind == "ansi_c_string":
            return unescape(source[2:-1])
        if kind == "string":
            return self._string(node)
        if kind in ("concatenation", "command_name", "array"):
            parts = node.named_children if kind == "array" else node.children
            joined = (_SPLIT if kind == "array" else "").join(self._expand(p, quoted=quoted) for p in parts)
            return joined[:LONGEST_TEXT]
        if kind == "process_substitution":
            path = f"/tmp/pipe-{node.start_byte}"
            self._scope.world.files.write(path, self._substitute(node, self._scope))
            return path
        if kind in ("simple_expansion", "expansion", "command_substitution"):
            is_command = kind == "command_substitution"
            value = _printed(self._substitute(node, self._scope)) if is_command else self._parameter(source)
            value = self._charged(value)
            if quoted:
                return _SPLIT.join(value.split()) if source.endswith("[@]}") else value
            return re.sub(r"\s+", _SPLIT, value) or _EMPTY
        if kind == "arithmetic_expansion":
            return UNKNOWN
        if source == "~" or source.startswith("~/"):
            source = HOME + source[1:]
        if " " in source:  # the grammar takes `{} {}` for one word
            source = re.sub(r"(\\.)| ", lambda found: found[1] or _SPLIT, source)
        plain = re.sub(r"\\(.)", r"\1", source) if "\\" in source else source
        return plain + _HAS_PATTERN if re.search(r"(?<!\\)[*?\[{]", source) else plain

    def _string(self, node: Node) -> str:
        # Taken from the source, because the tree leaves line breaks out of its children.
        source, parts, position = node.text or b"", [], 1
        for child in node.named_children:
            if child.type != "string_content":
                start = child.start_byte - node.start_byte + len(child.text or b"")
                start -= len((child.text or b"").lstrip())
                parts += [_double_quoted(source[position:start]), self._expand(child, quoted=True)]
                position = child.end_byte - node.start_byte
        return "".join([*parts, _double_quoted(source[position:-1])])[:LONGEST_TEXT]

    def _parameter(self, source: str) -> str:
        found = _PARAMETER.fullmatch(source.strip())
        if not found:
            return UNKNOWN
        name, operator, operand = found[1], found[3], (found[4] or "").removesuffix("}").strip("\"'")
        value = self._variable(name)
        if operator and operator[-1] in "-=" and not value:
            return self.here_document(operand)
        if value is None:
            return UNKNOWN
        if operator == "%":
            return posixpath.dirname(value) if operand == "/*" else value.removesuffix(operand)
        if operator in ("#", "##"):
            return posixpath.basename(value) if operand == "*/" else value.removeprefix(operand)
        return value

    def _variable(self, name: str) -> str | None:
        arguments = self._scope.arguments
        if name in ("@", "*"):
            return _SPLIT.join(arguments[1:]) or _SPLIT
        if re.fullmatch("[0-9]{1,3}", name):
            return arguments[int(name)] if int(name) < len(arguments) else None
        given = {"PWD": self._scope.folder, "HOME": HOME, "BASH_SOURCE": arguments[0] if arguments else ""}
        return self._scope.variables.get(name, given.get(name))

    def _patterns(self, word: str) -> list[str]:
        if len(word) > 200:
            return [word]
        if braces := _BRACES.fullmatch(word):
            return [braces[1] + choice + braces[3] for choice in braces[2].split(",")]
        files = self._scope.world.files
        self._scope.world.effort.spend(len(files) // 50)
        matches = files.matching(self._scope.path(word))
        is_bare = posixpath.basename(word) == "*"
        return [match + SWEPT for match in matches] + [word] if is_bare else matches or [word]


def unescape(text: str) -> str:
    """Interpret backslashes as `printf` and `$'...'` do."""

    def character(found: re.Match[str]) -> str:
        if found[1] or found[2]:
            return chr(int(found[1], 16) if found[1] else int(found[2], 8))
        return _ESCAPES.get(found[3], found[0])

    return re.sub(r"\\(?:x([0-9a-fA-F]{1,2})|([0-7]{1,3})|(.))", character, text)


def _double_quoted(source: bytes) -> str:
    return re.sub(r'\\([$`"\\])|\\\n', r"\1", source.decode(errors="replace"))


def _printed(content: Content) -> str:
    return UNKNOWN if content is None or isinstance(content, Binary) else content.rstrip("\n")
