"""Runs the job in which an agent works on one task. Evaluating what it made is a job of its own."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from django.db.models import F, Q, Sum

from evaluation.agents.config import price_is_known
from evaluation.agents.hosted import AgentRun, run_agent
from evaluation.agents.interface import Stop, Usage
from evaluation.jobs.context import JobContext
from evaluation.jobs.database import unless_unreachable, with_db_retry
from evaluation.jobs.kinds import Done, JobFailed, register
from evaluation.jobs.models import Job
from evaluation.sandbox.errors import Cancelled
from evaluation.trajectories import Trajectory, TrajectoryError, parse_trajectory
from leaderboard.checks.hosted.models import HostedRun, OpenTask, Spend
from leaderboard.checks.jobs import AGENT_JOB
from leaderboard.files import sha256_of
from leaderboard.text import one_line

_WAITING = "The model provider is failing or limiting the rate of calls, so the agent waits to try again."


@dataclass(frozen=True)
class Work:
    """What an agent left. The two files are given by their storage keys. A lost solution's is blank."""

    solution: str
    solution_sha256: str
    trajectory: str
    calls: int
    cost_usd: float | None
    tokens: int | None
    trajectory_sha256: str = ""
    agent_version: str = ""
    models: tuple[str, ...] = ()
    input_tokens: int | None = None
    output_tokens: int | None = None


@dataclass(frozen=True)
class AgentOutcome:
    stop: Stop
    reason: str
    work: Work | None = None
    """None where the model never answered."""


class SpendTracker:
    """Each charge is committed at once, so it holds for other workers, and after a crash."""

    def __init__(self, task: OpenTask) -> None:
        self._run = HostedRun.objects.filter(pk=task.run_id)
        self._try = Spend.objects.filter(pk=task.new_try().pk)

    def is_spent(self) -> bool:
        # An estimate can be ten times the price of a cached call, so one that is awaited stops no agent.
        awaited = Sum("spends__in_flight_usd", filter=Q(spends__open_task__isnull=False), default=0)
        spent = Sum("spends__cost_usd", default=0) - awaited
        return not with_db_retry(self._run.alias(spent=spent).filter(spent__lt=F("budget_usd")).exists)

    def record(self, usage: Usage, in_flight_usd: float) -> None:
        with_db_retry(lambda: self._try.update(**vars(usage), in_flight_usd=in_flight_usd))


class LiveTask:
    """Shows what an agent does, and looks for a reason to stop it, even while the database is away."""

    def __init__(self, task: OpenTask, job: Job, worker_stops: Callable[[], bool]) -> None:
        self._task, self._job, self._worker_stops = task, job, worker_stops
        self._next_look = 0.0
        self._is_waiting = False

    def publish(self, trajectory: bytes) -> None:
        with unless_unreachable():
            self._task.publish(trajectory)

    def show_waiting(self, is_waiting: bool) -> None:
        if is_waiting != self._is_waiting:
            with unless_unreachable():
                Job.objects.held_by(self._job.token).update(reason=_WAITING if is_waiting else "")
                self._is_waiting = is_waiting

    def interruption(self) -> Stop | None:
        if self._worker_stops():
            return Stop.WORKER_STOPPED
        if time.monotonic() >= self._next_look:
            self._next_look = time.monotonic() + 1
            with unless_unreachable():
                if OpenTask.objects.filter(pk=self._task.pk).exclude(cancelled_by="").exists():
                    return Stop.CANCELLED
        return None


@register(AGENT_JOB)
def work_on_task(run: JobContext) -> Done:
    task = OpenTask.objects.select_related("run").filter(attempt__entry_jobs__job=run.job).first()
    if task is None or (key := task.run.read_key()) is None:
        raise JobFailed("The run's API key has been erased.")
    if task.spends.filter(cost_usd__gt=0):  # by a try that was lost. Only the team may choose to pay again.
        outcome = AgentOutcome(Stop.WORKSPACE_LOST, Stop.WORKSPACE_LOST.sentence)
    elif task.cancelled_by:  # and then its worker was lost
        outcome = AgentOutcome(Stop.CANCELLED, f"{task.cancelled_by} cancelled it.")
    elif not price_is_known(task.run.config.model):
        raise JobFailed("The site has no price for this model. Start a new run, and give its prices.")
    elif (budget := SpendTracker(task)).is_spent():
        outcome = AgentOutcome(Stop.BUDGET, Stop.BUDGET.sentence)
    else:
        outcome = _run_agent(run, task, key, budget)
    return Done(outcome, note=outcome.reason, verdict=outcome.stop)


def _run_agent(run: JobContext, task: OpenTask, key: str, budget: SpendTracker) -> AgentOutcome:
    live = LiveTask(task, run.job, run.should_stop)
    # A worker that stops ends the agent, but not the sandbox: the workspace has yet to be packed.
    run.should_stop = lambda: False
    run.require_task()  # spend nothing on a task that this host could not test
    done = run_agent(
        run.sandbox,
        run.task,
        task.run.config,
        key,
        budget,
        live.publish,
        interruption=live.interruption,
        on_wait=live.show_waiting,
    )
    if done.stop == Stop.WORKER_STOPPED and not done.usage.cost_usd:
        raise Cancelled  # nothing is lost if another worker starts it afresh
    return AgentOutcome(done.stop, one_line(done.reason, 600), _keep(run, done) if done.usage.calls else None)


def read_steps(data: bytes) -> Trajectory:
    """Parse what an agent has recorded. One that has yet to begin has no steps."""
    try:
        return parse_trajectory(data, "trajectory.json")
    except TrajectoryError:
        return Trajectory(format="")


def _keep(run: JobContext, done: AgentRun) -> Work:
    trajectory = run.sandbox.scratch / "trajectory.json"
    trajectory.write_bytes(done.trajectory)
    steps = read_steps(done.trajectory)
    return Work(
        solution=run.store(done.solution, "submission.tar.gz"),
        solution_sha256=sha256_of(done.solution),
        trajectory_sha256=sha256_of(trajectory),
        trajectory=run.store(trajectory, "trajectory.json"),
        calls=done.usage.calls,
        cost_usd=done.usage.cost_usd,
        tokens=done.usage.tokens,
        agent_version=done.agent_version,
        models=done.models,
        input_tokens=steps.input_tokens,
        output_tokens=steps.output_tokens,
    )
