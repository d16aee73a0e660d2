"""Every way in which a run ends. `test_end_to_end` has real agents reach these outcomes."""

import csv
import json
from dataclasses import replace
from importlib import import_module

import pytest
from django.apps import apps
from django.core.management import call_command
from django.db import connection
from django.urls import reverse

from evaluation.agents.config import Choices
from evaluation.agents.interface import Stop, Usage
from evaluation.jobs import transitions
from evaluation.jobs.context import JobContext
from evaluation.jobs.kinds import Done, JobFailed
from leaderboard.background.models import Mail
from leaderboard.boards.standings import standing_of
from leaderboard.boards.trajectories.stored import live_trajectory
from leaderboard.catalogue.suites import apply_scoring_settings
from leaderboard.checks.hosted.agent_job import (
    AgentOutcome,
    LiveTask,
    SpendTracker,
    Work,
    work_on_task,
)
from leaderboard.checks.hosted.models import ModelKey, OpenTask
from leaderboard.checks.hosted.start import Order, start_run
from leaderboard.checks.jobs import cancel_jobs, jobs_of, resume
from leaderboard.entries.models import Entry
from leaderboard.moderation.publishing import publish
from tests.support.entries import ALPHA, BETA
from tests.support.jobs import finish_next, result
from tests.support.model_api import KEY, MODEL
from tests.support.teams import signed_in

WORK = Work("solution.tar.gz", "0" * 64, "trajectory.json", calls=3, cost_usd=0.25, tokens=900)


@pytest.fixture
def entry(team, small_suite):
    choices = Choices(model=MODEL, cost_usd=1.0)
    return start_run(team, Order(KEY, 1.5, choices=choices, suite="small", tasks=[ALPHA, BETA]))


def finish(job, stop, work=None):
    assert transitions.finish(job, Done(AgentOutcome(stop, stop.sentence, work), stop.sentence, stop), 1)


def test_the_key_is_erased_with_the_last_agent_and_before_the_tests_run(entry):
    first, second = transitions.claim("worker"), transitions.claim("worker")
    finish(first, Stop.STEP_LIMIT, WORK)
    assert ModelKey.objects.exists()
    finish(second, Stop.SUBMITTED, WORK)
    assert not ModelKey.objects.exists()
    assert jobs_of(entry).queued().count() == 2
    attempt = entry.attempts.get(task__slug=first.task)
    assert (attempt.cost_usd, attempt.calls, attempt.tokens) == (0.25, 3, 900)
    assert attempt.note == Stop.STEP_LIMIT.sentence


def test_cancelling_erases_the_key_and_leaves_nothing_to_resume(entry):
    transitions.claim("worker")
    cancel_jobs(entry)
    entry.refresh_from_db()
    assert not ModelKey.objects.exists()
    assert (entry.state, entry.problems[0]["cause"], resume(entry)) == ("rejected", "It was cancelled.", [])


def test_a_job_that_is_given_up_erases_the_key_and_is_not_scored(entry):
    first, second = transitions.claim("worker"), transitions.claim("worker")
    finish(first, Stop.SUBMITTED, WORK)
    transitions.fail(second, "The engine is gone.")
    assert not ModelKey.objects.exists()
    assert entry.attempts.get().task.slug == first.task


def test_a_retry_keeps_the_key(entry):
    transitions.retry(transitions.claim("worker"), "The engine is gone.")
    assert ModelKey.objects.exists() and entry.attempts.count() == 2


def test_deleting_the_entry_erases_the_key(entry):
    entry.delete()
    assert not ModelKey.objects.exists()


def test_a_run_that_has_lost_its_key_fails_at_once(entry):
    ModelKey.objects.all().delete()
    with pytest.raises(JobFailed, match="erased"):
        work_on_task(JobContext(transitions.claim("worker"), lambda: False))


@pytest.mark.parametrize(
    "stop", [Stop.KEY_REJECTED, Stop.SPENDING_CAP, Stop.CALL_REFUSED, Stop.EFFORT_UNSUPPORTED]
)
def test_a_first_call_that_can_never_work_ends_the_whole_run(entry, stop):
    finish(transitions.claim("worker"), stop)
    entry.refresh_from_db()
    assert (entry.state, entry.problems[0]["cause"]) == ("rejected", stop.sentence)
    assert not jobs_of(entry).active().exists() and not ModelKey.objects.exists()


def test_an_outage_ends_only_its_own_task(entry):
    finish(transitions.claim("worker"), Stop.PROVIDER_DOWN)
    assert jobs_of(entry).queued().count() == entry.attempts.count() == 1


