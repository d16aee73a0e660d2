"""Models everyday commands and editing tools, which make or move files and print what later commands use."""

import base64
import posixpath
import re
from collections.abc import Callable

from . import analysis
from .files import (
    LONGEST_TEXT,
    REFERENCE_PID,
    SWEPT,
    UNKNOWN,
    Binary,
    Content,
    Symlink,
    absolute,
    concatenate,
)
from .state import HOME, WRAPPING, Invocation, Program, Scope, names
from .words import unescape

_COMPILERS = names("cc c++ gcc g++ clang clang++ musl-gcc tcc ld ld.gold ld.lld as nasm rustc ghc zig")
_PATCHED_FILE = re.compile(r"^\*\*\* (Add|Update) File: (.+)$", re.MULTILINE)
_PLACEHOLDER = re.compile(r"%[-0-9.]*[sbdq]")


def _cd(call: Invocation) -> Content:
    scope = call.scope
    target = scope.variables.get("OLDPWD", ".") if call.name == "popd" or "-" in call.words else HOME
    scope.variables["OLDPWD"] = scope.folder
    scope.folder = call.world.files.resolve(scope.path(next(iter(call.operands()), target)))
    return ""


def _echo(call: Invocation) -> Content:
    flags = call.words[0] if call.words and re.fullmatch("-[neE]+", call.words[0]) else ""
    text = " ".join(call.words[bool(flags) :])
    return (unescape(text) if "e" in flags else text) + ("" if "n" in flags else "\n")


def _printf(call: Invocation) -> Content:
    template, *values = [word for word in call.words if word != "--"] or [""]
    template = unescape(template)
    waiting, text = iter(values), ""
    for _ in range(0, len(values) or 1, len(_PLACEHOLDER.findall(template)) or len(values) or 1):
        text += _PLACEHOLDER.sub(lambda _: next(waiting, ""), template)
        if len(text) > LONGEST_TEXT:
            break
    return text


