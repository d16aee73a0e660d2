import gzip
import tarfile

import pytest

from leaderboard.formats.run import TaskNeeded
from tests.support import uploads
from tests.support.entries import ALPHA, BETA, GAMMA
from tests.support.uploads import PASSED, RUN, Link, as_bytes, inside, pack, report, trajectory

REPORT = as_bytes(report(RUN[BETA]))


@pytest.mark.parametrize("name", [f"{BETA}.eval.json", f"{BETA}.eval (1).json", f"{BETA.upper()}.json"])
def test_a_report_is_placed_by_its_name(read, name):
    run = read(REPORT, name)
    assert (run.format, read.passed_in(run)) == ("eval.json", {BETA: 19})


def test_a_report_that_fits_several_tasks_needs_to_be_told(read):
    assert isinstance(read.refusal(REPORT, "eval.json"), TaskNeeded)
    assert read.passed(REPORT, "eval.json", task=GAMMA) == {GAMMA: 19}


def test_a_misspelt_task_gets_a_suggestion(read):
    assert f"Did you mean {BETA}?" in str(read.refusal(REPORT, "acme__betta.2222222.eval.json"))
    assert f"Did you mean {BETA}?" in str(read.refusal(REPORT, "eval.json", task="beta"))


def test_a_broken_report_is_called_broken_rather_than_nameless(read):
    assert "cut off" in str(read.refusal(REPORT[:100], "eval.json"))


def test_a_compressed_score_json_is_read(read):
    assert read.passed(gzip.compress(as_bytes(RUN)), "score.json.gz") == PASSED


def test_costs_are_never_taken_for_rates(read):
    assert "no result" in str(read.refusal(as_bytes({ALPHA: 0.5}), "cost.json"))


def test_a_solution_is_kept_byte_for_byte_and_its_own_files_are_no_results(read):
    solution = pack(uploads.workspace() | {"score.json": {ALPHA: 1.0}, "venv/python": Link("/opt/example")})
    assert isinstance(read.refusal(solution, "submission.tar.gz"), TaskNeeded)
    for run in (read(solution, "submission.tar.gz", task=BETA), read(solution, f"{BETA}.tar.gz")):
        assert (run.format, list(run.tasks), run.tasks[BETA].claim) == ("Solution", [BETA], None)
        assert run.tasks[BETA].solution.read_bytes() == solution


def test_a_solution_on_disk_takes_its_task_from_its_folder(read, tmp_path):
    uploads.write(tmp_path, {f"{BETA}/submission.tar.gz": uploads.solution()})
    assert (
        list(read(tmp_path / BETA / "submission.tar.gz").tasks) == list(read(tmp_path / BETA).tasks) == [BETA]
    )


@pytest.mark.parametrize("packing", uploads.PACKINGS)
def test_a_solution_in_a_wrapping_folder_is_packed_again(read, packing):
    run = read(pack(inside("workspace", uploads.workspace()), packing), task=BETA)
    with tarfile.open(run.tasks[BETA].solution, "r:gz") as tar:
        assert {member.name: member.mode for member in tar} == {"compile.sh": 0o755, "main.sh": 0o755}


def test_a_trajectory_gives_its_task_model_and_usage(read):
    run = read(as_bytes(trajectory(BETA)), "log")
    task = run.tasks[BETA]
    assert (run.format, run.manifest.model, task.claim) == ("Trajectories", "example/model-1", None)
    assert (task.cost_usd, task.calls, task.tokens) == (0.25, 1, 120)


def test_a_folder_of_trajectories_is_placed_by_name_folder_or_content(read):
    files = {
        f"{ALPHA}.traj.json": trajectory(),
        f"{BETA}/log.json": trajectory(),
        "3.json": trajectory(GAMMA),
    }
    assert list(read(files).tasks) == [ALPHA, BETA, GAMMA]


def test_a_trajectory_under_another_tasks_name_is_refused(read):
    assert f"trajectory of {ALPHA}" in str(read.refusal(as_bytes(trajectory(ALPHA)), f"{BETA}.traj.json"))


def test_trajectories_of_two_models_name_neither(read):
    run = read({"1.json": trajectory(ALPHA, "one"), "2.json": trajectory(BETA, "two")})
    assert run.manifest.model == ""
    assert "2 models" in run.warnings[0].cause
