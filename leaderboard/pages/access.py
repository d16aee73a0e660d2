"""What a caller may see of an entry. The pages and the API both ask here."""

from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import Http404, HttpRequest
from django.shortcuts import get_object_or_404

from leaderboard.entries.models import Attempt, Entry, Finding, Suite
from leaderboard.entries.standings import Standing, standing_of
from leaderboard.reruns.comparison import may_see_tests
from leaderboard.teams.access import Caller, caller_of


def scored(entry: Entry) -> Standing:
    standing = standing_of(entry)
    if standing is None:
        raise Http404("This entry has not been scored.")
    return standing


def find_attempt(request: HttpRequest, slug: str, task: str) -> Attempt:
    entry = caller_of(request).entry(slug)
    attempts = entry.attempts.select_related("task__suite").defer("task__packed_ignored")
    return get_object_or_404(attempts, task__slug=task, task__retired=False)


def visible_findings(caller: Caller, entry: Entry) -> QuerySet[Finding]:
    """A flag is only a suspicion, so the public sees it once a moderator has upheld it."""
    findings = Finding.objects.filter(attempt__entry=entry).select_related("attempt__task")
    findings = findings.defer("attempt__task__packed_ignored", "attempt__server_details")
    return findings if caller.is_staff or caller.owns(entry) else findings.filter(state=Finding.State.UPHELD)


def require_tests(request: HttpRequest, suite: Suite | None) -> None:
    if suite is None or not may_see_tests(suite, caller_of(request).user):
        raise PermissionDenied("This suite keeps its tests private.")
