"""A branch is run by a shortcut only if the reference keeps its outcomes, and a solution keeps its tries."""

import json

import pytest

from evaluation.protocol import control
from evaluation.protocol.calibration import calibrate
from evaluation.protocol.outcome import Verdict
from evaluation.protocol.trial import Trial
from evaluation.sandbox.docker import Sandbox
from evaluation.sandbox.limits import Limits
from tests.support.official import official_outcomes, outcomes
from tests.support.shout import SCRIPT, Shout, passed, solution

pytestmark = [pytest.mark.drill, pytest.mark.docker]

CHECK = """
import os, subprocess, time
def check(word, **options):
    assert subprocess.check_output(["./executable", word], text=True, **options) == word.upper() + "\\n"
"""


@pytest.fixture(scope="module")
def retrying(docker_client, idioms, tmp_path_factory):
    """The task `shout`, in an image with the official release of pytest-rerunfailures."""
    shout = Shout(docker_client, idioms.image, tmp_path_factory.mktemp("retrying"))
    yield shout
    shout.remove()


def task_of(shout, tests, options=""):
    """A task of one branch. A test whose name says so is ignored."""
    task = shout.task({"it": {"eval/test_it.py": CHECK + "\n".join(tests)}}, options)
    listed = json.loads((task.folder / "tests.json").read_text())
    branch = listed["branches"]["it"]
    branch["ignored_tests"] = [{"name": name} for name in branch["tests"] if "ignored" in name]
    (task.folder / "tests.json").write_text(json.dumps(listed))
    return task


def calibrated(task, **limits):
    with Sandbox(Limits(**limits)) as sandbox:
        return calibrate(sandbox, task, repeats=2).branches["it"]


def answering(**cases):
    return solution(SCRIPT.replace("  -r)", "".join(f"  {w}) {c} ;;\n" for w, c in cases.items()) + "  -r)"))


def test_an_ignored_test_is_not_run(shout):
    task = task_of(shout, ["def test_ignored(): pass", "def test_a(): check('a')"])
    assert outcomes(shout.evaluate(solution(), task).report) == {"it/test_it.test_a": "passed"}


def test_an_ignored_test_that_another_needs_is_run(shout):
    task = task_of(shout, ["def test_ignored(): os.mkdir('made')", "def test_a(): os.rmdir('made')"])
    assert (calibrated(task).checked, calibrated(task).schedule.skipped) == ({"test_it.test_a"}, set())
    assert "test_a" in passed(shout.evaluate(solution(), task).report)


def test_under_pytest_x_an_ignored_test_ends_the_run_as_it_does_officially(shout):
    task = task_of(shout, ["def test_ignored(): check('b')", "def test_a(): check('a')"], "-x")
    assert passed(shout.evaluate(answering(b="true"), task).report) == set()


def test_a_test_that_the_reference_passes_only_sometimes_is_left_out(shout):
    tosses = [f"def test_toss_{n}(): assert os.urandom(1)[0] % 2" for n in range(60)]
    found = calibrated(task_of(shout, ["def test_a(): check('a')", *tosses]))
    sometimes = found.guarded_passes[0] ^ found.guarded_passes[1]
    assert sometimes and sometimes <= found.uncheckable and "test_it.test_a" in found.checked


@pytest.mark.parametrize("alone", [False, True])
def test_a_branch_that_waits_gets_more_workers_unless_its_tests_then_collide(shout, alone):
    wait = "def test_wait_{}(): time.sleep(1.5)"
    count = "def test_few(): assert int(os.environ['PYTEST_XDIST_WORKER_COUNT']) == 1"
    found = calibrated(task_of(shout, [*map(wait.format, range(6)), count * alone], "-n auto"), cpus=1)
    assert (found.schedule.workers > 1, found.uncheckable) == (not alone, set())


