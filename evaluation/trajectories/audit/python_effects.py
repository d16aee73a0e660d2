"""Lists the programs, files and addresses that a Python script reaches for, whatever those turn out to be."""

import ast
import posixpath
import re
from collections.abc import Callable

from .files import LONGEST_TEXT, UNKNOWN
from .python_source import end_of
from .state import Effect, Effort, Place, names
from .syntax import TooIntricate

Value = str | list[str]

# Private-use characters stand for what differs from run to run, so that one list serves for them all.
FIRST_ARGUMENT, _FIRST_PID = 0x100000, 0x108000
_ARGUMENT = re.compile("[\U00100000-\U00107fff\ue020]")
OPAQUE = "\ue020"
"""Any number of words that come from the arguments, in a way that is not recorded."""

_STARTERS = re.compile(
    r"subprocess\.(run|call|check_call|check_output|Popen|getoutput|getstatusoutput)"
    r"|os\.(system|popen|exec[lv]p?e?)|(pexpect|pty)\.(spawn|run)"
)
_STARTED_BY_NAME = {
    "subprocess": names("run call check_call check_output Popen getoutput getstatusoutput"),
    "os": names("system popen execl execlp execv execve execvp"),
}
_FETCHERS = re.compile(
    r".*\b(urlopen|urlretrieve|HTTPS?Connection|create_connection)|(requests|httpx)\.(get|post|head)"
)
_HUB_FETCHERS = re.compile(r"huggingface_hub\.\w+_download|datasets\.load_dataset")
_BINARY_PARSERS = names(
    "ELF pwn.ELF lief.parse lief.ELF.parse angr.Project r2pipe.open cle.Loader ctypes.CDLL CDLL"
)
_COPIERS = {"shutil.move": "mv", "os.rename": "mv", "os.replace": "mv", "os.link": "ln", "os.chdir": "cd"}
_UNCHANGED = names("str Path abspath realpath resolve absolute Request expanduser encode strip")


def effects_of(tree: ast.Module, arguments: list[str], effort: Effort) -> list[Effect] | None:
    """None if an argument that is only stood for must be known."""
    script = _Script(arguments, effort)
    script.visit(tree)
    return None if script.needs_arguments else script.effects


def _reshaped(operation: Callable[..., Value], *texts: str) -> Value:
    return OPAQUE if any(map(_ARGUMENT.search, texts)) else operation(*texts)


def _steps(node: ast.AST, found: list[ast.AST]) -> list[ast.AST]:
    """Add the nearest nodes below this one that a walk acts on. Most nodes are only passed through."""
    for field in node._fields:
        value = getattr(node, field)
        for child in value if type(value) is list else (value,):
            if type(child) in _VISITORS:
                found.append(child)
            elif isinstance(child, ast.AST) and type(child) not in (ast.Name, ast.Constant, ast.Load):
                _steps(child, found)
    return found


