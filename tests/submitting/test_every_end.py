"""Whatever a team, the staff and the workers do, in any order, an entry can still be finished and removed."""

import random
from contextlib import suppress

import pytest

from evaluation.agents.config import Choices
from evaluation.jobs import queue, transitions
from evaluation.jobs.kinds import Done
from evaluation.jobs.models import Job
from evaluation.jobs.replay_job import Replayed
from evaluation.trajectories.replay import Replay
from leaderboard.boards.leader import leader_of
from leaderboard.boards.standings import Board, Filters, scored
from leaderboard.checks import jobs
from leaderboard.checks.hosted.start import Order, start_run
from leaderboard.entries.models import Entry, Scorecard, Suite, Upload
from leaderboard.entries.rescoring import rescore_entry
from leaderboard.errors import Refused
from leaderboard.moderation import decisions, publishing
from leaderboard.submitting import intake, submissions
from tests.support.entries import ALPHA, BETA, outcomes, read_uploads, zipped
from tests.support.jobs import finish_next, result, tiny_solution
from tests.support.model_api import KEY, MODEL
from tests.support.pages import text_of
from tests.support.teams import with_token
from tests.support.trajectories import mini

FAILED_REPLAY = Replayed(Replay(problem="Step 1 failed."), None)
STEPS = 14


def some_files(rng):
    task = rng.choice([ALPHA, BETA])
    return zipped(
        rng.choice(
            [
                {"_stats/score.json": {task: outcomes(rng.randrange(21))}},
                {f"{task}/submission.tar.gz": tiny_solution(rng.randrange(3))},
                {f"{task}/{task}.traj.json": mini(f"echo {rng.randrange(3)}")},
                {"_stats/score.json": "not JSON"},
            ]
        )
    )


def end_next_job(rng):
    """Play a worker. An agent always fails, as with a rejected key, and so leaves no work."""
    if job := transitions.claim("worker"):
        if job.kind == jobs.AGENT_JOB or rng.random() < 0.3:
            transitions.fail(job, "The server gave up.")
        else:
            replays = job.kind == "replay"
            transitions.finish(job, Done(FAILED_REPLAY if replays else result(rng.randrange(21))), 1)
    return job


def actions_on(entry, rng, api, moderator):
    address = f"/api/v1/entries/{entry.slug}"
    return {
        "add files": lambda: submissions.add_files(entry, some_files(rng)),
        "read": lambda: read_uploads(entry),
        "work": lambda: end_next_job(rng),
        "cancel": lambda: api.post(f"{address}/jobs/cancel/"),
        "resume": lambda: api.post(f"{address}/jobs/resume/"),
        "staff cancel": lambda: queue.cancel(jobs.jobs_of(entry), "Staff cancelled it."),
        "rerun": lambda: jobs.rerun(entry, moderator, "To be sure."),
        "publish": lambda: publishing.publish(entry, None),
        "withdraw": lambda: publishing.withdraw(entry, "", None),
        "approve": lambda: decisions.approve(entry, "Fine.", moderator),
        "decline": lambda: decisions.decline(entry, "No.", moderator),
        "unpublish": lambda: decisions.unpublish(entry, "No.", moderator),
    }


def stored_figures(entry):
    return list(Scorecard.objects.filter(entry=entry).values_list("packed_cells", "trust", "due_tasks"))


@pytest.mark.parametrize("seed", range(20))
def test_every_entry_can_be_finished_and_removed(seed, small_suite, team, moderator, worker, settings):
    rng, api = random.Random(seed), with_token(team)
    settings.CLEANROOM_REVIEW_ENTRIES = seed % 3 == 0
    if seed % 4 == 0:
        order = Order(KEY, 1.0, choices=Choices(model=MODEL), suite="small", tasks=[ALPHA, BETA])
        entry = start_run(team, order)
    else:
        entry = intake.receive(some_files(rng), team, intake.Details(model="M", suite=small_suite))
    actions = actions_on(entry, rng, api, moderator)
    for name in rng.choices([*actions, "read", "read", "work", "add files", "publish"], k=STEPS):
        print(name)  # pytest shows the sequence if the test fails
        with suppress(Refused):
            actions[name]()
        entry.refresh_from_db()

    read_uploads(entry)
    while end_next_job(rng):
        pass
    entry.refresh_from_db()
    assert entry.state != Entry.State.RECEIVED
    assert not jobs.is_being_checked(entry)
    assert not entry.uploads.filter(state__in=Upload.UNREAD).exists()
    if entry.state == Entry.State.READY:
        assert not scored(entry).is_pending
        before = stored_figures(entry)
        rescore_entry(entry)
        assert stored_figures(entry) == before

    api.post(f"/api/v1/entries/{entry.slug}/withdraw/")
    assert api.delete(f"/api/v1/entries/{entry.slug}/").status_code == 204
    assert not Entry.objects.filter(pk=entry.pk).exists()
    assert not Job.objects.active().exists()


def test_an_entry_whose_only_replay_failed_is_no_longer_pending(client, small_suite, team):
    team.verified = True
    team.save()
    files = zipped({f"{ALPHA}/{ALPHA}.traj.json": mini("true")})
    entry = read_uploads(intake.receive(files, team, intake.Details(model="M", suite=small_suite)))
    entry.set_visibility("published")

    def shown():
        [line] = client.get("/api/v1/suites/small/board/").json()["results"]
        leader = leader_of(Board(Suite.objects.get(slug="small"), Filters()))
        return line["pending"], "Pending" in client.get("/suites/small/").text, leader is None

    assert shown() == (True, True, True)
    finish_next(FAILED_REPLAY)
    assert shown() == (False, False, False)
    assert "It has no result for 1 task that it attempted" in text_of(client.get(entry.get_absolute_url()))
    jobs.rerun(entry, None, "Once more.")
    assert shown() == (True, True, True)
