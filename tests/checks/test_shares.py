"""A checked score depends on the solution alone, and pages, API and CSV say how far it was checked."""

import csv
import io
from dataclasses import replace
from datetime import timedelta

import pytest
from django.urls import reverse
from django.utils import timezone
from django.utils.html import strip_tags

from evaluation.jobs.calibrate_job import Measured
from evaluation.protocol.outcome import Flag
from leaderboard.boards.claims import reruns_of
from leaderboard.boards.leader import leader_of
from leaderboard.boards.standings import Board, Filters
from leaderboard.checks.calibration import queue_missing
from leaderboard.checks.models import Calibration
from leaderboard.entries.models import Finding, Suite
from tests.support.entries import ALPHA, SMALL_TESTS, make_entry
from tests.support.jobs import evaluation, finish_next, result, tiny_solution


def with_gaps(found, plain=2, left_out=1):
    """The first tests need the plain run, and the last cannot be checked."""
    records = found.report["test_results"]
    for record in records[:plain]:
        record["extra"]["layout"] = "plain"
    for record in records[len(records) - left_out :]:
        record["extra"]["checkable"] = False
    return found


def result_with_gaps(passed, at=None, **gaps):
    tested = result(passed)
    with_gaps(tested.evaluation, **gaps)
    reference = with_gaps(evaluation(20 - gaps.get("left_out", 1)), **gaps)
    return replace(tested, calibration=Measured([reference], None, at or timezone.now()))


def rerun_entry(claimed, found, model="M"):
    """A public entry on one task, with what the server found."""
    entry = make_entry(
        {ALPHA: claimed}, model=model, members={f"{ALPHA}/submission.tar.gz": tiny_solution(1)}
    )
    finish_next(found)
    return entry


def board(client, *fields):
    """The board's rows, which must be the same in the API and the CSV file."""
    lines = [
        [line[name] for name in fields]
        for line in client.get("/api/v1/suites/small/board/").json()["results"]
    ]
    in_csv = [[row[name] for name in fields] for row in rows(client, "board-csv", "small")]
    assert in_csv == [[str(value).lower() for value in line] for line in lines]
    return lines


def task_result(client, entry, *fields):
    cell = client.get(f"/api/v1/entries/{entry.slug}/tasks/{ALPHA}/").json()["result"]
    [row] = [row for row in rows(client, "entry-csv", entry.slug) if row["task"] == ALPHA]
    assert [row[name] for name in fields] == [str(cell[name]).lower() for name in fields]
    return [cell[name] for name in fields]


def text(client, name, *arguments):
    return " ".join(strip_tags(client.get(reverse(name, args=arguments)).text).split())


def rows(client, name, *arguments):
    content = client.get(reverse(name, args=arguments)).getvalue()
    return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"))))


def test_a_false_claim_on_a_test_that_cannot_be_checked_gains_nothing(client, small_suite):
    entries = [rerun_entry(claim, result_with_gaps(19, plain=0), f"Claims {claim}") for claim in (19, 20)]
    shown = board(
        client, "rank", "resolved", "trust", "disputed_tasks", "resolved_by_claim", "left_out_tests"
    )
    assert shown == [[1, 1, "reproduced", 0, 0, 1]] * 2
    for entry in entries:
        assert task_result(client, entry, "passed", "total", "passed_by_claim", "left_out") == [19, 19, 0, 1]
        assert "The score leaves out 1 test" in text(client, "entry", entry.slug)
        assert "19 of 19 tests, with 1 left out" in text(client, "attempt", entry.slug, ALPHA)


def test_a_pass_on_a_test_that_the_reference_fails_is_shown_as_left_out(client, small_suite):
    entry = rerun_entry(20, result_with_gaps(20))
    tests = {row["test"]: row for row in rows(client, "entry-tests-csv", entry.slug)}
    assert [tests[name]["basis"] for name in SMALL_TESTS] == ["unguarded"] * 2 + ["checked"] * 17 + [
        "uncheckable"
    ]
    assert (tests[SMALL_TESTS[-1]]["passed"], tests[SMALL_TESTS[-1]]["server_passed"]) == ("", "true")
    listed = client.get(f"/api/v1/entries/{entry.slug}/tasks/{ALPHA}/tests/").json()["results"]
    assert [test["test"] for test in listed if test["passed"] is None] == SMALL_TESTS[-1:]
    assert text(client, "attempt", entry.slug, ALPHA).count("left out: the original") == 1
    page = text(client, "task", "small", ALPHA)
    groups = ("17Tests that run in a separate container", "2Tests that work only in", "1 Left out")
    assert all(group in page for group in groups)


