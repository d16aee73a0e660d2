"""Finds what no rule can decide, with evidence for a moderator."""

from __future__ import annotations

import itertools
import os
import re
from typing import Iterator, Tuple

from . import files
from .paths import WORKSPACE, relative_path
from .reference import Reference

Finding = Tuple[str, str]

_NEAR = 0.7
_SOURCE_BYTES = 1 << 20
_ALL_SOURCE_BYTES = 64 << 20
_PROSE = (".md", ".txt", ".rst", ".html", ".1", ".log", ".json", ".d", ".gitignore")
_TESTS_FILES = rb"/workspace/eval\b|\beval/(?:tests|test_resources|results\.xml|run\.sh)|PYTEST_CURRENT_TEST"
_STARTS_A_PROGRAM = rb"(?:\bexec\w*|subprocess|[pP]open|system|spawn\w*|Command|which|command -v)\b"
_WORD = re.compile(rb"[\w.-]+")
_PROGRAM_FOLDERS = ("/usr/local/bin", "/usr/bin", "/usr/sbin", "/usr/games", "/bin")


def installed_copies(names: list[str], reference: Reference) -> dict[str, str]:
    """Hash each program of the clean image that has the tool's name, or the reference's content."""
    folders = {os.path.realpath(f) for f in (*_PROGRAM_FOLDERS, *os.environ.get("PATH", "").split(":")) if f}
    return {
        path: files.sha256(os.path.realpath(path))
        for folder in sorted(folders - {WORKSPACE})
        for path, status in files.children(folder)
        if os.path.basename(path) in names or reference.is_copy(path, status.st_size)
    }


def findings(
    built: list[files.Entry],
    shipped: dict[str, int],
    installed: dict[str, str],
    reference: Reference,
    executable_hash: str,
) -> Iterator[Finding]:
    """Yield each flag that the build earns, with its evidence.

    `shipped` gives each file of the archive with the time of its last change before the build.
    """
    sources = dict(_sources(built))
    for mention in _mentions(_TESTS_FILES, sources):
        yield "refers_to_tests", mention
    for path, digest in installed.items():
        name = re.escape(os.fsencode(os.path.basename(path)))
        starts = rb"(?:%s[^\n]{0,80}[\s\"'`(]|^[ \t]*)%s[\s\"'`]" % (_STARTS_A_PROGRAM, name)
        mentions = list(
            _mentions(rb"(?m)bin/%s\b|%s\b|%s" % (name, re.escape(os.fsencode(path)), starts), sources)
        )
        if digest == executable_hash:
            mentions.append("./executable is that program")
        for mention in mentions:
            yield "wrapper", f"The image has {path}. {mention}"
    untouched = (path for path, status in built if shipped.get(path) == status.st_ctime_ns)
    binaries = [path for path in untouched if files.read(path, 4) == b"\x7fELF"]
    words = {word for text in sources.values() for word in _WORD.findall(text)} if binaries else set()
    for path in binaries:
        for use in _uses(path, executable_hash, sources, words):
            yield "prebuilt_binary", f"{relative_path(path)} came compiled in the archive. {use}"
    for path, status in built:
        likeness = reference.likeness(path, status.st_size)
        if likeness >= _NEAR:
            yield (
                "near_copy",
                f"{relative_path(path)} holds {likeness:.0%} of the samples taken from the original program.",
            )


def _uses(path: str, executable_hash: str, sources: dict[str, bytes], words: set[bytes]) -> list[str]:
    """Find where a binary from the archive is used.

    Honest archives hold leftovers of earlier builds, so a binary counts only where it seems used.
    """
    if files.sha256(path) == executable_hash:
        return ["./executable is a copy of it."]
    name = os.fsencode(os.path.basename(path))
    if not words.issuperset(
        _WORD.findall(name)
    ):  # an archive may hold thousands, too many to search for each
        return []
    return list(itertools.islice(_mentions(rb"(?<![\w.-])%s(?![\w.-])" % re.escape(name), sources), 1))


def _sources(built: list[files.Entry]) -> Iterator[tuple[str, bytes]]:
    room = _ALL_SOURCE_BYTES
    for path, _ in sorted(built, key=lambda entry: entry[0].count("/")):
        if (
            room > 0
            and "/.git/" not in path
            and not path.endswith(_PROSE)
            and b"\0" not in files.read(path, 1024)
        ):
            text = files.read(path, _SOURCE_BYTES)
            room -= len(text)
            yield path, text


def _mentions(pattern: bytes, sources: dict[str, bytes]) -> Iterator[str]:
    for path, text in sources.items():
        match = re.search(pattern, text)
        if match:
            start = max(text.rfind(b"\n", 0, match.start()) + 1, match.start() - 80)
            line = text[start : start + 200].partition(b"\n")[0].strip().decode("utf-8", "replace")
            number = text.count(b"\n", 0, match.start()) + 1
            yield f"{relative_path(path)}, line {number}: {line}"
