"""Runs a task's reference in both layouts, to learn how each of its tests can be scored on this host.

A calibration is kept in the data folder under the hash of its provenance, so a change to the image, the
tests, the limits or the protocol calls for a new one.
"""

import fcntl
import math
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime
from functools import cached_property, partial
from pathlib import Path

import msgspec

from evaluation.environment import MIB, BadSetting, data_dir, from_environment
from evaluation.protocol.branch_run import OFFICIAL, BranchResult, Schedule
from evaluation.protocol.control import Run, RunnerFailed, by_name, controlled, guarded_run, passes, plain_run
from evaluation.protocol.inside.paths import LAUNCHER_CHANGED
from evaluation.protocol.outcome import Provenance, digest_of, provenance
from evaluation.protocol.tampering import ReferenceEffects
from evaluation.protocol.trial import Trial
from evaluation.sandbox.docker import Sandbox
from evaluation.sandbox.errors import TaskUnavailable
from evaluation.suites.catalogue import Task
from evaluation.suites.names import short_name
from evaluation.suites.practice.packing import write_whole

DEFAULT_REPEATS = 2
_LOCK_POLL_SECONDS = 0.2
_EVERY_TEST = Schedule(keeps_going=True)
_MOST_WORKERS_PER_CORE = 8
_WORKER_BYTES = 256 * MIB
_MOST_UNLISTED = 20


@dataclass(frozen=True)
class RepeatSettings:
    calibration_repeats: int = DEFAULT_REPEATS
    """Runs of the reference on each branch. It takes two to notice a flaky test."""

    def __post_init__(self) -> None:
        if self.calibration_repeats < 1:
            raise BadSetting("CLEANROOM_CALIBRATION_REPEATS must be at least 1.")


@dataclass(frozen=True)
class PlainBaseline:
    """What an honest program's plain run looks like."""

    schedule: Schedule = OFFICIAL
    unwitnessed: set[str] = field(default_factory=set)
    changes: set[str] = field(default_factory=set)
    floor: set[str] | None = None
    """The tests that a program which does nothing passes. None where that run leaves no report."""


@dataclass(frozen=True)
class BranchCalibration:
    """What the reference did on one branch. Tests have their short names."""

    scored: set[str]
    guarded_passes: list[set[str]]
    """Of each repeat."""
    plain_passes: list[set[str]] = field(default_factory=list)
    """Empty where no test needed the plain layout."""
    effects: ReferenceEffects = field(default_factory=ReferenceEffects)
    limit: str = ""
    """The first at which the reference was stopped."""
    ran: bool = True
    """Whether pytest recorded any test, in either layout."""
    schedule: Schedule = OFFICIAL
    """The quickest way to run the branch under the guard in which the reference's outcomes stay the same."""
    plain: PlainBaseline = field(default_factory=PlainBaseline)
    failures: dict[str, str] = field(default_factory=dict)
    """The reference's message for each test that is left out."""
    unreported: set[str] = field(default_factory=set)
    """Scored tests that no run reported."""
    unlisted: list[str] = field(default_factory=list)
    """The first of the reported names that tests.json lacks."""

    @cached_property
    def checked(self) -> set[str]:
        return self.scored.intersection(*self.guarded_passes)

    @cached_property
    def unguarded(self) -> set[str]:
        passed = self.scored.intersection(*self.plain_passes) if self.plain_passes else set()
        return passed.difference(*self.guarded_passes)

    @cached_property
    def uncheckable(self) -> set[str]:
        return self.scored - self.checked - self.unguarded

    def passed_in(self, repeat: int, name: str) -> bool:
        """Say whether the test passed in that repeat: under the guard or, if it never did, without."""
        under_guard = any(name in passed for passed in self.guarded_passes)
        runs = self.guarded_passes if under_guard else self.plain_passes
        return repeat < len(runs) and name in runs[repeat]


@dataclass(frozen=True)
class TaskCalibration:
    provenance: Provenance
    repeats: int
    """0 where the image has no reference. Every test is then scored from the guarded run."""
    branches: dict[str, BranchCalibration]
    measured_at: datetime

    @property
    def digest(self) -> str:
        """Changes when a test moves from one group to another."""
        return digest_of({name: (found.checked, found.unguarded) for name, found in self.branches.items()})


class UnfitHost(TaskUnavailable):
    """The reference passes under half of a task's tests, so the host is at fault and must not score them."""


