"""Reads an upload in the background, and stores its runs or its problems."""

import logging
import re
import signal
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime
from typing import Any

from celery import shared_task
from django.db import transaction
from django.db.models import Exists, Max, Min, OuterRef, QuerySet
from django.utils import timezone

from evaluation.jobs.leases import Lease
from evaluation.suites.installed import installed_suite, installed_suites
from leaderboard import files
from leaderboard.background import Backlog, send
from leaderboard.catalogue.suites import loaded_indexes, loaded_suite
from leaderboard.entries.models import Entry, Suite, Upload
from leaderboard.entries.models.entries import new_slug
from leaderboard.entries.warnings import replace_warnings
from leaderboard.formats.run import ChoiceNeeded, Problem, Refusal, Run
from leaderboard.formats.upload import read_upload
from leaderboard.submitting import lifecycle
from leaderboard.submitting.pointers import fetch_later
from leaderboard.submitting.save_attempts import StoredFiles, describe, problem_rows, staged
from leaderboard.text import storable

logger = logging.getLogger(__name__)

_INHERITED = (
    "suite",
    "team",
    "origin",
    "model",
    "agent",
    "provider",
    "stated_conditions",
    "withhold_reasoning",
    "defer_replays",
)


def uploads_of_repeats(upload: Upload, entry: Entry, count: int) -> list[Upload]:
    """Give an upload of its own to each of `count` further runs in `upload`, whose first run is `entry`.

    They go to the entries that earlier uploads' repeats went to, and then to new ones. The file itself
    stays with the first.
    """
    if not count:
        return []
    others = list(entry.other_runs())
    if others and others[0].pk < entry.pk:
        cause = f"This file holds {count + 1} runs, and this entry is run {entry.run_number}."
        raise Refusal(
            Problem(upload.name, cause, "Add the file to the first run, which shares it out in order.")
        )
    inherited = {name: getattr(entry, name) for name in _INHERITED}
    added = [Entry.objects.create(slug=new_slug(str(entry)), **inherited) for _ in range(count - len(others))]
    entry.repeats = [*(entry.repeats or [entry.slug]), *(other.slug for other in added)]
    Entry.objects.filter(slug__in=entry.repeats).update(repeats=entry.repeats)
    about = {name: getattr(upload, name) for name in ("name", "sha256", "system", "state", "format", "model")}
    return [other.uploads.create(size=0, **about) for other in [*others, *added][:count]]


def check_same_model(entry: Entry, upload: Upload, run: Run) -> None:
    """Refuse an addition that names another model, until the team confirms it by giving a `system`."""
    named = run.manifest.model
    earlier = entry.uploads.filter(state=Upload.State.SCORED).exclude(pk=upload.pk).exclude(model="")
    known = set(earlier.values_list("model", flat=True))
    # A log has the provider's id for a model, which need not resemble a name that the team typed.
    if entry.model and (known or not any(task.trajectory for task in run.tasks.values())):
        known.add(entry.model)
    if named and known and not upload.system and _key(named) not in map(_key, known):
        cause = f"This file is from the model {named}, but the entry is for {entry.model or min(known)}."
        remedy = "Submit it as an entry of its own, or confirm that the two are the same model."
        raise ChoiceNeeded(Problem(upload.name, cause, remedy), [named])


def _key(model: str) -> str:
    """Reduce `openai/gpt-5.1` and `GPT 5.1` to the same key."""
    return re.sub(r"[\W_]", "", model.rpartition("/")[2].casefold())


class _LeaseLost(BaseException):
    """The upload was cancelled, or another worker has taken it over. No reader may catch this."""


def next_uploads(most: int) -> list[int]:
    """Return one upload of each team that may start, first the team whose last turn is longest ago."""
    oldest = _startable().values_list("entry__team").annotate(first=Min("pk")).order_by("first")
    firsts: dict[int | None, int] = dict(oldest)
    # The end of an upload's lease dates its turn.
    turns = Upload.objects.filter(entry__team__in=firsts, tries__gt=0).order_by()
    last = {team: at.timestamp() for team, at in turns.values_list("entry__team").annotate(Max("due_at"))}
    return [firsts[team] for team in sorted(firsts, key=lambda team: last.get(team, 0))[:most]]


def _startable() -> QuerySet[Upload]:
    """Select the uploads that may be read now: in order for each entry, and one at a time for each team."""
    earlier = Upload.objects.filter(entry=OuterRef("entry"), pk__lt=OuterRef("pk"), state__in=Upload.UNREAD)
    being_read = Upload.objects.filter(state=Upload.State.READING, due_at__gt=timezone.now())
    same_team = being_read.filter(entry__team=OuterRef("entry__team"))
    return UPLOADS.due().filter(~Exists(earlier), ~Exists(same_team))


@shared_task
def resume_uploads() -> None:
    for upload_id in next_uploads(20):
        send(process_upload, upload_id)


@shared_task
def process_upload(upload_id: int) -> None:
    """Read and score an upload. Harmless to repeat: only the lease's holder can store anything."""
    taken = _take(upload_id) if files.has_room() else None
    if taken is None:
        return
    with suppress(_LeaseLost):
        UPLOADS.run(*taken)
    # To the back of the broker's queue, behind the teams that have been waiting.
    for following in next_uploads(1):
        send(process_upload, following)


