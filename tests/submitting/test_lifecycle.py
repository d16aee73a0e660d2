"""What the server has found stays found, whatever a team or an operator does next."""

import json

import pytest
from django.core.management import call_command

from evaluation.agents.config import Choices
from evaluation.jobs import transitions
from evaluation.jobs.models import Job
from evaluation.jobs.replay_job import Replayed
from evaluation.protocol.outcome import Flag
from evaluation.suites.installed import suites_dir
from evaluation.trajectories.replay import Replay
from leaderboard.boards.standings import standing_of
from leaderboard.checks.hosted.start import Order, start_run
from leaderboard.checks.jobs import jobs_of
from leaderboard.entries.models import Entry, Finding, Result
from leaderboard.moderation import decisions, publishing, queue
from leaderboard.moderation.models import Decision
from leaderboard.operations import setup
from leaderboard.submitting import intake, submissions
from tests.support.entries import ALPHA, SMALL_TESTS, make_entry, outcomes, read_uploads, write_suite, zipped
from tests.support.jobs import finish_next, result, tiny_solution
from tests.support.model_api import KEY, MODEL
from tests.support.pages import text_of, words_in
from tests.support.teams import make_team, make_user, signed_in, with_token

SOLUTION, TRAJECTORY = f"{ALPHA}/submission.tar.gz", f"{ALPHA}/{ALPHA}.traj.json"
FIRST, SECOND = tiny_solution(1), tiny_solution(1, "# a comment")
BECAUSE = {"reason": "Because."}


def trajectory(command, cost=1.5):
    action = {"role": "assistant", "content": "", "extra": {"actions": [{"command": command}]}}
    info = {"model_stats": {"instance_cost": cost, "api_calls": 7}}
    return {"trajectory_format": "mini-swe-agent-1.1", "info": info, "messages": [action]}


def claim(passed):
    return {"_stats/score.json": {ALPHA: outcomes(passed)}}


def send(entry, members):
    intake.add_upload(entry, zipped(members))
    assert not read_uploads(entry).problems


def cancel(api, entry):
    return api.post(f"/api/v1/entries/{entry.slug}/jobs/cancel/").json()["jobs"]


def figures(api, entry, *names):
    shown = api.get(f"/api/v1/entries/{entry.slug}/").json()
    return tuple(shown[name] for name in names)


def task_of(api, entry):
    return api.get(f"/api/v1/entries/{entry.slug}/tasks/{ALPHA}/").json()


def flag(entry):
    return entry.attempts.get().findings.create(source="audit", rule="source_lookup", command="git clone x")


@pytest.fixture
def entry(small_suite, team):
    """It claims every test, and its solution waits to be checked."""
    return make_entry({ALPHA: 20}, team=team, public=False, members={SOLUTION: FIRST})


@pytest.fixture
def disputed(entry):
    finish_next(result(4))
    return entry


@pytest.fixture
def staff(moderator):
    return signed_in(moderator)


@pytest.mark.parametrize(
    "uploads",
    [
        [{SOLUTION: FIRST} | claim(20)],
        [{TRAJECTORY: trajectory("ls")}],
        [claim(4)],
        [{SOLUTION: SECOND}, {SOLUTION: FIRST} | claim(20)],
    ],
    ids=["same solution", "any trajectory", "lower claim", "away and back"],
)
def test_a_result_and_its_dispute_stay_while_the_solution_is_the_same(disputed, api, uploads):
    publishing.publish(disputed, None)
    publishing.withdraw(disputed, "", None)
    for members in uploads:
        send(disputed, members)
    cancel(api, disputed)
    publishing.publish(disputed, None)
    shown = figures(api, disputed, "trust", "disputed_tasks", "mean_pass_rate", "stopped_tasks")
    assert shown == ("reproduced", 1, 0.05, 0)
    assert list(queue.disputed_entries()) == [disputed]


def test_the_same_solution_is_not_tested_again(disputed):
    send(disputed, {SOLUTION: FIRST})
    assert not jobs_of(disputed).active().exists()
    assert disputed.attempts.get().solution.read() == FIRST


def test_a_replay_vouches_only_for_its_own_trajectory(entry, api):
    send(entry, {TRAJECTORY: trajectory("ls")})
    finish_next(Replayed(Replay(ok=True), result(4), "ab/rebuilt"))
    assert figures(api, entry, "trust") == ("replayed",)
    send(entry, {TRAJECTORY: trajectory("pwd")})
    assert figures(api, entry, "trust", "disputed_tasks") == ("reproduced", 1)
    assert task_of(api, entry)["replay"] is None