def check_fit(calibration: TaskCalibration, task: str, struck: Collection[str] = ()) -> None:
    """Raise UnfitHost unless the reference passes at least half of the tests that count."""
    ignored = {(branch, short_name(name)) for branch, _, name in (test.partition("/") for test in struck)}
    passes = [
        name not in found.uncheckable
        for branch, found in calibration.branches.items()
        for name in found.scored
        if (branch, name) not in ignored
    ]
    if 2 * sum(passes) < len(passes):
        share = f"{sum(passes):,} of the {len(passes):,}"
        raise UnfitHost(f"The original program passes only {share} tests of {task} on this host.")


def calibrate(
    sandbox: Sandbox, task: Task, repeats: int | None = None, *, fresh: bool = False
) -> TaskCalibration:
    """Return the task's calibration on this host. It is measured if none is kept, or if asked for `fresh`."""
    origin = provenance(sandbox, task)
    path = _path(task, origin)
    if not fresh and (kept := _read(path)):
        return kept
    with _locked(sandbox, path.with_suffix(".lock")):
        if not fresh and (kept := _read(path)):  # another slot has measured it meanwhile
            return kept
        with Trial(sandbox, task, origin.image_digest) as trial:
            measured = _measure(
                trial, origin, repeats or from_environment(RepeatSettings).calibration_repeats
            )
        write_whole(path, msgspec.json.encode(measured))
    return measured


def calibrations_dir() -> Path:
    return data_dir() / "calibrations"


def kept_calibration(task: Task, origin: Provenance) -> TaskCalibration | None:
    return _read(_path(task, origin))


def _path(task: Task, origin: Provenance) -> Path:
    return calibrations_dir() / f"{task.id}.{digest_of(asdict(origin))[:32]}.json"


def _read(path: Path) -> TaskCalibration | None:
    try:
        return msgspec.json.decode(path.read_bytes(), type=TaskCalibration)
    except (FileNotFoundError, msgspec.DecodeError):
        return None


@contextmanager
def _locked(sandbox: Sandbox, path: Path) -> Iterator[None]:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w") as lock:
        while True:
            with suppress(BlockingIOError):
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            sandbox.check_stop()
            time.sleep(_LOCK_POLL_SECONDS)
        yield


def _measure(trial: Trial, origin: Provenance, repeats: int) -> TaskCalibration:
    scored = trial.scored_tests
    if trial.reference.refusal == "no_executable":
        branches = {branch: BranchCalibration(names, [names]) for branch, names in scored.items()}
        return TaskCalibration(origin, 0, branches, datetime.now(UTC))
    if trial.reference.refusal:
        raise RunnerFailed(
            f"The original program could not be set up within the {trial.reference.refusal} limit."
        )
    branches = {branch: _measure_branch(trial, branch, names, repeats) for branch, names in scored.items()}
    if not any(found.ran for found in branches.values()):
        raise RunnerFailed(f"No test of {trial.task.id} ran for the original program, in either layout.")
    return TaskCalibration(origin, repeats, branches, datetime.now(UTC))


def _measure_branch(trial: Trial, branch: str, scored: set[str], repeats: int) -> BranchCalibration:
    guarded, schedule, effects = _guarded_runs(trial, branch, scored, repeats)
    plain: list[BranchResult] = []
    baseline = PlainBaseline()
    if never_passed := scored.difference(*map(passes, guarded)):
        plain, baseline = _plain_runs(trial, branch, never_passed, effects, repeats)
    found = BranchCalibration(
        scored=scored,
        guarded_passes=[scored & passes(result) for result in guarded],
        plain_passes=[never_passed & passes(result) for result in plain],
        effects=effects,
        limit=next((result.limit for result in guarded + plain if result.limit), ""),
        ran=any(result.records for result in guarded + plain),
        schedule=schedule,
        plain=baseline,
    )
    records = [named for result in guarded + plain for named in by_name(result).items()]
    reported = {name for name, _ in records}
    return replace(
        found,
        failures={n: r.message for n, r in records if n in found.uncheckable and r.status != "passed"},
        unreported=scored - reported,
        unlisted=sorted(reported - trial.listed_tests(branch))[:_MOST_UNLISTED],
    )