@transaction.atomic
def _take(upload_id: int) -> tuple[Upload, Lease] | None:
    upload = UPLOADS.due().select_related("entry__suite", "entry__team").filter(pk=upload_id).first()
    if upload is None:
        return None
    if upload.entry.team:
        upload.entry.team.lock()
    lease = _startable().filter(pk=upload.pk).exists() and UPLOADS.take(upload, state=Upload.State.READING)
    return (upload, lease) if lease else None


class _Uploads(Backlog[Upload]):
    def waiting(self) -> QuerySet[Upload]:
        return Upload.objects.filter(state__in=Upload.UNREAD)

    def work(self, row: Upload, lease: Lease) -> None:
        chosen = row.entry.suite
        suites = [installed_suite(chosen.slug)] if chosen else installed_suites()
        with files.local_copy(row.file.name) as path, files.scratch_folder() as scratch:
            said: dict[str, Any] = {"name": row.name, "system": row.system, "task": row.task}
            index_of = loaded_indexes(suites)
            with _stopping_with(lease):
                run = read_upload(path, suites, scratch, index_of=index_of, **said)
            _store(row, run)

    def postpone(self, row: Upload, lease: Lease, error: Exception, until: datetime) -> None:
        lease.held.update(state=Upload.State.WAITING, due_at=until)

    def is_final(self, error: Exception) -> bool:
        return isinstance(error, Refusal)

    def give_up(self, row: Upload, lease: Lease, error: Exception) -> None:
        cause = "The server failed each time that it tried to read this file. That is our fault."
        ours = Refusal(Problem(row.name, cause, "Send it again later, or tell the site's operator."))
        _refuse(row, error if isinstance(error, Refusal) else ours)


UPLOADS = _Uploads()


@contextmanager
def _stopping_with(lease: Lease) -> Iterator[None]:
    """Interrupt the block soon after the lease is lost. Only a main thread, as in a worker, can be."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return

    def check(*_: object) -> None:
        if lease.lost:
            signal.setitimer(signal.ITIMER_PROF, 0)
            raise _LeaseLost

    before = signal.signal(signal.SIGPROF, check)
    signal.setitimer(signal.ITIMER_PROF, 0.2, 0.2)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, before)


def _store(upload: Upload, run: Run) -> None:
    suite, runs = loaded_suite(run.suite), [run, *run.repeats]
    with ExitStack() as stack:
        kept = [stack.enter_context(staged(each)) for each in runs]
        stack.enter_context(suite.locked())
        scored = {"state": Upload.State.SCORED, "format": run.format, "model": storable(run.manifest.model)}
        if not UPLOADS.held(upload).update(**scored):
            raise _LeaseLost
        upload.refresh_from_db()
        entry = _store_run(upload, suite, run, kept[0])
        copies = uploads_of_repeats(upload, entry, len(run.repeats))
        for copy, repeat, its_files in zip(copies, run.repeats, kept[1:], strict=True):
            _store_run(copy, suite, repeat, its_files)
        for each in (upload, *copies):
            lifecycle.end_upload(each)
    logger.info("Scored upload %s for %s", upload.pk, entry.slug)


def _store_run(upload: Upload, suite: Suite, run: Run, kept: dict[str, StoredFiles]) -> Entry:
    entry = upload.entry = Entry.objects.select_for_update(no_key=True).get(pk=upload.entry_id)
    first = entry.state != Entry.State.READY
    if not first and not entry.is_editable:
        cause = "The entry was published or sent for review before this file was read."
        raise Refusal(Problem(upload.name, cause, "Withdraw the entry, and send the file again."))
    if not first:
        check_same_model(entry, upload, run)
    upload.unpacked_size = sum(task.size for task in kept.values())
    upload.save(update_fields=["unpacked_size"])
    describe(entry, run.manifest)
    entry.suite, entry.state, entry.problems = suite, Entry.State.READY, []
    replace_warnings(entry, upload, run, problem_rows(run.warnings))
    entry.save()
    lifecycle.score_run(entry, run, kept)
    fetch_later(entry)
    tasks = f"{len(run.tasks)} task{'' if len(run.tasks) == 1 else 's'}"
    entry.log("Uploaded" if first else "Updated", f"The file had {tasks}.")
    return entry


@transaction.atomic
def _refuse(upload: Upload, refusal: Refusal) -> None:
    choices = list(map(storable, refusal.choices)) if isinstance(refusal, ChoiceNeeded) else []
    if not UPLOADS.held(upload).update(state=Upload.State.REFUSED, choices=choices):
        raise _LeaseLost
    _record_problems(upload.entry_id, refusal.problems)
    upload.refresh_from_db()
    upload.entry.refresh_from_db()
    lifecycle.end_upload(upload)
    logger.info("Refused upload %s for %s", upload.pk, upload.entry.slug)


def cancel_uploads(entry: Entry) -> bool:
    """Stop reading the entry's unread files, and return whether it had any. They can be read again later."""
    with transaction.atomic():
        unread = list(entry.uploads.filter(state__in=Upload.UNREAD).select_for_update())
        entry.uploads.filter(pk__in=[upload.pk for upload in unread]).update(state=Upload.State.REFUSED)
        if unread:
            cause, remedy = "The upload was cancelled.", "Send the file again if you want it scored."
            _record_problems(entry.pk, [Problem(upload.name, cause, remedy) for upload in unread])
    return bool(unread)


def _record_problems(entry_id: int, problems: Sequence[Problem]) -> None:
    entry = Entry.objects.filter(pk=entry_id)
    entry.update(problems=problem_rows(problems))
    # A refused addition leaves what the entry already has.
    entry.filter(state=Entry.State.RECEIVED).update(state=Entry.State.REJECTED)
