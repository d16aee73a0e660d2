from dataclasses import replace
from importlib import import_module

from django.apps import apps
from django.core.management import call_command

from evaluation.jobs.models import Job
from evaluation.jobs.queue import cancel
from evaluation.protocol.outcome import Provenance
from evaluation.suites.installed import suites_dir
from leaderboard.catalogue.suites import apply_scoring_settings, load_suite, upgrade_suites
from leaderboard.entries.models import Result, Scorecard
from leaderboard.submitting import intake
from tests.support.entries import (
    ALPHA,
    BETA,
    SMALL_TESTS,
    outcomes,
    read_uploads,
    upload,
    write_suite,
    zipped,
)
from tests.support.jobs import finish_next, result, tiny_solution
from tests.support.uploads import harbor_trial


def test_a_job_knows_how_many_passes_are_claimed_in_each_branch(entry):
    claims = {job.task: job.payload["claimed_passes"] for job in Job.objects.all()}
    assert claims == {ALPHA: {"b1": 10, "b2": 10}, BETA: {"b1": 10}}


def test_one_command_queues_again_what_an_earlier_protocol_tested(entry, monkeypatch):
    monkeypatch.setattr("leaderboard.operations.setup.prepare_site", lambda: None)
    old = result(18)
    finish_next(replace(old, evaluation=replace(old.evaluation, provenance=Provenance("", "", {}, 1))))
    finish_next(result(10))
    for _ in range(2):
        call_command("rerun_outdated")
    assert list(Job.objects.active().values_list("task", "owner")) == [(ALPHA, "staff")]
    assert (Job.objects.count(), entry.attempts.get(task__slug=ALPHA).server_score.passed) == (3, 18)


def test_an_upgrade_reruns_an_outdated_result_once_and_lists_it_without_ranking_it(client, entry):
    finish_next(result(5))
    finish_next(result(10))
    entry.set_visibility("published")
    Result.objects.filter(attempt__task__slug=ALPHA).update(details={"provenance": {"protocol_version": 1}})
    import_module("leaderboard.entries.migrations.0013_outdated_results").mark_outdated(apps, None)

    upgrade_suites()
    assert list(Job.objects.active().values_list("task", "owner")) == [(ALPHA, "staff")]
    shown = client.get(f"/api/v1/entries/{entry.slug}/tasks/{ALPHA}/").json()
    assert (shown["result"]["trust"], shown["result"]["passed"], shown["server"]) == ("reported", 20, None)
    assert [(found["score"]["passed"], found["outdated"]) for found in shown["results"]] == [(5, True)]
    assert "it does not count" in client.get(f"/entries/{entry.slug}/tasks/{ALPHA}/").text

    cancel(Job.objects.all(), "Later.")
    upgrade_suites()
    assert not Job.objects.active().exists()


def test_a_result_that_lacks_a_new_test_is_not_ranked_as_checked(client, entry):
    finish_next(result(20))
    finish_next(result(10))
    entry.set_visibility("published")

    def after_loading(tests):
        load_suite(write_suite(suites_dir() / "small", tests=tests))
        shown = client.get(f"/api/v1/entries/{entry.slug}/tasks/{ALPHA}/").json()
        return shown["result"]["trust"], shown["results"][0]["outdated"], Job.objects.active().count()

    assert after_loading(SMALL_TESTS[:-1]) == ("reproduced", False, 0)
    assert after_loading([*SMALL_TESTS, "b1/eval.tests.test_cli.test_new"]) == ("reported", True, 2)


def test_a_new_dispute_tolerance_rescores_at_the_next_start(client, entry, monkeypatch):
    finish_next(result(17))
    entry.set_visibility("published")
    for tolerance, disputed in (("0.05", 1), ("0.2", 0), ("0.1", 1)):
        monkeypatch.setenv("CLEANROOM_DISPUTE_TOLERANCE", tolerance)
        apply_scoring_settings()
        [line] = client.get("/api/v1/suites/small/board/").json()["results"]
        page = client.get(f"/entries/{entry.slug}/tasks/{ALPHA}/").text
        assert (line["disputed_tasks"], page.count("<b>Disputed.</b>")) == (disputed, disputed)


def test_a_harbor_claim_names_its_graders_variables_and_what_they_change_is_not_disputed(small_suite):
    entry = upload(zipped(harbor_trial(ALPHA, outcomes(20))), suite=small_suite, model="M")
    intake.add_upload(entry, zipped({f"{ALPHA}/submission.tar.gz": tiny_solution(1)}))
    read_uploads(entry)
    assert Job.objects.get().payload["claim_variables"]["TERM"] == "dumb"
    found = result(15)
    for record in found.evaluation.report["test_results"][15:]:
        record["extra"]["depends_on_variables"] = True
    finish_next(found)
    assert (entry.attempts.get().server_score.passed, Scorecard.objects.get().disputed_tasks) == (15, 0)
