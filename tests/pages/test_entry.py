import gzip
import io
import tarfile
from xml.etree import ElementTree

import pytest

from leaderboard.boards import attempt_files
from leaderboard.catalogue.strikes import strike_tests
from leaderboard.entries.models import Attempt, Entry, Suite
from leaderboard.entries.results import set_disqualified
from leaderboard.submitting import intake
from tests.support.entries import ALPHA, BETA, GAMMA, SMALL_TESTS, make_entry, upload, zipped
from tests.support.pages import body_of, rerun, rows_of, text_of
from tests.support.teams import make_team, signed_in, with_token
from tests.support.uploads import Link, pack

FILES = {"main.c": "<script>int main;", "a.out": b"\0ELF", ".git/HEAD": "ref", "up": Link("/etc/passwd")}
ENTRY_PARTS = ["", "results.csv", "tests.csv", "charts/language.json", "charts/difficulty.csv"]
ATTEMPT_PARTS = ["", "log/", "files/", "submission.tar.gz", "server.eval.json"]


def with_solution(archive=None, **options):
    return make_entry({ALPHA: 20}, members={f"{ALPHA}/submission.tar.gz": archive or pack(FILES)}, **options)


def attempt_page(entry, task=ALPHA):
    return f"/entries/{entry.slug}/tasks/{task}/"


def test_a_private_entry_is_for_its_team_and_staff_alone(client, small_suite, team, owner, moderator):
    public, entry = make_entry({ALPHA: 1}), with_solution(team=team, public=False, model="Secret")
    rerun(entry, ALPHA, 20)
    addresses = [f"/entries/{entry.slug}/{part}" for part in ENTRY_PARTS]
    addresses += [attempt_page(entry) + part for part in ATTEMPT_PARTS]
    pair = f"?a={entry.slug}&b={public.slug}"
    addresses += [f"/suites/small/compare/{part}{pair}" for part in ("", "tasks.json", "tests.csv")]
    insiders, rival = (signed_in(owner), with_token(team), signed_in(moderator)), with_token(make_team())
    for address in addresses:
        for insider in insiders:
            response = insider.get(address)
            assert body_of(response) and response["Cache-Control"] == "private, no-cache", address
        assert client.get(address).status_code == rival.get(address).status_code == 404, address
    assert insiders[0].get(f"/entries/{entry.slug}/badge.svg").status_code == 404


def test_a_private_entry_leaves_no_trace_on_public_pages(client, small_suite, team):
    make_entry({ALPHA: 1}), make_entry({ALPHA: 2})
    parts = ["", "results.csv", "tasks/", f"tasks/{ALPHA}/", f"tasks/{ALPHA}/tests/", "compare/"]
    addresses = [f"/suites/small/{part}" for part in parts] + ["/feed.xml"]
    before = [body_of(client.get(address)) for address in addresses]
    make_entry({ALPHA: 20}, team=team, public=False, provider="Secret")
    small_suite.touch()
    assert [body_of(client.get(address)) for address in addresses] == before


def test_an_entry_that_is_not_scored_says_why(small_suite, team, owner):
    member = signed_in(owner)
    waiting = intake.receive(zipped({"a": "b"}), team, intake.Details())
    assert "is reading the upload" in text_of(member.get(waiting.get_absolute_url()))
    assert member.get(f"/entries/{waiting.slug}/results.csv").status_code == 404
    rejected = upload(zipped({"notes.txt": "hello"}), team)
    text = text_of(member.get(rejected.get_absolute_url()))
    assert "Rejected" in text and " ".join(rejected.problems[0]["cause"].split()) in text


def test_a_rate_that_was_rounded_is_as_claimed_and_a_failed_task_comes_before_those_left_out(
    client, small_suite
):
    entry = make_entry({ALPHA: 0.3504, GAMMA: 0})
    rerun(entry, ALPHA, 7)
    assert "The pass rate is as claimed on it" in text_of(client.get(entry.get_absolute_url()))
    rows = rows_of(client.get(f"{entry.get_absolute_url()}results.csv?sort=-pass_rate"))
    assert [row["task"] for row in rows[:2]] == [ALPHA, GAMMA]


def test_a_rerun_shows_what_differs_from_the_claim(client, small_suite):
    entry = make_entry({ALPHA: 20, BETA: 7})
    rerun(entry, ALPHA, 17), rerun(entry, BETA, 7)
    text = text_of(client.get(entry.get_absolute_url()))
    assert "Disputed" in text and "alpha disputed 100.0% 85.0%" in text and "differs on 1" in text
    text = text_of(client.get(f"{attempt_page(entry)}?outcome=differs"))
    assert "Claimed passes that failed: 3 Claimed failures that passed: 0" in text
    assert "sha256:abc" in text and "memory 1.0 GB" in text
    assert text.count("expected <b>4</b> the whole traceback passed failed") == 3
    assert "gcc said hello" in text_of(client.get(f"{attempt_page(entry)}log/"))


def test_each_odd_result_explains_itself(client, small_suite):
    members = {f"{GAMMA}/submission.tar.gz": pack(FILES)}
    entry = make_entry({ALPHA: 20, BETA: 0.5}, members=members)
    Attempt.objects.filter(task__slug=ALPHA).update(official_rate=0.75, official_difference="It lists more.")
    set_disqualified(entry.attempts.get(task__slug=ALPHA), "It wraps the tool.")
    strike_tests(small_suite, {BETA: SMALL_TESTS[:2]}, "They need the network.")
    text = text_of(client.get(attempt_page(entry)))
    assert "scores 0. The moderator\u2019s reason: It wraps the tool." in text
    assert "results 75.00%, and this site gives 100.00%. It lists more." in text
    assert "cannot tell which tests passed" in text_of(client.get(attempt_page(entry, BETA)))
    assert "No result yet" in text_of(client.get(attempt_page(entry, GAMMA)))
    text = text_of(client.get(entry.get_absolute_url()))
    assert "disqualified 1 task" in text and "no result for 1 task that" in text
    assert "2 tests struck · They need the network." in text