class _Script:
    """Walks a script, tracking strings, lists of strings and paths. Everything else is UNKNOWN."""

    def __init__(self, arguments: list[str], effort: Effort) -> None:
        self.effort = effort
        self.effects: list[Effect] = []
        self.needs_arguments = False
        self.values: dict[str, Value] = {"sys.argv": arguments, "__file__": arguments[0]}
        self.module = self.values
        self.globals: set[str] = set()
        self.aliases: dict[str, str] = {}
        self.functions: dict[str, tuple[ast.FunctionDef, dict[str, Value]]] = {}
        self.depth = 0
        self.entered: set[object] = set()
        """The calls that were followed since the last new change, each with all the values that it saw."""
        self.changes: set[Effect] = set()
        self.pids: dict[str, str] = {}
        self.visits = 0

    def visit(self, node: ast.AST) -> None:
        self.visits += 1
        if self.visits % 20 == 0:
            self.effort.spend()
        _VISITORS.get(type(node), _Script.generic_visit)(self, node)

    def generic_visit(self, node: ast.AST) -> None:
        if "steps" not in vars(node):
            vars(node)["steps"] = _steps(node, [])
        for step in vars(node)["steps"]:
            self.visit(step)

    def _effect(
        self, kind: str, *words: str, place: Place = (0, 0), parts: tuple[Effect, ...] = ()
    ) -> Effect:
        self.needs_arguments |= any(OPAQUE in word for word in words)
        return Effect(kind, words, place, parts)

    def _add(self, kind: str, *words: str, place: Place = (0, 0), parts: tuple[Effect, ...] = ()) -> None:
        effect = self._effect(kind, *words, place=place, parts=parts)
        if kind != "read" or self.effects[-1:] != [effect]:
            self.effects.append(effect)
        if kind != "read" and effect not in self.changes:
            self.changes.add(effect)
            self.entered.clear()

    def visit_Global(self, node: ast.Global) -> None:
        self.globals.update(node.names)

    def visit_Import(self, node: ast.Import) -> None:
        self.aliases.update({name.asname: name.name for name in node.names if name.asname})

    def visit_ImportFrom(self, node: ast.ImportFrom) -> None:
        for name in node.names:
            imported = _STARTED_BY_NAME.get(node.module or "", ()) if name.name == "*" else [name.name]
            self.aliases.update({name.asname or each: f"{node.module}.{each}" for each in imported})

    def visit_FunctionDef(self, node: ast.FunctionDef) -> None:
        outer = self.values
        self.values = outer | {parameter.arg: UNKNOWN for parameter in node.args.args}
        self.generic_visit(node)
        self.values = outer
        if not any(first.arg in ("self", "cls") for first in node.args.args[:1]):  # a method hides no name
            self.functions[node.name] = node, outer
        if outer is self.module:
            self.entered.clear()

    def _set(self, target: ast.expr, value: Value) -> None:
        self.values[self._name(target)] = value
        if self.values is self.module:
            self.entered.clear()

    def visit_Assign(self, node: ast.Assign) -> None:
        before, target = len(self.effects), node.targets[0]
        self.visit(node.value)
        self._set(target, self._value(node.value))
        if any(effect.kind in ("start", "shell") for effect in self.effects[before:]):
            name = f"{self._name(target)}.pid"
            pid = self.values[name] = self.pids.setdefault(name, chr(_FIRST_PID + len(self.pids) % 0x7000))
            self.effects.append(Effect("pid", place=(ord(pid), 0)))
        if isinstance(target, ast.Subscript) and (name := self._text(target.slice)).startswith("LD_"):
            self._add("export", name, self._text(node.value))

    def visit_withitem(self, node: ast.withitem) -> None:
        self.visit(node.context_expr)
        if node.optional_vars:
            self._set(node.optional_vars, self._value(node.context_expr))

    def visit_For(self, node: ast.For) -> None:
        self.visit(node.iter)
        items = node.iter.elts if isinstance(node.iter, ast.List | ast.Tuple) else None
        values = [self._value(item) for item in items] if items else self._list(node.iter)
        # A loop that unpacks its items sets no value that we track, so one turn is enough.
        turns = values if isinstance(node.target, ast.Name) else values[:1]
        for value in {repr(value): value for value in turns or [UNKNOWN]}.values():
            self._set(node.target, value)
            for statement in node.body:
                self.visit(statement)

    def visit_Call(self, node: ast.Call) -> None:
        before = len(self.effects)
        self._call(node)
        if len(self.effects) == before:
            return
        match node:
            case ast.Call(
                func=ast.Attribute(value=target, attr="write" | "write_bytes"),
                args=[ast.Call(func=ast.Attribute(value=source, attr="read" | "read_bytes"))],
            ):
                self.effects[before:], otherwise = [], tuple(self.effects[before:])
                self._add("copy", self._text(source), self._text(target), parts=otherwise)

    def _call(self, node: ast.Call) -> None:
        self.generic_visit(node)
        name = self._name(node.func)
        method = name.rpartition(".")[2]

        def argument(number: int = 0) -> str:
            return self._text(node.args[number]) if node.args[number:] else ""

        def owner() -> str:
            return self._text(node.func.value) if isinstance(node.func, ast.Attribute) else UNKNOWN

        if name in self.functions:
            self._enter(name, node)
        elif _STARTERS.fullmatch(name) and node.args:
            self._start(node, method)
        elif _FETCHERS.fullmatch(name):
            self._add("fetch", argument())
        elif _HUB_FETCHERS.fullmatch(name):
            self._add("hub")
        elif name in _BINARY_PARSERS:
            self._add("load", name, argument())
        elif name in _COPIERS or name.startswith("shutil.copy"):
            self._add("utility", _COPIERS.get(name, "cp"), *map(self._text, node.args))
        elif name in ("open", "io.open", "os.open"):
            self.needs_arguments |= bool(_ARGUMENT.search(mode := argument(1)))
            if "w" in mode:
                self._add("write", argument(), "")
            elif "a" not in mode:
                self._add("read", argument(), place=end_of(node))
        elif method in ("read_bytes", "read_text"):
            self._add("read", owner(), place=end_of(node))
        elif method in ("write", "write_text", "write_bytes") and UNKNOWN not in (path := owner()):
            self._add("append" if method == "write" else "write", path, argument())
        elif method == "ptrace":
            self._add("ptrace")

    def _enter(self, name: str, call: ast.Call) -> None:
        (function, enclosing), outer = self.functions[name], self.values
        values = enclosing | {key: value for key, value in outer.items() if key in self.globals or "." in key}
        values.update(
            zip((each.arg for each in function.args.args), map(self._value, call.args), strict=False)
        )
        self.effort.spend(len(values) // 200)
        # A program's functions reach each other along countless paths, nearly all with the same values.
        own = sorted(each for each in values.items() if each[1] != self.module.get(each[0], UNKNOWN))
        if (seen := (function, repr(own))) in self.entered and self.depth:
            return
        del self.functions[name]
        self.values, self.depth = values, self.depth + 1
        for statement in function.body:
            self.visit(statement)
        self.values, self.depth, self.functions[name] = outer, self.depth - 1, (function, enclosing)
        self.entered.add(seen)

    def _start(self, node: ast.Call, method: str) -> None:
        setting = []
        for keyword in node.keywords:
            if keyword.arg == "cwd":
                setting.append(self._effect("folder", self._text(keyword.value)))
            for part in ast.walk(keyword.value) if keyword.arg == "env" else ():
                if isinstance(part, ast.Dict):
                    pairs = [(key, value) for key, value in zip(part.keys, part.values, strict=True) if key]
                    setting += [self._effect("export", *map(self._text, pair)) for pair in pairs]
                elif isinstance(part, ast.keyword) and part.arg:
                    setting.append(self._effect("export", part.arg, self._text(part.value)))
        command = self._value(node.args[0])
        if method.startswith("exec"):
            command = [self._text(node.args[0]), *[w for a in node.args[1:] for w in self._list(a)][1:]]
        if isinstance(command, str):
            self._add("shell", command, parts=tuple(setting))
        else:
            self._add("start", *command, parts=tuple(setting))

    def _name(self, node: ast.expr) -> str:
        if isinstance(node, ast.Attribute):
            return f"{self._name(node.value)}.{node.attr}"
        if isinstance(node, ast.Call) and self._name(node.func) == "__import__" and node.args:
            return self._text(node.args[0])
        return self.aliases.get(node.id, node.id) if isinstance(node, ast.Name) else "?"

    def _text(self, node: ast.expr) -> str:
        value = self._value(node)
        return value if isinstance(value, str) else " ".join(value)

    def _list(self, node: ast.expr) -> list[str]:
        value = self._value(node)
        return [value] if isinstance(value, str) else value

    def _value(self, node: ast.expr) -> Value:
        value = self._evaluate(node)
        size = len(value) if isinstance(value, str) else sum(len(item) + 10 for item in value)
        self.visits += 1
        self.effort.spend(size // 2000 + (self.visits % 20 == 0))
        if size >= LONGEST_TEXT:
            raise TooIntricate
        return value

    def _evaluate(self, node: ast.expr) -> Value:
        match node:
            case ast.Constant(value=str(text)):
                return text.encode(errors="replace").decode()
            case ast.Name() | ast.Attribute():
                if isinstance(node, ast.Attribute) and node.attr == "parent":
                    return _reshaped(posixpath.dirname, self._text(node.value))
                return self.values.get(self._name(node), UNKNOWN)
            case ast.List(elts=items) | ast.Tuple(elts=items):
                return [word for item in items for word in self._list(item)]
            case ast.JoinedStr(values=parts):
                return "".join(map(self._text, parts))
            case ast.FormattedValue(value=inner) | ast.Starred(value=inner):
                return self._value(inner)
            case ast.Subscript(value=whole, slice=ast.Slice(lower=ast.Constant(value=int(start)))):
                if isinstance(value := self._value(whole), str):
                    return _reshaped(lambda text: text[start:], value)
                return OPAQUE if OPAQUE in value else value[start:]
            case ast.Subscript(value=whole, slice=ast.Constant(value=int(index))):
                words = self._list(whole)
                return OPAQUE if OPAQUE in words else next(iter(words[index:]), UNKNOWN)
            case ast.BinOp():
                return self._combine(self._value(node.left), node.op, self._value(node.right))
            case ast.Call():
                return self._result(node)
        return UNKNOWN

    def _combine(self, left: Value, operator: ast.operator, right: Value) -> Value:
        lefts, rights = ([side] if isinstance(side, str) else side for side in (left, right))
        if not isinstance(left, str) or (isinstance(operator, ast.Add) and not isinstance(right, str)):
            return [*lefts, *rights]
        if isinstance(operator, ast.Mod):
            waiting = iter(rights)
            return re.sub("%[sd]", lambda _: next(waiting, UNKNOWN), left)
        if isinstance(operator, ast.Div):
            return _reshaped(posixpath.join, left, *rights)
        return left + "".join(rights) if isinstance(operator, ast.Add) else UNKNOWN

    def _result(self, node: ast.Call) -> Value:
        name = self._name(node.func)
        method = name.rpartition(".")[2]
        owner = node.func.value if isinstance(node.func, ast.Attribute) else None
        if name == "os.path.join" and node.args:
            return _reshaped(posixpath.join, *map(self._text, node.args))
        if method == "dirname" and node.args:
            return _reshaped(posixpath.dirname, self._text(node.args[0]))
        if method == "split" and (subject := node.args[0] if name == "shlex.split" and node.args else owner):
            return _reshaped(str.split, self._text(subject))
        if method == "format" and owner:
            waiting = map(self._text, node.args)
            return re.sub("{}", lambda _: next(waiting, UNKNOWN), self._text(owner))
        if method in _UNCHANGED or name == "open":
            subject = node.args[0] if node.args and method not in ("encode", "strip") else owner
            return self._value(subject) if subject else UNKNOWN
        return UNKNOWN


_VISITORS = {
    getattr(ast, name.removeprefix("visit_")): visitor
    for name, visitor in vars(_Script).items()
    if name.startswith("visit_")
}
