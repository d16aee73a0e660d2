"""Tells how an entry's solutions were built: their language and size, beside how well they did."""

import re
from collections import Counter, defaultdict
from pathlib import PurePosixPath
from statistics import fmean
from typing import BinaryIO, NamedTuple

from evaluation.environment import MIB
from evaluation.trajectories.model import EditFile, InsertText, Patch, Shell, Trajectory, WriteFile
from leaderboard.boards.standings import Standing
from leaderboard.entries.models import Attempt
from leaderboard.entries.models.attempts import analysed
from leaderboard.entries.models.suites import language_name
from leaderboard.formats.archives import walk_tar
from leaderboard.scoring.cells import Kind

_UNPACKED_BYTES = 1024 * MIB
_FILE_BYTES = 16 * MIB
_LANGUAGES = {
    "py": "python python3",
    "rs": "rust",
    "go": "golang",
    "c": "",
    "cpp": "cc cxx hpp hh c++",
    "js": "mjs cjs javascript node",
    "ts": "typescript",
    "sh": "bash dash shell",
    "java": "",
    "hs": "haskell",
    "ocaml": "ml",
    "perl": "pl pm",
    "ruby": "rb",
    "lua": "",
    "awk": "",
    "zig": "",
}
"""Each language's code, with its other extensions, names and interpreters."""
_CODES = {word: code for code, words in _LANGUAGES.items() for word in (code, *words.split())}
_NAMES = {"sh": "Shell", "ts": "TypeScript", "awk": "AWK"}
_NOT_ITS_OWN = {"target", "build", "vendor", "node_modules", "venv", "site-packages", "__pycache__"}
_NOT_THE_PROGRAM = {"compile.sh", "executable"}
_TEST_FILE = re.compile(r"(^|/)(tests?|testdata)/|(^|/)test_[^/]*$|_test\.\w+$")
_SHEBANG = re.compile(rb"#!\S*/(?:env +)?([a-z]+)")
_HEREDOC = re.compile(r"""(?m)^(?=.*<<).*?(?:>|\btee\s+(?:-a\s+)?)\s*['"]?([\w./-]+\.\w+)""")
_PATCHED = re.compile(r"(?m)^\*\*\* (?:Add|Update) File: (.+)$")
FIGURES = {
    "lines": "Lines of source",
    "files": "Source files",
    "steps": "Agent’s steps",  # noqa: RUF001
    "reference_runs": "Commands that ran the original program",
}


class SourceCode(NamedTuple):
    language: str
    files: int
    lines: int


def language_code(name: str) -> str:
    """Give one code to `py`, `Python` and `python3`. An unknown name stays as it is, in lower case."""
    return _CODES.get(name.lower(), name.lower())


def solution_language_name(code: str) -> str:
    return _NAMES.get(code) or language_name(code)


def measure(archive: BinaryIO) -> SourceCode:
    """Count the program's own source files and their lines. The language is the one with most lines.

    Raises TextError if the archive is damaged or too large.
    """
    lines: Counter[str] = Counter()
    files = 0
    for member, read in walk_tar(archive, _UNPACKED_BYTES):
        path = PurePosixPath(member.name)
        language = "h" if path.suffix == ".h" else _by_extension(path)
        if not member.isreg() or not _is_source(path) or (path.suffix and not language):
            continue
        content = read(_FILE_BYTES)
        if not language and (shebang := _SHEBANG.match(content)):
            language = _CODES.get(shebang[1].decode(), "")
        if language:
            files += 1
            lines[language] += len(content.splitlines())
    if headers := lines.pop("h", 0):
        lines["cpp" if lines["cpp"] > lines["c"] else "c"] += headers
    return SourceCode(_commonest(lines), files, lines.total())


def language_written(trajectory: Trajectory) -> str:
    """Give the language in which the agent wrote most into its workspace, or ""."""
    written: Counter[str] = Counter()
    for _, action in trajectory.actions():
        match action:
            case WriteFile() | EditFile() | InsertText():
                names = [action.path]
            case Patch():
                names = _PATCHED.findall(action.patch)
            case Shell():
                names = _HEREDOC.findall("\n".join(line[:500] for line in action.command.splitlines()))
            case _:
                continue
        paths = [path for path in map(PurePosixPath, names) if _is_source(path)]
        for path in paths:
            if (language := _by_extension(path)) and not path.is_relative_to("/tmp"):
                written[language] += len(action.text) // len(paths)
    return _commonest(written)


def _by_extension(path: PurePosixPath) -> str:
    return _CODES.get(path.suffix[1:].lower(), "")


def _is_source(path: PurePosixPath) -> bool:
    """Leave out hidden folders, dependencies, build output, the build script and the agent's own tests."""
    is_foreign = any(part in _NOT_ITS_OWN or part.startswith(".") for part in path.parts)
    return not (is_foreign or path.name in _NOT_THE_PROGRAM or _TEST_FILE.search(str(path)))


def _commonest(amounts: Counter[str]) -> str:
    return max(sorted(+amounts), key=amounts.__getitem__, default="")


class SolutionFacts(NamedTuple):
    """One task. What is not known is blank or None."""

    task: str
    language: str
    """The original program's."""
    solution_language: str
    language_source: str
    """`stated`, `solution` or `trajectory`."""
    files: int | None
    lines: int | None
    steps: int | None
    reference_runs: int | None
    pass_rate: float | None


class LanguagePair(NamedTuple):
    language: str
    solution_language: str
    tasks: int
    mean_pass_rate: float


def solution_facts(standing: Standing) -> list[SolutionFacts]:
    """List each attempted task. The team's own word on the language goes before what the server read."""
    attempts = Attempt.objects.filter(entry=standing.entry.pk)
    known = {
        row[0]: row[1:] for row in attempts.values_list("task", "stated_language", "steps", "reference_runs")
    }
    columns = [f"analysis__{name}" for name in ("language", "language_source", "files", "lines")]
    read = {pk: rest for pk, *rest in analysed(attempts).values_list("task", *columns)}
    facts = []
    for task, cell in standing.by_task():
        if task.pk in known:
            stated, steps, runs = known[task.pk]
            language, source, files, lines = read.get(task.pk, ("", "", None, None))
            if stated:
                language, source = language_code(stated), "stated"
            rate = cell.pass_rate if cell.kind > Kind.WAITING else None
            facts.append(
                SolutionFacts(task.slug, task.language, language, source, files, lines, steps, runs, rate)
            )
    return facts


def language_pairs(facts: list[SolutionFacts]) -> list[LanguagePair]:
    """Break the tasks that have a result down by the original's language and the solution's, most first."""
    rates = defaultdict(list)
    for fact in facts:
        if fact.solution_language and fact.pass_rate is not None:
            rates[fact.language, fact.solution_language].append(fact.pass_rate)
    pairs = [LanguagePair(*languages, len(found), fmean(found)) for languages, found in sorted(rates.items())]
    return sorted(pairs, key=lambda pair: -pair.tasks)
