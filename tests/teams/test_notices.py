import pytest

from tests.support.entries import ALPHA, BETA, make_entry, upload, zipped
from tests.support.jobs import finish_next, result
from tests.support.teams import make_user
from tests.support.uploads import solution

pytestmark = [pytest.mark.django_db(transaction=True), pytest.mark.usefixtures("small_suite", "worker")]


def test_each_member_hears_of_the_score(team, mailoutbox):
    team.memberships.create(user=make_user("second"))
    entry = make_entry({ALPHA: 20, BETA: 10}, team=team, public=False, model="M")
    assert sorted(mail.to for mail in mailoutbox) == [["owner@example.org"], ["second@example.org"]]
    assert mailoutbox[0].subject == "[Cleanroom] M has finished"
    assert "Mean pass rate   37.5%" in mailoutbox[0].body
    assert f"/entries/{entry.slug}/manage/" in mailoutbox[0].body


def test_a_rejection_says_what_to_mend(team, mailoutbox):
    upload(zipped({"score.json": {ALPHA: 7}}), team, model="M")
    [mail] = mailoutbox
    assert (mail.subject, "- score.json: " in mail.body) == ("[Cleanroom] M: the upload was rejected", True)


def test_with_solutions_the_mail_waits_for_the_last_job(team, mailoutbox):
    make_entry({ALPHA: 20}, team=team, members={f"{ALPHA}/submission.tar.gz": solution()})
    assert mailoutbox == []
    finish_next(result(10))
    [mail] = mailoutbox
    assert "On 1 task, the server's result is far from yours" in mail.body
    assert "12.5%" in mail.body and "Trust            reproduced" in mail.body