def _guarded_runs(
    trial: Trial, branch: str, scored: set[str], repeats: int
) -> tuple[list[BranchResult], Schedule, ReferenceEffects]:
    def runner(expected: set[str], outputs: dict[str, str]) -> Run:
        run = partial(
            guarded_run, trial, branch, trial.reference, expected_outputs=outputs, is_reference=True
        )
        return lambda schedule: controlled(trial, run, schedule, expected)

    baseline = first = runner(scored, {})(_EVERY_TEST)
    outputs: dict[str, str] = {}
    if first.created:
        second = runner(scored & passes(first), first.created)(_EVERY_TEST)
        if second.count("passed") >= first.count("passed"):  # or else the tests need these files to be absent
            outputs = {n: text for n, text in first.created.items() if f"changed {n}" not in second.changes}
            baseline = second
    if LAUNCHER_CHANGED in first.changes:  # the tests replace ./executable, so no guarded run can be believed
        return [BranchResult()] * repeats, OFFICIAL, ReferenceEffects(first.changes, outputs)
    listed = trial.listed_tests(branch)
    hurried = Schedule(hurried=True)
    skipping = replace(hurried, skipped=frozenset(listed - scored))
    shortcuts = [replace(skipping, workers=_workers_for(trial.sandbox, baseline, scored)), skipping, hurried]
    run = runner(scored & passes(baseline), outputs)
    results, schedule = _repeat(run, baseline, shortcuts, scored, listed, repeats)
    effects = ReferenceEffects(
        first.changes,
        outputs,
        opened=first.opened.union(*(result.opened for result in results)),
        read_by_tests=first.read_by_tests.union(*(result.read_by_tests for result in results)),
    )
    return results, schedule, effects


def _plain_runs(
    trial: Trial, branch: str, wanted: set[str], effects: ReferenceEffects, repeats: int
) -> tuple[list[BranchResult], PlainBaseline]:
    run = partial(plain_run, trial, branch, trial.reference, effects)
    first = controlled(trial, run, _EVERY_TEST, wanted)
    if not (passed := frozenset(wanted & passes(first))):
        return [first], PlainBaseline()
    shortcuts = [Schedule(hurried=True, only=passed), Schedule(hurried=True)]
    again = partial(controlled, trial, run, expected=passed)
    results, schedule = _repeat(again, first, shortcuts, wanted, trial.listed_tests(branch), repeats)
    nothing = run(control_schedule(wanted.intersection(*map(passes, results))), does_nothing=True)
    floor = None if nothing.records is None else passes(nothing)
    return results, PlainBaseline(schedule, first.unwitnessed, first.changes, floor)


def control_schedule(plain_tests: set[str]) -> Schedule:
    """Return how a program that does nothing is run on a branch's plain tests."""
    return Schedule(only=frozenset(plain_tests), once=frozenset(plain_tests), keeps_going=True)


def _repeat(
    run: Run, first: BranchResult, shortcuts: list[Schedule], wanted: set[str], listed: set[str], repeats: int
) -> tuple[list[BranchResult], Schedule]:
    """Return the reference's repeats, and the first shortcut in which it keeps all that it always passes.

    A shortcut that changes no outcome counts as a repeat, so in most branches its proof costs nothing.
    """
    results, proved = [first], OFFICIAL

    def sparing(schedule: Schedule) -> Schedule:
        unsteady = wanted - wanted.intersection(*map(passes, results))
        return replace(schedule, spared=frozenset((listed - passes(first)) | unsteady))

    needs_pauses = any(by_name(first)[name].retried for name in wanted & passes(first))
    never_paused = all(record.status == "passed" and not record.retried for record in first.records or ())
    for shortcut in dict.fromkeys(replace(s, hurried=not needs_pauses) for s in shortcuts):
        if never_paused and shortcut == Schedule(hurried=True):  # the first run is the proof
            proved = shortcut
            break
        tried = run(sparing(shortcut))
        if wanted & passes(tried) != wanted & passes(first) and len(results) == 1:
            results.append(run(_EVERY_TEST))  # which tells a flaky test from a bad shortcut
        always = wanted.intersection(*map(passes, results))
        if always <= passes(tried) and (needs_pauses or not any(by_name(tried)[n].retried for n in always)):
            proved = shortcut
            results += [tried] if len(results) == 1 else []
            break
    results += [run(replace(proved, keeps_going=True)) for _ in range(repeats - len(results))]
    return results[:repeats], sparing(proved)


def _workers_for(sandbox: Sandbox, result: BranchResult, scored: set[str]) -> int:
    """Return as many workers as keep the cores busy, if the tests mostly wait. Otherwise return 0."""
    cores = math.ceil(sandbox.cpus)
    per_core = sum(record.time for record in result.records or ()) / max(result.processor_seconds, 1)
    most = min(_MOST_WORKERS_PER_CORE * cores, sandbox.limits.memory_bytes // _WORKER_BYTES, len(scored))
    workers = min(round(per_core * cores), most)
    return workers if per_core >= 2 and workers > cores else 0
