"""Ends a hosted run's tasks: stops agents, stores what they left, and closes the run."""

from collections.abc import Collection, Iterable

from django.core.files.base import ContentFile
from django.db.models import QuerySet
from django.template.defaultfilters import pluralize
from django.utils import timezone

from evaluation.agents.interface import Stop
from evaluation.jobs.models import Job
from leaderboard import files
from leaderboard.boards.trajectories.stored import live_trajectory
from leaderboard.checks import actions
from leaderboard.checks.hosted.agent_job import AgentOutcome, Work, read_steps
from leaderboard.checks.hosted.models import CUT_SHORT, USAGE, HostedRun, OpenTask
from leaderboard.checks.jobs import AGENT_JOB, attempt_of, entries_of, jobs_of, queue_checks
from leaderboard.entries import results
from leaderboard.entries.access import Caller
from leaderboard.entries.auditing import audit_later
from leaderboard.entries.models import Attempt, Entry, Finding, Scorecard
from leaderboard.entries.rescoring import rescore_entry
from leaderboard.text import NAME_LENGTH, one_line

_MOST_NAMES = 20
_ENDS_THE_RUN = (Stop.KEY_REJECTED, Stop.SPENDING_CAP, Stop.BUDGET, Stop.EFFORT_UNSUPPORTED)
_ENDS_THE_RUN_ON_A_FIRST_CALL = (Stop.CALL_REFUSED, Stop.CONTEXT_FULL, Stop.TEMPLATE_FAILED)


def store_outcome(job: Job, outcome: AgentOutcome) -> None:
    """Store what an agent left, and queue its test unless the team has said not to."""
    if (attempt := attempt_of(job)) is None:
        return
    task = attempt.open_task
    work = _steps_of(task) if outcome.stop == Stop.WORKSPACE_LOST else outcome.work
    if work and _store_work(task, work, outcome) and task.test_work:
        queue_checks(attempt.entry, [attempt])


def close_tasks(jobs: list[Job]) -> None:
    """Close the tasks whose agents have ended, and a run with its last. A task with no step is removed."""
    ended = [job for job in jobs if job.kind == AGENT_JOB]
    for run in HostedRun.objects.filter(entry__in=entries_of(ended), open_tasks__isnull=False).distinct():
        agents = run.agent_jobs()
        tasks = run.open_tasks.exclude(attempt__task__slug__in=agents.active().values("task"))
        _remove(tasks)
        if fatal := next(filter(_ends_the_run, agents.filter(pk__in=[job.pk for job in ended])), None):
            run.entry.warn(fatal.reason, "Tasks that had not begun count as not attempted.")
            # Agents at work will meet the same end themselves, and keep what they have made.
            agents.queued().update(
                state=Job.State.CANCELLED, reason=fatal.reason, verdict=fatal.verdict, ended_at=timezone.now()
            )
            _remove(tasks)
        rescore_entry(run.entry)
        if not run.open_tasks.exists():
            _close(run)
        audit_later()


def _ends_the_run(job: Job) -> bool:
    """Say whether the tasks yet to begin could only end as this job's did."""
    left_no_work = job.entry_job.attempt_id is None
    return job.verdict in _ENDS_THE_RUN or (left_no_work and job.verdict in _ENDS_THE_RUN_ON_A_FIRST_CALL)


def _remove(tasks: QuerySet[OpenTask]) -> None:
    for task in tasks.filter(attempt__trajectory="").exclude(packed_trajectory=None):
        if work := _steps_of(task):
            note = "The agent was interrupted, and only its steps were kept."
            _store_work(task, work, AgentOutcome(Stop.WORKSPACE_LOST, note))
    for task in tasks.filter(spends__isnull=False).distinct():
        tries = task.run.spends.filter(task=task.attempt.task.slug)
        Attempt.objects.filter(pk=task.pk).update(**tries.totals())
    attempts = Attempt.objects.filter(pk__in=list(tasks.values_list("pk", flat=True)))
    OpenTask.objects.filter(attempt__in=attempts).delete()
    attempts.filter(solution="", trajectory="").delete()


def _steps_of(task: OpenTask) -> Work | None:
    """Keep the steps of an agent whose workspace was lost. A replay of them can rebuild it."""
    data = live_trajectory(task.attempt) or b""
    steps = read_steps(data)
    if not steps.calls:
        return None
    content = ContentFile(data)
    return Work(
        solution="",
        solution_sha256="",
        trajectory_sha256=files.sha256_of(content),
        trajectory=files.store(content, "trajectory.json"),
        calls=steps.calls,
        cost_usd=steps.cost_usd,
        tokens=steps.tokens,
        input_tokens=steps.input_tokens,
        output_tokens=steps.output_tokens,
    )


