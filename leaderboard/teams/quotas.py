"""How much of the site one team may use. Counted in the database, so it holds across processes."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import timedelta

from django.db import transaction
from django.db.models import F, Sum
from django.utils import timezone

from evaluation.environment import GIB, format_bytes, from_environment, variable_name
from evaluation.jobs.usage import seconds_used
from evaluation.text import PastLimit
from leaderboard.entries.models import Upload
from leaderboard.formats.limits import UploadLimits
from leaderboard.reruns.jobs import team_owner
from leaderboard.teams.errors import OverQuota, TooLarge
from leaderboard.teams.models import Team, Usage

_DAY, _WEEK = timedelta(days=1), timedelta(days=7)


@dataclass(frozen=True)
class Quotas:
    """Each field is set by `CLEANROOM_QUOTA_<FIELD>`, and by staff for one team."""

    uploads_per_day: int = 500
    storage_bytes: int = 100 * GIB
    sandbox_hours_per_week: float = 500.0
    invitations_per_day: int = 50


def _setting(field: str) -> str:
    return variable_name(field, "QUOTA_")


_SANDBOX_TIME_SPENT = (
    f"The team has used its sandbox time for the last 7 days ({_setting('sandbox_hours_per_week')})."
)


def quotas_of(team: Team) -> Quotas:
    return replace(from_environment(Quotas, "QUOTA_"), **team.quotas)


def set_quotas(team: Team, quotas: Mapping[str, float | None]) -> None:
    """One that is None, or left out, goes back to the site's."""
    team.quotas = {name: most for name, most in quotas.items() if most is not None}
    team.save(update_fields=["quotas"])


def used_by(team: Team) -> Quotas:
    return Quotas(
        uploads_per_day=_today(team, Usage.Kind.UPLOAD),
        storage_bytes=_stored_bytes(team),
        sandbox_hours_per_week=sum(_sandbox_hours({team_owner(team.pk)}).values()),
        invitations_per_day=_today(team, Usage.Kind.INVITATION),
    )


def check_size(size: int) -> None:
    try:
        UploadLimits.from_environment().check("upload_bytes", size, "The upload")
    except PastLimit as error:
        raise TooLarge(str(error)) from error


def check_upload(team: Team, size: int) -> None:
    check_size(size)
    quotas = quotas_of(team)
    if _today(team, Usage.Kind.UPLOAD) >= quotas.uploads_per_day:
        raise OverQuota(
            f"The team has sent its {quotas.uploads_per_day:,} uploads for the last 24 hours "
            f"({_setting('uploads_per_day')})."
        )
    if _stored_bytes(team) + size > quotas.storage_bytes:
        raise OverQuota(
            f"This would take the team past its {format_bytes(quotas.storage_bytes)} of storage "
            f"({_setting('storage_bytes')}). Delete an entry that you no longer need."
        )


def reserve_upload(team: Team, size: int) -> Usage:
    """Count an upload, and hold room for it until `settle`. Deleting the row gives both back."""
    with transaction.atomic():
        team.lock()
        check_upload(team, size)
        return team.usage.create(kind=Usage.Kind.UPLOAD, bytes_arriving=size)


def settle(reservation: Usage) -> None:
    Usage.objects.filter(pk=reservation.pk).update(bytes_arriving=0)


@contextmanager
def admitted(team: Team, size: int) -> Iterator[None]:
    """Store an upload in this block. If that fails, it does not count."""
    reservation = reserve_upload(team, size)
    try:
        yield
    except BaseException:
        if not transaction.get_connection().needs_rollback:
            reservation.delete()
        raise
    settle(reservation)


def count_invitation(team: Team) -> None:
    """Call it with the team locked."""
    most = quotas_of(team).invitations_per_day
    if _today(team, Usage.Kind.INVITATION) >= most:
        raise OverQuota(
            f"The team has sent its {most:,} invitations for the last 24 hours "
            f"({_setting('invitations_per_day')})."
        )
    team.usage.create(kind=Usage.Kind.INVITATION)


def check_sandbox_time(team: Team) -> None:
    if out_of_sandbox_time({team_owner(team.pk)}):
        raise OverQuota(_SANDBOX_TIME_SPENT)


def out_of_sandbox_time(owners: set[str]) -> dict[str, str]:
    """The queue asks this of its jobs' owners, and holds back those that it names."""
    hours = _sandbox_hours(owners)
    ids = [key for owner in owners if (key := owner.rpartition(":")[2]).isdigit()]
    teams = {team_owner(team.pk): team for team in Team.objects.filter(pk__in=ids)}
    return {
        owner: _SANDBOX_TIME_SPENT
        for owner in owners & teams.keys()
        if hours[owner] >= quotas_of(teams[owner]).sandbox_hours_per_week
    }


def forget_old_usage() -> None:
    Usage.objects.filter(at__lt=timezone.now() - _WEEK, pending_upload=None).delete()


def _sandbox_hours(owners: set[str]) -> dict[str, float]:
    return {owner: used / 3600 for owner, used in seconds_used(owners, timezone.now() - _WEEK).items()}


def _today(team: Team, kind: Usage.Kind) -> int:
    return team.usage.filter(kind=kind, at__gt=timezone.now() - _DAY).count()


def _stored_bytes(team: Team) -> int:
    kept = Upload.objects.filter(entry__team=team).aggregate(
        sum=Sum(F("size") + F("unpacked_size"), default=0)
    )
    return int(kept["sum"] + team.usage.aggregate(sum=Sum("bytes_arriving", default=0))["sum"])
