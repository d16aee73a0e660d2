"""Replays and tests one task's work in the sandbox, and keeps the result so that `verify` can resume."""

import hashlib
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

import msgspec

from evaluation.environment import data_dir
from evaluation.originality.examine import examine
from evaluation.originality.report import VERSION, Originality, Skip
from evaluation.protocol.calibration import TaskCalibration, calibrate, check_fit
from evaluation.protocol.outcome import Evaluation, Flag, digest_of
from evaluation.sandbox.docker import Sandbox
from evaluation.suites.catalogue import Task
from evaluation.suites.practice.packing import write_whole
from evaluation.trajectories import read_trajectory
from evaluation.trajectories.replay import Replay, replay
from leaderboard.formats.claims import GRADER_VARIABLES, passes_by_branch
from leaderboard.formats.eval_json import read_report
from leaderboard.formats.pointers import PointerError, fetch
from leaderboard.formats.run import TaskRun
from leaderboard.scoring.rule import TestIndex


class ReferenceResult(msgspec.Struct):
    """How the original program fares on this host."""

    checked: int
    unguarded: int
    left_out: list[str]


class TestedSolution(msgspec.Struct):
    verdict: str
    passed: bytes
    unguarded: bytes
    uncheckable: bytes
    variable_dependent: bytes
    lost_to_guard: list[str]
    notes: list[str]
    flags: list[Flag]
    originality: Originality


class Rerun(msgspec.Struct):
    reference: ReferenceResult
    replay: Replay | None = None
    tested: TestedSolution | None = None
    pointer_problem: str = ""

    @property
    def may_change(self) -> bool:
        """Whether another try could check more."""
        return bool(
            self.pointer_problem or (self.tested and Skip.UNFINISHED in skips(self.tested.originality))
        )


def skips(originality: Originality) -> list[Skip | None]:
    """Give the reason why each check was not made, in the order of `sentences`."""
    return [originality.overlap.skipped, originality.variants.skipped, originality.detection.skipped]


def rerun(sandbox: Sandbox, task: Task, work: TaskRun, run_format: str, struck: bytes) -> Rerun:
    """Replay and test the work, unless this host has. Raise TaskUnavailable if it cannot run the task."""
    calibration = calibrate(sandbox, task)
    index = TestIndex(task.active_tests())
    check_fit(calibration, task.id, index.names_in(struck))
    found, solution = Rerun(_reference_result(calibration)), work.solution
    if work.pointer and not (solution or work.pointer.sha256):
        solution = _download(work, sandbox, found)  # only its bytes can tell whether it is known
    variables = GRADER_VARIABLES.get(run_format) if work.claim else None
    path = _kept_at(task, calibration, work, solution, variables)
    with suppress(FileNotFoundError, msgspec.DecodeError):
        return msgspec.json.decode(path.read_bytes(), type=Rerun)
    if not (solution or found.pointer_problem):
        solution = _download(work, sandbox, found)
    if work.trajectory:
        rebuilt = sandbox.scratch / "rebuilt.tar.gz"
        found.replay = replay(sandbox, task, read_trajectory(work.trajectory), rebuilt, solution=solution)
        solution = rebuilt if found.replay.ok else solution
    if solution:
        claimed = passes_by_branch(index, work.claim.bits) if work.claim else None
        found.tested = _tested(index, *examine(sandbox, task, solution, claimed, variables))
    if not found.may_change:
        write_whole(path, msgspec.json.encode(found))
    return found


def _reference_result(calibration: TaskCalibration) -> ReferenceResult:
    branches = calibration.branches
    return ReferenceResult(
        checked=sum(len(found.checked) for found in branches.values()),
        unguarded=sum(len(found.unguarded) for found in branches.values()),
        left_out=sorted(
            f"{branch}/{name}" for branch, found in branches.items() for name in found.uncheckable
        ),
    )


def _download(work: TaskRun, sandbox: Sandbox, found: Rerun) -> Path | None:
    if work.pointer is None:
        return None
    path = sandbox.scratch / "download.tar.gz"
    try:
        fetch(work.pointer, path)
    except PointerError as error:
        found.pointer_problem = str(error)
        return None
    return path


def _kept_at(
    task: Task,
    calibration: TaskCalibration,
    work: TaskRun,
    solution: Path | None,
    variables: dict[str, str] | None,
) -> Path:
    """Name the file for a result, by all that the result depends on."""
    pointed_at = work.pointer and (work.pointer.sha256 or work.pointer.url)
    given = _sha256(solution) or pointed_at, _sha256(work.trajectory), work.claim and work.claim.bits
    checks = asdict(calibration.provenance), calibration.digest, VERSION, task.source_archive.is_file()
    return data_dir() / "verified" / f"{digest_of(task.id, variables, *given, *checks)}.json"


def _sha256(path: Path | None) -> str:
    if path is None:
        return ""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _tested(index: TestIndex, evaluation: Evaluation, originality: Originality) -> TestedSolution:
    report = read_report(evaluation.report)
    lost = (test.full_name for test in report.test_results if test.passes_without_guard)
    return TestedSolution(
        verdict=evaluation.verdict,
        passed=index.bits_from_records(report.records),
        unguarded=index.bits_from_names(evaluation.unguarded),
        uncheckable=index.bits_from_names(evaluation.uncheckable),
        variable_dependent=index.bits_from_names(evaluation.variable_dependent),
        lost_to_guard=index.names_in(index.bits_from_names(lost)),
        notes=evaluation.notes,
        flags=evaluation.flags,
        # The exhibits hold the original's source and secret inputs.
        originality=Originality(originality.overlap, originality.variants, originality.detection),
    )
