"""The bulk paths give what the ORM gives, on whichever database the tests use."""

import pytest

from leaderboard.entries.bulk import fetch_rows, insert_rows
from leaderboard.entries.models import Attempt, Entry

pytestmark = pytest.mark.django_db


def test_rows_go_in_and_come_out_as_the_orm_has_them(small_suite):
    suite = small_suite
    entries = [Entry.objects.create(slug=slug, suite=suite, cited={"é": [1.5]}) for slug in ("ours", "orm")]
    for entry, insert in zip(entries, (insert_rows, Attempt.objects.bulk_create), strict=True):
        given = [
            {"claimed_bits": b"\0\xff", "cost_usd": 0.1, "server_details": {"a": 1}, "solution": "a/b"},
            {"claimed_rate": 1 / 3, "note": "100%s", "pointer_due": entries[0].created_at},
        ]
        tasks = suite.current_tasks()
        insert([Attempt(entry=entry, task=task, **each) for task, each in zip(tasks, given, strict=False)])
    columns = [field.attname for field in Attempt._meta.concrete_fields[2:]] + ["entry__cited"]
    ours, theirs = (entry.attempts.order_by("task").values_list(*columns) for entry in entries)
    assert fetch_rows(ours) == list(ours) == list(theirs) != []
    assert fetch_rows(ours.filter(pk__in=[])) == []