def test_the_budget_is_shared_by_tasks(entry):
    one, other = OpenTask.objects.all()
    SpendTracker(one).record(Usage(0.75), 0)
    assert not SpendTracker(other).is_spent()
    SpendTracker(other).record(Usage(1.0), 0)
    assert SpendTracker(one).is_spent()


def test_an_estimate_stops_no_other_agent_until_its_reply_can_no_longer_come(entry):
    one, other = OpenTask.objects.all()
    SpendTracker(one).record(Usage(2.0), 1.0)
    assert (entry.hosted_run.spent_usd, SpendTracker(other).is_spent()) == (2, False)
    cancel_jobs(entry, [one.attempt.task.slug])
    assert SpendTracker(other).is_spent()


def test_steps_are_live_until_the_agent_ends(entry):
    job = transitions.claim("worker")
    task = OpenTask.objects.get(pk=job.entry_job.attempt_id)
    assert live_trajectory(task.attempt) == b""
    task.publish(b"[1]")
    assert (live_trajectory(task.attempt), entry.hosted_run.tasks_at_work()) == (b"[1]", [job.task])
    finish(job, Stop.SUBMITTED, WORK)
    assert live_trajectory(task.attempt) is None


STEPS = json.dumps(
    {
        "schema_version": "ATIF-v1.7",
        "steps": [{"source": "agent", "message": "A paid step.", "metrics": {"cost_usd": 0.39}}],
    }
).encode()


@pytest.fixture
def at_work(entry):
    """The job of the run's first task, whose agent has made a step."""
    job = transitions.claim("worker")
    task = OpenTask.objects.get(pk=job.entry_job.attempt_id)
    task.publish(STEPS)
    SpendTracker(task).record(Usage(0.39, 1), 0)
    return job


def checks(entry):
    return list(jobs_of(entry).filter(kind="evaluate").order_by("pk").values_list("state", flat=True))


def test_cancelling_asks_first(entry, at_work, owner):
    page = signed_in(owner).post(reverse("entry-jobs-cancel", args=[entry.slug])).text
    assert "spent $0.39" in page and "1 agent is at work" in page and "1 task has not begun" in page
    assert jobs_of(entry).active().count() == 2 and not OpenTask.objects.exclude(cancelled_by="")


@pytest.mark.parametrize(("work", "states"), [("test", ["queued"]), ("keep", [])])
def test_a_cancelled_agent_keeps_its_work_which_is_tested_now_or_later(entry, at_work, owner, work, states):
    client = signed_in(owner)
    for _ in range(2):
        client.post(reverse("entry-jobs-cancel", args=[entry.slug]), {"work": work})
    assert (
        list(jobs_of(entry).active()) == [at_work]
        and LiveTask(OpenTask.objects.get(), at_work, lambda: False).interruption()
    )
    finish(at_work, Stop.CANCELLED, WORK)
    assert checks(entry) == states and not ModelKey.objects.exists()
    assert entry.attempts.get().trajectory == WORK.trajectory
    offered = "Test the work so far" in client.get(reverse("entry-jobs", args=[entry.slug])).text
    assert offered == bool(resume(entry)) == (work == "keep")
    assert checks(entry)[-1] == "queued"


def test_stopping_to_test_spares_the_tests_of_agents_that_have_ended(entry, at_work, owner):
    finish(transitions.claim("worker"), Stop.SUBMITTED, WORK)
    answer = signed_in(owner).post(reverse("api-entry-jobs-cancel", args=[entry.slug]), {"test": True})
    assert (answer.json(), checks(entry)) == ({"jobs": 1}, ["queued"])


def test_steps_outlive_a_lost_workspace_and_can_be_replayed(entry, at_work):
    cancel_jobs(entry)
    entry.refresh_from_db()
    attempt = entry.attempts.get()
    assert (entry.state, attempt.trajectory.read(), attempt.cost_usd) == ("ready", STEPS, 0.39)
    assert [job.kind for job in resume(entry)] == ["replay"]


def test_a_content_filter_ends_only_its_own_task(entry):
    finish(transitions.claim("worker"), Stop.CONTENT_FLAGGED)
    assert jobs_of(entry).queued().count() == 1


def test_the_entry_shows_the_agents_version_and_the_model_that_answered(entry, owner):
    finish(transitions.claim("worker"), Stop.SUBMITTED, replace(WORK, agent_version="2.4", models=("m-07",)))
    page = signed_in(owner).get(entry.get_absolute_url()).text
    assert "mini-swe-agent 2.4" in page and "<dd>m-07</dd>" in page


def manage_page(entry, owner):
    return signed_in(owner).get(reverse("entry-manage", args=[entry.slug])).text


