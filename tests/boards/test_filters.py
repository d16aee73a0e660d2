"""Leaving out tasks and tests gives the same figure in every view."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from leaderboard.boards.filters import named, short_names
from leaderboard.catalogue.strikes import strike_tests
from leaderboard.checks.models import Calibration
from leaderboard.entries.models import Task
from tests.support.entries import ALPHA, BETA, DELTA, GAMMA, SMALL_TESTS, make_entry
from tests.support.pages import board_of, rerun, rows_of, text_of, three_entries

BOARD, API = "/suites/small/", "/api/v1/suites/small/"
REFERENCE = {"passed_by_reference": "true"}


@pytest.fixture
def entries(small_suite):
    return three_entries()


def means(client, query):
    return {
        row["model"]: row["mean_pass_rate"] for row in client.get(f"{API}board/", query).json()["results"]
    }


@pytest.mark.parametrize(
    "query",
    [
        {"exclude_task": [ALPHA, BETA]},
        {"exclude_task": f"{ALPHA},{BETA}"},
        {"exclude_task": "\ufeffAlpha\r\nacme/beta\r\n"},
        {"exclude_task": '["acme__alpha", "beta"]'},
        {"exclude_task": "alpha;\tbeta"},
        {"exclude_task": "alpha", "task": "alpha gamma delta"},
    ],
)
def test_every_view_leaves_out_the_same_tasks(client, entries, query):
    ada, bo, _ = entries
    assert means(client, query) == {"Cy": 0.485, "Ada": 0.3, "Bo": 0.25}
    assert board_of(client.get(BOARD, query)) == [(1, "Cy"), (2, "Ada"), (3, "Bo")]
    assert {row["task"] for row in rows_of(client.get(f"{BOARD}results.csv", query))} == {GAMMA, DELTA}
    assert [task["task"] for task in client.get(f"{API}tasks/", query).json()["results"]] == [DELTA, GAMMA]

    entry = client.get(f"/api/v1/entries/{ada.slug}/", query).json()
    assert (entry["rank"], entry["tasks"], entry["resolved"], entry["mean_pass_rate"]) == (2, 2, 0, 0.3)
    groups = client.get(f"/api/v1/entries/{ada.slug}/breakdowns/", query).json()
    assert [(g["group"], g["mean_pass_rate"]) for g in groups["difficulty"]] == [
        ("easy", 0.1),
        ("unknown", 0.5),
    ]
    assert len(rows_of(client.get(f"/entries/{ada.slug}/charts/language.csv", query))) == 2
    page = text_of(client.get(ada.get_absolute_url(), query))
    assert "for 2 of the 4 tasks (without alpha, beta)" in page and "Mean pass rate 30.0%" in page
    assert "2 of 4 tasks resolved; trust level" in page  # the citation is of the official figure

    pair = query | {"a": ada.slug, "b": bo.slug}
    overall = client.get(f"{API}compare/", pair).json()["overall"]
    assert (overall["tasks"], overall["first_mean"], overall["second_mean"]) == (2, 0.3, 0.25)
    assert "Ada is 5.0 points ahead of Bo" in text_of(client.get(f"{BOARD}compare/", pair))


@pytest.mark.parametrize("name", ["task", "tasks"])
def test_compare_on_one_task_gives_no_p_value(client, entries, name):
    pair = {"a": entries[0].slug, "b": entries[1].slug, name: BETA}
    overall = client.get(f"{API}compare/", pair).json()["overall"]
    assert (overall["tasks"], overall["p_value"]) == (1, None)
    assert "Compared on 1 of the 4 tasks: only beta" in text_of(client.get(f"{BOARD}compare/", pair))


@pytest.mark.parametrize(
    ("query", "word"),
    [
        ("exclude=alpha", "exclude_task"),
        ("exclude_task=alpha,alhpa", "alhpa"),
        ("task=nothing", "nothing"),
        ("language=rs,og", "og"),
        ("difficulty=hardd", "hardd"),
        ("passed_by_reference=on", "true or false"),
    ],
)
def test_a_filter_that_means_nothing_is_refused_and_a_page_warns_of_it(client, entries, query, word):
    slug, pair = entries[0].slug, f"a={entries[0].slug}&b={entries[1].slug}&"
    api = [f"{API}{end}/?" for end in ("board", "systems", "lead", "systems/lead", "tasks")]
    api += [f"/api/v1/entries/{slug}/{end}?" for end in ("", "tasks/", "breakdowns/", "analysis/failures/")]
    for address in (*api, f"{API}compare/?{pair}", f"{API}compare/tests/?{pair}"):
        answer = client.get(address + query)
        assert answer.status_code == 400 and ("reference" in query or word in answer.json()["detail"]), (
            address
        )
    files = [f"{BOARD}{name}?" for name in ("board.csv", "board.tex", "tasks.csv", "charts/cost.csv")]
    for address in (*files, f"/entries/{slug}/results.csv?", f"/entries/{slug}/every-eval-ever.json?"):
        assert [client.get(address + end).status_code for end in ("", query)] == [200, 400], address
    for address in (f"{BOARD}?", f"{BOARD}tasks/?", f"/entries/{slug}/?", f"{BOARD}compare/?{pair}"):
        assert "Check the filters" not in text_of(client.get(address))
        assert word in text_of(client.get(address + query)).partition("Check the filters")[2][:120], address


def test_a_name_that_two_tasks_share_means_neither():
    tasks = [Task(slug="one__cat.1111111"), Task(slug="two__cat.2222222"), Task(slug="two__dog.3333333")]
    assert named(tasks, ["cat", "DOG", "one__cat"]) == {"one__cat.1111111", "two__dog.3333333"}
    assert list(short_names(tasks).values()) == ["one__cat.1111111", "two__cat.2222222", "dog"]


def test_a_run_that_is_still_arriving_is_compared_on_the_tasks_that_both_have_finished(client, entries):
    arriving = make_entry({BETA: 10, DELTA: 20}, model="Arriving")
    pair = {"a": arriving.slug, "b": entries[0].slug}
    assert "a result on only 2 of these 4 tasks" in text_of(client.get(f"{BOARD}compare/", pair))
    pair |= {"finished": "true"}
    overall = client.get(f"{API}compare/", pair).json()["overall"]
    assert (overall["tasks"], overall["first_mean"], overall["second_mean"]) == (2, 0.75, 0.75)
    assert "Compared on 2 of the 4 tasks" in text_of(client.get(f"{BOARD}compare/", pair))
    assert [row["task"] for row in rows_of(client.get(f"{BOARD}compare/tasks.csv", pair))] == [BETA, DELTA]
    assert client.get(f"{API}compare/", pair | {"b": entries[2].slug}).status_code == 404
    assert "No task matches" in text_of(client.get(f"{BOARD}compare/", pair | {"b": entries[2].slug}))


def calibrate(suite, slug, passed):
    task = suite.tasks.get(slug=slug)
    bits = task.test_index().bits_from_names(SMALL_TESTS[:passed])
    measured = {"always_passed": bits, "ever_passed": task.counted.bits, "unguarded": b"", "provenance": {}}
    Calibration(task=task, index_id=task.index_id, repeats=2, verdict="tested", **measured).save()
    suite.touch()


def test_only_the_tests_that_the_reference_passes(client, small_suite, entries):
    official, bo = means(client, {}), entries[1]
    assert "has not yet tested the original program" in text_of(client.get(BOARD, REFERENCE))
    calibrate(small_suite, BETA, 19)
    calibrate(small_suite, GAMMA, 16)

    # Cy has a bare rate on gamma, and so is covered only without it.
    assert means(client, REFERENCE) == {"Bo": (1 + 10 / 16) / 2, "Ada": (1 + 2 / 16) / 2}
    assert means(client, REFERENCE | {"exclude_task": GAMMA}) == {"Ada": 1, "Bo": 1, "Cy": 0}
    page = text_of(client.get(BOARD, REFERENCE))
    assert "on 2 of the 4 tasks" in page and "covers 2 of the 3 entries" in page
    tasks = rows_of(client.get(f"/entries/{bo.slug}/results.csv", REFERENCE))
    assert [(row["passed"], row["total"]) for row in tasks] == [("19", "19"), ("10", "16")]
    assert len(rows_of(client.get(f"/entries/{bo.slug}/tests.csv", REFERENCE))) == 19 + 16
    assert client.get(f"/api/v1/entries/{bo.slug}/", REFERENCE).json()["resolved"] == 1
    assert client.get(f"/api/v1/entries/{entries[2].slug}/", REFERENCE).status_code == 404
    assert means(client, {}) == official


def test_the_reference_s_tests_follow_reruns_strikes_and_calibrations(client, small_suite, entries):
    calibrate(small_suite, BETA, 10)
    assert means(client, REFERENCE)["Bo"] == 1
    rerun(entries[1], BETA, 5)
    assert means(client, REFERENCE)["Bo"] == 5 / 10
    strike_tests(small_suite, {BETA: SMALL_TESTS[:2]}, "Flaky")
    assert means(client, REFERENCE)["Bo"] == 3 / 8
    calibrate(small_suite, BETA, 12)
    assert means(client, REFERENCE)["Bo"] == 3 / 10
    small_suite.touch()
    with CaptureQueriesContext(connection) as queries:
        means(client, REFERENCE)
    assert not any("claimed_bits" in query["sql"] for query in queries)
