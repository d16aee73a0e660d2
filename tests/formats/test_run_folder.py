import hashlib
import json
from datetime import date

import pytest

from leaderboard.formats.eval_json import read_report
from leaderboard.formats.run import ChoiceNeeded, Pointer
from tests.support import uploads
from tests.support.entries import ALPHA, BETA, DELTA, GAMMA, SMALL_TESTS, outcomes, write_suite
from tests.support.uploads import PASSED, RUN, as_bytes, inside, pack, report, run_folder

LFS_POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 9\n"


def eval_path(task):
    return f"{task}/{task}.eval.json"


@pytest.mark.parametrize("name", uploads.every_format())
def test_every_format_gives_the_same_scores_whatever_the_file_is_called(read, name):
    content = uploads.every_format()[name]
    assert read.passed(content, name) == read.passed(content, "download") == PASSED


def test_a_packaged_run_gives_its_manifest_files_and_figures(read):
    run = read(run_folder(solutions=True, trajectories=True))
    task = run.tasks[ALPHA]
    assert (run.format, run.warnings) == ("Official run folder", [])
    assert (run.manifest.model, run.manifest.run_date) == ("Example model", date(2026, 1, 2))
    assert task.solution.read_bytes() == uploads.solution()
    assert json.loads(task.report.read_bytes()) == report(RUN[ALPHA])
    assert (task.cost_usd, task.calls, task.tokens) == (1.5, 1, 120)


def test_a_registry_entry_keeps_a_commit_that_looks_like_a_number(read):
    run = read(uploads.registry_entry())
    assert run.format == "Registry entry"
    assert (run.manifest.source_url, run.manifest.source_commit) == ("https://example.org/run", "1234e56")


def test_a_source_that_is_not_a_web_address_is_dropped(read):
    run = read(uploads.registry_entry() | {"pointer.yaml": "source: javascript:alert(1)"})
    assert run.manifest.source_url == ""
    assert "`source`" in run.warnings[0].cause


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_files_from_windows_give_the_same_run(read, encoding):
    files = {p: as_bytes(c).decode().replace("\n", "\r\n").encode(encoding) for p, c in run_folder().items()}
    run = read(pack({path.replace("/", "\\"): content for path, content in files.items()}, "zip"))
    assert (read.passed_in(run), run.manifest.model, run.warnings) == (PASSED, "Example model", [])
    assert json.loads(run.tasks[ALPHA].report.read_text()) == report(RUN[ALPHA])


def test_wrapping_folders_and_litter_are_passed_over(read):
    files = inside("a/b", run_folder() | {".git/score.json": "{", f"{ALPHA}/._{ALPHA}.eval.json": "\0"})
    run = read(pack(files | {"__MACOSX/a/b/score.json": "\0", "a/.DS_Store": "\0"}, "zip"))
    assert (read.passed_in(run), run.warnings) == (PASSED, [])


def test_an_archive_inside_a_zip_is_opened(read):
    assert read.passed(pack({"run.tar.gz": pack(run_folder())}, "zip")) == PASSED


@pytest.mark.parametrize("spell", [str.upper, lambda task: task.replace("__", "--")])
def test_task_ids_may_be_spelt_otherwise(read, spell):
    assert read.passed(run_folder({spell(task): tests for task, tests in RUN.items()})) == PASSED


def test_a_task_in_two_spellings_is_refused(read):
    assert "twice" in str(read.refusal(as_bytes({ALPHA: 0.1, ALPHA.upper(): 0.9})))


def test_all_problems_are_reported_at_once(read):
    files = run_folder() | {
        "_stats/score.json": {ALPHA: outcomes(3), DELTA: float("nan"), "acme__gama.3333333": 0.5},
        f"{DELTA}/submission.tar.gz": LFS_POINTER,
        f"{BETA}/submission.tar.gz": uploads.solution()[:-20],
        eval_path(GAMMA): as_bytes(report(RUN[GAMMA]))[:200],
    }
    said = sorted(map(str, read.refusal(files).problems))
    expected = [f"Did you mean {GAMMA}?", "on 17 of its tests", "rate NaN", "cut off", "Git LFS", "cut off"]
    assert len(said) == len(expected)
    assert all(words in problem for words, problem in zip(expected, said, strict=True)), said


@pytest.mark.parametrize("rate", [1.01, -0.1, 95, float("inf"), True, "0.5", [1]])
def test_a_rate_must_be_a_number_from_0_to_1(read, rate):
    [problem] = read.refusal(as_bytes({ALPHA: rate}), "score.json").problems
    assert problem.file == "score.json"
    assert problem.cause.startswith(f"{ALPHA}: The rate")


