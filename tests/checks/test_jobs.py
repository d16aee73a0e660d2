"""From an upload to its jobs, and from their outcomes to the score. The test plays the worker."""

import pytest
from django.core.files.base import ContentFile
from django.core.management import call_command

from evaluation.jobs import transitions
from evaluation.jobs.kinds import Done
from evaluation.jobs.models import Job
from evaluation.jobs.replay_job import Replayed
from evaluation.jobs.scheduling import seconds_used
from evaluation.protocol.outcome import Flag
from evaluation.sandbox.errors import TaskUnavailable
from evaluation.trajectories.replay import Replay
from leaderboard import files
from leaderboard.checks import jobs
from leaderboard.checks.progress import entry_progress
from leaderboard.entries.models import Entry, Scorecard
from leaderboard.submitting import intake
from tests.support.entries import ALPHA, BETA, make_entry, read_uploads, upload, zipped
from tests.support.jobs import ago, finish_next, result, tiny_solution
from tests.support.teams import make_user, signed_in
from tests.support.uploads import pack, trajectory

STUCK = Replay(problem="Step 7 cannot be replayed.", step=7)


def attempt(entry, task=ALPHA):
    return entry.attempts.get(task__slug=task)


def trust(entry):
    return Scorecard.objects.get(entry=entry).trust


def with_trajectory(solution):
    members = {f"{ALPHA}/{ALPHA}.traj.json": trajectory(ALPHA)}
    return upload(zipped(members | ({f"{ALPHA}/submission.tar.gz": tiny_solution(1)} if solution else {})))


def test_each_solution_becomes_a_job_of_its_team(entry, team):
    queued = Job.objects.order_by("pk").values_list("kind", "task", "owner")
    assert list(queued) == [("evaluate", task, f"team:{team.pk}") for task in (ALPHA, BETA)]


def test_a_claim_alone_needs_no_job(small_suite):
    make_entry({ALPHA: 20})
    assert not Job.objects.exists()


def test_the_entry_is_reproduced_and_announced_when_its_last_job_ends(entry, checked):
    finish_next(result(20))
    assert (trust(entry), checked, entry_progress(entry).active) == ("reported", [], True)
    finish_next(result(10))
    assert (trust(entry), checked, entry_progress(entry).active) == ("reproduced", [entry], False)


def test_the_servers_result_is_kept_beside_the_claim_with_its_provenance_and_flags(entry):
    finish_next(result(12, notes=["A note."], flags=[Flag("wrapper", "It calls /usr/bin/alpha.")]))
    found = attempt(entry)
    assert (found.claimed_score.passed, found.server_score.passed, found.result.verdict) == (20, 12, "tested")
    assert found.result.details["notes"] == ["A note."]
    assert found.result.details["provenance"]["image_digest"] == "sha256:image"
    assert list(found.findings.values_list("source", "rule")) == [("sandbox", "wrapper")]


def test_a_job_that_the_server_gave_up_scores_nothing_and_can_be_queued_again(entry, checked):
    transitions.fail(transitions.claim("worker"), "The disk is full.")
    jobs.cancel_jobs(entry)
    assert (attempt(entry).server_score, attempt(entry).claimed_score.passed) == (None, 20)
    call_command("retry_jobs")
    assert [job.task for job in Job.objects.queued()] == [ALPHA]


def test_new_work_replaces_the_running_job_whose_result_is_then_dropped(entry):
    outdated = transitions.claim("worker")
    intake.add_upload(entry, zipped({f"{ALPHA}/submission.tar.gz": tiny_solution(9)}))
    read_uploads(entry)

    assert not transitions.finish(outdated, Done(result(20)), 1)
    assert attempt(entry).server_score is None
    assert sorted(Job.objects.queued().values_list("task", flat=True)) == [ALPHA, BETA]


def test_a_result_from_an_older_catalogue_is_refused_rather_than_scored_low(entry):
    short = result(20)
    del short.evaluation.report["test_results"][-1]
    with pytest.raises(TaskUnavailable, match="lacks tests"):
        finish_next(short)
    assert attempt(entry).server_score is None


def test_text_that_a_database_refuses_does_not_lose_the_result(entry):
    finish_next(result(5, notes=["a\0b\udc80"], flags=[Flag("wrapper", "a\0b\udc80")]))
    assert attempt(entry).result.details["notes"] == ["a\ufffdb\ufffd"]


