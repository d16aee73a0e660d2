"""Celery tasks for intake. A lost message only delays the work until `resume_intake` finds it."""

import logging
from typing import Any

from celery import Task, shared_task
from django.db import transaction

logger = logging.getLogger(__name__)


def send(task: "Task[Any, Any]", *args: object) -> None:
    """Once the transaction commits. A broker that is down must not fail a request that was stored."""

    def publish() -> None:
        try:
            task.apply_async(args, retry=False)
        except Exception as error:  # each of Celery's transports raises its own kinds
            logger.warning("The broker did not take %s, which will be sent again: %s", task.name, error)

    transaction.on_commit(publish)


@shared_task
def read_upload(upload_id: int) -> None:
    from leaderboard.entries.reading import read

    read(upload_id)


@shared_task
def fetch_solutions() -> None:
    from leaderboard.entries.pointers import fetch_next

    # One at a time, and then to the back of the line, so that an upload never waits for 200 downloads.
    if fetch_next():
        send(fetch_solutions)


@shared_task
def resume_intake() -> None:
    from leaderboard.entries.pointers import due_pointers
    from leaderboard.entries.reading import due_uploads

    for upload_id in due_uploads().values_list("pk", flat=True)[:20]:
        send(read_upload, upload_id)
    if due_pointers().exists():
        send(fetch_solutions)
