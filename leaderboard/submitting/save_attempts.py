"""Stores a run that was read, as an entry's attempts."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from django.utils import timezone

from leaderboard import files
from leaderboard.entries.auditing import audit_later
from leaderboard.entries.models import Attempt, Entry, Finding, IndexVersion, Task
from leaderboard.entries.rescoring import rescore_entry
from leaderboard.entries.results import needs_check, retire_work
from leaderboard.formats.pointers import PointerError, check_address
from leaderboard.formats.run import Claim, Manifest, Pointer, Problem, Refusal, Run, TaskRun
from leaderboard.scoring.conditions import merged, widest
from leaderboard.submitting.models import LogPointer
from leaderboard.text import one_line, storable

_MOST_PROBLEMS = 500
USAGE = ("cost_usd", "calls", "tokens", "input_tokens", "output_tokens", "wall_seconds")
_NAMES = (
    "model",
    "agent",
    "provider",
    "submitter",
    "affiliation",
    "source_commit",
    "harness_version",
    "system_type",
)
_VALUES = ("open_weights", "open_scaffold", "run_date", "release_date", "cost_is_estimate")


@dataclass
class StoredFiles:
    """One task's files, by their keys in storage."""

    report: str = ""
    solution: str = ""
    solution_sha256: str = ""
    trajectory: str = ""
    size: int = 0
    trajectory_sha256: str = ""


@contextmanager
def staged(run: Run) -> Iterator[dict[str, StoredFiles]]:
    """Do the slow work before the transaction opens, and take the files back if that fails."""
    kept = {task_id: StoredFiles() for task_id in run.tasks}
    try:
        for task_id, task in run.tasks.items():
            _stage(task_id, task, kept[task_id])
        yield kept
    except BaseException:
        files.discard(key for task in kept.values() for key in (task.report, task.solution, task.trajectory))
        raise


def _stage(task_id: str, task: TaskRun, kept: StoredFiles) -> None:
    kept.size = sum(path.stat().st_size for path in (task.report, task.solution, task.trajectory) if path)
    if task.report:
        kept.report = files.store(task.report, "eval.json")
    if task.solution:
        kept.solution_sha256 = files.sha256_of(task.solution)
        kept.solution = files.store(task.solution, "submission.tar.gz")
    if task.trajectory:
        kept.trajectory_sha256 = files.sha256_of(task.trajectory)
        kept.trajectory = files.store(task.trajectory, "trajectory.json")


def describe(entry: Entry, manifest: Manifest, *, overwrite: bool = False) -> None:
    """Fill in what is not yet known of the entry. Its limits and conditions cover all of its uploads."""
    said: dict[str, object] = {name: one_line(getattr(manifest, name)) for name in _NAMES}
    for name in ("source_url", "description_url"):
        said[name] = storable(url) if len(url := getattr(manifest, name)) <= 500 else ""
    said |= {name: getattr(manifest, name) for name in _VALUES}
    for name, value in said.items():
        if overwrite or getattr(entry, name) in (None, ""):
            setattr(entry, name, value)
    entry.limits = widest([{} if overwrite else entry.limits, manifest.limits])
    entry.conditions = merged([{} if overwrite else entry.conditions, manifest.conditions])


def problem_rows(problems: Iterable[Problem]) -> list[dict[str, str]]:
    rows = [{name: storable(text) for name, text in vars(problem).items()} for problem in problems]
    if len(rows) > _MOST_PROBLEMS:
        rest = Problem("", f"There are {len(rows) - _MOST_PROBLEMS:,} more.", "Fix these first.")
        rows[_MOST_PROBLEMS:] = [vars(rest)]
    return rows


def save_attempts(entry: Entry, run: Run, kept: dict[str, StoredFiles]) -> list[Attempt]:
    """Add the run's tasks to the entry and rescore it, inside `suite.locked()`. Return those to check."""
    assert entry.suite is not None
    tasks = {task.slug: task for task in entry.suite.current_tasks()}
    if unknown := sorted(run.tasks.keys() - tasks.keys()):
        cause = f"On this site, {entry.suite} has no task {unknown[0]}."
        raise Refusal(Problem("", cause, "Remove it, or contact the site."))
    earlier = {attempt.task_id: attempt for attempt in entry.attempts.select_related("result")}
    attempts = {}
    for task_id, given in run.tasks.items():
        task = tasks[task_id]
        attempt = attempts[task_id] = earlier.get(task.pk) or Attempt()
        attempt.entry, attempt.task = entry, task
        _update(attempt, given, kept[task_id])
        if attempt.pk:
            attempt.save()
    Attempt.objects.bulk_create([attempt for attempt in attempts.values() if not attempt.pk])
    _point_at_logs(attempts, run, kept)

    to_check = []
    for task_id, attempt in attempts.items():
        stored = kept[task_id]
        if (stored.solution or stored.trajectory or run.tasks[task_id].pointer) and needs_check(attempt):
            to_check.append(attempt)
    rescore_entry(entry, list(tasks.values()))
    audit_later()
    return to_check


def _point_at_logs(attempts: dict[str, Attempt], run: Run, kept: dict[str, StoredFiles]) -> None:
    """Note where each new report's messages are, and forget the logs of the reports that have gone."""
    new = {
        task: a for task, a in attempts.items() if (a.claimed_report.name or "") in ("", kept[task].report)
    }
    LogPointer.objects.filter(attempt__in=new.values()).delete()
    LogPointer.objects.bulk_create(
        LogPointer(attempt=attempt, url=storable(log.url), sha256=log.sha256, due_at=timezone.now())
        for task, attempt in new.items()
        if attempt.claimed_report and (log := run.tasks[task].log_pointer)
    )


