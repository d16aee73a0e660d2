"""A result that has not arrived is unknown in every format, and never a score of 0."""

import pytest

from leaderboard.boards.models import Snapshot
from leaderboard.moderation.people import set_verified
from tests.support.entries import ALPHA, BETA, make_entry
from tests.support.jobs import finish_next, result, tiny_solution
from tests.support.pages import rows_of, text_of

API, BOARD = "/api/v1/suites/small/", "/suites/small/"
SCORES = ("rank", "rank_low", "resolved", "resolved_share", "almost_resolved_high", "mean_pass_rate")


def waiting_entry(*tasks, **details):
    members = {f"{task}/submission.tar.gz": tiny_solution(n) for n, task in enumerate(tasks)}
    return make_entry({}, members=members, **details)


@pytest.fixture
def pending(small_suite, team, moderator):
    set_verified(team, True, "We wrote to them.", moderator)
    return waiting_entry(ALPHA, BETA, team=team, model="Waiting")


@pytest.mark.parametrize("runs", [1, 2])
def test_a_pending_entry_has_no_rank_and_no_scores(client, pending, team, runs):
    if runs == 2:
        waiting_entry(ALPHA, team=team, model="Waiting")
    Snapshot.freeze(pending.suite, "")
    frozen = Snapshot.objects.get()
    lines = [client.get(f"/api/v1/entries/{pending.slug}/").json()]
    for route in ("board/", "systems/", f"snapshots/{frozen.slug}/"):
        lines += client.get(API + route).json()["results"]
    assert {line[name] for line in lines for name in SCORES} == {None}
    files = (f"{BOARD}board.csv", f"{BOARD}systems.csv", f"{frozen.get_absolute_url()}board.csv")
    assert {row[name] for file in files for row in rows_of(client.get(file)) for name in SCORES} == {""}
    assert [client.get(API + route).status_code for route in ("lead/", "systems/lead/")] == [404, 404]


def test_nothing_shows_a_pending_entry_as_0(client, pending):
    scored, page = make_entry({ALPHA: 10}, model="Scored"), pending.get_absolute_url()
    for chart in ("time", "language", "difficulty", "pass-rates"):
        assert {row["model"] for row in rows_of(client.get(f"{BOARD}charts/{chart}.csv"))} == {"Scored"}
    assert client.get(f"/api/v1/entries/{pending.slug}/breakdowns/").json()["language"] == []
    assert "no result yet" in client.get(f"{page}badge.svg").text
    assert "0 of 4 tasks resolved" not in client.get(page).text
    assert client.get("/feed.xml").text.count("No result yet") == 1
    pair = {"a": scored.slug, "b": pending.slug}
    assert "One of them has no result yet" in text_of(client.get(f"{BOARD}compare/", pair))
    assert client.get("/api/v1/compare/", pair).status_code == 404


def test_a_task_without_a_result_has_no_pass_rate_until_it_arrives(client, pending):
    def rates():
        files = (f"{BOARD}results.csv", f"{pending.get_absolute_url()}results.csv")
        found = [[row["pass_rate"] for row in rows_of(client.get(file))] for file in files]
        listed = client.get(f"/api/v1/entries/{pending.slug}/tasks/").json()["results"]
        found.append(["" if row["pass_rate"] is None else str(row["pass_rate"]) for row in listed])
        return {tuple(sorted(each)) for each in found}

    finish_next(result(10))
    assert rates() == {("", "0.0", "0.0", "0.5")}
    assert client.get(f"/api/v1/entries/{pending.slug}/").json()["mean_pass_rate"] == 0.125
    finish_next(result(20))
    assert rates() == {("0.0", "0.0", "0.5", "1.0")}
