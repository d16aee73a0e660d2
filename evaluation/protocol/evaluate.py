"""Evaluates a solution on a task. Our own failures raise SandboxUnavailable, and are never a verdict."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

from evaluation.protocol import notes
from evaluation.protocol.branch_run import RecordedTest
from evaluation.protocol.build import Build
from evaluation.protocol.calibration import BranchCalibration, calibrate
from evaluation.protocol.control import by_name, check_host
from evaluation.protocol.eval_json import EvalJsonWriter
from evaluation.protocol.judge import Judge, Ruling
from evaluation.protocol.outcome import LIMIT_VERDICTS, Evaluation, Flag, Provenance, Verdict, provenance
from evaluation.protocol.trial import Trial
from evaluation.sandbox.docker import Sandbox
from evaluation.sandbox.errors import TaskUnavailable
from evaluation.sandbox.limits import Limits
from evaluation.suites.catalogue import Task, Tests

_SET_ASIDE = RecordedTest("", "failure", message="Its pass without the guard failed a control.")

Afterwards = Callable[[Trial, Build, Evaluation], None]
"""Gets a program that was built and tested, while it can still be run."""


def evaluate(
    sandbox: Sandbox,
    task: Task,
    solution_path: Path,
    claimed_passes: Mapping[str, int] | None = None,
    claim_variables: Mapping[str, str] | None = None,
    *,
    afterwards: Afterwards | None = None,
) -> Evaluation:
    """Build and test a solution. The task is calibrated first, unless it has been.

    `claimed_passes` has a count for each branch, and changes no outcome. Where a branch falls short of it,
    its failed tests also run without the guard, to show whether the guard is the cause. Where it differs
    either way, it also runs with `claim_variables`, which the claim's grader set, to show whether they are.
    """
    return _evaluate(
        sandbox,
        task,
        lambda trial: trial.build(solution_path),
        claimed_passes or {},
        claim_variables=claim_variables,
        afterwards=afterwards,
    )


def evaluate_reference(sandbox: Sandbox, task: Task) -> Evaluation:
    """Test the image's own reference like any program, which gives the task's ceiling."""

    def reference(trial: Trial) -> Build:
        if trial.reference.refusal:
            raise no_reference(task)
        return trial.reference

    return _evaluate(sandbox, task, reference, {}, is_reference=True)


def evaluate_nothing(sandbox: Sandbox, task: Task) -> Evaluation:
    """Test a program that prints nothing and succeeds, which gives the task's floor."""
    return _evaluate(sandbox, task, lambda trial: trial.nothing, {})


def no_reference(task: Task) -> TaskUnavailable:
    return TaskUnavailable(f"The image {task.image} has no original program at /workspace/executable.")


def _evaluate(
    sandbox: Sandbox,
    task: Task,
    make_program: Callable[[Trial], Build],
    claimed_passes: Mapping[str, int],
    *,
    claim_variables: Mapping[str, str] | None = None,
    is_reference: bool = False,
    afterwards: Afterwards | None = None,
) -> Evaluation:
    origin = provenance(sandbox, task)
    with Trial(sandbox, task, origin.image_digest) as trial:
        branches = list(trial.scored_tests)
        trial.prepare(branches[0])
        program = make_program(trial)
        if program.refusal == "time":
            check_host(trial)
        collector = _Collector(trial.tests, program, sandbox.limits)
        if collector.is_final:
            return collector.evaluation(origin)
        calibrations = calibrate(sandbox, task).branches
        for branch, following in zip(branches, [*branches[1:], None], strict=True):
            meanwhile = partial(trial.prepare, following, program) if following else lambda: None
            judge = Judge(trial, branch, program, calibrations[branch], is_reference)
            claimed = claimed_passes.get(branch, 0)
            ruling = judge.rule(meanwhile, claimed)
            collector.add(branch, ruling, calibrations[branch])
            if collector.is_final:
                break
            if claim_variables and claimed != len(ruling.passes & calibrations[branch].scored):
                collector.mark_variable_dependent(branch, judge.depending_on(claim_variables, ruling))
        evaluation = collector.evaluation(origin)
        if afterwards and not collector.is_final:
            afterwards(trial, program, evaluation)
    return evaluation


