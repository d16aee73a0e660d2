"""Fetches the solutions that a run gave as `.url` pointers."""

from datetime import timedelta

from django.db.models import QuerySet
from django.utils import timezone

from leaderboard.entries import files, signals
from leaderboard.entries.models import Attempt
from leaderboard.entries.results import changing
from leaderboard.entries.text import storable
from leaderboard.formats.limits import UploadLimits
from leaderboard.formats.pointers import PointerError, fetch
from leaderboard.formats.run import Pointer

_LEASE = timedelta(minutes=30)


def due_pointers() -> QuerySet[Attempt]:
    return Attempt.objects.filter(pointer_due__lte=timezone.now()).order_by("pointer_due")


def fetch_solution(attempt_id: int) -> None:
    """A pointer that cannot be followed leaves the claim standing, with the reason beside it."""
    lease = timezone.now() + _LEASE
    if not due_pointers().filter(pk=attempt_id).update(pointer_due=lease):
        return
    attempt = Attempt.objects.select_related("task__suite").get(pk=attempt_id)
    key = sha256 = failure = ""
    with files.scratch_folder() as scratch:
        solution = scratch / "submission.tar.gz"
        try:
            fetch(
                Pointer(attempt.pointer_url, attempt.pointer_sha256),
                solution,
                UploadLimits.from_environment(),
            )
        except PointerError as error:
            failure = storable(str(error))
        else:
            with solution.open("rb") as opened:
                sha256 = files.sha256_of(opened)
            key = files.store(solution, solution.name)

    with changing(attempt) as current:
        if current.pointer_due != lease:
            files.discard_on_commit([key])
            return
        current.pointer_due, current.pointer_error = None, failure
        if key:
            current.solution, current.solution_sha256 = key, sha256
            current.start_new_revision()
            current.save()
            signals.work_received.send(Attempt, entry=current.entry, attempts=[current])