def test_a_score_json_in_the_official_layout_is_read_and_checked_alike(read):
    official = json.dumps(RUN, indent=2, sort_keys=True)
    assert read.passed(official) == read.passed(run_folder() | {"_stats/score.json": official}) == PASSED
    assert "disagrees" in str(read.refusal({"score.json": official, eval_path(ALPHA): report(outcomes(19))}))


def test_a_test_s_name_is_never_silently_lost_in_decoding(read, tmp_path):
    suites = [write_suite(tmp_path / "accents", tests=["b/eval.test_café", "b/eval.test_tea"])]
    text = json.dumps({ALPHA: {"b/eval.test_café": True, "b/eval.test_tea": True}}, ensure_ascii=False)
    for encoding in ("utf-8", "utf-16"):
        assert read.passed(text.encode(encoding), suites=suites) == {ALPHA: 2}
    assert "Save the file as UTF-8" in str(read.refusal(text.encode("cp1252"), suites=suites))


def test_bare_rates_come_with_a_warning(read):
    assert "does not say which tests passed" in read(as_bytes({ALPHA: 0.5})).warnings[0].cause


def test_a_rate_must_agree_with_its_eval_json(read):
    files = {eval_path(BETA): report(RUN[BETA])}
    assert read.passed(files | {"score.json": {BETA: 0.95}}) == {BETA: 19}
    assert "gives 0.9500" in str(read.refusal(files | {"score.json": {BETA: 1.0}}))


def test_a_score_json_that_follows_the_official_formula_agrees(read):
    records = [*((name, "passed") for name in SMALL_TESTS), (SMALL_TESTS[0], "not_run")]
    run = read(
        {eval_path(ALPHA): report(records), "score.json": {ALPHA: outcomes(20) | {SMALL_TESTS[0]: False}}}
    )
    assert read.passed_in(run) == {ALPHA: 20}
    assert run.tasks[ALPHA].claim.official_rate == 0.95
    assert "filler" in run.tasks[ALPHA].claim.official_difference


def test_leaving_out_failed_tests_gains_nothing(read):
    run = read(as_bytes({ALPHA: dict.fromkeys([*SMALL_TESTS[:5], "b1/invented"], True)}))
    claim = run.tasks[ALPHA].claim
    assert (read.passed_in(run), claim.official_rate) == ({ALPHA: 5}, 1.0)
    assert "leaves out 15 tests" in claim.official_difference
    assert "counts 1 test that" in claim.official_difference


def test_results_with_no_known_test_are_pointed_out(read):
    run = read({eval_path(ALPHA): report({"other/test": True})})
    assert read.passed_in(run) == {ALPHA: 0}
    assert "None of the tests" in run.warnings[0].cause


def test_a_manifest_left_unfilled_warns_and_is_still_scored(read):
    run = read(run_folder() | {"submission.yaml": uploads.manifest(model="TODO")})
    [warning] = run.warnings
    assert (read.passed_in(run), run.manifest.model) == (PASSED, "")
    assert warning.file == "submission.yaml"
    assert "`system.model` still says TODO" in warning.cause
    assert warning.remedy


def test_a_name_keeps_its_letters_and_loses_control_characters(read):
    run = read(run_folder() | {"submission.yaml": uploads.manifest(model="\x1b[32mZoë\0👩\u200d🔬\x1b[0m\n")})
    assert run.manifest.model == "Zoë 👩\u200d🔬"


def test_a_bad_cost_is_left_blank(read):
    run = read(run_folder() | {"_stats/cost.json": {ALPHA: -1, BETA: 0, GAMMA: None}})
    assert [task.cost_usd for task in run.tasks.values()] == [None, None, None]
    assert [warning.file for warning in run.warnings] == ["_stats/cost.json"]


def test_a_report_in_another_tasks_folder_is_refused(read):
    assert "in the folder of" in str(read.refusal({f"{ALPHA}/{BETA}.eval.json": report(RUN[BETA])}))


def test_several_runs_need_a_choice_and_do_not_mix(read):
    files = inside("runs/first", run_folder()) | inside("runs/second", run_folder({ALPHA: outcomes(1)}))
    files |= inside("runs/third", run_folder({DELTA: outcomes(2)}, packaged=False))
    refusal = read.refusal(files)
    assert isinstance(refusal, ChoiceNeeded)
    assert refusal.choices == ["first", "second", "third"]
    assert read.passed(files, system="second") == {ALPHA: 1}


