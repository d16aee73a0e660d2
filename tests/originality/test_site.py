"""How the site stores and shows the checks for copied and memorised solutions."""

import csv
from dataclasses import replace

import msgspec
import pytest

from evaluation.originality.fingerprints import fingerprints, sketch
from evaluation.originality.report import (
    COPIED_SOURCE,
    MEMORISED_ANSWERS,
    SAME_CODE,
    Detection,
    Exhibit,
    Originality,
    Overlap,
    Skip,
    Variants,
)
from evaluation.protocol.outcome import Flag
from evaluation.suites.practice.runs import example
from leaderboard.entries import originality
from leaderboard.entries.models import Finding
from leaderboard.moderation import decisions
from tests.support.browser import PHONE, scrolls_sideways, serious_findings, sign_in
from tests.support.cheats import DDATE
from tests.support.entries import ALPHA, BETA, make_entry
from tests.support.jobs import finish_next, result, tiny_solution
from tests.support.pages import text_of
from tests.support.teams import make_team, signed_in, with_token

HONEST = Originality(Overlap(0.02), Variants(38, 40), Detection(0, 44))
IN_TERMINAL = Originality(Overlap(0.07), Variants(skipped=Skip.TERMINAL), Detection(skipped=Skip.TERMINAL))
EXHIBITS = {
    COPIED_SOURCE: [Exhibit("900 tokens", "The original", "secret_source(<b>)", "The solution", "renamed()")],
    MEMORISED_ANSWERS: [
        Exhibit("$ secret variant", "The reference", "secret answer", "The solution", "old answer")
    ],
}
CHEAT = Originality(Overlap(0.98), Variants(0, 40), Detection(0, 44), EXHIBITS)


def sketched(sample):
    return Originality(HONEST.overlap, HONEST.variants, HONEST.detection, sketch=list(sample))


def checked_entry(*found, passed=20, **details):
    """An entry with a tested solution for each of these outcomes of the checks."""
    tasks = (ALPHA, BETA)[: len(found)]
    solutions = {f"{task}/submission.tar.gz": tiny_solution(passed) for task in tasks}
    entry = make_entry(dict.fromkeys(tasks, passed), members=solutions, **details)
    for each in found:
        flags = [Flag(rule, "Some figures.") for rule in each.exhibits] if each else []
        finish_next(replace(result(passed, flags=flags), originality=each))
    return entry


def test_each_task_gives_its_figures_or_a_reason_and_the_entry_sums_them_up(small_suite, team, client):
    entry = checked_entry(HONEST, IN_TERMINAL, team=team)
    first, second = (
        text_of(client.get(f"{entry.get_absolute_url()}tasks/{task}/")) for task in (ALPHA, BETA)
    )
    assert "overlap with the original is 2%" in first and "on 38 of 40 varied inputs" in first
    assert "Varied inputs were not checked: the tests run this program in a terminal." in second
    page = text_of(client.get(entry.get_absolute_url()))
    assert "source is 7%" in page and "on 95% of the changed inputs" in page

    summary = dict(
        overlap_checked_tasks=2,
        highest_source_overlap=0.07,
        varied_checked_tasks=1,
        varied_input_agreement=0.95,
    )
    assert summary.items() <= client.get(f"/api/v1/entries/{entry.slug}/").json().items()
    [row] = csv.DictReader(client.get("/suites/small/board.csv").getvalue().decode("utf-8-sig").splitlines())
    assert {name: float(row[name]) for name in summary} == summary
    of_task = client.get(f"/api/v1/entries/{entry.slug}/tasks/{BETA}/").json()["originality"]
    assert (
        of_task["overlap"] == {"share": 0.07, "skipped": None}
        and of_task["variants"]["skipped"] == "terminal"
    )


def test_an_older_result_is_not_checked_rather_than_clean(small_suite, team, client):
    entry = checked_entry(None, team=team)
    assert "Not checked." in text_of(client.get(f"{entry.get_absolute_url()}tasks/{ALPHA}/"))
    page = text_of(client.get(entry.get_absolute_url()))
    assert "Whether the solutions copy the original program's source, or hold memorised answers" in page
    assert client.get(f"/api/v1/entries/{entry.slug}/").json()["highest_source_overlap"] is None
    assert client.get(f"/api/v1/entries/{entry.slug}/tasks/{ALPHA}/").json()["originality"] is None


