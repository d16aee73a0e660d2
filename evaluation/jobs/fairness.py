"""Whose job is next."""

from collections import Counter
from collections.abc import Collection

from django.db.models import Exists, Min, OuterRef

from evaluation.jobs.models import Job, JobQuerySet, Shortage, Turn
from evaluation.jobs.usage import over_quota


def in_turn(owners: Collection[str]) -> list[str]:
    """First the owner with the fewest jobs running, then the one whose last turn is longest ago.

    Owners that tie keep the order given.
    """
    running = Counter(Job.objects.running().values_list("owner", flat=True))
    turns = {turn.owner: turn.taken_at.timestamp() for turn in Turn.objects.filter(owner__in=owners)}
    return sorted(owners, key=lambda owner: (running[owner], turns.get(owner, 0)))


def next_job(worker: str) -> int | None:
    """The id of the job that this worker should take now."""
    oldest = dict(_startable(worker).values_list("owner").annotate(first=Min("pk")).order_by("first"))
    held = over_quota(oldest)
    owners = [owner for owner in oldest if owner not in held]
    return oldest[in_turn(owners)[0]] if owners else None


def _startable(worker: str) -> JobQuerySet:
    lacking = Shortage.objects.filter(worker=worker, suite=OuterRef("suite"), task=OuterRef("task"))
    twin = Job.objects.running().filter(fingerprint=OuterRef("fingerprint"))
    return Job.objects.due().filter(~Exists(lacking), ~Exists(twin))
