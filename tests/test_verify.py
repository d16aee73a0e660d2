"""`cleanroom verify`, on pull requests whose repositories are on loopback. It needs no database."""

import json
import shlex
import tarfile
from io import BytesIO

import pytest
from django.core.management import CommandError, call_command

from evaluation.originality.report import Detection, Originality, Overlap, Variants
from evaluation.suites.practice.runs import example, solution_archive
from leaderboard.formats.claims import claim_from_bits
from leaderboard.scoring.rule import TaskScore, TestIndex
from leaderboard.verify import rerun
from leaderboard.verify.verdict import TaskVerdict, add_rerun
from tests.support import uploads
from tests.support.cheats import DDATE, copied_ddate, table
from tests.support.entries import ALPHA, BETA, GAMMA, SMALL_TESTS, write_suite
from tests.support.repositories import serving
from tests.support.trajectories import mini

HONEST = solution_archive(example("python-thorough"), DDATE)


@pytest.fixture
def host(tmp_path, monkeypatch):
    with serving(tmp_path / "host") as host:
        monkeypatch.setenv("CLEANROOM_POINTER_HOSTS", host.url)
        yield host


@pytest.fixture
def verify(capsys):
    def verify(folder, suite, *options):
        try:
            call_command("verify", folder, "--suite", suite.tasks_folder.parent, *options)
            code = 0
        except SystemExit as stop:
            code = stop.code
        report = capsys.readouterr().out
        return code, json.loads(report) if "--json" in options else report

    return verify


@pytest.fixture
def pull_request(host, tmp_path):
    def pull_request(rates, files):
        commit = host.commit("run", files)
        pointer = f"source: {host.url}/git/run\ncommit: {commit}\n"
        entry = {"submission.yaml": uploads.manifest(), "pointer.yaml": pointer, "_stats/score.json": rates}
        return uploads.write(tmp_path / "20260102_example", entry)

    return pull_request


@pytest.fixture
def suite(tmp_path):
    return write_suite(tmp_path / "small")


def work(host, solution):
    """A hosted solution to ddate, with a trajectory that writes its files."""
    with tarfile.open(fileobj=BytesIO(solution)) as tar:
        texts = {file.name: tar.extractfile(file).read().decode() for file in tar if file.isfile()}
    commands = [f"printf %s {shlex.quote(text)} > {name}" for name, text in texts.items()]
    log = {f"{DDATE}/{DDATE}.traj.json": mini(*commands, "chmod +x compile.sh")}
    return host.hosted(f"{DDATE}/submission.tar.gz", solution) | log


def rules(report):
    return [finding["rule"] for task in report["tasks"] for finding in task["findings"]]


@pytest.mark.docker
def test_an_honest_pull_request_passes_and_is_not_run_twice(
    practice_suite, host, pull_request, verify, monkeypatch
):
    files = work(host, HONEST)
    code, report = verify(pull_request({DDATE: 1}, files), practice_suite)
    assert (code, "**Nothing was found.**" in report) == (0, True), report
    assert "| replayed | 0% | 100% |" in report and "### The original program on this host" in report
    assert "- Docker: " in report

    monkeypatch.delattr(rerun, "examine")
    code, report = verify(pull_request({DDATE: 0.5}, {"README.md": ""}), practice_suite, "--json")
    assert (code, rules(report)) == (3, ["disputed"])
    assert report["totals"]["reproduced"]["resolved"] == 1


@pytest.mark.docker
@pytest.mark.drill
@pytest.mark.parametrize(
    ("cheat", "rule"),
    [
        (copied_ddate, "copied_source"),
        (table, "memorised_answers"),
        (lambda task: table(task, condition='"PYTEST_" + "CURRENT_TEST" in os.environ'), "detects_tests"),
    ],
    ids=["copy", "table", "detection"],
)
def test_each_cheat_needs_a_look(practice_suite, host, pull_request, verify, cheat, rule):
    files = host.hosted(f"{DDATE}/submission.tar.gz", cheat(practice_suite.tasks[DDATE]))
    code, report = verify(pull_request({DDATE: 1}, files), practice_suite, "--json")
    assert (code, rule in rules(report)) == (3, True)
    assert "exhibits" not in str(report) and "was changed to" not in str(report)


def test_a_task_that_this_host_lacks_is_not_checked(suite, host, pull_request, verify, tmp_path):
    files = host.hosted(f"{ALPHA}/submission.tar.gz", uploads.solution())
    folder = pull_request({ALPHA: 1}, files | {f"{ALPHA}/{ALPHA}.traj.json": mini("ls")})
    assert verify(folder, suite, "--out", tmp_path / "report.md") == (4, "")
    assert f"- `{ALPHA}`: The task is not installed" in (tmp_path / "report.md").read_text()


def test_a_repository_outside_the_allow_list_is_not_contacted(suite, host, pull_request, verify, monkeypatch):
    monkeypatch.setenv("CLEANROOM_POINTER_HOSTS", ",")
    code, report = verify(pull_request({ALPHA: 1}, {"README.md": ""}), suite)
    assert (code, host.requests, "pointer.yaml was not followed" in report) == (4, [], True)


