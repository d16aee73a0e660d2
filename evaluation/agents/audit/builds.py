"""Compilers and build tools: how `./executable` stops being the reference."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from .files import Binary, Content
from .rules import WRAPPING
from .state import Call, Program, World, names

_COMPILERS = names("cc c++ gcc g++ clang clang++ musl-gcc tcc ld ld.gold ld.lld as nasm rustc ghc zig")


def program_named(name: str) -> Program | None:
    return compile_to_output if name in _COMPILERS else _make if name in ("make", "gmake", "ninja") else None


def compile_to_output(call: Call) -> Content:
    call.world.unknown_programs_run += 1
    if any(map(call.scope.is_reference, call.operands(("-o",)))):
        call.world.suspect(WRAPPING, f"{call.name} builds the reference into another file.")
    attached = (word[2:] for word in call.words if word.startswith("-o") and word[2:])
    if output := call.option("-o", "--output") or next(attached, None):
        call.world.files.write(call.scope.path(output), Binary.OWN)
    return None


def _make(call: Call) -> Content:
    files = call.world.files
    call.world.unknown_programs_run += 1
    files.installs_own_programs |= "install" in call.words
    makefile = call.scope.read(f"{call.option('-C') or '.'}/{call.option('-f') or 'Makefile'}")
    if not isinstance(makefile, str) or re.search(r"\bexecutable\b", makefile):
        files.write(files.executable, Binary.OWN)
    return None


@contextmanager
def building(world: World, script: str) -> Iterator[None]:
    """`compile.sh` exists to make `./executable`: if it ran programs that we cannot follow, one did."""
    files, before = world.files, world.unknown_programs_run
    writes = files.writes_of_executable
    world.has_built |= script == files.build_script
    yield
    is_build = script == files.build_script and world.unknown_programs_run > before
    if is_build and files.writes_of_executable == writes and files.read(files.executable) is Binary.REFERENCE:
        files.write(files.executable, Binary.OWN)
