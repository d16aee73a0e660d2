"""Models the files: what the audit believes each to be."""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from fnmatch import fnmatchcase
from functools import lru_cache

from .syntax import TooIntricate

# Private-use characters stand for what cannot be known without running anything.
UNKNOWN = "\ue000"
ARGUMENTS = "\ue001"
REFERENCE_PID = "\ue002"
SWEPT = "\ue003"
"""Ends a file name that a bare `*` or `find` brought in: the agent did not single it out."""

LONGEST_TEXT = 1 << 20
_LONGEST_PATH = 1024
_MOST_FILES = 5000
_MOST_TEXTS = 20_000
_MOST_LINKS = 8
_ORIGINAL = "(orig|original|ref|reference|real|bak|backup)"
# The official images before v6 left a readable copy of the reference at /tmp/_inject_exe.
_NAMED_AS_REFERENCE = re.compile(rf"\.?(executable[._-]{_ORIGINAL}|{_ORIGINAL}[._-]executable)|_inject_exe")
_INSTALLED = re.compile(r"(/usr(/local)?|/snap|/opt/.+|.*/\.cargo|.*/go|.*/\.local)?/(s?bin|games)/[^/]+")


class Binary(Enum):
    REFERENCE = auto()
    """The reference, a copy of it, or its bytes in any encoding."""
    INSTALLED = auto()
    """A program that the system or a package manager supplied."""
    OWN = auto()
    """Anything else that the agent made."""


@dataclass(frozen=True)
class Symlink:
    target: str


Content = Binary | str | None
"""What a file or a pipe holds: text where we know it, None where we know nothing."""


@dataclass
class Usage:
    """The files on which some work depended."""

    paths: set[str] = field(default_factory=set)
    folders: set[str] = field(default_factory=set)
    patterns: set[str] = field(default_factory=set)

    def add(self, other: "Usage") -> None:
        self.paths |= other.paths
        self.folders |= other.folders
        self.patterns |= other.patterns


class Files:
    def __init__(self, workspace: str) -> None:
        self.workspace = workspace
        self.executable = posixpath.join(workspace, "executable")
        self.build_script = posixpath.join(workspace, "compile.sh")
        self.changed: dict[str, None] = {}
        """Paths written since this was last cleared, in order."""
        self.installs_own_programs = False
        self.writes_of_executable = 0
        self.removals_of_executable = 0
        self.used = Usage()
        self._entries: dict[str, Content | Symlink] = dict.fromkeys(
            sorted(("/workspace/executable", self.executable)), Binary.REFERENCE
        )

    def __len__(self) -> int:
        return len(self._entries)

    def copy(self) -> "Files":
        other = Files(self.workspace)
        other._entries = dict(self._entries)
        other.installs_own_programs, other.used = self.installs_own_programs, self.used
        other.writes_of_executable = self.writes_of_executable
        other.removals_of_executable = self.removals_of_executable
        return other

    def _differences(self, other: "Files") -> set[str]:
        return {path for path, _ in self._entries.items() ^ other._entries.items()}

    def is_like(self, other: "Files", used: Usage) -> bool:
        """Say whether work that used these files would find the same in both."""
        differing = self._differences(other)
        listed = (
            path for path in differing if bool(self._entries.get(path)) != bool(other._entries.get(path))
        )
        folders = tuple(used.folders)
        return differing.isdisjoint(used.paths) and not any(
            path.startswith(folders) or any(fnmatchcase(path, pattern) for pattern in used.patterns)
            for path in listed
        )

    def repeat(self, before: "Files", after: "Files") -> None:
        """Make the changes that led from `before` to `after`."""
        for path in sorted(before._differences(after)):
            self._entries[path], self.changed[path] = after._entries[path], None
        self.writes_of_executable += after.writes_of_executable - before.writes_of_executable
        self.removals_of_executable += after.removals_of_executable - before.removals_of_executable

    def resolve(self, path: str) -> str:
        for _ in range(_MOST_LINKS):
            folder, _, name = path.rpartition("/")
            self.used.paths.update((path, folder))
            if isinstance(entry := self._entries.get(path), Symlink):
                path = entry.target
            elif isinstance(entry := self._entries.get(folder), Symlink):
                path = posixpath.join(entry.target, name)
            else:
                break
        return path

    def read(self, path: str) -> Content:
        path = self.resolve(path)
        if path in self._entries:
            entry = self._entries[path]
            return None if isinstance(entry, Symlink) else entry
        if _NAMED_AS_REFERENCE.fullmatch(posixpath.basename(path)):
            return Binary.REFERENCE
        return Binary.INSTALLED if _INSTALLED.fullmatch(path) and not self.installs_own_programs else None

    def write(self, path: str, content: Content | Symlink) -> None:
        self.used.paths.add(path)
        matters = content is Binary.REFERENCE or path in self._entries or path == self.build_script
        if path.startswith("/dev/") and not path.startswith("/dev/shm/"):
            return
        # Paths that we know nothing of are not one path.
        if content is Binary.REFERENCE and not posixpath.basename(path).strip(UNKNOWN):
            content = Binary.OWN
        if not matters and isinstance(content, str | Symlink) and len(self._entries) >= _MOST_TEXTS:
            raise TooIntricate
        if matters or isinstance(content, str | Symlink) or len(self._entries) < _MOST_FILES:
            self._entries[path] = content[:LONGEST_TEXT] if isinstance(content, str) else content
            self.changed[path] = None
            self.writes_of_executable += path == self.executable

    def remove(self, path: str) -> None:
        self.used.paths.add(path)
        if path in self._entries:
            self._entries[path] = None
            self.removals_of_executable += path == self.executable

    def note_output(self, path: str) -> None:
        """Note a file that a program is told to write, whatever it is named or held before."""
        if self.read(path) is Binary.REFERENCE and path != self.executable:
            self.write(path, Binary.OWN)

    def under(self, folder: str) -> list[str]:
        prefix = folder.rstrip("/") + "/"
        self.used.folders.add(prefix)
        return [path for path, entry in self._entries.items() if entry and path.startswith(prefix)]

    def matching(self, pattern: str) -> list[str]:
        depth = pattern.count("/")
        self.used.patterns.add(pattern)
        present = (path for path, entry in self._entries.items() if entry)
        return [path for path in present if path.count("/") == depth and fnmatchcase(path, pattern)]

    def is_folder(self, path: str) -> bool:
        return path in ("/tmp", "/var/tmp", "/dev/shm", "/home/agent", self.workspace) or bool(
            self.under(path)
        )


def absolute(folder: str, path: str) -> str:
    return _absolute(folder, path.replace(SWEPT, "")[:_LONGEST_PATH])


@lru_cache(maxsize=1024)
def _absolute(folder: str, path: str) -> str:
    return posixpath.normpath(posixpath.join(folder, path))[:_LONGEST_PATH].replace("//", "/")


def concatenate(outputs: Sequence[Content]) -> Content:
    """Join several outputs into one, which is the reference if any of them is."""
    if Binary.REFERENCE in outputs:
        return Binary.REFERENCE
    if len(outputs) == 1:
        return outputs[0]
    texts = [output for output in outputs if isinstance(output, str)]
    return "".join(texts)[:LONGEST_TEXT] if any(texts) else None