def _store_work(task: OpenTask, work: Work, outcome: AgentOutcome) -> bool:
    """Make this the attempt's work. False if the task was run again, and cut short even sooner."""
    spend = task.spends.last() or task.new_try()
    # A try that began before an upgrade, or an agent that gives only a total of tokens, lacks some figures.
    vars(spend).update({name: vars(work)[name] for name in USAGE if vars(spend)[name] is None})
    earlier = task.run.spends.filter(task=spend.task, was_kept=True).last()
    spend.was_kept = not (earlier and outcome.stop in CUT_SHORT and work.calls < (earlier.calls or 0))
    spend.save()
    if not spend.was_kept:
        files.discard_on_commit([work.solution, work.trajectory])
        return False
    with results.edit_and_rescore(task.attempt) as current:
        if is_replaced := bool(current.trajectory):
            results.retire_work(current, Finding.Source)
            files.discard_on_commit([current.solution.name or "", current.trajectory.name or ""])
        current.solution, current.solution_sha256 = work.solution, work.solution_sha256
        current.trajectory, current.trajectory_sha256 = work.trajectory, work.trajectory_sha256
        current.note, current.check_stopped = outcome.reason, not task.test_work
        if is_replaced:
            current.steps = current.reference_runs = current.wall_seconds = None
            current.system_library = ""
            current.start_new_revision()
    run = HostedRun.objects.get(pk=task.run_id)
    run.agent_versions = _joined(run.agent_versions, [work.agent_version])
    run.answering_models = _joined(run.answering_models, work.models)
    run.save(update_fields=["agent_versions", "answering_models"])
    return True


def _joined(known: list[str], more: Iterable[str]) -> list[str]:
    return sorted({*known, *(one_line(name, NAME_LENGTH) for name in more if name)})[:_MOST_NAMES]


def _close(run: HostedRun) -> None:
    run.erase_key()
    entry = run.entry
    entry.log("Hosted run ended, and its API key erased")
    entry.fingerprint = ""
    entry.save(update_fields=["fingerprint"])
    if not entry.attempts.exists():
        _reject(run)


def _reject(run: HostedRun) -> None:
    """Reject a run that left no work. It has no score, and does not stay published."""
    entry = run.entry
    cause = (run.cut_short().first() or run.agent_jobs().earliest("ended_at", "pk")).reason
    next_step = "Run its tasks again, or start a new run." if run.cut_short() else "Start a new run."
    remedy = f"{'No work was kept' if run.spent_usd else 'No task was run'}. {next_step}"
    entry.state, entry.warnings = Entry.State.REJECTED, []
    entry.problems = [{"file": "", "cause": cause, "remedy": remedy}]
    entry.save(update_fields=["state", "problems", "warnings"])
    Scorecard.objects.filter(entry=entry).delete()
    if not entry.is_editable:
        entry.set_visibility(Entry.Visibility.WITHDRAWN)
        entry.log("Withdrawn, because the run ended with no work")


def was_cut_short(entry: Entry) -> bool:
    return any(run.cut_short().exists() for run in HostedRun.objects.filter(entry=entry))


def open_tasks(entry: Entry, tasks: Collection[str] = ()) -> QuerySet[OpenTask]:
    found = OpenTask.objects.filter(run=entry.pk)
    return found.filter(attempt__task__slug__in=tasks) if tasks else found


def agents_at_work(entry: Entry, tasks: Collection[str] = ()) -> QuerySet[OpenTask]:
    running = jobs_of(entry).filter(state=Job.State.RUNNING, lease_until__gte=timezone.now())
    return open_tasks(entry, tasks).filter(
        packed_trajectory__isnull=False, attempt__entry_jobs__job__in=running
    )


def cancel(caller: Caller, slug: str, tasks: Collection[str], test: bool = False) -> int:
    """Cancel jobs, and return their number. An agent at work is told to stop, and its job keeps its work.

    With `test`, that work is tested, and so is the work of agents that have already ended.
    """
    entry = actions.managed_entry(caller, slug, tasks)
    with entry.locked():
        at_work = list(agents_at_work(entry, tasks).values_list("pk", flat=True))
        who = actions.who_is(caller, entry)
        told = OpenTask.objects.filter(pk__in=at_work, cancelled_by="").update(
            cancelled_by=who, test_work=test
        )
        if told:
            entry.log(f"{who} stopped {told} agent{pluralize(told)}", by=caller.person)
        spared = jobs_of(entry).filter(entry_job__attempt__in=at_work)
        if test:
            spared |= jobs_of(entry).exclude(entry_job__attempt__in=open_tasks(entry).values("pk"))
        return told + actions.cancel(caller, slug, tasks, spared=list(spared.values_list("pk", flat=True)))
