"""What waits for a moderator. A private entry's disputes and findings wait until it is put forward."""

from django.db.models import F, QuerySet
from django.db.models.functions import Coalesce

from evaluation.environment import from_environment
from leaderboard.entries.models import Attempt, Entry, Finding
from leaderboard.entries.rescoring import DisputeSettings

_PUT_FORWARD = (Entry.Visibility.IN_REVIEW, Entry.Visibility.PUBLISHED)


def waiting_entries() -> QuerySet[Entry]:
    return _entries().filter(visibility=Entry.Visibility.IN_REVIEW).order_by("review__asked_at", "pk")


def disputed_entries() -> QuerySet[Entry]:
    unsettled = _entries().filter(scorecard__disputed_tasks__gt=Coalesce(F("review__settled_disputes"), 0))
    return unsettled.filter(visibility__in=_PUT_FORWARD).order_by("pk")


def disputes(entry: Entry) -> list[Attempt]:
    tolerance = from_environment(DisputeSettings)
    rerun = entry.attempts.filter(server_bits__isnull=False, task__unreliable=False, task__retired=False)
    return [
        attempt
        for attempt in rerun.select_related("task").order_by("task__slug")
        if (claimed := attempt.claimed_score)
        and (server := attempt.server_score)
        and tolerance.is_disputed(claimed.pass_rate, server.pass_rate)
    ]


def open_findings() -> QuerySet[Finding]:
    return findings().filter(state=Finding.State.OPEN, attempt__entry__visibility__in=_PUT_FORWARD)


def findings() -> QuerySet[Finding]:
    return Finding.objects.select_related("attempt__entry__suite", "attempt__task")


def _entries() -> QuerySet[Entry]:
    return Entry.objects.select_related("suite", "team", "review", "scorecard")
