"""Reads a Harbor job folder. Scores come from the trials, never from the job's own means."""

import re
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from itertools import islice
from typing import Any, NamedTuple

from evaluation.suites.catalogue import Task
from evaluation.text import TextError
from leaderboard.formats.claims import RATE_TOLERANCE, claim_from_bits, claim_from_rate, rate_of, usage_figure
from leaderboard.formats.documents import read_json, read_small_text, text_at, value_at
from leaderboard.formats.harbor_trials import HarborTrial, attach_trajectory, read_trial
from leaderboard.formats.manifest import read_manifest
from leaderboard.formats.run import Claim, Unreadable, one_line
from leaderboard.formats.run_files import ARCHIVE, RESULT_ROLES, Role, role_by_name
from leaderboard.formats.run_folder import read_task_report
from leaderboard.formats.solutions import pack_folder
from leaderboard.formats.state import ReadingState
from leaderboard.formats.trajectories import copies_of_log, infer_model
from leaderboard.formats.tree import Member, UploadContents, folders_above
from leaderboard.scoring.conditions import merged, widest

TrialFiles = dict[str, dict[str, Member]]

_REPORT = "verifier/programbench_eval.json"
_IN_A_TRIAL = re.compile(r"(?i)(?:^|/)verifier/(reward\.json|reward\.txt|programbench_eval\.json)\Z")
_TRIAL_KEYS = {"trial_name", "verifier_result", "exception_info"}
_NEVER = datetime.max.replace(tzinfo=UTC)


class _Attempt(NamedTuple):
    trial: HarborTrial
    retry_of: HarborTrial | None = None
    is_regraded: bool = False


_Run = dict[str, _Attempt]
"""By task id."""


def find_trials(contents: UploadContents, reading: ReadingState) -> TrialFiles:
    """Return each trial folder's files, or nothing if this is not a Harbor job."""
    folders = set()
    for member in contents.files:
        if found := _IN_A_TRIAL.search(member.path):
            folders.add(member.path[: found.start()])
        elif member.name in ("result.json", "config.json") and _describes_trial(member, reading):
            folders.add(member.folder)
    # Anything that looks like a trial inside a trial was written by its agent.
    folders = {folder for folder in folders if folders.isdisjoint(folders_above(folder))}
    trials: TrialFiles = {folder: {} for folder in sorted(folders)}
    for member in contents.files if trials else ():
        folder = next((above for above in folders_above(member.path) if above in trials), None)
        if folder is not None:
            trials[folder][member.path[len(folder) :].lstrip("/").lower()] = member
    return trials


def _describes_trial(member: Member, reading: ReadingState) -> bool:
    """Say whether the file marks a trial. A broken one does, or a retry would count as the first."""
    name = member.folder.rpartition("/")[2]
    if re.search(r"__[A-Za-z0-9]{7}\Z", name) and not reading.is_task(name):
        return True
    with suppress(TextError):
        fields = read_json(member.content, reading.limits)
        return isinstance(fields, dict) and not _TRIAL_KEYS.isdisjoint(fields)
    return False


def read_job(trial_files: TrialFiles, contents: UploadContents, reading: ReadingState) -> None:
    trials = []
    for folder, files in trial_files.items():
        described = files.get("result.json") or files.get("config.json")
        with reading.file(described.path if described else folder):
            trials.append(read_trial(folder, files, reading))
    trials = _of_one_system(trials, reading)
    _describe(trials, reading)
    _read_job_files(trial_files, contents, reading)
    runs = _split_into_runs(trials, reading)
    manifest = reading.manifest
    for run in runs:
        reading.manifest, reading.tasks = replace(manifest), {}
        _read_run(run, contents, reading)
        reading.end_run()
    if len(runs) > 1:
        _warn_of_repeats(runs, reading)


