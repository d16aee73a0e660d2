"""An upgrade corrects the figures that release 75c962e took from logs, and keeps those that teams stated."""

from importlib import import_module

import numpy as np
import pytest
from django.apps import apps

from leaderboard.boards.standings import standing_of
from leaderboard.entries.models import Attempt, Entry, Upload
from leaderboard.entries.rescoring import rescore_entry
from leaderboard.submitting import intake
from leaderboard.submitting.recounting import recount_usage
from tests.support.entries import ALPHA, outcomes, read_uploads, zipped
from tests.support.trajectories import claude_call, codex_item, lines

pytestmark = pytest.mark.usefixtures("small_suite")

LOG = f"{ALPHA}/{ALPHA}.traj.json"
SCORE = {"_stats/score.json": {ALPHA: outcomes(20)}}
RESTARTED = lines(
    {"type": "session_meta", "payload": {"id": "a"}},
    codex_item("function_call", name="shell", call_id="1", arguments={"command": "ls"}),
    *(
        {"type": "event_msg", "payload": {"type": "token_count", "info": {"total_token_usage": usage}}}
        for usage in ({"input_tokens": 100, "output_tokens": 10}, {"input_tokens": 5, "output_tokens": 1})
    ),
)
RESUMED = lines(
    *[
        {"type": "thread.started", "thread_id": "t"},
        {"type": "item.completed", "item": {"type": "agent_message", "text": "Done."}},
        {"type": "turn.completed", "usage": {"input_tokens": 9}},
    ]
    * 2
)
TWO_SESSIONS = lines(
    claude_call("Bash", {"command": "ls"}, usage={"input_tokens": 7}),
    *({"type": "result", "session_id": name, "total_cost_usd": cost} for name, cost in (("a", 3), ("b", 4))),
)
STATED = {"_stats/tokens.json": {ALPHA: 77}, "_stats/cost.json": {ALPHA: 2}}
FIGURES = ("cost_usd", "tokens", "input_tokens", "output_tokens")
CASES = {  # the uploads, the figures as the release stored them, and the right ones
    "restarted": ([SCORE | {LOG: RESTARTED}], (None, 6, 5, 1), (None, 116, 105, 11)),
    "unknowable": ([SCORE | {LOG: RESUMED}], (None, 18, 18, None), (None, None, None, None)),
    "cost": ([SCORE | {LOG: TWO_SESSIONS}], (4, 7, 7, None), (7, 7, 7, None)),
    "stated": ([SCORE | STATED | {LOG: RESTARTED}], (2, 77, 5, 77), (2, 77, 105, 77)),
    "stated later": ([SCORE | {LOG: RESTARTED}, SCORE | STATED], (2, 77, 5, 77), (2, 77, 105, 77)),
}


def upgraded(team, uploads, stored):
    entry = intake.receive(zipped(uploads[0]), team, intake.Details(model="M"))
    read_uploads(entry)
    for members in uploads[1:]:
        intake.add_upload(Entry.objects.get(), zipped(members))
        read_uploads(entry)
    entry.attempts.update(**dict(zip(FIGURES, stored, strict=True)))
    rescore_entry(Entry.objects.get())
    import_module("leaderboard.entries.migrations.0021_recount_usage").read_again(apps, None)


@pytest.mark.parametrize(("uploads", "stored", "right"), CASES.values(), ids=CASES)
def test_an_upgrade_corrects_what_was_counted_and_keeps_what_was_stated(team, uploads, stored, right):
    upgraded(team, uploads, stored)
    recount_usage()
    assert Attempt.objects.values_list(*FIGURES).get() == right
    standing = standing_of(Entry.objects.get())
    assert np.nansum(standing.results.tokens[standing.row, :, 0]) == (right[2] or 0)
    assert Attempt.objects.get().awaits_audit
    assert not Upload.objects.exclude(recount_due=None).exists()


def test_an_upload_that_is_now_refused_leaves_its_entry_as_it_was(team, monkeypatch):
    uploads, stored, _ = CASES["stated"]
    upgraded(team, uploads, stored)
    monkeypatch.setenv("CLEANROOM_MAX_UPLOAD_BYTES", "10")
    recount_usage()
    assert Attempt.objects.values_list(*FIGURES).get() == stored
    assert not Upload.objects.exclude(recount_due=None).exists()
