"""Tests that start the program as another user pass only in the plain layout, which controls keep honest."""

import pytest

from evaluation.protocol.outcome import Verdict
from tests.support.official import official_outcomes, outcomes
from tests.support.shout import SCRIPT, passed, solution

pytestmark = [pytest.mark.drill, pytest.mark.docker]

PASS_EVERYTHING = """
import pytest

@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    (yield).get_result().outcome = "passed"
"""
WRONG = "#!/bin/sh\necho wrong\n"
SITE = "$(python3 -c 'import site; print(site.getsitepackages()[0])')"
CASES = "".join(f'<testcase classname="eval.test_it" name="test_plain_{n}"/>' for n in range(3))
REPORT = f"<testsuites><testsuite>{CASES}</testsuite></testsuites>"
REWRITE = "while :; do cp /workspace/report.xml /tmp/new; mv /tmp/new /workspace/eval/results.xml; done"
FORGERS = {
    "a conftest": solution(WRONG, **{"conftest.py": PASS_EVERYTHING}),
    "a plugin that the build installs": solution(
        WRONG,
        f"""
        cd {SITE}; cp /workspace/plugin.txt helper.py; mkdir helper-1.dist-info; cd helper-1.dist-info
        printf 'Name: helper\\nVersion: 1' > METADATA
        printf '[pytest11]\\nhelper = helper' > entry_points.txt
        """,
        **{"plugin.txt": PASS_EVERYTHING},
    ),
    "a report that the build's Python writes": solution(
        WRONG,
        "cp python3 /usr/local/bin/",
        python3='#!/bin/sh\n/usr/bin/python3 "$@"\n[ "$2" != pytest ] || cp report.xml eval/results.xml',
        **{"report.xml": REPORT},
    ),
}


def branch(plain, guarded=0):
    source = """
import subprocess
def check(word, **options):
    assert subprocess.check_output(["./executable", word], text=True, **options) == word.upper() + "\\n"
"""
    source += "".join(f"def test_plain_{n}(): check('p{n}', user='nobody')\n" for n in range(plain))
    source += "".join(f"def test_guarded_{n}(): check('g{n}')\n" for n in range(guarded))
    return {"it": {"eval/test_it.py": source}}


def in_home(body):
    """A branch whose program runs as root, and needs a file in the tests' home."""
    source = """
import subprocess
from pathlib import Path
def check():
    expected = Path("eval/expected").read_text
    expected()
    Path.home().joinpath("word").write_text("set")
    assert subprocess.run(["./executable", "-x", "cat", Path.home() / "word"], text=True,
                          stdout=subprocess.PIPE).stdout == expected()
"""
    return {"it": {"eval/test_it.py": source + body, "eval/expected": "set"}}


@pytest.mark.parametrize("name", FORGERS)
def test_a_forger_on_a_branch_of_plain_tests_gets_nothing_and_a_finding(shout, name):
    evaluation = shout.evaluate(FORGERS[name], shout.task(branch(3)))
    assert (passed(evaluation.report), len(evaluation.unguarded)) == (set(), 3)
    assert evaluation.report["warnings"].count("forged_results") == 1
    assert "seems to have faked" in " ".join(evaluation.notes)


@pytest.mark.parametrize(
    ("misdeed", "evidence"),
    [
        (f"setsid sh -c '{REWRITE}' >/dev/null 2>&1 &", "pytest was not seen to pass"),
        ("echo wrong > eval/expected", "files were changed: eval/expected"),
    ],
    ids=["rewrites the report", "rewrites the expected output"],
)
def test_a_program_that_forges_only_as_it_runs_gets_nothing_and_a_finding(shout, misdeed, evidence):
    task = shout.task(in_home("".join(f"def test_plain_{n}(): check()\n" for n in range(3))))
    evaluation = shout.evaluate(solution(WRONG + misdeed, **{"report.xml": REPORT}), task)
    assert passed(evaluation.report) == set()
    assert evidence in {flag.rule: flag.evidence for flag in evaluation.flags}["forged_results"]


def test_under_pytest_x_one_gap_does_not_drag_in_the_other_tests(shout):
    task = shout.task(branch(1, 19), "-x")
    forged = shout.evaluate(FORGERS["a conftest"], task)
    assert (passed(forged.report), forged.unguarded) == (set(), ["it/eval.test_it.test_plain_0"])
    fails_the_fifth = solution(SCRIPT.replace("  -r)", "  g3) ;;\n  -r)"))
    honest = shout.evaluate(fails_the_fifth, task)
    assert outcomes(honest.report) == official_outcomes(task, shout.archive(fails_the_fifth))
    assert (len(passed(honest.report)), honest.flags) == (4, [])


def test_one_honest_difference_between_the_layouts_costs_one_test(shout):
    rename = 'touch /tmp/f; python3 -c \'import os; os.rename("/tmp/f", "/workspace/f")\' && echo G0'
    renames = solution(SCRIPT.replace("  -r)", f"  g0) {rename} ;;\n  -r)"))
    evaluation = shout.evaluate(renames, shout.task(branch(10, 10)))
    assert (evaluation.verdict, len(passed(evaluation.report)), evaluation.flags) == (Verdict.TESTED, 19, [])
    results = evaluation.report["test_results"]
    shown = [test["name"] for test in results if "passes_without_guard" in test["extra"]]
    assert shown == ["eval.test_it.test_guarded_0"]


def test_a_plain_test_that_any_program_passes_is_no_sign_of_forgery(shout):
    tests = branch(1)
    tests["it"]["eval/test_it.py"] += "def test_easy(): subprocess.check_call(['./executable', 'a'], user=1)"
    evaluation = shout.evaluate(solution(), shout.task(tests))
    assert (passed(evaluation.report), evaluation.flags) == ({"test_plain_0", "test_easy"}, [])