def run_again(entry, owner, **fields):
    return signed_in(owner).post(
        reverse("api-hosted-run-again", args=[entry.slug]), {"api_key": KEY} | fields
    )


def test_a_killed_workers_task_is_not_paid_for_again_and_the_entry_says_what_was_spent(entry, at_work, owner):
    entry.hosted_run.spends.update(cost_usd=0.5, in_flight_usd=0.11)
    transitions.hand_back(at_work)
    job = transitions.claim("next worker")
    assert transitions.finish(job, work_on_task(JobContext(job, lambda: False)), 1)
    attempt = entry.attempts.get(task__slug=job.task)
    assert (attempt.trajectory.read(), attempt.cost_usd) == (STEPS, 0.5)
    assert jobs_of(entry).queued().filter(task=job.task).get().kind == "replay"
    page = manage_page(entry, owner)
    assert "The server failed while" in page and "$0.50" in page and "Run it again" in page


def test_the_spending_cap_ends_the_run_with_its_reason(entry, owner):
    finish(transitions.claim("worker"), Stop.SPENDING_CAP, WORK)
    answer = signed_in(owner).get(reverse("api-hosted-run", args=[entry.slug])).json()
    assert answer["cut_short"] == [
        {"task": task, "reason": Stop.SPENDING_CAP.sentence} for task in (ALPHA, BETA)
    ]
    assert (answer["holds_key"], checks(entry)) == (False, ["queued"])


def test_waiting_for_the_provider_is_shown_while_it_lasts(entry, at_work, owner):
    live = LiveTask(OpenTask.objects.first(), at_work, lambda: False)
    for is_waiting in (True, False):
        live.show_waiting(is_waiting)
        assert ("Waiting for the model provider" in manage_page(entry, owner)) == is_waiting
        assert (
            "waits to try again" in signed_in(owner).get(reverse("entry-jobs", args=[entry.slug])).text
        ) == is_waiting


@pytest.fixture
def after_outage(entry):
    """An outage has cut the first task short, and the agent has finished the second."""
    finish(transitions.claim("worker"), Stop.PROVIDER_DOWN, WORK)
    finish(transitions.claim("worker"), Stop.SUBMITTED, replace(WORK, solution_sha256="1" * 64))
    finish_next(result(0))
    finish_next(result(10))
    return entry


def test_the_pages_and_the_mail_tell_of_an_outage_and_offer_to_run_again(after_outage, owner, client):
    entry, again = after_outage, reverse("entry-run-again", args=[after_outage.slug])
    mail = Mail.objects.latest("pk")
    assert "cut short" in mail.subject and "finished" not in mail.subject + mail.body
    for text in (mail.body, manage_page(entry, owner)):
        assert "1 task was cut short" in text and Stop.PROVIDER_DOWN.sentence in text and again in text
    publish(entry, owner)
    public = client.get(entry.get_absolute_url()).text
    assert "1 task was cut short" in public and again not in public
    assert "Withdraw the entry" in run_again(entry, owner).text and not ModelKey.objects.exists()


def test_a_task_that_is_run_again_gets_new_work_and_keeps_its_history(after_outage, owner):
    entry, form = after_outage, {"api_key": KEY, "budget_usd": 9, "tasks": [ALPHA]}
    for _ in range(2):
        signed_in(owner).post(reverse("entry-run-again", args=[entry.slug]), form)
    job = jobs_of(entry).active().get()
    assert (job.task, job.long, Entry.objects.get().hosted_run.budget_usd) == (ALPHA, True, 9)
    finish(transitions.claim("worker"), Stop.SUBMITTED, replace(WORK, solution_sha256="2" * 64, calls=2))
    finish_next(result(20))
    attempt = entry.attempts.get(task__slug=ALPHA)
    assert (attempt.calls, attempt.server_score.passed, attempt.earlier_work.get().result_seen) == (
        5,
        20,
        True,
    )
    assert "cut short</b>" not in manage_page(entry, owner) and not ModelKey.objects.exists()


def test_only_a_task_that_was_cut_short_can_be_run_again_and_only_within_a_budget(after_outage, owner):
    assert run_again(after_outage, owner, tasks=[BETA]).json() == {"jobs": 0}
    after_outage.hosted_run.spends.update(cost_usd=1)
    assert list(run_again(after_outage, owner).json()["fields"]) == ["budget_usd"]
    assert not ModelKey.objects.exists()


