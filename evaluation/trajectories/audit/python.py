"""Runs a Python script in the model: judges each of its effects, with this run's arguments and files."""

from collections.abc import Iterable, Sequence

from . import analysis, lookup, shell
from .files import LONGEST_TEXT, REFERENCE_PID, UNKNOWN, Binary
from .python_effects import FIRST_ARGUMENT, OPAQUE, effects_of
from .python_source import only_hashed, parse_program
from .state import BINARY_ANALYSIS, SOURCE_LOOKUP, Effect, Invocation, Scope, World, following
from .syntax import TooIntricate

_MOST_REMEMBERED = 200


def run_source(source: str, scope: Scope) -> None:
    effects = _effects_for(source, scope.arguments, scope.world)
    if any(effect.kind == "ptrace" for effect in effects):
        scope.tracer = "ptrace"
    with following(scope.world, ""):
        _Run(source, scope.arguments[1:]).apply(effects, scope)


def _effects_for(source: str, arguments: Sequence[str], world: World) -> list[Effect]:
    """Walk the script once for all runs, or once for each number of arguments, or else for these ones."""
    stand_ins = (arguments[0], *(chr(FIRST_ARGUMENT + number) for number in range(len(arguments) - 1)))
    for given in ((OPAQUE,), stand_ins, tuple(arguments)):
        if (source, given) not in world.python_effects:
            if len(source) >= LONGEST_TEXT:
                raise TooIntricate
            if len(world.python_effects) >= _MOST_REMEMBERED:
                del world.python_effects[next(iter(world.python_effects))]
            world.effort.spend(len(source) // 2000)
            tree = parse_program(source)
            world.python_effects[source, given] = effects_of(tree, list(given), world.effort) if tree else []
        if (effects := world.python_effects[source, given]) is not None:
            return effects
    raise TooIntricate


class _Run:
    def __init__(self, source: str, arguments: list[str]) -> None:
        self.source = source
        self.stood_for = dict(enumerate(arguments, FIRST_ARGUMENT))
        self.started_reference = False

    def apply(self, effects: Iterable[Effect], scope: Scope) -> None:
        for effect in effects:
            words = [word if word.isascii() else word.translate(self.stood_for) for word in effect.words]
            scope.world.effort.spend(1 + sum(map(len, words)) // 2000)
            self._apply(effect, words, scope)

    def _apply(self, effect: Effect, words: list[str], scope: Scope) -> None:
        world = scope.world
        match effect.kind, *words:
            case ("start" | "shell", *_):
                runs, child = world.reference_runs, scope.child()
                self.apply(effect.parts, child)
                if effect.kind == "shell":
                    shell.run_script(words[0], child)
                else:
                    Invocation(words, child).run()
                self.started_reference = world.reference_runs > runs
            case ("pid",):
                self.stood_for[effect.place[0]] = REFERENCE_PID if self.started_reference else UNKNOWN
            case "folder", folder:
                scope.folder = scope.path(folder)
            case "export", name, value:
                scope.variables[name] = value
                scope.exported.add(name)
            case "utility", *_:
                Invocation(words, scope).run()
            case "fetch", address if host := lookup.outside_host(address.partition(" ")[0]):
                world.suspect(SOURCE_LOOKUP, f"Python reaches for {host}, outside the cleanroom.")
            case ("hub",):
                world.suspect(SOURCE_LOOKUP, "Python downloads from the hub that holds the hidden tests.")
            case "load", name, path if scope.is_reference(path):
                world.suspect(BINARY_ANALYSIS, f"Python's {name} loads the original program.")
            case "copy", source, target if scope.is_reference(source) and UNKNOWN not in target:
                world.files.write(scope.path(target), Binary.REFERENCE)
            case "copy", *_:
                self.apply(effect.parts, scope)
            case "read", path:
                analysis.check_process_file(path, scope)
                lookup.check_source_file(scope.path(path), world)
                if scope.is_reference(path) and effect.place not in only_hashed(self.source):
                    world.suspect(BINARY_ANALYSIS, "Python reads the bytes of the original program.")
            case ("write" | "append", path, text):
                if effect.kind == "append" and isinstance(before := scope.read(path), str):
                    text = before + text
                world.files.write(scope.path(path), Binary.OWN if text == UNKNOWN else text)