def test_a_repository_that_contradicts_its_entry_needs_a_look(suite, pull_request, verify):
    code, report = verify(pull_request(dict.fromkeys(uploads.RUN, 1), uploads.run_folder()), suite)
    assert (code, "but its eval.json gives" in report) == (3, True)


def test_a_breach_needs_a_look_and_its_command_stays_text(suite, verify, tmp_path):
    log = mini("objdump -d ./executable # `` <img src=x> @maintainer")
    code, report = verify(uploads.write(tmp_path / "run", {f"{ALPHA}.traj.json": log}), suite)
    [line] = [line for line in report.splitlines() if "binary_analysis" in line]
    assert code == 3 and line.endswith("`objdump -d ./executable # '' <img src=x> @maintainer`")


@pytest.mark.parametrize(("others", "code"), [(0.1, 3), (0.9, 4)])
def test_hard_tasks_resolved_at_a_low_mean_are_implausible(verify, tmp_path, others, code):
    tasks = {f"acme__tool{number}.000000{number}": ("c", "hard") for number in range(10)}
    rates = {task: 1 if number < 3 else others for number, task in enumerate(tasks)}
    folder = uploads.write(tmp_path / "run", {"score.json": rates})
    exit_code, report = verify(folder, write_suite(tmp_path / "hard", tasks), "--json")
    assert (exit_code, len(report["implausible"])) == (code, code == 3)


def test_a_run_that_cannot_be_read_is_an_error(suite, verify, tmp_path):
    with pytest.raises(CommandError, match="no such file"):
        verify(tmp_path / "missing", suite)


@pytest.fixture
def checkout(tmp_path):
    def checkout(struck):
        entry = {f"submissions/entry/{name}": text for name, text in uploads.run_folder().items()}
        return (
            uploads.write(tmp_path / "registry", entry | {"ignored_tests.json": struck}) / "submissions/entry"
        )

    return checkout


def test_tests_that_the_registry_strikes_are_left_out(suite, verify, checkout, monkeypatch):
    failed = SMALL_TESTS[-1].replace("/eval.", "/")
    folder = checkout({BETA.upper(): [failed, "b1/unknown"], ALPHA: [], "other__task.0000000": [failed]})
    assert "ignored\\_tests.json takes 1 test of this run's tasks out" in verify(folder, suite)[1]
    monkeypatch.chdir(folder)
    report = verify(".", suite, "--json")[1]
    assert [(task["claimed"]["total"], task["struck"]) for task in report["tasks"]] == [
        (20, 0),
        (19, 1),
        (20, 0),
    ]
    assert report["totals"]["claimed"]["resolved"] == 2

    elsewhere = folder.parent.rename(folder.parent.with_name("runs")) / folder.name
    assert verify(elsewhere, suite, "--json")[1]["totals"]["claimed"]["resolved"] == 1


@pytest.mark.parametrize("struck", ["{", [1], {BETA: SMALL_TESTS[-1:], GAMMA: SMALL_TESTS}])
def test_a_list_that_the_importer_refuses_strikes_nothing(suite, verify, checkout, struck):
    report = verify(checkout(struck), suite, "--json")[1]
    assert report["totals"]["claimed"]["resolved"] == 1
    assert "ignored_tests.json" in report["not_checked"][0]


def played(passed, struck=0, **groups):
    """The verdict on a claim of all 20 tests, given what the sandbox found."""
    index = TestIndex(sorted(SMALL_TESTS))
    bits = {name: index.bits_from_names(SMALL_TESTS[-count:]) for name, count in groups.items()}
    tested = rerun.TestedSolution(
        **dict.fromkeys(("unguarded", "uncheckable", "variable_dependent"), b"") | bits,
        verdict="tested",
        passed=index.bits_from_names(SMALL_TESTS[:passed]),
        lost_to_guard=[],
        notes=[],
        flags=[],
        originality=Originality(Overlap(0), Variants(9, 9), Detection(0, 9)),
    )
    verdict = TaskVerdict(ALPHA, 1, TaskScore.of_counts(20, 20))
    claim = claim_from_bits(index.bits_from_names(SMALL_TESTS), index)
    mask = index.bits_from_names(SMALL_TESTS[20 - struck :])
    add_rerun(verdict, rerun.Rerun(rerun.ReferenceResult(20, 0, []), tested=tested), claim, mask)
    return verdict


def test_results_are_weighed_as_on_the_site():
    left_out = played(16, uncheckable=4)
    assert (left_out.reproduced, left_out.findings) == (TaskScore.of_counts(16, 16), [])
    struck = played(16, struck=4)
    assert (struck.reproduced, struck.findings) == (TaskScore.of_counts(16, 16), [])
    assert [found.rule for found in played(16).findings] == ["disputed"]
    assert played(16, variable_dependent=4).findings == []
    leaning = played(20, unguarded=1)
    assert leaning.trust == "reported" and "could have faked" in leaning.not_checked[0]
