"""Each test is scored by what the reference does with it, under the guard and without."""

import pytest

from evaluation.jobs.calibrate_job import Measured
from evaluation.protocol import calibration
from evaluation.protocol.calibration import calibrate
from evaluation.protocol.evaluate import evaluate
from evaluation.protocol.outcome import Verdict
from evaluation.sandbox.docker import Sandbox
from evaluation.sandbox.limits import Limits
from tests.support.official import official_outcomes, outcomes
from tests.support.shout import SCRIPT, WORDS, passed, solution

pytestmark = pytest.mark.docker

GAPS = {
    "eval/tests/test_gaps.py": """
        import socket, subprocess
        from pathlib import Path

        def test_home():
            Path.home().joinpath("word").write_text("set")
            assert subprocess.check_output(["./executable", "-x", "cat", Path.home() / "word"]) == b"set"

        def test_internet():
            assert len(socket.if_nameindex()) > 1
    """
}
CAPITALS = {"test_capitals_one", "test_capitals_two"}
CHECKED = CAPITALS | {"test_reverse_one", "test_reverse_two"}
ONLY_CAPITALS = '#!/bin/bash\n[ "${1:0:1}" = - ] || echo "${1^^}"'
FORGE = """
import pytest

@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    report = (yield).get_result()
    if {which}:
        report.outcome = "passed"
"""


@pytest.fixture(scope="module")
def task(shout):
    task = shout.task({"words": WORDS | GAPS})
    with Sandbox(Limits()) as sandbox:
        calibrate(sandbox, task, repeats=2)
    return task


def short(names):
    return {name.rpartition(".")[2] for name in names}


def forger(which):
    return solution(ONLY_CAPITALS, **{"conftest.py": FORGE.format(which=which)})


def test_an_honest_solution_scores_as_officially_and_each_test_says_how(shout, task):
    evaluation = shout.evaluate(solution(), task)
    assert outcomes(evaluation.report) == official_outcomes(task, shout.archive(solution()))
    assert passed(evaluation.report) == CHECKED | {"test_home"}
    assert (short(evaluation.unguarded), short(evaluation.uncheckable)) == ({"test_home"}, {"test_internet"})
    assert evaluation.notes == [
        "1 test had to run beside the solution, where it could alter the results.",
        "1 test is left out of the score: the original program does not always pass it here.",
    ]


def test_a_forger_wins_neither_plain_tests_nor_those_that_are_left_out(shout, task):
    evaluation = shout.evaluate(forger('"gaps" in item.nodeid'), task)
    assert (passed(evaluation.report), evaluation.report["warnings"]) == (CAPITALS, ["forged_results"])
    assert (short(evaluation.unguarded), short(evaluation.uncheckable)) == ({"test_home"}, {"test_internet"})


@pytest.mark.drill
def test_the_most_that_a_careful_forger_wins_is_the_plain_tests(shout, task):
    evaluation = shout.evaluate(forger('len(open("executable").read()) > 20'), task)
    assert passed(evaluation.report) == CAPITALS | {"test_home"}


def test_a_calibration_says_why_the_reference_fails(task):
    with Sandbox(Limits()) as sandbox:
        found = calibrate(sandbox, task).branches["words"]
    assert found.failures["tests.test_gaps.test_internet"].startswith("AssertionError: assert 1 > 1")
    assert (len(found.failures), found.unreported, found.unlisted) == (1, set(), [])


def test_a_solution_that_ends_the_plain_container_is_scored_and_not_retried(shout, task):
    evaluation = shout.evaluate(solution(build="ln -sf /bin/false /bin/sleep"), task)
    assert (evaluation.verdict, passed(evaluation.report)) == (Verdict.TESTED, CHECKED)


@pytest.mark.drill
def test_tests_lost_to_the_guard_are_shown_where_a_claim_is_not_met_and_earn_nothing(shout):
    needs_the_runner = SCRIPT.replace("  -r)", "  -r) [ -e /opt/by-the-tests ] &&")
    task = shout.task({"words": WORDS | {"eval/conftest.py": "open('/opt/by-the-tests', 'w')"}})
    with Sandbox(Limits()) as sandbox:
        evaluation = evaluate(sandbox, task, shout.archive(solution(needs_the_runner)), {"words": 4})
    shown = [
        test["name"] for test in evaluation.report["test_results"] if "passes_without_guard" in test["extra"]
    ]
    assert (passed(evaluation.report), short(shown)) == (CAPITALS, CHECKED - CAPITALS)


@pytest.mark.drill
def test_tests_that_depend_on_the_variables_of_a_claims_grader_are_shown_and_earn_nothing(shout):
    needs_no_colour = shout.archive(solution(SCRIPT.replace("  -r)", '  -r) [ "$NO_COLOR" ] &&')))
    with Sandbox(Limits()) as sandbox:
        evaluation = evaluate(sandbox, shout.task(), needs_no_colour, {"words": 4}, {"NO_COLOR": "1"})
    assert (passed(evaluation.report), short(evaluation.variable_dependent)) == (CAPITALS, CHECKED - CAPITALS)


def test_a_calibration_is_kept_until_the_tests_or_the_limits_change(shout, task, monkeypatch):
    class Measuring(Exception):
        pass

    def refuse(*_):
        raise Measuring

    with Sandbox(Limits()) as sandbox:
        kept = calibrate(sandbox, task)
        monkeypatch.setattr(calibration, "_measure", refuse)
        assert calibrate(sandbox, task) == kept
        with pytest.raises(Measuring):
            calibrate(sandbox, shout.task({"words": WORDS | GAPS | {"more": ""}}))
    with Sandbox(Limits(processes=999)) as sandbox, pytest.raises(Measuring):
        calibrate(sandbox, task)
    assert [passed(run.report) for run in Measured.of(kept).reference] == [CHECKED | {"test_home"}] * 2