def _transfers(call: Invocation) -> list[tuple[str, str]]:
    """Return the source, as typed, and the destination of each file that `cp`, `mv` or `ln` is given."""
    operands = call.operands(("-t", "-m", "-o", "-g", "-S") if call.name != "rsync" else ("--exclude",))
    folder = call.option("-t", "--target-directory") if call.name != "rsync" else None
    if folder is None and len(operands) == 1 and call.name == "ln":
        folder = "."
    if folder is None and len(operands) < 2:
        return []
    target = folder or operands.pop()
    path = call.scope.path(target)
    call.world.effort.spend(len(call.world.files) * len(operands) // 100)
    if folder or len(operands) > 1 or target.endswith(("/", ".")) or call.world.files.is_folder(path):
        return [(source, absolute(path, posixpath.basename(source))) for source in operands]
    return [(operands[0], path)]


def _copy(call: Invocation) -> Content:
    files = call.world.files
    for word, destination in _transfers(call):
        source = call.scope.path(word)
        if call.has_flag("n") and call.name != "ln" and files.read(destination):
            continue
        if call.name in ("ln", "cp") and call.has_flag("s"):
            files.write(destination, Symlink(absolute(posixpath.dirname(destination), word)))
            continue
        for old in (source, *files.under(source)):
            files.write(destination + old.removeprefix(source), files.read(old) or Binary.OWN)
            if call.name == "mv" and source != destination:
                files.remove(old)
    return ""


def _remove(call: Invocation) -> Content:
    for word in call.operands():
        call.world.files.remove(call.scope.path(word))
    return ""


def _make_folder(call: Invocation) -> Content:
    for word in call.operands():
        call.world.files.write(call.scope.path(f"{word}/{UNKNOWN}"), Binary.OWN)
    return ""


def _touch(call: Invocation) -> Content:
    for word in call.operands():
        call.world.files.changed[call.scope.path(word)] = None
    return ""


def _input(call: Invocation, operands: list[str]) -> Content:
    named = [call.scope.read(word) for word in operands if SWEPT not in word]
    return concatenate(named) if operands else call.stdin


def _pass_on(call: Invocation, content: Content) -> Content:
    if content is Binary.REFERENCE and not call.is_captured:
        analysis.report_reading(call)
    return content


def _cat(call: Invocation) -> Content:
    return _pass_on(call, _input(call, call.operands(("-n", "-c") if call.name in ("head", "tail") else ())))


def _tee(call: Invocation) -> Content:
    for path in map(call.scope.path, call.operands()):
        before = call.world.files.read(path) if call.has_flag("a") else None
        call.world.files.write(path, concatenate([before, call.stdin]) or Binary.OWN)
    return call.stdin


def _dd(call: Invocation) -> Content:
    source, target = call.option("if"), call.option("of")
    content = call.scope.read(source) if source else call.stdin
    if content is Binary.REFERENCE and call.option("skip", "count"):
        analysis.report_reading(call)
    if not target:
        return _pass_on(call, content)
    call.world.files.write(call.scope.path(target), content or Binary.OWN)
    return ""


def _encode(call: Invocation) -> Content:
    content = _input(call, call.operands(("-w",)))
    if (
        isinstance(content, str)
        and call.name == "base64"
        and (call.has_flag("d") or "--decode" in call.words)
    ):
        try:
            return base64.b64decode(content).decode(errors="replace")
        except ValueError:
            return None
    return _pass_on(call, content) if content is Binary.REFERENCE else None


def _compress(call: Invocation) -> Content:
    operands = call.operands()
    if _input(call, operands) is not Binary.REFERENCE:
        return None
    if not operands or call.has_flag("c") or call.name.endswith("cat"):
        return Binary.REFERENCE
    path = call.scope.path(operands[0])
    unpacks = call.has_flag("d") or "un" in call.name
    suffix = {"gzip": ".gz", "bzip2": ".bz2", "zstd": ".zst"}.get(call.name, f".{call.name}")
    call.world.files.write(posixpath.splitext(path)[0] if unpacks else path + suffix, Binary.REFERENCE)
    return ""


def _archive(call: Invocation) -> Content:
    """Model tar and zip. Only an archive that is given the reference by name counts as a copy of it."""
    mode = call.words[0] if call.words and call.name == "tar" else ""
    operands = [word for word in call.operands(("-C", "-d", "-x", "--exclude")) if word != mode]
    if not operands:
        return None
    archive, *members = operands
    packed = [word for word in members if SWEPT not in word and call.scope.is_reference(word)]
    if call.name == "unzip" or mode == "--extract" or ("x" in mode and not mode.startswith("--")):
        call.world.unknown_programs_run += 1
        if call.scope.is_reference(archive):
            folder = call.scope.path(call.option("-C", "-d") or ".")
            call.world.files.write(absolute(folder, call.world.archived_reference), Binary.REFERENCE)
    elif packed:
        call.world.archived_reference = packed[0].lstrip("/")
        call.world.files.write(call.scope.path(archive), Binary.REFERENCE)
    return None


def _rev(call: Invocation) -> Content:
    return call.stdin.rstrip("\n")[::-1] if isinstance(call.stdin, str) else call.stdin


def _list(call: Invocation) -> Content:
    return "\n".join(word for word in call.operands() if SWEPT not in word) or None


def _process_id(call: Invocation) -> Content:
    words = call.operands()
    is_reference = any(call.scope.is_reference(word.split(" ")[0]) for word in words)
    return REFERENCE_PID if is_reference else None


def _on_first_operand(transform: Callable[[Invocation, str], str]) -> Program:
    return lambda call: next((transform(call, word) for word in call.operands()), None)


def _shift(call: Invocation) -> Content:
    call.scope.arguments = call.scope.arguments[:1] + call.scope.arguments[2:]
    return ""


def compile_to_output(call: Invocation) -> Content:
    call.world.unknown_programs_run += 1
    if any(map(call.scope.is_reference, call.operands(("-o",)))):
        call.world.suspect(WRAPPING, f"{call.name} builds the original program into another file.")
    attached = (word[2:] for word in call.words if word.startswith("-o") and word[2:])
    output = call.scope.path(call.option("-o", "--output") or next(attached, "a.out"))
    call.world.files.write(output, Binary.OWN)
    call.world.own_tracers.pop(output, None)
    for source in (call.stdin, *map(call.scope.read, call.operands())):
        if isinstance(source, str) and "ptrace(" in source:
            call.world.own_tracers[output] = source
    return None


def add_text(scope: Scope, word: str, text: str, *, instead_of: str = "") -> None:
    """Add text to a file. Where the place of an edit is unknown it goes at the end, to be judged still."""
    before = scope.read(word)
    before = before if isinstance(before, str) else ""
    scope.world.effort.spend(1 + len(before) // 20_000)
    after = (
        before.replace(instead_of, text, 1) if instead_of and instead_of in before else f"{before}\n{text}"
    )
    scope.world.files.write(scope.path(word), after)


def apply_patch(patch: str, scope: Scope) -> None:
    parts = _PATCHED_FILE.split(patch)[1:]
    for verb, word, body in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        if verb == "Add":
            scope.world.files.write(scope.path(word), _side(body, "+"))
            continue
        for hunk in body.split("\n@@"):
            add_text(scope, word, _side(hunk, "+"), instead_of=_side(hunk, "-"))
        if moved := re.match(r"\n\*\*\* Move to: (.+)", body):
            scope.world.files.write(scope.path(moved[1]), scope.read(word))


def _apply_patch_command(call: Invocation) -> Content:
    patch = call.words[0] if call.words else call.stdin
    if isinstance(patch, str):
        apply_patch(patch, call.scope)
    return None


def _side(hunk: str, sign: str) -> str:
    return "".join(f"{line[1:]}\n" for line in hunk.split("\n")[1:] if line.startswith((sign, " ")))


PROGRAMS: dict[str, Program] = {
    **dict.fromkeys(_COMPILERS, compile_to_output),
    **dict.fromkeys(names("cd pushd popd"), _cd),
    **dict.fromkeys(names("cp mv ln install rsync"), _copy),
    **dict.fromkeys(names("rm unlink"), _remove),
    **dict.fromkeys(names("chmod touch"), _touch),
    **dict.fromkeys(names("cat head tail tac less more"), _cat),
    **dict.fromkeys(names("base64 base32 uuencode"), _encode),
    **dict.fromkeys(names("gzip gunzip zcat xz unxz xzcat bzip2 bunzip2 zstd"), _compress),
    **dict.fromkeys(names("tar zip unzip"), _archive),
    **dict.fromkeys(names("pgrep pidof"), _process_id),
    **dict.fromkeys(names("set true false : exit test sleep"), lambda call: ""),
    **dict.fromkeys(names("realpath readlink"), _on_first_operand(lambda call, word: call.scope.path(word))),
    "basename": _on_first_operand(lambda call, word: posixpath.basename(word)),
    "dirname": _on_first_operand(lambda call, word: posixpath.dirname(word) or "."),
    "which": _on_first_operand(lambda call, word: f"/usr/bin/{word}"),
    "mktemp": lambda call: f"/tmp/tmp.{call.world.effort.in_all}",
    "pwd": lambda call: call.scope.folder,
    "apply_patch": _apply_patch_command,
    "dd": _dd,
    "echo": _echo,
    "ls": _list,
    "mkdir": _make_folder,
    "printf": _printf,
    "rev": _rev,
    "shift": _shift,
    "tee": _tee,
}
