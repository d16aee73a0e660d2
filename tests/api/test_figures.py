import csv
import io

import pytest

from tests.support.entries import ALPHA, BETA, DELTA, GAMMA, SMALL_TESTS, make_entry
from tests.support.jobs import finish_next, result
from tests.support.teams import with_token
from tests.support.uploads import solution


@pytest.fixture
def entries(small_suite):
    return (
        make_entry({ALPHA: 20, BETA: 10}, model="First", provider="One"),
        make_entry({ALPHA: 15, GAMMA: 19, DELTA: 0.5}, model="Second", provider="Two"),
    )


@pytest.fixture
def get(client):
    def answer(path, **query):
        response = client.get(f"/api/v1/{path}", query)
        assert response.status_code == 200, response.content
        return response.json()

    return answer


def column(page, *names):
    return [tuple(row[name] for name in names) for row in page["results"]]


def test_the_board_has_the_figures_of_its_csv(client, get, entries):
    download = b"".join(client.get("/suites/small/board.csv").streaming_content).decode("utf-8-sig")
    lines = get("suites/small/board/")["results"]
    for row, line in zip(csv.DictReader(io.StringIO(download)), lines, strict=True):
        assert row.pop("entry") == line.pop("slug")
        assert row.keys() == line.keys()
        for name in ("rank", "rank_high", "resolved_low", "almost_resolved", "mean_pass_rate_high"):
            assert float(row[name]) == pytest.approx(line[name])


@pytest.mark.parametrize(
    ("query", "lines"),
    [
        ({}, [(1, "First", 0.375), (2, "Second", 0.55)]),
        ({"language": "go"}, [(1, "Second", 0.95), (2, "First", 0)]),
        ({"difficulty": "hard"}, [(1, "First", 0.5), (2, "Second", 0)]),
        ({"provider": "two"}, [(2, "Second", 0.55)]),
        ({"trust": "reproduced"}, []),
        ({"sort": "-mean_pass_rate", "page_size": 1}, [(2, "Second", 0.55)]),
    ],
)
def test_the_board_takes_the_page_s_filters(get, entries, query, lines):
    assert column(get("suites/small/board/", **query), "rank", "model", "mean_pass_rate") == lines


def test_an_entry_has_every_field_of_its_line_on_the_board(get, entries):
    line, entry = get("suites/small/board/")["results"][0], get(f"entries/{entries[0].slug}/")
    assert {name: entry[name] for name in line} == line | {"team": None}


def test_a_cited_entry_has_only_its_headline(client, get, official):
    line = get("suites/programbench/board/")["results"][0]
    assert (line["trust"], line["resolved"], line["almost_resolved"], line["mean_pass_rate"]) == (
        "cited",
        1,
        27,
        None,
    )
    assert get(f"entries/{line['slug']}/")["attempted"] is None
    assert client.get(f"/api/v1/entries/{line['slug']}/tasks/").status_code == 404


def test_an_entry_by_task_and_by_group(get, entries):
    assert column(get(f"entries/{entries[1].slug}/tasks/"), "task", "kind", "passed", "pass_rate") == [
        (ALPHA, "counted", 15, 0.75),
        (BETA, "not_attempted", 0, 0),
        (DELTA, "bare_rate", None, 0.5),
        (GAMMA, "counted", 19, 0.95),
    ]
    rust = get(f"entries/{entries[1].slug}/breakdowns/")["language"][0]
    assert (rust["group"], rust["tasks"], rust["mean_pass_rate"]) == ("rs", 2, 0.375)


def test_a_task_across_the_entries(get, entries):
    assert column(get("suites/"), "slug", "tasks") == [("small", 4)]
    task = f"suites/small/tasks/{ALPHA}/"
    assert (get(task)["median_pass_rate"], get(task)["resolved_by"]) == (0.875, [entries[0].slug])
    assert column(get("suites/small/tasks/", resolved="true"), "task") == [(ALPHA,)]
    assert column(get(f"{task}results/"), "model", "passed") == [("First", 20), ("Second", 15)]
    assert column(get(f"{task}tests/"), "test", "passed_by")[0] == (SMALL_TESTS[15], 1)
    assert column(get(f"{task}ignored-tests/"), "reason", "struck") == [("flaky", False)]


def test_a_rerun_down_to_its_tests(client, get, small_suite):
    entry = make_entry({ALPHA: 20}, members={f"{ALPHA}/submission.tar.gz": solution()})
    address = f"entries/{entry.slug}/tasks/{ALPHA}/"
    assert (get(address)["server"], get(address)["has_trajectory"]) == (None, False)

    finish_next(result(19))
    attempt = get(address)
    assert [attempt[side]["passed"] for side in ("claimed", "server", "result")] == [20, 19, 19]
    failed = column(get(f"{address}tests/", outcome="differs"), "test", "claimed", "server", "message")
    assert failed == [(SMALL_TESTS[19], True, False, "assert 1 == 2")]
    assert "cc -o executable" in get(f"{address}build-log/")["log"]
    assert get(f"{address}solution/files/", file=1)["text"] == "#!/bin/sh\n"
    download = client.get(f"/api/v1/{address}solution/", headers={"Accept": "application/gzip"})
    assert b"".join(download.streaming_content) == solution()


def test_two_entries_side_by_side(get, entries):
    pair = {"b": entries[1].slug, "a": entries[0].slug}
    overall = get("suites/small/compare/", **pair)["overall"]
    assert (overall["wins"], overall["losses"], overall["difference"]) == (2, 2, pytest.approx(-0.175))
    differing = column(get("suites/small/compare/tests/", **pair), "task", "only_first", "only_second")
    assert differing == [(ALPHA, SMALL_TESTS[15:], [])]
    assert get("suites/small/lead/")["leader"]["slug"] == entries[0].slug


def test_a_snapshot_outlasts_a_withdrawal(get, entries, moderator):
    before = get("suites/small/board/")
    frozen = with_token(by=moderator).post("/api/v1/suites/small/snapshots/", {"note": "For a paper."}).json()
    entries[0].set_visibility("withdrawn")
    assert get(f"suites/small/snapshots/{frozen['slug']}/") == before != get("suites/small/board/")
