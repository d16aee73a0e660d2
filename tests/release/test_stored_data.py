"""A release's data folder opens, and its backup restores, with the figures and files that it gave."""

import json
import os
import re
import shutil
import sys
from dataclasses import dataclass
from functools import partial

import pytest

from tests.release.compatibility import changed_answer
from tests.release.recordings import CHECKOUT, HERE, RELEASES, run

# An address and a field that may differ from the recording, each with its reason.
MAY_DIFFER = [
    r" /snapshots/tiny-2027-01-02/board.csv ",  # it now has the rows of its page: see the test of that
    r"/entries/(queued|reproduced|gpt)[^/]*/jobs/ \.jobs\[\d\]\.reason",  # why a job waits is not stored
    r"/hosted-run/ \.holds_key",  # a backup leaves keys out: see the test of that
    r"/jobs/ \.awaiting_audit",  # an upgrade audits every trajectory again
    r"/entries/(queued|gpt)\S* \S+ was '?0(\.\d+)?'?, and is (None|'')$",  # a pending score is now blank
    r"/entries/reported-\S+ \.warnings\[0\]\.(cause|remedy)",  # reworded: see the test of that
    # Their test that cannot be checked is now left out: see the test of that.
    r"/suites/mixed/board/ ",
    r"/entries/(truthful|overclaimed|weak)-[^/]*/(tasks/\S*|results.csv|tests.csv)? ",
]


@dataclass
class Opened:
    release: str
    source: str
    recorded: dict
    upgrade: dict
    answers: dict
    later: dict

    def answer(self, pattern):
        return [answer for address, answer in self.answers.items() if re.search(pattern, address)]


def today(data, **variables):
    static = os.environ["CLEANROOM_STATIC_DIR"]
    return partial(run, sys.executable, CHECKOUT, data, CLEANROOM_STATIC_DIR=static, **variables)


@pytest.fixture(scope="module", params=RELEASES, ids=lambda folder: folder.name)
def release(request):
    return request.param


@pytest.fixture(
    scope="module",
    params=[
        pytest.param("folder", marks=pytest.mark.slow),
        pytest.param("backup on SQLite", marks=pytest.mark.slow),
        pytest.param("backup on PostgreSQL", marks=pytest.mark.services),
    ],
)
def site(request, release, tmp_path_factory):
    data, variables = tmp_path_factory.mktemp("data"), {}
    if "PostgreSQL" in request.param:
        variables["DATABASE_URL"] = request.getfixturevalue("postgres").new_database(release.name)
    python = today(data, **variables)
    if request.param == "folder":
        shutil.unpack_archive(release / "data.zip", data)
        python("manage.py", "prepare_site")
    else:
        python("manage.py", "restore", release / "backup.zip")
    upgrade = json.loads(python("manage.py", "shell", "-v0", "-c", "import tests.release.undo_reruns"))
    figures = release / "figures.json"
    visit = json.loads(python(HERE / "visit.py", release / "tokens.json", figures))
    return Opened(release.name, request.param, json.loads(figures.read_text())["answers"], upgrade, **visit)


def test_figures_columns_files_jobs_and_tokens_are_as_the_release_gave_them(site):
    problems = [
        f"{address} {field} {change}"
        for address, recorded in site.recorded.items()
        for field, change in changed_answer(address, recorded, site.answers[address])
        if not any(re.search(pattern, f"{address} {field} {change}") for pattern in MAY_DIFFER)
    ]
    assert not problems, "\n".join(problems)


def test_the_first_protocols_results_are_no_longer_ranked_and_are_queued_again(site):
    tested, ranked, not_queued = site.upgrade.values()
    assert tested > 0
    assert (ranked, not_queued) == (0, 0) if site.release == "b12b882" else ranked == tested


def test_stored_results_are_rescored_without_the_tests_that_cannot_be_checked(site):
    if site.release == "b12b882":
        pytest.skip("Its results do not say which tests the reference passed.")
    [board] = site.answer("/suites/mixed/board/$")
    figures = {row["model"]: (row["rank"], round(row["mean_pass_rate"], 2)) for row in board["results"]}
    assert figures == {"Overclaimed": (1, 1), "Truthful": (1, 1), "Weak": (3, 0.67)}
    assert [row["trust"] for row in board["results"]] == ["reported", "reported", "reproduced"]