def _split_into_runs(trials: list[HarborTrial], reading: ReadingState) -> list[_Run]:
    """Give each task's first attempt to the first run, its second to the next, and so on."""
    by_task: dict[str, list[HarborTrial]] = defaultdict(list)
    for trial in sorted(trials, key=lambda trial: trial.started or _NEVER):
        if not trial.task_name:
            reading.refuse(
                trial.folder, "The files do not say which task this trial is for.", "Add its result.json."
            )
        elif task := reading.task(trial.task_name, trial.folder):
            by_task[task.id].append(trial)
    distinct = {task_id: _one_for_each_agent_run(tried, reading) for task_id, tried in by_task.items()}
    # The tasks that nothing disturbed show how many attempts were meant.
    planned = max(
        (
            sum(not (a.trial.interruption or a.trial.never_started) for a in each)
            for each in distinct.values()
        ),
        default=0,
    )
    runs: list[_Run] = []
    for task_id, tried in sorted(by_task.items()):
        attempts = _without_failures(distinct[task_id], max(planned, 1), reading)
        with reading.file(tried[0].folder):
            reading.limits.check("runs", len(attempts), "The number of attempts at one task")
            runs += [{} for _ in attempts[len(runs) :]]
            for run, attempt in zip(runs, attempts, strict=False):
                run[task_id] = attempt
    return runs


def _one_for_each_agent_run(trials: list[HarborTrial], reading: ReadingState) -> list[_Attempt]:
    """Leave out copies of a trial, and put a trial's latest regrade in its place."""
    kept: list[HarborTrial] = []
    originals: dict[str, HarborTrial] = {}
    for trial in sorted(trials, key=lambda trial: (trial.reward is None, -len(trial.files))):
        original = originals.get(trial.id) or originals.get(trial.name)
        if original and trial.is_copy_of(original):
            reading.warn(trial.folder, f"This is a copy of the trial {original.folder}, which counts once.")
        else:
            kept.append(trial)
            originals |= dict.fromkeys(filter(None, (trial.id, trial.name)), trial)
    attempts: list[_Attempt] = []
    places: dict[str, int] = {}
    for trial in sorted(kept, key=lambda trial: trial.started or _NEVER):
        place = next((places[name] for name in trial.regrade_of if name in places), len(attempts))
        places |= dict.fromkeys((*trial.regrade_of, trial.id, trial.name), place)
        if place == len(attempts):
            attempts.append(_Attempt(trial, is_regraded=bool(trial.regrade_of)))
        elif trial.reward is None and attempts[place].trial.reward is not None:
            reading.warn(trial.folder, "This regrade has no reward, so the earlier grading counts.")
        else:
            attempts[place] = _Attempt(trial, is_regraded=True)
    return attempts


def _without_failures(tried: list[_Attempt], planned: int, reading: ReadingState) -> list[_Attempt]:
    """Leave out the trials that never started, and the interrupted ones that an extra trial replaces."""
    spare = sum(not attempt.trial.never_started for attempt in tried) - planned
    attempts: list[_Attempt] = []
    failed: list[HarborTrial] = []
    for attempt in tried:
        trial = attempt.trial
        if trial.never_started:
            cause = f"The agent never started ({trial.error}), so this trial does not count."
            reading.warn(trial.folder, cause, "If the task was retried, the retry counts.")
            failed.append(trial)
        elif trial.interruption and spare > 0:
            cause = f"This trial was cut short ({trial.interruption}) and retried, so the retry counts."
            reading.warn(trial.folder, cause)
            failed.append(trial)
            spare -= 1
        else:
            attempts.append(attempt)
    for at, failure in zip(reversed(range(len(attempts))), reversed(failed), strict=False):
        if not failure.never_started or (failure.started or _NEVER) <= (attempts[at].trial.started or _NEVER):
            attempts[at] = attempts[at]._replace(retry_of=failure)
    return attempts


def _read_run(run: _Run, contents: UploadContents, reading: ReadingState) -> None:
    for task_id, (trial, retry_of, is_regraded) in run.items():
        task = reading.suite.tasks[task_id]
        is_graded = _read_attempt(trial, task, contents, reading)
        work = reading.run_of(task)
        if retry_of:
            failure = "the agent never started" if retry_of.never_started else "the trial was cut short"
            cause = retry_of.error or retry_of.interruption
            work.add_note(f"This task was retried: {failure} in {retry_of.name} ({cause}).")
        if is_regraded:
            work.add_note(f"This task was regraded in {trial.name}. The agent ran once.")
        attach_trajectory(trial, task, reading)
        if not is_graded:  # a replay must not turn the 0 into a score either
            work.trajectory = None
    infer_model(reading)
    _note_conditions(run, reading)
    _warn_of_unread([attempt.trial for attempt in run.values()], contents, reading)