def _update(attempt: Attempt, given: TaskRun, kept: StoredFiles) -> None:
    stored = _keys(attempt) | {kept.report, kept.solution, kept.trajectory} - {""}
    _take_work(attempt, given, kept)
    if given.claim and attempt.claimed_score and attempt.result and attempt.disputed:
        _keep_disputed_claim(attempt, given.claim)
    elif given.claim:
        _take_claim(attempt, attempt.task, given.claim, kept.report)
    for figure in USAGE:
        if getattr(given, figure) is not None:
            setattr(attempt, figure, getattr(given, figure))
    attempt.stated_language = storable(given.language) or attempt.stated_language
    attempt.note = storable(given.note)
    if unused := stored - _keys(attempt):
        files.discard_on_commit(unused)


def _keys(attempt: Attempt) -> set[str]:
    return {file.name for file in (attempt.claimed_report, attempt.solution, attempt.trajectory) if file}


def _take_work(attempt: Attempt, given: TaskRun, kept: StoredFiles) -> None:
    """Take the solution and the trajectory, where they are not those that the attempt has."""
    pointer = None if kept.solution else given.pointer
    same_solution = _is_same_solution(attempt, kept, pointer)
    new_solution = bool(kept.solution or pointer) and not (same_solution and attempt.solution)
    new_trajectory = bool(kept.trajectory) and kept.trajectory_sha256 != attempt.trajectory_sha256
    if not (new_solution or new_trajectory):
        return

    replaces_solution = new_solution and not same_solution and bool(attempt.solution or attempt.pointer_url)
    loses_trajectory = bool(attempt.trajectory) and (
        new_trajectory or (replaces_solution and not kept.trajectory)
    )
    # Where there was only a trajectory, the server's result is of what that rebuilt.
    loses_result = (
        new_solution and attempt.result and attempt.result.solution_sha256 not in ("", kept.solution_sha256)
    )
    if replaces_solution or loses_trajectory or loses_result:
        keeps_solution = attempt.solution and not new_solution
        gone = {Finding.Source.AUDIT: loses_trajectory, Finding.Source.SANDBOX: not keeps_solution}
        retire_work(attempt, [source for source, is_gone in gone.items() if is_gone])
    if replaces_solution:
        _take_claim(attempt, None, Claim(), "")
        attempt.stated_language = ""
    if replaces_solution or (loses_trajectory and not attempt.solution):
        for figure in USAGE:
            setattr(attempt, figure, None)
    if loses_trajectory and not new_trajectory:
        cause, task = "It was removed with the solution that it made.", attempt.task.slug
        attempt.entry.warn(cause, "Send the new solution's trajectory.", f"{task}/{task}.traj.json")
    if new_trajectory or loses_trajectory:
        attempt.trajectory, attempt.trajectory_sha256 = kept.trajectory, kept.trajectory_sha256
        attempt.steps, attempt.reference_runs, attempt.audit_due, attempt.audit_tries = None, None, None, 0
        attempt.system_library, attempt.wall_seconds = "", None
    if new_solution:
        attempt.solution, attempt.solution_sha256 = kept.solution, kept.solution_sha256
        attempt.pointer_url = storable(pointer.url) if pointer else ""
        attempt.pointer_sha256 = storable(pointer.sha256) if pointer else ""
        attempt.pointer_error, attempt.pointer_tries = _refusal_of(pointer) if pointer else "", 0
        attempt.pointer_due = timezone.now() if pointer and not attempt.pointer_error else None
    attempt.start_new_revision()


def _refusal_of(pointer: Pointer) -> str:
    """Say why the pointer will never be followed, where its address is enough to tell."""
    try:
        check_address(pointer.url)
    except PointerError as error:
        return storable(str(error))
    return ""


def _is_same_solution(attempt: Attempt, kept: StoredFiles, pointer: Pointer | None) -> bool:
    if sha256 := pointer.sha256 if pointer else kept.solution_sha256:
        return sha256 in (attempt.solution_sha256, attempt.pointer_sha256)
    return pointer is not None and pointer.url == attempt.pointer_url


def _keep_disputed_claim(attempt: Attempt, claim: Claim) -> None:
    """Warn that the new claim is not taken: it would make the dispute vanish."""
    old = (attempt.claimed_outcomes, attempt.claimed_rate)
    if old != (claim.bits, claim.rate if claim.bits is None else None):
        cause = (
            f"The claim for {attempt.task.slug} is disputed, so it cannot be changed without a new solution."
        )
        attempt.entry.warn(cause, "The server's result is the one that is ranked.")


def _take_claim(attempt: Attempt, task: Task | None, claim: Claim, report: str) -> None:
    attempt.claimed_index_id = None
    if task and claim.bits is not None:
        current = claim.index_digest == task.index_digest
        attempt.claimed_index_id = (
            task.index_id if current else IndexVersion.objects.get(digest=claim.index_digest).pk
        )
    attempt.claimed_bits, attempt.claimed_rate = claim.bits, claim.rate if claim.bits is None else None
    attempt.claimed_error, attempt.claimed_report = storable(claim.error_code, 200), report
    attempt.official_rate, attempt.official_difference = (
        claim.official_rate,
        storable(claim.official_difference),
    )