def test_earlier_results_stay_listed_and_resending_is_counted(disputed, api, client):
    send(disputed, {SOLUTION: SECOND})
    finish_next(result(20))
    listed = [(found["score"]["passed"], found["current"]) for found in task_of(api, disputed)["results"]]
    assert listed == [(20, True), (4, False)]
    assert figures(api, disputed, "resolved", "resent_tasks") == (1, 1)
    disputed.set_visibility("published")
    assert "replaced its work on 1 task" in client.get(disputed.get_absolute_url()).text
    assert "4 of 20" in text_of(client.get(f"{disputed.get_absolute_url()}tasks/{ALPHA}/"))


def test_work_replaced_before_any_result_is_not_counted_as_resent(entry, api):
    send(entry, {SOLUTION: SECOND})
    assert figures(api, entry, "resent_tasks", "stopped_tasks") == (0, 0)


def test_a_result_is_never_changed(disputed):
    with pytest.raises(TypeError, match="never changed"):
        Result.objects.get().save()


def test_the_board_says_that_the_team_stopped_the_check_until_it_resumes(entry, api, client):
    assert cancel(api, entry) == 1
    entry.set_visibility("published")
    assert "check stopped" in client.get("/suites/small/").text
    api.post(f"/api/v1/entries/{entry.slug}/jobs/resume/")
    assert "check stopped" not in client.get("/suites/small/").text


def test_a_dead_pointer_in_place_of_a_waiting_solution_stops_its_check(entry, api):
    send(entry, {f"{SOLUTION}.url": "https://nowhere.invalid/x.tar.gz"} | claim(20))
    assert figures(api, entry, "trust", "stopped_tasks") == ("reported", 1)


def test_a_check_that_staff_cancel_is_not_held_against_the_team(entry, api, moderator):
    assert cancel(with_token(by=moderator), entry) == 1
    assert figures(api, entry, "stopped_tasks") == (0,)


@pytest.mark.parametrize("verdict", ["decline", "disqualify"])
def test_decisions_outlive_their_entry(entry, moderator, staff, settings, verdict):
    settings.CLEANROOM_REVIEW_ENTRIES = True
    publishing.publish(entry, None)
    about = entry if verdict == "decline" else entry.attempts.get()
    getattr(decisions, verdict)(about, "It holds the source.", moderator)
    publishing.withdraw(entry, "", None)
    submissions.delete_entry(entry)
    assert "It holds the source." in staff.get("/moderation/").text

    settings.CLEANROOM_REVIEW_ENTRIES = False
    other = make_team(owner=make_user())
    again = make_entry({ALPHA: 19}, team=other, public=False, members={SOLUTION: FIRST})
    unrelated = make_entry({ALPHA: 19}, team=other, public=False, members={SOLUTION: SECOND})
    assert "It holds the source." in staff.get(f"/moderation/entries/{again.slug}/").text
    assert "It holds the source." not in staff.get(f"/moderation/entries/{unrelated.slug}/").text
    assert (publishing.needs_review(again), publishing.needs_review(unrelated)) == (True, False)


def test_a_deleted_dispute_is_shown_beside_the_team_s_next_entry(disputed, team, staff):
    submissions.delete_entry(disputed)
    again = make_entry({ALPHA: 20}, team=team, public=False, members={SOLUTION: SECOND})
    assert "with 1 disputed task" in staff.get(f"/moderation/entries/{again.slug}/").text


@pytest.mark.parametrize(("verb", "name"), [("approve", "Big Lab"), ("decline", "Acme")])
def test_a_new_name_waits_for_review(entry, team, owner, moderator, staff, client, settings, verb, name):
    settings.CLEANROOM_REVIEW_ENTRIES = True
    publishing.publish(entry, None)
    decisions.approve(entry, "Fine.", moderator)
    signed_in(owner).post(f"/teams/{team.slug}/rename/", {"name": "Big Lab"})
    assert "Big Lab" not in client.get("/suites/small/").text
    assert "Big Lab" in staff.get("/moderation/").text

    address = f"/moderation/teams/{team.slug}/{verb}-name/"
    staff.post(address, {"name": "An earlier request"} | BECAUSE)
    assert figures(client, entry, "team") == ("Acme",)
    staff.post(address, {"name": "Big Lab"} | BECAUSE)
    team.refresh_from_db()
    assert (figures(client, entry, "team"), team.pending_name) == ((name,), "")


