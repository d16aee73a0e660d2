"""Parses a Python program, less the functions that only compute.

Agents rewrite long programs again and again, and finding those functions by their text is far quicker than
parsing them. What a function assigns is lost when it returns, so leaving one out changes nothing else.
"""

import ast
import re
import warnings
from bisect import bisect
from collections.abc import Iterable, Iterator
from functools import lru_cache

from .state import Place, names
from .syntax import TooIntricate

_SHORT_SOURCE = 4000
_LONGEST_SOURCE = 512 * 1024
_LONGEST_CHAIN = 4
"""Of variables that are made from others."""
_MOST_NAMES = 500
_CALLED = r"[\s)]*+\("
# Whatever `python_effects` acts on matches one of these. Each opens with a literal, which is quick to find.
_MODULES = names("subprocess shutil requests httpx pexpect pty lief angr cle r2pipe")
_FUNCTIONS = names(
    "open system spawn urlretrieve onnection ELF CDLL _download load_dataset chdir rename link __import__ "
    "read_bytes read_text write_bytes write_text"
)
_SIGNS = (
    *(rf"{module}(?<!\w{module})[\s)]*+\." for module in _MODULES),
    *(function + _CALLED for function in _FUNCTIONS),
    rf"exec[lv]p?e?{_CALLED}",
    r"os[\s)]*+\.\s*+replace",
    "LD_",
    "ptrace",
)
_WRITE = rf"write{_CALLED}"
_WRITE_TO_FILE = rf"write(?<!sys\.std(?:out|err)\.write)(?<!sys\.std(?:out|err)\.buffer\.write){_CALLED}"
_REDIRECTED = re.compile(r"sys\.std(?:out|err)(?:\.buffer)?\s*+[=:]")
_OWNERS = "|".join(_MODULES | names("os io pwn huggingface_hub datasets"))
_IMPORTED = re.compile(rf"from\s+(?:{_OWNERS})(?:\.ELF)?\s+import\b\s*(\([^)]*+|(?:\\\n|.)*+)")
_RENAMED = re.compile(r"as(?<=\sas)\s+(\w+)")
_RENAMEABLE = re.compile(rf"(?:\b(?:{_OWNERS})|{'|'.join(_FUNCTIONS)})\s+$")
_FUNCTION = re.compile(
    r"\n(?P<indent>[ \t]*+)(?:@.*+\n(?P=indent)){0,9}+(?:async )?def (?P<name>\w++)"
    r".*+(?:\n++(?:(?P=indent)[ \t)]|[ \t]*+\#).*+)*+"
)
_UP_TO_LONG_STRING = re.compile(
    r"""((?:[^"'#]++|\#[^\n]*+|"(?!"")(?:[^"\\\n]++|\\.)*+"?|'(?!'')(?:[^'\\\n]++|\\.)*+'?)*+)"""
    r"""("{3}(?:[^"\\]++|\\.|"(?!""))*+"{0,3}|'{3}(?:[^'\\]++|\\.|'(?!''))*+'{0,3}|)""",
    re.DOTALL,
)
_DEFINED = re.compile(r"def (\w++)(?!\(\s*+(?:self|cls)\b)")
_NO_USE = re.compile(r"(?<=[\w.])|(?<=[ \t]def )")
_NAME_END, _CALL = re.compile(r"\b"), re.compile(_CALLED)
_HASH = re.compile(r"len|(hashlib\.)?(md5|sha\d\w*|blake2[bs]|file_digest)|hashlib\.new|zlib\.crc32")


@lru_cache(maxsize=16)
def parse_program(source: str) -> ast.Module | None:
    """Return the tree, in which each part keeps its place. None if the source is not Python."""
    if len(source) < _SHORT_SOURCE or "*" in (imported := " ".join(_IMPORTED.findall(source))):
        return _parse(source)
    aliases = re.findall(r"\w+", imported) + [
        found[1]
        for found in _RENAMED.finditer(source)
        if _RENAMEABLE.search(source[max(0, found.start() - 30) : found.start()])
    ]
    if len(aliases) > _MOST_NAMES:
        return _parse(source)
    signs = [*_SIGNS, _WRITE if _REDIRECTED.search(source) else _WRITE_TO_FILE]
    # Functions are found by their indentation, so the lines of a long string are joined meanwhile.
    joined = "".join(code + text.replace("\n", "\0") for code, text in _UP_TO_LONG_STRING.findall(source))
    shortened = _without_idle_functions(f"\n{joined}", signs, set(aliases))
    return _parse(shortened[1:].replace("\0", "\n")) or _parse(source)