def test_only_moderators_see_the_exhibits(small_suite, team, owner, api, moderator):
    entry = checked_entry(CHEAT, team=team)
    assert "secret_source" in with_token(by=moderator).get("/api/v1/moderation/findings/").text
    decisions.disqualify(entry.attempts.get(), "Copied.", moderator)
    page, route = entry.get_absolute_url(), f"/api/v1/entries/{entry.slug}/"
    seen = [signed_in(owner).get(url) for url in (page, f"{page}tasks/{ALPHA}/")]
    seen += [api.get(url) for url in (route, f"{route}findings/", f"{route}tasks/{ALPHA}/")]
    assert {response.status_code for response in seen} == {200}
    assert "Answers that seem memorised" in seen[0].text
    assert not any(text in each.text for each in seen for text in ("secret_source", "secret variant"))


def leaders(client):
    routes = ("systems/lead", "lead")
    return {client.get(f"/api/v1/suites/small/{route}/").json()["leader"]["model"] for route in routes}


@pytest.mark.parametrize("rule", [COPIED_SOURCE, "near_copy", "not_searched"])
def test_an_open_finding_withholds_the_lead_until_it_is_dismissed(small_suite, team, client, moderator, rule):
    checked_entry(HONEST, passed=15, team=make_team(), model="Honest")
    checked_entry(msgspec.structs.replace(HONEST, exhibits={rule: []}), team=team, model="Doubted")
    assert leaders(client) == {"Honest"}
    for finding in Finding.objects.all():
        decisions.dismiss(finding, "A mistake.", moderator)
    assert leaders(client) == {"Doubted"}
    decisions.reopen(finding, "No mistake.", moderator)
    assert leaders(client) == {"Honest"}


def test_the_same_code_is_a_finding_only_for_a_later_team(small_suite, team):
    checked_entry(sketched(range(128)), team=team)
    copier = checked_entry(sketched(range(10, 138)), team=make_team())
    checked_entry(sketched(range(128)), team=team)
    checked_entry(sketched(range(100, 228)), team=make_team())
    assert [(finding.attempt.entry, finding.rule) for finding in Finding.objects.all()] == [
        (copier, SAME_CODE)
    ]


def test_any_team_may_send_the_site_s_own_examples(small_suite, monkeypatch):
    of_examples = originality._example_sketches(DDATE)
    monkeypatch.setattr(originality, "_example_sketches", lambda _: of_examples)
    sample = sketch(fingerprints(example("c-partial").sources[DDATE].read_text(), "cpp").hashes)
    for _ in range(2):
        checked_entry(sketched(sample), team=make_team())
    assert sample and not Finding.objects.exists()


@pytest.mark.browser
def test_a_moderator_sees_the_evidence_within_two_clicks_of_the_queue(
    site_url, small_suite, team, moderator, page
):
    checked_entry(CHEAT, team=team, model="Doubted")
    sign_in(page, site_url, moderator)
    page.goto(f"{site_url}/moderation/")
    page.get_by_role("link", name="Doubted").first.click()
    for texts in (("secret_source(<b>)", "renamed()"), ("secret answer", "old answer")):
        left, right = (page.get_by_text(text, exact=True).bounding_box() for text in texts)
        assert left["y"] == right["y"] and left["x"] + left["width"] < right["x"]
    assert serious_findings(page) == []
    page.set_viewport_size(PHONE)
    assert not scrolls_sideways(page)


def test_a_team_that_was_tested_before_this_check_existed_still_counts_as_first(small_suite, team):
    first = checked_entry(sketched([]), team=team)
    copier = checked_entry(sketched(range(128)), team=make_team())
    rerun = first.attempts.get().result
    rerun.pk, rerun.sketch, rerun._state.adding = None, list(range(128)), True
    rerun.save()
    first.attempts.update(result=rerun)
    originality.find_same_code(first.attempts.get(), rerun.sketch)
    assert [finding.attempt.entry for finding in Finding.objects.all()] == [copier]


@pytest.mark.parametrize("check", ["overlap", "variants", "detection"])
def test_a_check_that_broke_off_is_a_finding_and_withholds_the_lead(small_suite, client, moderator, check):
    broken = type(getattr(HONEST, check))(skipped=Skip.UNFINISHED)
    checked_entry(IN_TERMINAL, passed=15, team=make_team(), model="Honest")
    checked_entry(msgspec.structs.replace(HONEST, **{check: broken}), team=make_team(), model="Broke it")
    [finding] = Finding.objects.all()
    assert (finding.rule, finding.evidence, leaders(client)) == (
        "not_examined",
        broken.sentence(),
        {"Honest"},
    )
    decisions.dismiss(finding, "I read the solution.", moderator)
    assert leaders(client) == {"Broke it"}
