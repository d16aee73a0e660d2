"""A row has one level and at most one caution, and an entry's panel says no more than was checked."""

import re
from dataclasses import replace

import pytest

from evaluation.originality.report import Detection, Originality, Overlap, Skip, Variants
from evaluation.suites.installed import suites_dir
from leaderboard.catalogue.suites import load_suite
from leaderboard.entries.models import Finding
from leaderboard.entries.results import set_disqualified
from leaderboard.moderation import decisions
from tests.support.entries import ALPHA, BETA, make_entry, write_suite
from tests.support.jobs import finish_next, result, tiny_solution
from tests.support.pages import rerun, table_rows, text_of, words_in
from tests.support.teams import make_user, signed_in
from tests.support.trajectories import entry_with, mini

BOARD = "/suites/small/"
TASKS = [f"acme__tool{number}.1111111" for number in range(20)]


@pytest.fixture
def twenty_tasks(small_suite):
    load_suite(write_suite(suites_dir() / "small", dict.fromkeys(TASKS, ("c", "easy"))))


def trust_cell(client, entry):
    return table_rows(client.get(BOARD).text, "entry")[entry.slug][-1]


def panel(client, entry):
    """What was checked, what was found, and what was not checked."""
    page = client.get(entry.get_absolute_url()).text
    return list(map(words_in, re.findall(r"<h3>What was [a-z ]+</h3><ul>(.*?)</ul>", page, re.DOTALL)))


def test_a_row_shows_the_gravest_caution_and_the_panel_shows_all(client, twenty_tasks, team):
    entry = make_entry(dict.fromkeys(TASKS[:2], 20), team=team)
    assert trust_cell(client, entry) == "reported unverified team"
    rerun(entry, TASKS[0], 5)
    assert trust_cell(client, entry) == "reported disputed"
    found = panel(client, entry)[1]
    assert all(caution in found for caution in ("Disputed.", "Unverified team.", "Partial."))
    decisions.disqualify(entry.attempts.get(task__slug=TASKS[1]), "Copied.", make_user(is_staff=True))
    assert trust_cell(client, entry) == "reported disqualified task"
    assert "<q>Copied.</q>" in client.get(entry.get_absolute_url()).text


@pytest.mark.parametrize(("attempted", "shown"), [(19, "reported"), (18, "reported partial")])
def test_a_run_is_partial_only_if_it_lacks_over_a_twentieth(client, twenty_tasks, team, attempted, shown):
    team.verified = True
    team.save()
    entry = make_entry(dict.fromkeys(TASKS[:attempted], 20), team=team)
    assert trust_cell(client, entry) == shown
    assert "A task without a result scores 0" in panel(client, entry)[1]


def test_nothing_is_said_to_be_checked_of_a_claim(client, small_suite):
    checked, found, not_checked = panel(client, make_entry({ALPHA: 20, BETA: 3}))
    assert checked.startswith("Nothing.") and "finding" not in found
    assert "100.0% of the score rests on the team's claim" in not_checked
    assert all(gap in not_checked for gap in ("copy the original", "memorised answers", "kept to the rules"))


def test_each_check_is_counted_on_the_tasks_where_it_was_made(client, small_suite):
    solutions = {f"{task}/submission.tar.gz": tiny_solution(20) for task in (ALPHA, BETA)}
    entry = make_entry({ALPHA: 20, BETA: 20}, members=solutions)
    skipped = Variants(skipped=Skip.TERMINAL), Detection(compared=3, skipped=Skip.FEW_CALLS)
    for checks in ((Variants(38, 40), Detection(0, 44)), skipped):
        finish_next(replace(result(20), originality=Originality(Overlap(0.07), *checks)))
    checked, found, not_checked = panel(client, entry)
    assert "source for all 2 attempted tasks" in checked
    assert "inputs for 1 of the 2 attempted" in checked and "For 1 of the 2" in checked
    assert "source is 7%" in found and "95% of the changed inputs" in found
    assert "hold memorised answers, or behave differently when tested (1 of the 2" in not_checked
    assert "copy the original" not in not_checked


def test_an_open_finding_is_private_and_never_shown_as_clean(client, small_suite, moderator):
    entry, _ = entry_with(mini("nm executable"))
    checked, found, _ = panel(client, entry)
    assert "searched the agent's log" in checked and "public only if they uphold it" in found
    assert "yet to decide on 1 finding" in panel(signed_in(moderator), entry)[1]
    Finding.objects.update(state="upheld")
    assert "upheld 1 finding" in panel(signed_in(moderator), entry)[1]


def test_a_log_that_was_not_read_whole_is_not_said_to_be_searched(client, small_suite):
    entry, _ = entry_with(mini("ls"))
    entry.attempts.update(reference_runs=None)
    checked, _, not_checked = panel(client, entry)
    assert "log" not in checked and "was not read in full" in not_checked


def test_few_tasks_give_no_intervals_or_breakdowns(client, twenty_tasks):
    entry, _ = (make_entry(dict.fromkeys(TASKS, passed)) for passed in (20, 3))
    pages = {
        BOARD: ("confidence interval", "By language"),
        entry.get_absolute_url(): ("confidence interval", "By language"),
        f"{BOARD}compare/": ("By language",),
    }
    for address, parts in pages.items():
        for count in (9, 10):
            text = text_of(client.get(f"{address}?task={','.join(TASKS[:count])}"))
            assert [part in text for part in parts] == [count == 10] * len(parts), address


def test_the_tests_of_a_disqualified_task_are_not_said_to_have_failed(client, small_suite):
    entry = make_entry({ALPHA: 20})
    set_disqualified(entry.attempts.get(), "Copied.")
    page = client.get(f"{entry.get_absolute_url()}tasks/{ALPHA}/").text
    assert "The tests are not counted" in page and "test_cli" not in page and "of 20 tests" not in page
    assert "0 of 20" not in client.get(entry.get_absolute_url()).text


@pytest.mark.parametrize("costs", [{}, {"_stats/cost.json": {ALPHA: 2}}])
def test_readers_and_moderators_are_told_how_a_stated_cost_was_found(small_suite, moderator, costs):
    entry = make_entry({ALPHA: 20}, members=costs)
    for address in (entry.get_absolute_url(), f"/moderation/entries/{entry.slug}/"):
        assert ("measured or estimated" in signed_in(moderator).get(address).text) == bool(costs), address
