"""Changes to one attempt's result. Each rescores its entry."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from leaderboard.entries.models import Attempt
from leaderboard.entries.rescoring import rescore_entry
from leaderboard.scoring.rule import Record
from leaderboard.scoring.trust import Trust


@contextmanager
def changing(attempt: Attempt) -> Iterator[Attempt]:
    """Gives the attempt as it now stands, to change. Then saves it and rescores its entry, all or nothing."""
    with attempt.task.suite.locked():
        current = Attempt.objects.select_related("entry__suite", "task").get(pk=attempt.pk)
        yield current
        current.save()
        rescore_entry(current.entry)


def record_server_result(
    attempt: Attempt,
    revision: int,
    records: Sequence[Record],
    *,
    trust: Trust,
    verdict: str,
    report: str,
    details: dict[str, Any],
) -> bool:
    """Store what the server found. `report` is the storage key of its `eval.json`.

    Returns False, and stores nothing, if the team replaced the work after `revision` was queued.
    """
    with changing(attempt) as current:
        if current.revision != revision:
            return False
        current.server_index_id = current.task.index_id
        current.server_bits = current.task.test_index().bits_from_records(records)
        current.server_trust, current.verdict = trust, verdict
        current.server_report, current.server_details = report, details
    return True


def set_disqualified(attempt: Attempt, reason: str) -> None:
    """A disqualified task scores 0. A blank reason restores it."""
    with changing(attempt) as current:
        current.disqualified_for = reason
    attempt.disqualified_for = reason
