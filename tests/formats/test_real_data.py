"""Files that other people's tools wrote."""

import csv
import json

import pytest

from evaluation.suites.installed import official_suite
from leaderboard.formats.claims import rate_of
from leaderboard.formats.eval_json import read_report
from leaderboard.formats.registry import entry_folders
from leaderboard.scoring.rule import Counted, SuiteScore, TaskScore
from tests.support.entries import ALPHA
from tests.support.uploads import write

BORE = "ekzhang__bore.8e059cd"
JOURNAL = "ammarabouzor__tui-journal.2b4540d"
COUNTS = {
    "abishekvashok__cmatrix.5c082c6": (504, 506),
    JOURNAL: (953, 1402),
    BORE: (297, 393),
    "filosottile__age.706dfc1": (0, 676),
    "sitkevij__hex.61ae69b": (799, 823),
    "tomnomnom__gron.88a6234": (224, 224),
    "wfxr__csview.8ac4de0": (328, 335),
}


@pytest.fixture(scope="module")
def suites():
    return [official_suite()]


def counts(run):
    claims = {task_id: task.claim for task_id, task in run.tasks.items()}
    return {task_id: (Counted(c.index_size).passed(c.bits), c.index_size) for task_id, c in claims.items()}


def test_real_reports(read, suites, shared_data):
    run = read(shared_data / "eval-run", suites=suites)
    assert (counts(run), run.warnings) == (COUNTS, [])
    assert run.tasks["filosottile__age.706dfc1"].claim.error_code == "compile_failed"
    official = {task_id: task.claim.official_rate for task_id, task in run.tasks.items()}
    assert official == dict.fromkeys(COUNTS) | {JOURNAL: pytest.approx(0.6812, abs=5e-5)}


def test_a_run_packaged_by_the_official_tool(read, suites, shared_data, tmp_path):
    from programbench.package import package_run

    folder = tmp_path / "run"
    for task_id in COUNTS:
        fields = json.loads((shared_data / f"eval-run/{task_id}/{task_id}.eval.json").read_bytes())
        fields.pop("public_redactions", None)  # the official tool refuses a key that it does not know
        files = {f"{task_id}.eval.json": fields, "submission.tar.gz.url": "https://example.org/solution"}
        write(folder / task_id, files)
    package_run(folder)
    run = read(folder, suites=suites)
    assert counts(run) == COUNTS
    assert ["TODO" in warning.cause for warning in run.warnings] == [True] * 5
    for task_id, task in run.tasks.items():
        original, kept = (
            read_report(shared_data / f"eval-run/{task_id}/{task_id}.eval.json"),
            read_report(task.report),
        )
        assert kept.build_log == original.build_log
        assert {t.full_name: t.message for t in kept.test_results} == {
            t.full_name: t.message for t in original.test_results
        }
    assert counts(read(folder / "_stats/score.json", suites=suites)) == COUNTS


def test_a_nameless_report_is_placed_by_its_tests(read, suite, suites, shared_data):
    content = (shared_data / f"eval-run/{BORE}/{BORE}.eval.json").read_bytes()
    assert counts(read(content, "download.json", suites=[suite, *suites])) == {BORE: COUNTS[BORE]}


@pytest.mark.parametrize(
    ("name", "attempted", "resolved"),
    [("five-tasks", 5, 5), ("one-task-with-bom", 1, 1), ("one-task-all-failed", 1, 0)],
)
def test_community_entries(read, suites, shared_data, name, attempted, resolved):
    run = read(shared_data / "community" / name, suites=suites)
    assert (run.manifest.model, run.warnings, len(run.tasks)) == (f"Example {name}", [], attempted)
    assert sum(passed == total for passed, total in counts(run).values()) == resolved


def test_the_official_registry(read, suites, shared_data):
    with (shared_data / "expected-board.csv").open() as file:
        expected = {row["slug"]: row for row in csv.DictReader(file)}
    folders = entry_folders(shared_data / "registry")
    assert {folder.name for folder in folders} == expected.keys()
    for folder in folders:
        run = read(folder, suites=suites)
        total = SuiteScore.of([TaskScore(rate_of(task.claim)) for task in run.tasks.values()], 200)
        row = expected[folder.name]
        assert (total.resolved / 2, total.almost_resolved / 2) == (
            float(row["resolved_pct"]),
            float(row["almost_pct"]),
        )

        assert total.mean_pass_rate * 100 == pytest.approx(float(row["mean_pct"]), abs=0.05)


def test_real_trajectories_are_recognised(read, shared_data):
    paths = sorted((shared_data / "trajectories").iterdir())
    assert paths
    for path in paths:
        assert read(path.read_bytes(), task=ALPHA).format == "Trajectories", path.name