@pytest.mark.parametrize("work", [None, replace(WORK, calls=1)])
def test_a_second_outage_does_not_replace_longer_work(after_outage, owner, work):
    assert run_again(after_outage, owner).json() == {"jobs": 1}
    finish(transitions.claim("worker"), Stop.PROVIDER_DOWN, work)
    assert not after_outage.attempts.get(task__slug=ALPHA).earlier_work.exists()
    assert "Run it again" in manage_page(after_outage, owner)


def test_a_task_shows_what_every_try_cost_whether_or_not_its_work_was_kept(entry, owner):
    cancel_jobs(entry, [BETA])
    # No work, work, shorter work that is dropped, and work that is longer than any one try's.
    for number, calls in enumerate((0, 3, 2, 4)):
        job = transitions.claim("worker")
        SpendTracker(OpenTask.objects.get()).record(Usage(0.25, calls, 110, 100, 10), 0)
        work = replace(WORK, calls=calls, solution_sha256=str(number) * 64)
        finish(job, Stop.PROVIDER_DOWN, work if calls else None)
        if number in (1, 3):
            finish_next(result(10))
        if number < 3:
            assert run_again(entry, owner).json() == {"jobs": 1}
    attempt = entry.attempts.get()
    assert (attempt.solution_sha256, attempt.earlier_work.get().solution_sha256) == ("3" * 64, "1" * 64)
    assert (entry.hosted_run.spent_usd, attempt.tokens, attempt.input_tokens) == (1, 440, 400)
    table = signed_in(owner).get(f"/entries/{entry.slug}/results.csv").getvalue().decode("utf-8-sig")
    [row] = [row for row in csv.DictReader(table.splitlines()) if row["task"] == ALPHA]
    assert (float(row["cost_usd"]), row["calls"]) == (1, "9")
    assert standing_of(Entry.objects.get()).mean_cost_usd == 1


def test_a_published_run_that_ends_with_no_work_has_no_score_and_can_be_deleted(entry, owner):
    publish(entry, owner)
    finish(transitions.claim("worker"), Stop.KEY_REJECTED)
    client = signed_in(owner)
    answer = client.get(reverse("api-entry", args=[entry.slug])).json()
    assert (answer["state"], answer["visibility"], answer["mean_pass_rate"]) == (
        "rejected",
        "withdrawn",
        None,
    )
    assert "0.0%" not in manage_page(entry, owner) + client.get(entry.get_absolute_url()).text
    for action in ("entry-withdraw", "entry-delete"):
        client.post(reverse(action, args=[entry.slug]))
    assert not Entry.objects.exists()


def test_after_a_rejected_key_no_page_is_left_waiting_or_links_to_nothing(entry, owner):
    finish(transitions.claim("worker"), Stop.KEY_REJECTED)
    client = signed_in(owner)
    for name in ("trajectory", "attempt"):
        shown = client.get(reverse(name, args=[entry.slug, ALPHA]), follow=True)
        assert "rejected the API key" in shown.text and "data-live" not in shown.text
    jobs = client.get(reverse("entry-jobs", args=[entry.slug])).text
    assert ALPHA in jobs and reverse("attempt", args=[entry.slug, ALPHA]) not in jobs
    assert run_again(entry, owner).json() == {"jobs": 2} and Entry.objects.get().state == "ready"


def test_an_upgrade_frees_a_rejected_run_that_was_left_published(entry):
    Entry.objects.update(state="rejected", visibility="published")
    import_module("leaderboard.checks.hosted.migrations.0005_end_rejected_runs").end_rejected_runs(apps, None)
    entry.refresh_from_db()
    assert entry.is_editable and standing_of(entry) is None


@pytest.mark.slow
@pytest.mark.django_db(transaction=True)
def test_an_upgrade_keeps_a_runs_spend_and_adds_up_a_tasks_tries(after_outage):
    attempt = after_outage.attempts.get(task__slug=ALPHA)
    attempt.earlier_work.create(cost_usd=0.5, calls=1, tokens=100, result_seen=True, disputed=False)
    task = OpenTask.objects.create(attempt=attempt, run=after_outage.hosted_run)
    call_command("migrate", "hosted", "0005", verbosity=0)
    with connection.cursor() as cursor:
        cursor.execute("UPDATE hosted_hostedrun SET spent_usd = 1.25")
        cursor.execute("UPDATE hosted_opentask SET spent_usd = 0.125")
    call_command("migrate", "hosted", verbosity=0)
    apply_scoring_settings()
    attempt.refresh_from_db()
    assert (attempt.cost_usd, attempt.calls, attempt.tokens) == (0.75, 4, 1000)
    assert (after_outage.hosted_run.spent_usd, task.spends.get().cost_usd) == (1.25, 0.125)
    assert standing_of(Entry.objects.get()).mean_cost_usd == 0.5
