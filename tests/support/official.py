"""The official harness, as the oracle for our protocol."""

import os
from typing import Any
from unittest import mock

from programbench.eval import eval as harness

from evaluation.suites.names import canonical_test_name


def official_report(task, solution_path):
    """Its `eval.json`. Its containers get no network, so its `pip install` reaches nothing."""
    tests = task.read_tests()
    image_name, _, image_tag = task.image.rpartition(":")
    evaluator = harness.Evaluator(
        image_name=image_name,
        image_tag=image_tag,
        submission_archive=solution_path,
        blob_dir=task.blobs,
        tests_branches=list(tests.branches),
        tests_by_branch=tests.branches,
        ignored_tests=set(tests.ignored),
        remove_hashes=list(task.clean_hashes),
        docker_cpus=min(10, os.cpu_count()),
    )
    with mock.patch.object(harness, "DOCKER_RUN_ARGS", ["--network=none", "--env=PIP_NO_INDEX=1"]):
        return evaluator.run().model_dump()


def outcomes(report: dict[str, Any]) -> dict[str, str]:
    """Each test's status, by its canonical full name. A `not_run` filler never overrides a real record."""
    results = sorted(report["test_results"], key=lambda result: result["status"] != "not_run")
    return {canonical_test_name(f"{r['branch']}/{r['name']}"): r["status"] for r in results}


def official_outcomes(task, solution_path):
    return outcomes(official_report(task, solution_path))