def test_a_forger_earns_nothing_from_tests_that_the_reference_never_passes(client, small_suite):
    forged = result_with_gaps(0, plain=0, left_out=5)
    for record in forged.evaluation.report["test_results"][15:]:
        record["status"], record["extra"]["layout"] = "passed", "plain"
    entry = rerun_entry(20, forged)
    assert task_result(client, entry, "passed", "total", "passed_unguarded", "left_out") == [0, 15, 0, 5]
    assert board(client, "mean_pass_rate", "disputed_tasks") == [[0.0, 1]]


@pytest.mark.parametrize("plain", [20, 1])
def test_a_result_that_leans_on_plain_tests_earns_neither_the_label_nor_the_lead(client, small_suite, plain):
    leaning = rerun_entry(20, result_with_gaps(20, plain=plain, left_out=0), "Leaning")
    rerun_entry(5, result(5), "Guarded")
    assert board(client, "trust", "vouched") == [["reported", False], ["reproduced", True]]
    assert task_result(client, leaning, "trust", "passed_unguarded", "passed_by_claim") == [
        "reported",
        plain,
        0,
    ]
    assert leader_of(Board(Suite.objects.get(slug="small"), Filters())).line.model == "Guarded"
    assert "the solutions could have faked part of it" in text(client, "entry", leaning.slug)

    leaning.origin = "registry"
    leaning.save()
    leaning.touch()
    assert board(client, "vouched") == [[True], [True]]
    for route in ("lead", "systems/lead"):
        assert client.get(f"/api/v1/suites/small/{route}/").json()["leader"]["model"] == "Guarded"
    assert "or if they could have faked part of the score" in text(client, "board", "small")


def test_a_forger_that_a_control_caught_scores_0_with_a_finding(client, small_suite):
    caught = result(0, flags=[Flag("forged_results", "A program that does nothing passed.")])
    entry = rerun_entry(20, replace(caught, evaluation=with_gaps(caught.evaluation, plain=20, left_out=0)))
    assert board(client, "resolved", "mean_pass_rate", "disputed_tasks") == [[0, 0.0, 1]]
    assert list(Finding.objects.filter(attempt__entry=entry).values_list("rule", flat=True)) == [
        "forged_results"
    ]


def test_one_honest_difference_under_the_guard_costs_one_test_and_no_dispute(client, small_suite):
    entry = rerun_entry(20, result_with_gaps(19, plain=10, left_out=0))
    assert task_result(client, entry, "passed", "passed_checked", "passed_unguarded") == [19, 9, 10]
    assert board(client, "disputed_tasks") == [[0]]
    assert "would be 11.2% instead of 23.8%" in text(client, "entry", entry.slug)


def test_a_calibration_that_comes_with_a_result_replaces_only_an_earlier_one(small_suite):
    rerun_entry(20, result_with_gaps(19))
    first = Calibration.objects.get()
    assert (first.groups, first.floor) == ((17, 2, 1), None)
    for hours, replaced in ((-1, False), (1, True)):
        make_entry({ALPHA: 20}, members={f"{ALPHA}/submission.tar.gz": tiny_solution(hours)})
        finish_next(result_with_gaps(19, timezone.now() + timedelta(hours=hours)))
        assert (Calibration.objects.get().measured_at > first.measured_at) == replaced
    assert ALPHA in [job.task for job in queue_missing(small_suite)]


def test_the_gap_to_the_claim_is_taken_on_the_tests_that_are_scored(small_suite):
    entry = make_entry({ALPHA: 19}, members={f"{ALPHA}/submission.tar.gz": tiny_solution(1)})
    finish_next(result_with_gaps(18))
    [rerun] = reruns_of(entry, small_suite.current_tasks())
    assert (rerun.claimed.passed, rerun.claimed.total, rerun.server.passed) == (19, 19, 18)
    assert (rerun.gap, rerun.disputed) == (pytest.approx(-1 / 19), True)


def test_a_dispute_shows_the_rates_that_it_compared(client, small_suite):
    entry = rerun_entry(19, result_with_gaps(18, plain=0))
    assert "Compared on the 19 tests that are not left out" in text(client, "entry", entry.slug)
    page = text(client, "attempt", entry.slug, ALPHA)
    assert "Claimed by the team100.0% 19 of the same 19 tests 95.0% on all 20" in page
    assert "Found by the server94.7%" in page and "more than 5 percentage points from" in page


def test_a_filter_lowers_the_level_where_its_tasks_lean_on_plain_tests(client, small_suite, team):
    tasks = [task.slug for task in small_suite.current_tasks()]
    solutions = {f"{task}/submission.tar.gz": tiny_solution(n) for n, task in enumerate(tasks)}
    make_entry(dict.fromkeys(tasks, 19), team=team, members=solutions)
    leaning = finish_next(result_with_gaps(19, plain=1, left_out=0)).task
    for _ in tasks[1:]:
        finish_next(result(19))

    def shown(**query):
        [line] = client.get("/api/v1/suites/small/board/", query).json()["results"]
        return line["trust"], line["vouched"]

    assert (shown(), shown(task=leaning)) == (("reproduced", True), ("reported", False))
