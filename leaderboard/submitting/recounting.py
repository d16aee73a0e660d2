"""Corrects stored costs and counts after an upgrade, by reading an entry's uploads again.

The trajectories alone would not do: only the upload shows which figures its team stated.
"""

import logging
from collections import defaultdict
from typing import NamedTuple

from celery import shared_task
from django.db.models import QuerySet

from evaluation.jobs.leases import Lease
from evaluation.suites.installed import installed_suite
from leaderboard import files
from leaderboard.background import Backlog, take_turn
from leaderboard.catalogue.suites import loaded_indexes
from leaderboard.entries.models import Attempt, Upload
from leaderboard.entries.rescoring import rescore_entry
from leaderboard.formats.run import Refusal
from leaderboard.formats.upload import read_upload
from leaderboard.submitting.save_attempts import USAGE

logger = logging.getLogger(__name__)

_FIGURES = [name for name in USAGE if name != "wall_seconds"]  # the audit reads that one


class _Reading(NamedTuple):
    """What one run in one upload gives for a task."""

    trajectory_sha256: str
    figures: dict[str, float]


@shared_task
def recount_usage() -> None:
    take_turn(recount_usage, lambda: files.has_room() and RECOUNTS.work_on(RECOUNTS.due().first()))


class _Recounts(Backlog[Upload]):
    due_field, tries_field = "recount_due", "recount_tries"

    def waiting(self) -> QuerySet[Upload]:
        return Upload.objects.filter(recount_due__isnull=False)

    def work(self, row: Upload, lease: Lease) -> None:
        suite, entries = row.entry.suite, [row.entry, *row.entry.other_runs()]
        assert suite is not None
        uploads = Upload.objects.filter(entry__in=entries, state=Upload.State.SCORED).exclude(file="")
        readings = _read(read := list(uploads.all()), suite.slug)
        with suite.locked():
            if list(uploads.all()) != read:
                raise RuntimeError("A file was added meanwhile.")
            if not lease.held.update(recount_due=None):
                return
            for entry in entries:
                attempts = entry.attempts.exclude(trajectory="").select_related("task")
                attempts = attempts.defer("task__packed_ignored")
                if changed := [each for each in attempts if _correct(each, readings[each.task.slug])]:
                    Attempt.objects.bulk_update(changed, _FIGURES)
                    entry.refresh_from_db()
                    rescore_entry(entry)
                    entry.log("Usage corrected", "Its costs and token counts were read again from its files.")

    def is_final(self, error: Exception) -> bool:
        return isinstance(error, Refusal)

    def give_up(self, row: Upload, lease: Lease, error: Exception) -> None:
        logger.warning("%s keeps its costs and token counts: %s", row.entry.slug, error)
        lease.held.update(recount_due=None)


RECOUNTS = _Recounts()


def _read(uploads: list[Upload], suite: str) -> dict[str, list[_Reading]]:
    suites, readings = [installed_suite(suite)], defaultdict(list)
    index_of = loaded_indexes(suites)
    for upload in uploads:
        with files.local_copy(upload.file.name) as path, files.scratch_folder() as scratch:
            run = read_upload(
                path,
                suites,
                scratch,
                name=upload.name,
                system=upload.system,
                task=upload.task,
                index_of=index_of,
            )
            for task_id, task in (item for each in (run, *run.repeats) for item in each.tasks.items()):
                figures = {name: value for name in _FIGURES if (value := getattr(task, name)) is not None}
                sha256 = files.sha256_of(task.trajectory) if task.trajectory else ""
                readings[task_id].append(_Reading(sha256, figures))
    return readings


def _correct(attempt: Attempt, readings: list[_Reading]) -> bool:
    """Take the figures that came with the attempt's trajectory. Return whether any has changed."""
    own = [reading for reading in readings if reading.trajectory_sha256 == attempt.trajectory_sha256]
    if not own:
        return False
    right = {name: value for reading in own for name, value in reading.figures.items()}
    # A figure that any of the files still gives was stated by the team, or was counted rightly.
    given = {figure for reading in readings for figure in reading.figures.items()}
    stored = {name: getattr(attempt, name) for name in _FIGURES}
    wrong = [
        name for name, value in stored.items() if (name, value) not in given and value != right.get(name)
    ]
    for name in wrong:
        setattr(attempt, name, right.get(name))
    return bool(wrong)