def test_a_suite_can_keep_its_tests_from_all_but_staff(client, small_suite, team, owner, moderator):
    Suite.objects.update(private_tests=True)
    entry, other = make_entry({ALPHA: 20}, team=team), make_entry({ALPHA: 3})
    rerun(entry, ALPHA, 17)
    pair, task = f"?a={entry.slug}&b={other.slug}&show={ALPHA}", f"/suites/small/tasks/{ALPHA}/"
    pages = [attempt_page(entry), task, f"/suites/small/compare/{pair}"]
    refused = [f"{attempt_page(entry)}server.eval.json", f"/entries/{entry.slug}/tests.csv"]
    refused += [f"{task}tests/", f"{task}tests.csv", f"/suites/small/compare/tests.csv{pair}"]
    for visitor in (client, signed_in(owner)):
        for address in pages:
            text = text_of(visitor.get(address))
            assert "test_cli" not in text and "traceback" not in text
        assert {visitor.get(address).status_code for address in refused} == {403}
    assert all(b"test_cli" in body_of(signed_in(moderator).get(address)) for address in pages + refused)


def test_the_public_sees_only_upheld_findings(client, small_suite, team, owner):
    entry = make_entry({ALPHA: 20}, team=team)
    for state in ("open", "upheld"):
        entry.attempts.get().findings.create(
            source="sandbox", rule="wrapper", evidence=f"<{state}>", state=state
        )
    for address in (entry.get_absolute_url(), attempt_page(entry)):
        text = text_of(client.get(address))
        assert "<upheld>" in text and "<open>" not in text
        assert "<open>" in text_of(signed_in(owner).get(address))


def test_a_solutions_files_are_shown_as_text(client, small_suite):
    files = f"{attempt_page(with_solution())}files/"
    listing = text_of(client.get(files))
    assert "main.c" in listing and "up → /etc/passwd" in listing and "HEAD" not in listing
    assert b"&lt;script&gt;int main;" in body_of(client.get(f"{files}?file=0"))
    assert "a.out is not text" in text_of(client.get(f"{files}?file=1"))
    for unopened in ("3", "99", "-1", "x", "9" * 5000):
        assert "Choose a file" in text_of(client.get(f"{files}?file={unopened}"))


def test_a_long_file_and_a_large_archive_are_cut_short(client, small_suite, monkeypatch):
    monkeypatch.setattr(attempt_files, "_UNPACKED_BYTES", 1 << 20)
    archive = pack({"long.txt": "x" * 300_000 + "THE END", "huge": b"\0" * (2 << 20), "last": ""})
    text = text_of(client.get(f"{attempt_page(with_solution(archive))}files/?file=0"))
    assert "the first 256.0 KB" in text and "THE END" not in text and "too large to list" in text


def test_odd_archives_do_not_break_the_page(client, small_suite):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as tar:
        tar.addfile(tarfile.TarInfo("caf\udce9"))
    assert "caf\ufffd" in text_of(client.get(f"{attempt_page(with_solution(buffer.getvalue()))}files/"))
    assert "damaged" in text_of(client.get(f"{attempt_page(with_solution(gzip.compress(b'no tar')))}files/"))


def test_a_name_stays_text_everywhere(client, small_suite):
    entry, _ = make_entry({ALPHA: 20}, members={"_stats/cost.json": {ALPHA: 1}}), make_entry({ALPHA: 1})
    Entry.objects.update(model="<i>50% {x}", agent="<i>", provider="<i>")
    parts = ["", "compare/", "tasks/", f"tasks/{ALPHA}/", "charts/cost.json", "charts/heatmap.json"]
    for address in [f"/suites/small/{part}" for part in parts] + [entry.get_absolute_url(), "/feed.xml"]:
        body = body_of(client.get(address)).replace(b"<i></i>", b"")
        assert b"<i>" not in body and b"&lt;i&gt;50%" in body, address
    assert r"\textless{}i\textgreater{}50\% \textbraceleft{}x" in text_of(
        client.get(entry.get_absolute_url())
    )


def test_the_badge_and_the_feed_give_the_score_and_trust(client, small_suite):
    make_entry({ALPHA: 1}, model="Older")
    entry = make_entry({ALPHA: 20}, model="Newer")
    badge = ElementTree.fromstring(body_of(client.get(f"/entries/{entry.slug}/badge.svg")))
    assert badge.get("aria-label") == "Small: 25.0% resolved · reported"
    items = ElementTree.fromstring(body_of(client.get("/feed.xml"))).findall("{*}entry")
    assert [item.findtext("{*}title") for item in items] == ["Newer on Small", "Older on Small"]
    assert items[0].findtext("{*}summary").startswith("1 of 4 tasks resolved")
    preview = b'property="og:description" content="1 of 4 tasks resolved'
    assert preview in body_of(client.get(entry.get_absolute_url()))


@pytest.mark.parametrize(
    "address", ["/entries/%00/", "/suites/small/tasks/%00/", "/suites/none/", "/suites/small/charts/x.json"]
)
def test_what_does_not_exist_is_not_found(client, small_suite, address):
    assert client.get(address).status_code == 404