def _note_conditions(run: _Run, reading: ReadingState) -> None:
    manifest, trials = reading.manifest, [attempt.trial for attempt in run.values()]
    manifest.limits = widest([manifest.limits, *(trial.limits for trial in trials)])
    manifest.conditions = merged([manifest.conditions, *(trial.conditions for trial in trials)])
    if retried := sum(bool(attempt.retry_of) for attempt in run.values()):
        manifest.add_condition("restarts", f"{retried} task{'s' * (retried != 1)} retried")
    if regraded := sum(attempt.is_regraded for attempt in run.values()):
        tasks = f"{regraded} task{'s' * (regraded != 1)} regraded"
        manifest.add_condition("regrades", tasks)
        reading.warn(reading.request.name, f"The run has {tasks}. The latest grading counts.")


def _warn_of_unread(trials: list[HarborTrial], contents: UploadContents, reading: ReadingState) -> None:
    solutions, logs = [], []
    for trial in trials:
        agent, artifacts = (f"{trial.folder}/{name}".lstrip("/") for name in ("agent", "artifacts"))
        if not any(copies_of_log(trial.files)):
            written = (
                each for each in contents.tree.under(agent) if each.size and "/setup/" not in each.path
            )
            logs += [member.path for member in islice(written, 1)]
        if not any(contents.tree.under(f"{artifacts}/workspace")):
            packed = (each for each in contents.tree.under(artifacts) if ARCHIVE.search(each.name))
            solutions += [member.path for member in islice(packed, 1)]
    reading.warn_of_unread(solutions, logs)


def _warn_of_repeats(runs: list[_Run], reading: ReadingState) -> None:
    cause = f"It holds {len(runs)} runs. Each is an entry, and the board gives their mean, never the best."
    reading.warn(reading.request.name, cause)
    for number, run in enumerate(runs, 1):
        if missing := len(runs[0]) - len(run):
            cause = (
                f"Run {number} has no trial for {missing} of the {len(runs[0])} tasks, which score 0 in it."
            )
            reading.warn(reading.request.name, cause, "Give every task the same number of attempts.")


def _of_one_system(trials: list[HarborTrial], reading: ReadingState) -> list[HarborTrial]:
    systems = {trial.system for trial in trials} - {""}
    if len(systems) <= 1:
        return trials
    chosen = reading.choose(systems, reading.request.name, "agents or models")
    for trial in trials:
        if not trial.system:
            reading.refuse(
                trial.folder,
                "The files do not say which agent and model ran this trial.",
                "Add its result.json.",
            )
    return [trial for trial in trials if trial.system == chosen]


def _describe(trials: list[HarborTrial], reading: ReadingState) -> None:
    manifest = reading.manifest
    if trial := next((trial for trial in trials if trial.system), None):
        manifest.agent, manifest.provider = trial.agent, trial.provider
        manifest.model = one_line(
            f"{trial.model} ({trial.effort})" if trial.model and trial.effort else trial.model
        )
    if manifest.agent == "oracle":
        cause = "This is a run of Harbor's `oracle` agent, which submits the original program itself."
        reading.warn(reading.request.name, cause, "Run a real agent.")
    manifest.run_date = min((trial.started.date() for trial in trials if trial.started), default=None)


def _read_job_files(trials: TrialFiles, contents: UploadContents, reading: ReadingState) -> None:
    jobs = Counter(folder.rpartition("/")[0] for folder in trials if folder)
    passed_over = []
    for member in contents.files:
        if not trials.keys().isdisjoint(folders_above(member.path)):
            continue
        role = role_by_name(member, reading)
        if role is Role.MANIFEST:
            with reading.file(member.path):
                read_manifest(member, reading)
        elif role in (*RESULT_ROLES, Role.SOLUTION):
            passed_over.append(member.path)
        elif member.folder in jobs and member.name in ("lock.json", "result.json"):
            with reading.file(member.path, optional=True):
                _read_job_file(member, jobs[member.folder], reading)
    if passed_over:
        cause = "The upload is read as a Harbor job, so this file and any like it are left out."
        reading.warn(passed_over[0], cause, "Send them in an upload of their own.")