def test_the_warning_about_bare_rates_is_reworded(site):
    [entry] = site.answer("^team /api/v1/entries/reported-[^/]*/$")
    warning = entry["warnings"][0]
    assert warning["cause"].startswith("3 of the tasks have only a rate. A rate does not say which tests")
    assert warning["remedy"] == "Send per-test results if you have them."


def test_only_what_is_pending_has_no_score(site):
    entries = site.answer("^team /api/v1/entries/(queued|gpt)[^/]*/$")
    assert {(entry["pending"], entry["resolved"] is None) for entry in entries} == {
        (True, True),
        (False, False),
    }
    tasks = [task for page in site.answer("/entries/(queued|gpt)[^/]*/tasks/$") for task in page["results"]]
    assert {(t["kind"] == "waiting", t["pass_rate"] is None) for t in tasks} == {(True, True), (False, False)}


def test_a_snapshot_s_file_has_one_row_for_repeated_runs_and_the_api_keeps_each(site):
    if site.release == "b12b882":
        pytest.skip("It did not group repeated runs.")
    [[head, *rows]] = site.answer("^anonymous /snapshots/tiny-[^/]*/board.csv$")
    [runs] = site.answer("/suites/tiny/snapshots/tiny-[^/]*/$")
    assert sorted(row[head.index("system")] for row in rows) == sorted(
        {run["system"] for run in runs["results"]}
    )
    assert len(rows) < runs["count"]


def test_the_site_has_every_level_of_trust_and_kind_of_job(site):
    rows = [row for board in site.answer("/board/$") for row in board["results"]]
    assert {row["trust"] for row in rows} == {"cited", "reported", "reproduced", "replayed", "hosted"}
    jobs = {(job["kind"], job["state"]) for progress in site.answer("/jobs/$") for job in progress["jobs"]}
    assert jobs >= {("evaluate", "queued"), ("replay", "queued"), ("agent", "queued")}
    assert jobs >= {("evaluate", "done"), ("replay", "done"), ("replay", "cancelled")}


def test_a_waiting_hosted_run_keeps_its_key_except_in_a_backup(site):
    held = sorted(hosted["holds_key"] for hosted in site.answer("/hosted-run/$"))
    assert held == [False, site.source == "folder"]


def test_stored_trajectories_wait_for_the_new_audit(site):
    assert any(progress["awaiting_audit"] for progress in site.answer("/jobs/$"))


def test_a_password_still_signs_in(site):
    assert site.later["dashboard"] == 200


@pytest.mark.parametrize(("entry", "rates"), [("Unread", [0, 0, 0.5]), ("New", [0, 0, 0.25])])
def test_the_upload_that_waited_is_read_and_so_is_a_new_one(site, entry, rates):
    assert sorted(task["pass_rate"] for task in site.later[entry]["tasks"]["results"]) == rates


def test_what_the_second_release_added_carries_on(site):
    if site.release == "b12b882":
        assert "In parts" not in site.later
        return
    assert sorted(task["pass_rate"] for task in site.later["In parts"]["tasks"]["results"]) == [0, 0, 0.75]
    assert "Our own térms." in site.later["terms"]
    assert ("invited@example.org" in site.later["mailed"]) == (
        site.source == "folder"
    )  # a backup has no mail


def test_a_new_entry_inherits_nothing_from_a_deleted_one(site):
    assert site.later["New"]["jobs"]["jobs"] == []
    assert site.later["New"]["history"]["count"] == 1


@pytest.mark.parametrize(
    ("address", "old", "new", "differs"),
    [
        ("/board/", {"results": [{"a": 1}]}, {"results": [{"a": 1, "b": 2}]}, False),
        ("/board/", {"results": [{"a": 1}]}, {"results": [{"a": 2}]}, True),
        ("/board/", {"results": [{"a": None}]}, {"results": [{}]}, True),
        ("/board/", {"results": []}, {"results": [{"a": 1}]}, True),
        ("/board.csv", [["a"], ["1"]], [["a", "b"], ["1", "2"]], False),
        ("/board.csv", [["a"], ["1"]], [["b", "a"], ["2", "1"]], True),
        ("/board.csv", [["a"], ["1"]], 404, True),
        ("/history/", {"results": [{"at": 1}]}, {"results": [{"at": 2}, {"at": 1}]}, False),
        ("/history/", {"results": [{"at": 1}]}, {"results": [{"at": 2}]}, True),
    ],
)
def test_an_answer_may_only_be_added_to(address, old, new, differs):
    assert bool(list(changed_answer(address, old, new))) == differs