def test_cost_calls_and_findings_stay_with_the_work_that_was_replaced(entry, api, owner):
    send(entry, {TRAJECTORY: trajectory("git clone https://github.com/acme/alpha")})
    finish_next(Replayed(Replay(problem="It differs."), result(4, flags=[Flag("tampering", "It wrote.")])))
    assert task_of(api, entry)["result"]["cost_usd"] == 1.5
    send(entry, {SOLUTION: SECOND})

    task = task_of(api, entry)
    assert (task["result"]["cost_usd"], task["result"]["calls"]) == (None, None)
    old = task["earlier_work"][-1]
    assert (old["cost_usd"], old["calls"], old["disputed"]) == (1.5, 7, True)
    findings = api.get(f"/api/v1/entries/{entry.slug}/findings/").json()["results"]
    assert {(f["source"], f["state"], f["replaced"]) for f in findings} == {
        ("audit", "open", True),
        ("sandbox", "open", True),
    }
    page = signed_in(owner).get(entry.get_absolute_url()).text
    assert "work that the team has replaced" in words_in(page)
    assert "/trajectory/" not in page


def test_the_team_is_warned_of_a_removed_trajectory_until_it_sends_another(entry, api):
    def removed():
        [warnings] = figures(api, entry, "warnings")
        return [warning["file"] for warning in warnings if "was removed" in warning["cause"]]

    send(entry, {TRAJECTORY: trajectory("ls")})
    send(entry, {SOLUTION: SECOND})
    assert removed() == [TRAJECTORY]
    send(entry, {TRAJECTORY: trajectory("pwd")})
    assert removed() == []


def test_an_entry_that_reuses_an_id_has_none_of_the_deleted_one_s_jobs(entry, small_suite):
    pk = entry.pk
    submissions.delete_entry(entry)
    assert Job.objects.count() == 1
    assert not jobs_of(Entry.objects.create(pk=pk, slug="new", suite=small_suite)).exists()


@pytest.fixture
def new_catalogue(disputed, monkeypatch):
    """This host's copy of the suite has one more test than the site's."""
    copy = write_suite(suites_dir() / "small", tests=[*SMALL_TESTS, "b2/eval.tests.test_cli.test_new"])
    monkeypatch.setattr(setup, "installed_suites", lambda: [copy])


def test_other_commands_and_uploads_leave_the_catalogue_alone(disputed, new_catalogue, small_suite):
    call_command("retry_jobs")
    later = make_entry({ALPHA: 20}, suite=small_suite)
    assert {task.active_tests for task in small_suite.current_tasks()} == {20}
    assert standing_of(later).resolved == 1


def test_a_new_catalogue_is_logged_and_queues_the_reruns_that_it_needs(disputed, new_catalogue, api):
    for _ in range(2):
        call_command("prepare_site")
    history = json.dumps(api.get(f"/api/v1/entries/{disputed.slug}/history/").json())
    assert history.count("4 tasks with other tests.") == 1
    assert [(job.task, job.payload["fresh"]) for job in jobs_of(disputed).active()] == [(ALPHA, True)]


def test_a_dismissal_is_private_and_can_be_undone(entry, api, client, staff):
    entry.set_visibility("published")
    finding = flag(entry)
    staff.post(f"/moderation/findings/{finding.pk}/dismiss/", BECAUSE)
    for address in (entry.get_absolute_url(), f"/api/v1/entries/{entry.slug}/history/"):
        assert "source_lookup" not in client.get(address).text
        assert "source_lookup" in api.get(address).text
    assert not queue.open_findings().exists()
    staff.post(f"/moderation/findings/{finding.pk}/reopen/", BECAUSE)
    assert list(queue.open_findings()) == [finding]
    assert "source_lookup" not in client.get(entry.get_absolute_url()).text


def test_reinstating_a_task_reopens_its_findings(entry, moderator):
    finding = flag(entry)
    decisions.disqualify(finding.attempt, "It looks bad.", moderator)
    decisions.reinstate(finding.attempt, "I was hasty.", moderator)
    assert Finding.objects.get().state == "open"
    assert not Decision.objects.filter(holds=True).exists()


def test_a_hosted_run_whose_last_job_fails_is_mailed_as_rejected(
    small_suite, team, worker, mailoutbox, django_capture_on_commit_callbacks
):
    order = Order(KEY, 1.0, choices=Choices(model=MODEL), suite="small", tasks=[ALPHA])
    entry = start_run(team, order)
    with django_capture_on_commit_callbacks(execute=True):
        transitions.fail(transitions.claim("worker"), "The key has been erased.")
    entry.refresh_from_db()
    assert entry.state == "rejected"
    assert [mail.subject.endswith("was rejected") for mail in mailoutbox] == [True]