def _read_job_file(member: Member, trials: int, reading: ReadingState) -> None:
    fields = read_json(member.content, reading.limits)
    if version := text_at(fields, "harbor.version"):
        reading.manifest.harness_version = one_line(f"Harbor {version}", 40)
    if retries := usage_figure(value_at(fields, "stats.n_retries")):
        reading.manifest.add_condition(
            "restarts", f"{retries:,.0f} by Harbor in the job, which kept no record"
        )
    planned = usage_figure(value_at(fields, "n_total_trials"))
    if planned and planned > trials:
        cause = f"The job has {planned:,.0f} trials, but the upload holds only {trials:,} of them."
        reading.warn(member.path, cause, "Let the job finish, and send every trial.")


def _read_attempt(trial: HarborTrial, task: Task, contents: UploadContents, reading: ReadingState) -> bool:
    """Read a trial's result and solution. Return False if it scores 0 for lack of a reward."""
    run = reading.run_of(task)
    workspace = f"{trial.folder}/artifacts/workspace".lstrip("/")
    has_workspace = next(contents.tree.under(workspace), None) is not None
    if trial.grader_failed and has_workspace:
        failure = f"The grader failed ({trial.error or 'it crashed'})"
        cause = f"{failure}, so there is no claim. The server tests the workspace."
        run.add_note(cause)
        reading.warn(trial.folder, f"{task.id}: {cause}", task=task.id)
        with reading.file(workspace):
            run.solution = pack_folder(contents.tree, workspace, reading)
        return True
    reward, report = _reward(trial, reading), trial.files.get(_REPORT)
    if reward is None and (trial.error or not (report or has_workspace)):
        # Its workspace is left out too: a rerun must not turn this 0 into a score.
        run.claim = claim_from_bits(b"", reading.index(task), error_code=trial.error or "no_reward")
        cause = (
            f"The trial ended {f'in {trial.error} ' if trial.error else ''}with no reward, so it scores 0."
        )
        run.add_note(cause)
        reading.warn(trial.folder, f"{task.id}: {cause}", task=task.id)
        return False
    if report:
        with reading.file(report.path):
            read_task_report(report, None, task, reading)
    if run.claim and reward and abs(rate_of(run.claim) - rate_of(reward)) > RATE_TOLERANCE:
        cause = (
            f"Harbor's reward is {reward.rate:.4f}, but the per-test results give {rate_of(run.claim):.4f}."
        )
        run.add_note(cause)
        reading.warn(trial.folder, f"{task.id}: {cause} The per-test results count.", task=task.id)
    run.claim = run.claim or reward
    if trial.error:
        run.add_note(f"The trial ended in {trial.error}, and was still graded.")
    if has_workspace and not (run.claim and reading.request.scores_only):
        with reading.file(workspace):
            run.solution = pack_folder(contents.tree, workspace, reading)
    return True


def _reward(trial: HarborTrial, reading: ReadingState) -> Claim | None:
    """Read the reward from the verifier's own file, or else from the copy in `result.json`."""
    member = trial.files.get("verifier/reward.json")
    if member is None and trial.reward is None:
        member = trial.files.get("verifier/reward.txt")
    if member is None and trial.reward is None:
        return None
    # Harbor itself found no reward in a file like this, and recorded why.
    unusable = bool(trial.error) and trial.reward is None
    with reading.file(member.path if member else f"{trial.folder}/result.json", optional=unusable):
        return claim_from_rate(_read_reward(member, reading) if member else trial.reward)
    return None


def _read_reward(member: Member, reading: ReadingState) -> Any:
    if member.name == "reward.txt":
        text = read_small_text(member.content, reading.limits).strip()
        with suppress(ValueError):
            return float(text)
        return text
    rewards = read_json(member.content, reading.limits)
    if not isinstance(rewards, dict) or "reward" not in rewards:
        raise Unreadable("There is no `reward` in the file.", "Use the ProgramBench adapter's verifier.")
    return rewards["reward"]
