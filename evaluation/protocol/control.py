"""Gets a run of a branch whose outcome is the program's own doing, and not the host's.

Only what is in doubt is repeated. If the doubt remains, the reference runs as the control, and the host's
spare processor time is measured. Neither involves the solution, so it cannot pass its failure off as ours.
"""

from collections.abc import Callable, Set
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import msgspec

from evaluation.environment import from_environment
from evaluation.protocol.branch_run import BranchResult, RecordedTest, Schedule
from evaluation.protocol.build import Build
from evaluation.protocol.channel import GRACE_SECONDS
from evaluation.protocol.packages import check_prepared
from evaluation.protocol.plain import run_plain
from evaluation.protocol.tampering import ReferenceEffects
from evaluation.protocol.trial import Trial
from evaluation.sandbox.errors import EngineUnavailable, SandboxUnavailable, TaskUnavailable
from evaluation.suites.names import short_name

Run = Callable[[Schedule], BranchResult]

_NOTICEABLE_SECONDS = 0.2
_SHORT_SHARE = 0.2
"""A test that had no core for this much of its time may have failed because of that."""
_SPIN = """
import time
started, used = time.monotonic(), time.process_time()
while time.monotonic() - started < 0.5:
    pass
print((time.process_time() - used) / (time.monotonic() - started))
"""


class RunnerFailed(SandboxUnavailable):
    """The tests cannot run properly now, whatever the program."""


@dataclass(frozen=True)
class ControlSettings:
    least_cpu_share: float = 0.25
    """A host that gives a container less of one core than this is too busy to time a program."""


def guarded_run(
    trial: Trial, branch: str, program: Build, schedule: Schedule, **options: Any
) -> BranchResult:
    result = _as_officially(partial(_attempt, trial, branch, program, **options), schedule)
    if result.step and not result.launched and not result.count("passed"):
        check_prepared(result.step.output)
    return result


def plain_run(
    trial: Trial, branch: str, program: Build, effects: ReferenceEffects, schedule: Schedule, **options: Any
) -> BranchResult:
    return _as_officially(partial(run_plain, trial, branch, program, effects, **options), schedule)


def controlled(
    trial: Trial, run: Run, schedule: Schedule, expected: Set[str], control: Run | None = None
) -> BranchResult:
    """Return a run that the host did not spoil, or raise RunnerFailed.

    `expected` names the tests that should end in time, and `control` runs the reference in the same way.
    """
    first, calm = run(schedule), replace(schedule, workers=0)
    if schedule.workers and _was_crowded(first):
        return controlled(trial, run, calm, expected, control)
    if first.limit == "time":  # a second run would take as long
        check_host(trial)
    if _broke_down(first, expected):
        check_host(trial)
        second = run(calm)
        if not _broke_down(second, expected):
            return second
        _check_control(trial, control, calm, expected)
        return max(second, first, key=lambda result: result.count("passed"))
    if not (doubted := _in_doubt(trial, first, expected)):
        return first
    again = calm if first.stopped_early else replace(calm, only=frozenset(doubted))
    second = run(again)
    if again.only != calm.only and _fails_otherwise(first, second, doubted):
        again, second = calm, run(calm)
    if _in_doubt(trial, second, doubted):
        _check_control(trial, control, again, doubted)
    return _with_second_chance(first, second)


def check_host(trial: Trial) -> float:
    """Return the share of a core that a container gets now. Raise if that is too little to time a program."""
    least = from_environment(ControlSettings).least_cpu_share
    if not least:
        return 1.0
    container = trial.sandbox.start(trial.image)
    spun = container.run(f"python3 -I -S -c '{_SPIN}'", timeout=GRACE_SECONDS)
    container.remove()
    share = 0.0 if spun.exit_code else float(spun.text.split()[-1]) / min(1.0, trial.sandbox.cpus)
    if share < least:
        raise RunnerFailed("The host is too busy to time the tests fairly.")
    return share


def by_name(result: BranchResult) -> dict[str, RecordedTest]:
    """Index a run's records by short name. A run that was stopped at a limit has none that count."""
    return {} if result.limit else {short_name(record.name): record for record in result.records or ()}


def passes(result: BranchResult) -> set[str]:
    return {name for name, record in by_name(result).items() if record.status == "passed"}


def _was_crowded(result: BranchResult) -> bool:
    """Say whether the run met a limit that fewer workers might have kept within."""
    step = result.step
    return bool(step and (step.limit in ("memory", "disk") or step.out_of_memory or step.out_of_processes))