class _Collector:
    """Gathers the build and each branch's ruling into one verdict and report."""

    def __init__(self, tests: Tests, program: Build, limits: Limits) -> None:
        self.is_final = False
        self._scored = self._timed_out = 0
        self._limits = limits
        self._ignored = tests.ignored
        self._verdict = Verdict.TESTED
        self._report = EvalJsonWriter(tests, program.executable_hash)
        self._notes = list(notes.about_build(program))
        self._flags = [Flag(rule, "\n".join(evidence)) for rule, evidence in program.flags]
        if program.unsearched:
            evidence = (
                f"There was no time to search {program.unsearched} and larger files for the original program."
            )
            self._flags.append(Flag("not_searched", evidence))
        for step in program.log:
            self._report.log(step)
        if program.refusal:
            verdict = LIMIT_VERDICTS.get(program.refusal) or Verdict(program.refusal)
            self._refuse(verdict, notes.refusal(program, limits))

    def add(self, branch: str, ruling: Ruling, calibration: BranchCalibration) -> None:
        self._add_run(branch, ruling)
        if self.is_final:
            return
        counted = by_name(ruling.attempt)
        if ruling.plain:
            if ruling.plain.step and ruling.plain is not ruling.attempt:
                self._report.log(ruling.plain.step, branch)
            records = by_name(ruling.plain) | dict.fromkeys(ruling.forged, _SET_ASIDE)
            for name in calibration.unguarded:
                self._report.replace(branch, name, records.get(name))
        self._timed_out += sum(counted[name].timed_out for name in calibration.scored & counted.keys())
        self._scored += len(calibration.scored)
        self._flags += [
            Flag("forged_results", f"In branch {branch}, without the guard, {forgery.evidence}."[:2000])
            for forgery in ruling.forgeries
        ]
        self._report.mark(branch, calibration.unguarded, layout="plain")
        self._report.mark(branch, calibration.uncheckable, checkable=False)
        self._report.mark(branch, ruling.lost_to_guard, passes_without_guard=True)

    def mark_variable_dependent(self, branch: str, names: set[str]) -> None:
        self._report.mark(branch, names, depends_on_variables=True)

    def _add_run(self, branch: str, ruling: Ruling) -> None:
        attempt = ruling.attempt
        self._notes += notes.about_branch(ruling, self._limits)
        if attempt.step:
            self._report.log(attempt.step, branch)
            if attempt.step.out_of_memory:
                self._record_limit(Verdict.MEMORY_LIMIT)
            if attempt.step.out_of_processes and (attempt.count("failure") or not attempt.records):
                self._record_limit(Verdict.PROCESS_LIMIT)
        for rule, found in (("tampering", ruling.offences), ("reads_expected_output", ruling.read_expected)):
            if found:
                self._flags.append(Flag(rule, f"In branch {branch}: {', '.join(found[:10])}"[:2000]))
        if attempt.reference_seen:
            self._refuse(
                Verdict.REFERENCE_COPY,
                "The program unpacked a copy of the original program while it was tested.",
            )
            self._flags.append(Flag("reference_copy", f"In branch {branch}: {attempt.reference_seen}"))
        elif attempt.limit:
            self._record_limit(LIMIT_VERDICTS[attempt.limit])
            exceeded = notes.limit_in_words(attempt.limit, self._limits, self._limits.test_seconds)
            self._fail_branch(branch, LIMIT_VERDICTS[attempt.limit].value, f"The run exceeded {exceeded}")
        elif not attempt.started:
            self._fail_branch(
                branch, "program_not_started", "The build left files with which the program cannot be started"
            )
        elif ruling.void:
            self._fail_branch(
                branch, "tests_changed", "The tests' files were changed in the read-only run too"
            )
        elif attempt.records is None:
            self._fail_branch(branch, "results_read_failed", "The test runner ended without results")
        else:
            self._report.add(branch, attempt.records)

    def evaluation(self, origin: Provenance) -> Evaluation:
        results = self._report.fields["test_results"]
        if 0 < self._timed_out == self._scored:
            self._record_limit(Verdict.TIME_LIMIT)
            self._notes.append("The program did not end in time in any test.")
        if not self.is_final:
            self._notes += notes.about_tests(results, self._ignored)
        for flag in self._flags:
            self._report.warn(flag.rule)
        return Evaluation(
            self._verdict, self._report.fields, origin, list(dict.fromkeys(self._notes)), self._flags
        )

    def _record_limit(self, limit: Verdict) -> None:
        if self._verdict is Verdict.TESTED:
            self._verdict = limit

    def _fail_branch(self, branch: str, code: str, cause: str) -> None:
        self._report.fail_branch(branch, code, f"{cause}.")
        self._notes.append(f"{cause}, so the tests of that branch count as failed.")

    def _refuse(self, verdict: Verdict, cause: str) -> None:
        self._verdict, self.is_final = verdict, True
        self._report.fail(verdict.value, cause)
        self._notes.insert(0, cause)
