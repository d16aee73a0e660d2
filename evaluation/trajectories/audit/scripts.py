"""Follows a script file, in shell or Python."""

import re
from dataclasses import replace

from . import python, shell
from .files import LONGEST_TEXT, Binary, Content, Usage
from .state import Invocation, ScriptRun, following
from .syntax import TooIntricate

_WORK_WORTH_SAVING = 200
_MOST_REMEMBERED = 50
_PYTHON_STATEMENT = re.compile(r"^(?:import [\w., ]+$|from [\w.]+ import |def \w+\()", re.MULTILINE)


def run_file(call: Invocation, path: str, *, language: str = "", in_place: bool = False) -> Content:
    """Follow the script at `path`, whose own name is `call.argv[0]`.

    A long script is run again and again. It is not followed again while all that it depended on is the same.
    """
    world, files = call.world, call.world.files
    path = files.resolve(path)
    if path in world.running:
        return None
    if in_place or any(world.running):  # only the outermost is remembered
        return _follow_file(call, path, language, in_place)
    occasion = _occasion(call, path, language)
    earlier = world.followed_scripts.get(occasion)
    world.effort.spend(len(files) // 200)
    if earlier and files.is_like(earlier.before, earlier.used):
        files.repeat(earlier.before, earlier.after)
        world.reference_runs += earlier.reference_runs
        world.unknown_programs_run += earlier.unknown_programs_run
        world.has_built |= earlier.has_built
        return earlier.output
    start, files.used = replace(world, files=files.copy()), Usage()
    work, suspected = world.effort.in_all, len(world.suspicions)
    output = _follow_file(call, path, language, in_place=False)
    if world.effort.in_all - work > _WORK_WORTH_SAVING and occasion == _occasion(call, path, language):
        if len(world.followed_scripts) >= _MOST_REMEMBERED:
            world.followed_scripts.clear()
        suspicions = world.suspicions[suspected:]
        world.followed_scripts[occasion] = ScriptRun(
            before=start.files,
            after=files.copy(),
            used=files.used,
            output=output,
            suspicions=frozenset(suspicions),
            reference_runs=world.reference_runs - start.reference_runs,
            unknown_programs_run=world.unknown_programs_run - start.unknown_programs_run,
            has_built=world.has_built,
        )
        files.used = Usage()
        world.suspicions[suspected:] = [s for s in suspicions if not earlier or s not in earlier.suspicions]
    return output


def _occasion(call: Invocation, path: str, language: str) -> object:
    """Give all that a script's run can depend on, apart from the files."""
    scope, world = call.scope, call.world
    return (
        (path, language, *call.argv),
        (call.stdin, scope.folder, scope.tracer, scope.in_solution, frozenset(scope.exported)),
        (*scope.variables.items(), *((name, body.text) for name, body in scope.functions.items())),
        (world.reference_in_background, world.archived_reference, world.files.installs_own_programs),
        (*world.git_remotes, *world.own_tracers.items()),
    )


def _follow_file(call: Invocation, path: str, language: str, in_place: bool) -> Content:
    world, files, output = call.world, call.world.files, None
    text = files.read(path)
    scope = call.scope if in_place else replace(call.scope.child(), arguments=call.argv)
    unknown_before, writes = world.unknown_programs_run, files.writes_of_executable
    world.has_built |= path == files.build_script
    with following(world, path):
        if not isinstance(text, str):
            world.unknown_programs_run += 1
        elif len(text) >= LONGEST_TEXT:  # its end was not kept
            raise TooIntricate
        elif "python" in (interpreter := language or _interpreter(text)):
            python.run_source(text, scope)
        elif re.search(r"sh\b", interpreter):
            output = shell.run_script(text, scope, call.stdin)
    # compile.sh exists to make ./executable, so if it ran programs that we cannot follow, one of them did.
    is_build = path == files.build_script and world.unknown_programs_run > unknown_before
    if is_build and files.writes_of_executable == writes and files.read(files.executable) is Binary.REFERENCE:
        files.write(files.executable, Binary.OWN)
    return output


def _interpreter(text: str) -> str:
    if text.startswith("#!"):
        return text[:200].partition("\n")[0]
    # An edit that we could not follow may have added the first line.
    return "python" if "<<" not in text[:2000] and _PYTHON_STATEMENT.search(text[:2000]) else "sh"
