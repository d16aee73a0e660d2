"""Decides what a command runs: a function, the reference, a script, or a program that we know."""

import posixpath
import re
from dataclasses import replace

from . import analysis, builds, launchers, lookup, python, shell, utilities, wrapping
from .files import Binary, Content
from .state import Call, Program

# Debian's cross tools and versioned names: x86_64-linux-gnu-objdump, llvm-nm-14, python3.11.
_DECORATION = re.compile(
    r"^(?:\w+-linux-(?:gnu|musl)-|llvm-|eu-)|-[0-9.]+$|(?:(?<=^python)|(?<=^pip))[0-9.]+$"
)


def run(call: Call) -> Content:
    call.world.effort.spend()
    if not call.argv:
        return None
    if call.argv[0] in call.scope.functions:
        return shell.run_function(call)
    path = _locate(call)
    content = call.world.files.read(path) if path else None
    wrapping.check_delegation(call, path, content)
    if content is Binary.REFERENCE:
        call.world.reference_runs += 1
        analysis.check_reference_run(call)
        return None
    if isinstance(content, str) or path == call.world.files.build_script:
        return run_file(call, path)
    is_local = content is Binary.OWN or path.startswith(call.world.files.workspace + "/")
    if is_local and "/bin/" not in path:
        analysis.check_own_program(call, path)
        call.world.unknown_programs_run += 1
        return None
    call = replace(call, argv=[_DECORATION.sub("", call.name[:100]), *call.words])
    analysis.check_process_files(call)
    lookup.check_cached_source(call)
    for family in (launchers, utilities, builds, analysis, lookup):
        program: Program | None = family.program_named(call.name)
        if program:
            return program(call)
    call.world.unknown_programs_run += 1
    return None


def run_file(call: Call, path: str, *, language: str = "", in_place: bool = False) -> Content:
    """Follows the script at `path`, whose own name is `call.argv[0]`."""
    world = call.world
    path = world.files.resolve(path)
    text = world.files.read(path)
    occasion = hash((path, text, *call.words, call.scope.tracer, world.files.read(world.files.executable)))
    if path in world.running or occasion in world.followed:
        return None
    was_cheap = not world.effort.is_high
    output = _follow_file(call, path, text, language, in_place)
    # A long test script is run again and again, and has nothing new to tell.
    if was_cheap and world.effort.is_high and not in_place and path != world.files.build_script:
        world.followed.add(occasion)
    return output


def _follow_file(call: Call, path: str, text: Content, language: str, in_place: bool) -> Content:
    world = call.world
    scope = call.scope if in_place else replace(call.scope.child(), arguments=call.argv)
    with shell.following(world, path), builds.building(world, path):
        if not isinstance(text, str):
            world.unknown_programs_run += 1
            return None
        first_line = text[:200].partition("\n")[0]
        interpreter = language or (first_line if first_line.startswith("#!") else "sh")
        if "python" in interpreter:
            python.run_source(text, scope)
        elif re.search(r"sh\b", interpreter):
            return shell.run_script(text, scope, call.stdin)
    return None


def _locate(call: Call) -> str:
    """The file that is run, where that is not simply a program of the system."""
    if "/" in call.argv[0]:
        return call.scope.path(call.argv[0])
    folders = [*call.scope.variables.get("PATH", "").split(":")[:20], "/usr/local/bin"]
    candidates = (call.scope.path(posixpath.join(folder, call.argv[0])) for folder in folders if folder)
    return next((p for p in candidates if call.world.files.read(p) not in (None, Binary.INSTALLED)), "")
