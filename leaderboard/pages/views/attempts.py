"""Shows one entry on one task: its tests, build log and files."""

from typing import Any

from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import render

from leaderboard.boards.attempt_files import (
    SHOWN_BYTES,
    read_solution,
    report_of,
    report_response,
    solution_of,
    solution_response,
    visible_solution,
    with_records,
)
from leaderboard.boards.claims import compare, reruns_of
from leaderboard.boards.history import results_of
from leaderboard.boards.outcomes import OutcomeColumns
from leaderboard.boards.selections import outcome_matcher, page_of
from leaderboard.boards.standings import scored
from leaderboard.entries.access import caller_of, find_attempt, may_see_tests, visible_findings
from leaderboard.entries.models import Attempt
from leaderboard.pages.caching import public_page
from leaderboard.pages.choices import Choice

_LOG_CHARACTERS = 200_000


def _render(request: HttpRequest, attempt: Attempt, tab: str, context: dict[str, Any]) -> HttpResponse:
    entry, task, caller = attempt.entry, attempt.task, caller_of(request)
    standing = scored(entry)
    shared = {
        "entry": entry,
        "suite": task.suite,
        "task": task,
        "attempt": attempt,
        "tab": tab,
        "cell": standing.cell(standing.results.tasks.index(task)),
        "details": attempt.result.details if attempt.result else {},
        "has_files": bool(visible_solution(request, attempt)),
        "may_see_tests": may_see_tests(task.suite, caller.user),
        "comparison": compare(attempt, caller.user) if attempt.claimed_score else None,
        "rerun": next(iter(reruns_of(entry, [task])), None),
        "results": results_of(attempt),
        "earlier_work": attempt.earlier_work.order_by("-pk"),
        "findings": visible_findings(caller, entry).filter(attempt=attempt)[:50],
    }
    return render(request, f"pages/attempt_{tab}.html", shared | context)


@public_page
def tests(request: HttpRequest, slug: str, task: str) -> HttpResponse:
    attempt = find_attempt(request, slug, task)
    visible = may_see_tests(attempt.task.suite, caller_of(request).user)
    outcomes = list(OutcomeColumns.of(attempt).failures_first()) if visible else []
    page = page_of(list(filter(outcome_matcher(request.GET), outcomes)), request.GET)
    options = {"failed": "Failed", "passed": "Passed"}
    has_both = attempt.claimed_bits is not None and attempt.server_outcomes is not None
    if has_both:
        options["differs"] = "Differs from the claim"
    context = {
        "has_both": has_both,
        "page": page,
        "rows": with_records(list(page), attempt.task, report_of(attempt) if page else None),
        "choices": [Choice("outcome", "Outcome", options)],
    }
    return _render(request, attempt, "tests", context)


@public_page
def build_log(request: HttpRequest, slug: str, task: str) -> HttpResponse:
    attempt = find_attempt(request, slug, task)
    # The server's build runs before any test is unpacked. A team's own report could hold anything.
    readable = (attempt.result and attempt.result.report) or may_see_tests(
        attempt.task.suite, caller_of(request).user
    )
    report = report_of(attempt) if readable else None
    log = report.build_log if report else ""
    context = {
        "has_report": report is not None,
        "log": log[-_LOG_CHARACTERS:],
        "cut": len(log) > _LOG_CHARACTERS,
    }
    return _render(request, attempt, "log", context)


@public_page
def files(request: HttpRequest, slug: str, task: str) -> HttpResponse:
    attempt = find_attempt(request, slug, task)
    wanted = request.GET.get("file", "")
    number = int(wanted) if wanted.isdecimal() and len(wanted) < 9 else None
    contents = read_solution(archive, number) if (archive := visible_solution(request, attempt)) else None
    page = page_of(contents.files if contents else [], request.GET, 200)
    context = {"contents": contents, "page": page, "shown_bytes": SHOWN_BYTES, "exists": solution_of(attempt)}
    return _render(request, attempt, "files", context)


@public_page
def solution(request: HttpRequest, slug: str, task: str) -> HttpResponseBase:
    return solution_response(request, slug, task)


@public_page
def report(request: HttpRequest, slug: str, task: str, side: str) -> HttpResponseBase:
    return report_response(request, slug, task, side)
