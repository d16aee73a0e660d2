"""The example runs, under our protocol and under the official harness."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

from evaluation.protocol.evaluate import evaluate
from evaluation.sandbox.docker import Sandbox
from evaluation.suites.practice.runs import EXAMPLES, write_run
from tests.support.needs import missing

SOLUTIONS = [pytest.param(e, task, id=f"{e.name}-{task}") for e in EXAMPLES for task in e.task_ids]


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.name)
def test_an_example_says_that_it_is_one_and_claims_nothing(example, tmp_path):
    write_run(example, tmp_path)
    manifest = yaml.safe_load((tmp_path / "submission.yaml").read_text())
    assert manifest["system"]["model"].startswith("Example: ")
    files = {str(path.relative_to(tmp_path)) for path in tmp_path.rglob("*") if path.is_file()}
    assert files == {"submission.yaml", *(f"{task}/submission.tar.gz" for task in example.task_ids)}


def official_outcomes(task, solution):
    from programbench.eval.eval import Evaluator

    image, tag = task.image.split(":")
    branches = task.read_tests().branches
    result = Evaluator(
        image_name=image,
        image_tag=tag,
        instance_id=task.id,
        submission_archive=solution,
        blob_dir=task.blobs,
        tests_branches=list(branches),
        tests_by_branch=branches,
        remove_hashes=list(task.clean_hashes),
        docker_cpus=1,
    ).run()
    return {test.full_name: test.status for test in result}


@pytest.mark.docker
@pytest.mark.parametrize(("example", "task_id"), SOLUTIONS)
def test_our_outcomes_equal_the_official_harnesss(example, task_id, practice_suite, tmp_path, monkeypatch):
    if not shutil.which("docker"):
        missing("The official harness needs the `docker` command.")
    monkeypatch.setattr("programbench.eval.eval.DOCKER_RUN_ARGS", ["--network=none"])
    task = practice_suite.tasks[task_id]
    solution = write_run(example, tmp_path) / task_id / "submission.tar.gz"
    with ThreadPoolExecutor() as pool, Sandbox() as sandbox:
        official = pool.submit(official_outcomes, task, solution)
        evaluation = evaluate(sandbox, task, solution)
    ours = {f"{test['branch']}/{test['name']}": test["status"] for test in evaluation.report["test_results"]}
    assert ours == official.result()
    assert sorted(ours) == task.read_tests().active
    assert "passed" in ours.values()
    assert evaluation.flags == []
