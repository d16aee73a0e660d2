import csv
import io
import json
import subprocess

import pytest
from django.core.management import CommandError, call_command

from evaluation.suites.installed import installed_suite
from leaderboard.boards.standings import Board, Filters, standing_of
from leaderboard.entries.models import Entry, Suite
from leaderboard.submitting.registry import import_registry
from tests.support.entries import ALPHA, BETA, SMALL_TESTS, make_entry, outcomes


def add(root, name, score):
    stats = root / "submissions" / name / "_stats"
    stats.mkdir(parents=True, exist_ok=True)
    (stats / "score.json").write_text(score if isinstance(score, str) else json.dumps(score))


def run(source):
    return {item.name: item.outcome for item in import_registry(str(source), installed_suite("small"))}


def standing(slug):
    return standing_of(Entry.objects.get(slug=slug))


def test_the_real_registry_gives_the_published_board_and_replaces_the_cited_entries(official, shared_data):
    cited = list(Board(official))
    assert [(line.rank, line.resolved, line.almost_resolved) for line in cited[:2]] == [
        (1, 1, 27),
        (2, 1, 10),
    ]
    assert {(line.trust, line.mean_pass_rate) for line in cited} == {("cited", None)}
    assert list(Board(official, Filters(languages=["rs"]))) == []

    call_command("import_registry", str(shared_data / "registry"), stdout=io.StringIO())

    with (shared_data / "expected-board.csv").open() as file:
        expected = list(csv.DictReader(file))
    board = Board(Suite.objects.get(slug="programbench"))
    assert len(board) == len(expected) == 13
    for line, row in zip(board, expected, strict=True):
        assert (line.rank, line.entry.slug, line.entry.model) == (
            int(row["order"]),
            row["slug"],
            row["model"],
        )
        assert (line.resolved / 2, line.almost_resolved / 2) == (
            float(row["resolved_pct"]),
            float(row["almost_pct"]),
        )
        assert line.mean_pass_rate * 100 == pytest.approx(float(row["mean_pct"]), abs=0.05)
        cells = [cell for _, cell in line.by_task()]
        assert sum(c.cost_usd or 0 for c in cells) == pytest.approx(float(row["total_cost_usd"]), abs=0.005)
        assert sum(c.calls or 0 for c in cells) == int(row["total_calls"])
        assert line.trust == "reported"
    assert Entry.objects.filter(events__reason__endswith="now has results for each task.").count() == len(
        cited
    )


def test_a_broken_entry_is_skipped_and_the_others_import(small_suite, tmp_path):
    add(tmp_path, "a-broken", "{")
    add(tmp_path, "b-whole", {ALPHA: 1.0})
    assert run(tmp_path) == {"a-broken": "skipped", "b-whole": "added"}
    assert standing("b-whole").rank == 1


def test_importing_again_changes_only_what_changed(small_suite, tmp_path):
    add(tmp_path, "same", {ALPHA: 1.0})
    add(tmp_path, "changed", {ALPHA: 1.0, BETA: 1.0})
    run(tmp_path)
    Entry.objects.get(slug="changed").set_visibility("declined")
    add(tmp_path, "changed", {BETA: 0.5})
    assert run(tmp_path) == {"changed": "updated", "same": "unchanged"}
    changed = standing("changed")
    assert (changed.attempted, changed.mean_pass_rate, changed.rank) == (1, 0.125, None)


def test_an_import_never_replaces_a_teams_entry(small_suite, tmp_path):
    ours = make_entry({ALPHA: 1})
    add(tmp_path, ours.slug, {ALPHA: 1.0})
    assert run(tmp_path) == {ours.slug: "skipped"}
    assert standing_of(ours).resolved == 0


def test_the_registrys_struck_tests_are_followed_both_ways(small_suite, tmp_path):
    add(tmp_path, "one", {ALPHA: outcomes(19)})
    for struck, resolved in [([SMALL_TESTS[-1]], 1), ([], 0), ([SMALL_TESTS[-1]], 1)]:
        (tmp_path / "ignored_tests.json").write_text(json.dumps({ALPHA: struck}))
        assert run(tmp_path)["ignored_tests.json"] == "updated"
        assert standing("one").resolved == resolved
        assert run(tmp_path)["ignored_tests.json"] == "unchanged"


def test_a_git_url_is_cloned(small_suite, tmp_path):
    add(tmp_path, "cloned", {ALPHA: 1.0})
    git = ["git", "-C", tmp_path, "-c", "user.name=Test", "-c", "user.email=test@example.org"]
    for step in (["init", "-q"], ["add", "."], ["commit", "-qm", "Add an entry"]):
        subprocess.run([*git, *step], check=True)
    assert run(tmp_path.as_uri()) == {"cloned": "added"}
    assert run(tmp_path.as_uri()) == {"cloned": "unchanged"}


def test_the_commands_name_what_is_wrong_and_strike_once(small_suite, tmp_path):
    with pytest.raises(CommandError, match="neither a folder nor a git URL"):
        call_command("import_registry", str(tmp_path / "nowhere"))

    entry, file = make_entry({ALPHA: 19}), tmp_path / "struck.json"
    file.write_text(json.dumps({ALPHA: ["b1/no_such_test"]}))
    with pytest.raises(CommandError, match="b1/no_such_test"):
        call_command("strike_tests", str(file))

    file.write_text(json.dumps({ALPHA: [SMALL_TESTS[-1]]}))
    for _ in range(2):
        call_command("strike_tests", str(file), stdout=io.StringIO())
    assert (standing_of(entry).resolved, small_suite.strikes.count()) == (1, 1)
