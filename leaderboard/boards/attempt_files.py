"""Reads and sends an attempt's stored report and solution.

A solution is read straight from its archive. Nothing is unpacked, and no link is followed."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from tarfile import TarInfo
from typing import BinaryIO, cast

from django.db.models.fields.files import FieldFile
from django.http import FileResponse, Http404, HttpRequest
from django.views.decorators.cache import cache_control

from evaluation.environment import KIB, MIB
from evaluation.text import TextError
from leaderboard.boards.outcomes import Outcome
from leaderboard.entries.access import caller_of, find_attempt, may_see_solution, require_tests
from leaderboard.entries.models import Attempt, Task
from leaderboard.entries.results import REBUILT_SOLUTION
from leaderboard.formats.archives import walk_tar
from leaderboard.formats.eval_json import EvalReport, TestRecord, read_report
from leaderboard.formats.run import Refusal, Unreadable
from leaderboard.text import storable

SHOWN_BYTES = 256 * KIB
_UNPACKED_BYTES = 128 * MIB
_MEMBERS = 5000
_PATH_LENGTH = 300
# For what no shared cache may keep, since the entry can be withdrawn.
private = cache_control(private=True, no_cache=True)


def stored_report(file: FieldFile) -> EvalReport | None:
    """Read a stored report. Return None if it is missing or cannot be shown."""
    if not file.name:
        return None
    try:
        with file.storage.open(file.name) as opened:
            return read_report(opened)
    except (FileNotFoundError, Refusal):
        return None


def report_of(attempt: Attempt) -> EvalReport | None:
    """Return the server's report if there is one, and otherwise the team's."""
    return stored_report((attempt.result and attempt.result.report) or attempt.claimed_report)


def with_records(
    outcomes: Sequence[Outcome], task: Task, report: EvalReport | None
) -> list[tuple[Outcome, TestRecord | None]]:
    if report is None:
        return [(outcome, None) for outcome in outcomes]
    index = task.test_index()
    deciding = index.deciding_records(report.records)
    records = {index.names[position]: report.test_results[number] for position, number in deciding.items()}
    return [(outcome, records.get(outcome.test)) for outcome in outcomes]


@dataclass(frozen=True)
class SolutionFile:
    number: int
    """Its place in the archive. Unlike a path, it is never ambiguous."""
    path: str
    size: int
    link_target: str


@dataclass(frozen=True)
class Contents:
    files: list[SolutionFile]
    complete: bool
    opened: SolutionFile | None = None
    text: str | None = None
    """The start of the opened file. None if it is not text."""


def solution_of(attempt: Attempt) -> FieldFile:
    """The uploaded solution, or else the one that a replay rebuilt. False if there is neither."""
    rebuilt = attempt.result.details.get(REBUILT_SOLUTION, "") if attempt.result else ""
    return attempt.solution or FieldFile(attempt, attempt.solution.field, rebuilt)


def visible_solution(request: HttpRequest, attempt: Attempt) -> FieldFile | None:
    solution = solution_of(attempt)
    return solution if solution and may_see_solution(caller_of(request), attempt) else None


def read_solution(archive: FieldFile, number: int | None = None) -> Contents:
    """The archive's files and links, apart from any `.git` folder, and the text of the one asked for."""
    files, opened, text, complete = [], None, None, False
    try:
        for at, (member, read) in enumerate(_members(archive)):
            if at == _MEMBERS:
                break
            path = member.name.removeprefix("./")
            if member.isdir() or ".git" in path.split("/"):
                continue
            files.append(SolutionFile(at, _shown(path), member.size, _shown(member.linkname)))
            if at == number and member.isreg():
                opened, content = files[-1], read(SHOWN_BYTES)
                text = None if b"\0" in content else content.decode(errors="replace")
        else:
            complete = True
    except (Unreadable, TextError, FileNotFoundError):
        pass
    return Contents(sorted(files, key=lambda file: (file.path.count("/"), file.path)), complete, opened, text)


def _members(archive: FieldFile) -> Iterator[tuple[TarInfo, Callable[[int], bytes]]]:
    with archive.storage.open(archive.name or "") as file:
        yield from walk_tar(cast(BinaryIO, file), _UNPACKED_BYTES)


def _shown(path: str) -> str:
    return storable(path)[:_PATH_LENGTH]


def solution_response(request: HttpRequest, slug: str, task: str) -> FileResponse:
    return _attachment(visible_solution(request, find_attempt(request, slug, task)), "submission.tar.gz")


def report_response(request: HttpRequest, slug: str, task: str, side: str) -> FileResponse:
    """Send an eval.json. `side` is `server` or `claimed`."""
    attempt = find_attempt(request, slug, task)
    require_tests(request, attempt.task.suite)
    found = attempt.result.report if attempt.result else None
    return _attachment(found if side == "server" else attempt.claimed_report, f"{task}.eval.json")


def _attachment(file: FieldFile | None, name: str) -> FileResponse:
    try:
        if file and file.name:
            return FileResponse(file.storage.open(file.name), as_attachment=True, filename=name)
    except FileNotFoundError:
        pass
    raise Http404("This task has no such file.")