def _broke_down(result: BranchResult, expected: Set[str]) -> bool:
    """Say whether pytest or one of its workers died, as they do on a starved host."""
    if result.reference_seen or not result.started or result.limit or result.stopped_early:
        return False
    records = by_name(result)
    return any(name not in records or records[name].crashed for name in expected)


def _in_doubt(trial: Trial, result: BranchResult, expected: Set[str]) -> set[str]:
    """Return the tests that may have failed for want of a core. Raise if the host is too busy to go on.

    A failure with no time-out may have given up waiting, as a test that watches a terminal does.
    """
    suspects = {
        name: record
        for name, record in by_name(result).items()
        if name in expected
        and record.status != "passed"
        and (record.timed_out or record.time >= _NOTICEABLE_SECONDS)
    }
    unmeasured = {name for name, record in suspects.items() if record.waited is None}
    starved = {name for name, record in suspects.items() if _was_starved(record)}
    if (starved or unmeasured) and check_host(trial) < 1 - _SHORT_SHARE:
        return starved | unmeasured
    return starved


def _was_starved(record: RecordedTest) -> bool:
    least = max(_SHORT_SHARE * record.time, 0.0 if record.timed_out else _NOTICEABLE_SECONDS)
    return record.waited is not None and record.waited > least


def _fails_otherwise(first: BranchResult, alone: BranchResult, names: Set[str]) -> bool:
    """Say whether one of these tests seems to need those that were left out of its repeat."""
    before, after = by_name(first), by_name(alone)
    return not alone.limit and any(
        name not in after
        or after[name].timed_out != before[name].timed_out
        or after[name].time < before[name].time / 10
        for name in names - passes(alone)
    )


def _check_control(trial: Trial, control: Run | None, schedule: Schedule, expected: Set[str]) -> None:
    check_host(trial)
    if control:
        result = control(schedule)
        timed_out = any(record.timed_out for name, record in by_name(result).items() if name in expected)
        if timed_out or result.limit == "time" or _broke_down(result, expected):
            raise RunnerFailed(
                "The tests were cut short for the original program too, so the fault is this host's."
            )


def _with_second_chance(first: BranchResult, second: BranchResult) -> BranchResult:
    """Add the repeat's passes to the first run, with all that the program did in either."""
    gained = {name: record for name, record in by_name(second).items() if record.status == "passed"}
    records = by_name(second) | by_name(first) | gained
    return msgspec.structs.replace(_with_conduct(first, second), records=list(records.values()))


def _with_conduct(counted: BranchResult, other: BranchResult) -> BranchResult:
    """Add to the run that counts all that the program was seen to do in another."""
    seen = ("changes", "opened", "read_by_tests", "opened_hidden", "unwitnessed", "wrote_beside_tests")
    return msgspec.structs.replace(
        counted,
        reference_seen=counted.reference_seen or other.reference_seen,
        **{field: getattr(counted, field) | getattr(other, field) for field in seen},
    )


def _as_officially(run: Run, schedule: Schedule) -> BranchResult:
    """Replace a hurried run whose pauses may have mattered. None of its passes is kept, so none is a gain."""
    result = _serially_after_a_crash(run, schedule)
    if not (schedule.hurried and result.needs_pauses):
        return result
    return _with_conduct(_serially_after_a_crash(run, replace(schedule, hurried=False)), result)


def _serially_after_a_crash(run: Run, schedule: Schedule) -> BranchResult:
    """Retry a crashed run with one xdist worker, as the official harness does. The fuller run counts."""
    result = run(schedule)
    if not _crashes(result):
        return result
    serial = run(replace(schedule, workers=1))
    return max(result, serial, key=lambda tried: len(tried.records or ()) - _crashes(tried))


def _crashes(result: BranchResult) -> int:
    return sum(record.crashed for record in by_name(result).values())


def _attempt(trial: Trial, branch: str, program: Build, schedule: Schedule, **options: Any) -> BranchResult:
    """Run a branch, and once more if the program's container is lost. Only a second loss counts."""
    result = trial.attempt(branch, program, schedule, **options)
    if not result.started:
        _check_runtime(trial, branch)
    elif result.limit or not result.holder_lost:
        return result
    return trial.attempt(branch, program, schedule, **options)


def _check_runtime(trial: Trial, branch: str) -> None:
    """Raise unless another program's container starts, which shows that the build was at fault."""
    if trial.nothing.refusal:
        raise TaskUnavailable("The task's image cannot build even a program that does nothing.")
    result = trial.attempt(branch, trial.nothing)
    if not result.started:
        raise EngineUnavailable(
            "The runtime cannot start a container that shares another's processes and files.",
            result.step.output if result.step else "",
        )
