"""The sandbox time that owners have used, and the hook through which a quota holds their jobs back."""

from collections.abc import Callable, Collection, Mapping
from datetime import datetime

from django.db.models import Sum

from evaluation.jobs.models import Job

Quota = Callable[[set[str]], Mapping[str, str]]
"""Given owners, returns those whose jobs must wait, each with a sentence that says why."""

_quota: Quota | None = None


def set_quota(quota: Quota | None) -> None:
    global _quota
    _quota = quota


def over_quota(owners: Collection[str]) -> Mapping[str, str]:
    return _quota(set(owners)) if _quota and owners else {}


def seconds_used(owners: Collection[str], since: datetime) -> dict[str, float]:
    """By the jobs that have ended since then. Our failures and reused results count for nothing."""
    ended = Job.objects.filter(owner__in=owners, ended_at__gte=since)
    return dict.fromkeys(owners, 0.0) | dict(ended.values_list("owner").annotate(Sum("seconds")))
