"""A run that the host spoils is never a score, and one that the solution spoils is never ours."""

from itertools import chain, repeat

import pytest

from evaluation.protocol import branch_run
from evaluation.protocol.branch_run import OFFICIAL, BranchResult, RecordedTest, Schedule
from evaluation.protocol.calibration import calibrate
from evaluation.protocol.channel import LogEntry
from evaluation.protocol.control import RunnerFailed, _as_officially, controlled, passes
from evaluation.protocol.evaluate import evaluate
from evaluation.protocol.outcome import Verdict
from evaluation.sandbox.docker import Sandbox
from evaluation.sandbox.limits import Limits
from tests.support.shout import SCRIPT, WORDS, passed, solution

DIES_WHEN_TOLD = """
    import os

    def pytest_runtest_logreport(report):
        if "two" in report.nodeid and os.environ.get("DIE") or os.path.exists("/tmp/die"):
            raise RuntimeError("as when a time-out fires outside a test")
"""


@pytest.fixture(scope="module")
def task(shout):
    task = shout.task({"words": WORDS | {"eval/tests/conftest.py": DIES_WHEN_TOLD}})
    with Sandbox(Limits()) as sandbox:
        calibrate(sandbox, task)
    return task


def break_runners(monkeypatch, answers):
    usual = branch_run.container_environment
    monkeypatch.setattr(
        branch_run, "container_environment", lambda *a, **k: usual(*a, **k) | {"DIE": next(answers)}
    )


@pytest.mark.docker
def test_a_runner_that_dies_once_costs_nothing(shout, task, monkeypatch):
    break_runners(monkeypatch, chain(["yes"], repeat("")))
    evaluation = shout.evaluate(solution(), task)
    assert (len(passed(evaluation.report)), evaluation.notes) == (4, [])


@pytest.mark.docker
def test_a_runner_that_dies_for_the_reference_too_is_our_failure(shout, task, monkeypatch):
    break_runners(monkeypatch, repeat("yes"))
    with pytest.raises(RunnerFailed, match="for the original program too"):
        shout.evaluate(solution(), task)


@pytest.mark.docker
def test_a_solution_that_makes_pytest_die_is_scored_and_told(shout, task):
    evaluation = shout.evaluate(solution(SCRIPT.replace("  -r)", "  -r) touch /tmp/die;")), task)
    assert (evaluation.verdict, passed(evaluation.report)) == (Verdict.TESTED, {"test_capitals_one"})
    assert evaluation.notes == [
        "pytest stopped with an internal error.",
        "3 tests did not run, and so did not pass here.",
    ]


@pytest.mark.drill
@pytest.mark.docker
def test_a_task_whose_tests_never_start_is_our_failure(shout):
    with pytest.raises(RunnerFailed, match="ran for the original program"):
        shout.evaluate(solution(), shout.task({"words": WORDS | {"eval/run.sh": "#!/bin/sh\nexit 1"}}))


@pytest.mark.drill
@pytest.mark.docker
def test_a_starved_host_waits_though_the_reference_is_quick_enough_for_it(shout, monkeypatch):
    test = """
        import subprocess
        def test_one(): assert subprocess.check_output(["./executable", "a"], timeout=3) == b"A\\n"
    """
    task = shout.task({"one": {"eval/test_one.py": test}})
    slower = shout.archive(
        solution("#!/usr/bin/python3\nimport time\nwhile time.process_time() < 0.5: pass\nprint('A')")
    )
    with Sandbox(Limits()) as sandbox:
        assert passed(evaluate(sandbox, task, slower).report) == {"test_one"}
        usual = sandbox.api.create_host_config
        monkeypatch.setattr(sandbox.api, "create_host_config", lambda **k: usual(**k | {"nano_cpus": 10**8}))
        monkeypatch.setenv("CLEANROOM_LEAST_CPU_SHARE", "0.25")
        with pytest.raises(RunnerFailed, match="too busy"):
            evaluate(sandbox, task, slower)


def ran(*records, **fields):
    return BranchResult(records=[RecordedTest("a", "passed"), *records], **fields)


def hung(waited):
    return RecordedTest("b", "failure", 5, timed_out=True, waited=waited)


def stopped(limit="", **fields):
    return BranchResult(step=LogEntry("run_tests", "", 9, "", -1, limit, **fields))


PASSED, WIDE, ALONE = RecordedTest("b", "passed"), Schedule(workers=8), Schedule(only=frozenset("b"))
REPEATS = {
    "a hang on a quiet host": ([(OFFICIAL, ran(hung(0.01)))], "a"),
    "a time-out for want of a core": ([(OFFICIAL, ran(hung(3))), (ALONE, ran(PASSED))], "ab"),
    "one that cannot run alone": (
        [(OFFICIAL, ran(hung(3))), (ALONE, ran(RecordedTest("b", "error"))), (OFFICIAL, ran(PASSED))],
        "ab",
    ),
    "a quick failure among many workers": (
        [(WIDE, ran(RecordedTest("b", "failure", 0.5, waited=0.3))), (ALONE, ran(PASSED))],
        "ab",
    ),
    "a quick failure beside another job": (
        [(OFFICIAL, ran(RecordedTest("b", "failure", 0.5, waited=0.3))), (ALONE, ran(PASSED))],
        "ab",
    ),
    "a quick failure that had its core": (
        [(OFFICIAL, ran(RecordedTest("b", "failure", 0.5, waited=0.1)))],
        "a",
    ),
    "too little memory for many workers": (
        [(WIDE, stopped(out_of_memory=True)), (OFFICIAL, ran(PASSED))],
        "ab",
    ),
    "the time limit": ([(WIDE, stopped("time"))], ""),
    "pytest -x": ([(OFFICIAL, ran(stopped_early=True))], "a"),
}


@pytest.mark.parametrize("name", REPEATS)
def test_only_what_is_in_doubt_is_repeated(name):
    runs, passing = REPEATS[name]
    results, asked = dict(enumerate(result for _, result in runs)), []

    def run(schedule):
        asked.append(schedule)
        return results[len(asked) - 1]

    assert passes(controlled(None, run, runs[0][0], {"a", "b"})) == set(passing)
    assert asked == [schedule for schedule, _ in runs]


def test_what_a_program_does_only_in_the_repeat_is_seen_too():
    results = iter([ran(hung(3)), ran(PASSED, changes={"changed eval/expected"})])
    assert controlled(None, lambda _: next(results), OFFICIAL, {"a", "b"}).changes == {
        "changed eval/expected"
    }


def test_a_run_with_the_pauses_replaces_the_hurried_one_but_not_what_was_seen_in_it():
    hurried = ran(PASSED, needs_pauses=True, changes={"changed eval/expected"})
    paused = ran(RecordedTest("b", "failure"), needs_pauses=True)
    result = _as_officially(lambda schedule: hurried if schedule.hurried else paused, Schedule(hurried=True))
    assert (passes(result), result.changes) == ({"a"}, hurried.changes)


def test_a_time_out_that_the_reference_shares_is_our_failure():
    with pytest.raises(RunnerFailed, match="for the original program too"):
        controlled(None, lambda _: ran(hung(3)), OFFICIAL, {"a", "b"}, lambda _: ran(hung(3)))


@pytest.mark.parametrize(("cores", "hours"), [(0.5, 8), (2, 4), (4, 2), (8, 1), (10, 1)])
def test_a_branch_has_longer_on_few_cores(cores, hours):
    assert Limits().on_cores(cores).test_seconds == hours * 3600