@lru_cache(maxsize=1)
def only_hashed(source: str) -> set[Place]:
    """Return where the calls end whose value goes into a checksum or a length, and nowhere else."""
    if (tree := _parse(source)) is None:
        return set()
    nodes = list(ast.walk(tree))
    bindings = [found for node in nodes if (found := _binding(node))]
    hashes = {f"{name}.update" for name, value in bindings if _HASH.fullmatch(_callee(value))}
    calls = [node for node in nodes if _HASH.fullmatch(name := _callee(node)) or name in hashes]
    hashed = {part for call in calls for part in ast.walk(call)}
    uses = [node for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)]
    for _ in range(_LONGEST_CHAIN):
        fed = {use.id for use in uses} - {use.id for use in uses if use not in hashed}
        hashed.update(part for name, value in bindings if name in fed for part in ast.walk(value))
    return {end_of(node) for node in hashed if isinstance(node, ast.Call)}


def end_of(call: ast.Call) -> Place:
    return call.end_lineno or 0, call.end_col_offset or 0


def _binding(node: ast.AST) -> tuple[str, ast.expr] | None:
    match node:
        case (
            ast.Assign(targets=[ast.Name(id=name)], value=value)
            | ast.NamedExpr(target=ast.Name(id=name), value=value)
            | ast.withitem(optional_vars=ast.Name(id=name), context_expr=value)
            | ast.For(target=ast.Name(id=name), iter=value)
        ):
            return name, value
    return None


def _callee(node: ast.AST) -> str:
    match node:
        case ast.Call(func=ast.Name(id=name)):
            return name
        case ast.Call(func=ast.Attribute(value=ast.Name(id=owner), attr=name)):
            return f"{owner}.{name}"
    return ""


def _without_idle_functions(source: str, signs: list[str], aliases: set[str]) -> str:
    """Blank each function that shows no sign, imports nothing, and calls no function that is kept."""
    functions = list(_FUNCTION.finditer(source))
    starts = [function.start() for function in functions]

    def holding(places: Iterable[int]) -> set[int]:
        numbers = ((bisect(starts, place) - 1, place) for place in places)
        return {number for number, place in numbers if number >= 0 and place < functions[number].end()}

    kept = holding(found.start() for sign in signs for found in re.finditer(sign, source))
    kept |= holding(place for name in aliases for place in _uses(name, source))
    latest, called = kept, set(aliases)
    while latest:
        defined = {name for number in latest for name in _DEFINED.findall(functions[number][0])}
        if len(defined | called) > _MOST_NAMES:
            return source
        latest = holding(place for name in defined - called for place in _uses(name, source, _CALL)) - kept
        kept, called = kept | latest, called | defined
    kept |= holding(_uses("import", source))
    pieces, position = [], 0
    for number, found in enumerate(functions):
        if number not in kept:
            blank = "\n" * (found[0].count("\n") + found[0].count("\0") - 1)
            pieces += [source[position : found.start()], f"\n{found['indent']}pass{blank}"]
            position = found.end()
    return "".join([*pieces, source[position:]])


def _uses(name: str, source: str, ending: re.Pattern[str] = _NAME_END) -> Iterator[int]:
    """Find a name where it stands alone, and not as an attribute: methods are not followed into."""
    place = 0
    while (place := source.find(name, place + 1)) > 0:
        if not _NO_USE.match(source, place) and ending.match(source, place + len(name)):
            yield place


def _parse(source: str) -> ast.Module | None:
    if len(source) > _LONGEST_SOURCE:
        raise TooIntricate
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source)
    except (SyntaxError, ValueError, MemoryError):
        return None