def test_a_result_for_a_deleted_attempt_is_dropped(entry):
    attempt(entry).delete()
    assert finish_next(result(20)).state == "done"


def test_cancelling_announces_nothing_and_resuming_queues_only_what_has_no_result(entry, checked):
    finish_next(result(3))
    assert jobs.cancel_jobs(entry) == 1
    assert checked == []
    assert [job.task for job in jobs.resume(entry)] == [BETA]
    assert jobs.resume(entry) == []


def test_a_team_cannot_get_a_second_try_by_cancelling_a_staff_rerun(entry, moderator):
    finish_next(result(3))
    jobs.rerun(entry, moderator, "A host was slow.", [ALPHA])
    jobs.cancel_jobs(entry, tasks=[ALPHA])
    assert jobs.resume(entry) == []


def test_a_staff_rerun_is_fresh_is_logged_and_uses_none_of_the_teams_time(entry, moderator, team):
    finish_next(result(3), seconds=10)
    rerun = jobs.rerun(entry, moderator, "A host was slow.")
    assert [job.payload["fresh"] for job in rerun] == [True, True]
    assert attempt(entry).server_score.passed == 3

    finish_next(result(19), seconds=500)
    assert attempt(entry).server_score.passed == 19
    assert seconds_used([f"team:{team.pk}"], ago(days=1)) == {f"team:{team.pk}": 10}
    assert entry.events.last().reason == "A host was slow."


def test_a_public_entrys_pages_are_outdated_when_its_jobs_end_or_are_queued(entry):
    entry.set_visibility("published")
    revisions = set()
    for change in (lambda entry: None, jobs.cancel_jobs, jobs.resume):
        change(entry)
        revisions.add(Entry.objects.get().suite.revision)
    assert len(revisions) == 3


def test_a_hosted_entrys_solution_is_evaluated_and_not_replayed(small_suite):
    entry = with_trajectory(solution=True)
    jobs.cancel_jobs(entry)
    Entry.objects.update(origin="hosted")
    entry.refresh_from_db()
    jobs.queue_checks(entry, entry.attempts.all())
    assert finish_next(result(5)).kind == "evaluate"
    assert trust(entry) == "hosted"


@pytest.mark.parametrize("solution", [False, True])
def test_a_replay_that_rebuilds_the_solution_makes_it_replayed(small_suite, solution):
    entry = with_trajectory(solution)
    assert finish_next(Replayed(Replay(ok=True), result(7), "ab/rebuilt")).kind == "replay"
    assert (trust(entry), attempt(entry).server_score.passed) == ("replayed", 7)
    assert attempt(entry).result.details["rebuilt_solution"] == "ab/rebuilt"


@pytest.mark.parametrize("may_hold_secrets", [False, True])
def test_a_rebuilt_solution_that_may_hold_a_secret_is_not_public(small_suite, client, may_hold_secrets):
    entry, staff_client = with_trajectory(solution=False), signed_in(make_user(is_staff=True))
    rebuilt = files.store(ContentFile(pack({".env": b"PASSWORD=planted"}, "tar.gz")), "submission.tar.gz")
    finish_next(Replayed(Replay(ok=True, may_hold_secrets=may_hold_secrets), result(7), rebuilt))
    Entry.objects.update(visibility="published")
    task = f"/entries/{entry.slug}/tasks/{attempt(entry).task.slug}/"
    for url in (f"{task}files/?file=0", f"/api/v1{task}solution/files/?file=0"):
        assert b"planted" in staff_client.get(url).content
        assert (b"planted" in client.get(url).content) is not may_hold_secrets
    for url in (f"{task}submission.tar.gz", f"/api/v1{task}solution/"):
        assert staff_client.get(url).status_code == 200
        assert client.get(url).status_code == (404 if may_hold_secrets else 200)


def test_a_failed_replay_leaves_the_uploaded_solution_reproduced_and_names_the_step(small_suite):
    entry = with_trajectory(solution=True)
    finish_next(Replayed(STUCK, result(7)))
    assert (trust(entry), attempt(entry).replay["step"]) == ("reproduced", 7)


def test_a_trajectory_alone_that_fails_to_replay_has_no_score(small_suite):
    entry = with_trajectory(solution=False)
    finish_next(Replayed(STUCK, None))
    assert (attempt(entry).server_score, attempt(entry).replay["step"]) == (None, 7)