def test_a_flaky_solution_gets_its_official_tries_and_the_pauses_that_matter(retrying):
    def at_try(number):
        return f'echo >> /tmp/$1; [ $(wc -l < /tmp/$1) -lt {number} ] || echo "$1" | tr a-z A-Z'

    files = answering(
        third=at_try(3),
        fourth=at_try(4),
        wrong="true",
        busy="[ -e /tmp/b ] && echo BUSY || { (sleep 1.2; touch /tmp/b) >/dev/null 2>&1 & }",
    )
    branches = {
        name: {"eval/test_it.py": CHECK + "".join(f"def test_{word}(): check('{word}')\n" for word in words)}
        for name, words in {"one": ["wrong", "busy"], "two": ["fourth", "third"]}.items()
    }
    task = retrying.task(branches)
    evaluation = retrying.evaluate(files, task)
    assert passed(evaluation.report) == {"test_third", "test_busy"}
    assert outcomes(evaluation.report) == official_outcomes(task, retrying.archive(files))


def after(word, milliseconds):
    """The answer to a word, once so long has gone by since it was first asked for."""
    now = "$(date +%s%3N)"
    waited = f"[ {now} -lt $(($(cat /tmp/$1) + {milliseconds})) ]"
    return f"[ -e /tmp/$1 ] || echo {now} > /tmp/$1; {waited} || echo {word.upper()}"


WRONG, CLOCK = "def test_wrong(): check('wrong')", "def test_clock(): check('clock')"
LATE = "def test_late(): check('late')"
# Each has its tests, pytest's options, the tests that pass, and whether each of its runs is hurried.
PAUSES = {
    "no clock": ([WRONG, "def test_a(): check('a')"], "", {"test_a"}, [True]),
    "one clock": ([WRONG, CLOCK], "", {"test_clock"}, [True, False]),
    "xdist": ([WRONG, CLOCK], "-n 1", {"test_clock"}, [True, False]),
    "maxfail": (
        [WRONG, CLOCK, "def test_a(): check('a')"],
        "--maxfail=2",
        {"test_clock", "test_a"},
        [True, False],
    ),
    "plain": (
        [test.replace("')", "', user='nobody')") for test in (WRONG, CLOCK)],
        "",
        {"test_clock"},
        [True, False],
    ),
    "order": (
        [WRONG, "def test_early(): check('early')", LATE],
        "",
        {"test_late"},
        [True, False],
    ),
    "a shared fixture": (
        [
            "import pytest\n@pytest.fixture(scope='module')",
            "def start(): os.system('./executable clock'); yield; os.system('rm -f /tmp/clock')",
            WRONG,
            "def test_clock(start): check('clock')",
        ],
        "",
        {"test_clock"},
        [True],
    ),
    "a probe that hangs": (
        ["def test_wrong(): time.sleep(30) if os.path.exists('/tmp/late') else check('wrong')", LATE],
        "--timeout=3",
        {"test_late"},
        [True],
    ),
    "a probe that kills pytest": (
        ["def test_wrong(): os._exit(1) if os.path.exists('/tmp/late') else check('wrong')", LATE],
        "",
        {"test_late"},
        [True, False],
    ),
}


@pytest.mark.parametrize("name", PAUSES)
def test_leaving_out_the_pauses_changes_no_outcome(retrying, monkeypatch, name):
    tests, options, passing, hurried = PAUSES[name]
    task = task_of(retrying, tests, options)
    files = answering(
        wrong="true",
        clock=after("clock", 1800),
        early="[ ! -e /tmp/late ] || echo EARLY",
        late="touch /tmp/late; echo LATE",
    )
    calibrated(task)
    run, schedules = control._serially_after_a_crash, []
    monkeypatch.setattr(control, "_serially_after_a_crash", lambda r, s: schedules.append(s) or run(r, s))
    report = retrying.evaluate(files, task).report
    assert passed(report) == passing
    assert [schedule.hurried for schedule in schedules if not schedule.once] == hurried
    assert outcomes(report) == official_outcomes(task, retrying.archive(files))


def test_a_hanging_branch_runs_to_its_limit_once(shout, monkeypatch):
    task = task_of(shout, ["def test_a(): check('a')", "def test_plain(): check('a', user='nobody')"])
    assert calibrated(task, test_seconds=5).unguarded
    attempt, attempts = Trial.attempt, []
    monkeypatch.setattr(Trial, "attempt", lambda *a, **k: attempts.append(a) or attempt(*a, **k))
    evaluation = shout.evaluate(answering(a="sleep 500"), task, test_seconds=5)
    steps = [step["step"] for step in evaluation.report["log"] if "branch" in step]
    assert (evaluation.verdict, len(attempts), steps) == (Verdict.TIME_LIMIT, 1, ["run_tests"])