def test_the_suite_is_the_one_whose_tasks_are_named(read, suite, tmp_path):
    other = write_suite(tmp_path / "other", {"else__where.5555555": ("c", "easy")}, slug="other")
    assert read(run_folder(), suites=[other, suite]).suite is suite
    assert f"'{ALPHA}' is not a task of Other" in str(read.refusal(run_folder(), suites=[other]))
    mixed = as_bytes({ALPHA: 1, BETA: 1, "else__where.5555555": 1})
    assert "It belongs to Other" in str(read.refusal(mixed, suites=[other, suite]))


def test_a_split_log_is_folded_back_in(read):
    log = {
        "log": [{"step": "compile", "output": "cc main.c"}],
        "failures": {SMALL_TESTS[19]: {"message": "assert 1 == 2", "text": "Traceback"}},
    }
    run = read(run_folder() | {f"{BETA}/{BETA}.eval.log.json": log})
    stored = read_report(run.tasks[BETA].report)
    assert stored.build_log == "cc main.c"
    assert (stored.test_results[19].message, stored.test_results[19].text) == ("assert 1 == 2", "Traceback")


def test_a_log_too_large_to_fold_in_whole_is_cut_to_fit(read):
    log = {"log": [{"step": "compile", "output": "x" * 100_000}]}
    files = {eval_path(BETA): report(RUN[BETA]), f"{BETA}/{BETA}.eval.log.json": log}
    task = read(files, limits={"json_bytes": 10_000}).tasks[BETA]
    assert read_report(task.report).build_log == "x" * 2048 + "…"
    assert "cut short" in task.note


def test_a_broken_log_or_trajectory_costs_only_itself(read):
    run = read(run_folder() | {f"{BETA}/{BETA}.eval.log.json": LFS_POINTER, f"{BETA}/{BETA}.traj.json": "{"})
    assert (read.passed_in(run), len(run.warnings), run.tasks[BETA].trajectory) == (PASSED, 2, None)


def test_a_pointer_is_kept_with_its_checksum(read):
    url = "https://example.org/submission.tar.gz"
    files = {
        "submission.tar.gz.url": f"{url}\r\n",
        "submission.tar.gz.sha256": f"{'AB' * 32}  submission.tar.gz",
    }
    assert read(run_folder() | inside(ALPHA, files)).tasks[ALPHA].pointer == Pointer(url, "ab" * 32)


@pytest.mark.parametrize(
    ("name", "content", "reason"),
    [
        ("submission.tar.gz.url", "not an address", "no http"),
        ("submission.ref.yaml", "ref: main", "never follows"),
    ],
)
def test_a_solution_that_cannot_be_followed_leaves_the_claim_with_the_reason(read, name, content, reason):
    task = read(run_folder() | {f"{ALPHA}/{name}": content}).tasks[ALPHA]
    assert task.claim
    assert (task.pointer, task.solution) == (None, None)
    assert reason in task.note


def test_a_solution_must_match_its_checksum(read):
    files, sidecar = run_folder(solutions=True), f"{ALPHA}/submission.tar.gz.sha256"
    assert read(files | {sidecar: hashlib.sha256(uploads.solution()).hexdigest()}).tasks[ALPHA].solution
    assert "does not match" in str(read.refusal(files | {sidecar: "0" * 64}))


def test_scores_alone_are_the_same_scores(read):
    for files in (run_folder(solutions=True, trajectories=True), uploads.harbor_job(solutions=True)):
        assert read.passed(files, scores_only=True) == PASSED


@pytest.mark.parametrize("upload", [{"README.md": "Hello"}, b"\x89PNG\0", b"{}", pack({}), pack({}, "zip")])
def test_an_upload_with_nothing_to_score_says_what_to_send(read, upload):
    assert "Send a run folder" in str(read.refusal(upload))


def test_a_fault_in_the_official_layout_is_named_by_its_line_in_the_file(read):
    lines = json.dumps(RUN, indent=2, sort_keys=True).splitlines()
    lines[-3] = lines[-3].replace(": ", " ")
    assert f"line {len(lines) - 2}," in str(read.refusal("\n".join(lines)))


@pytest.mark.parametrize("indent", [None, 2])
def test_the_limit_on_values_holds_for_a_score_json_in_any_layout(read, indent):
    refusal = read.refusal({"score.json": json.dumps(RUN, indent=indent)}, limits={"json_values": 50})
    assert "CLEANROOM_MAX_JSON_VALUES" in str(refusal)
