"""Runs an agent on one task, holds it to its limits and the budget, and keeps what it made."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from evaluation.agents.config import AgentConfig, AgentLimits
from evaluation.agents.config.types import MINI_SWE_AGENT
from evaluation.agents.installed import InstalledAgent
from evaluation.agents.interface import Agent, Budget, Stop, Stopped, Usage
from evaluation.agents.mini import MiniSweAgent
from evaluation.agents.prices import TokenUsage
from evaluation.cleanroom.container import Cleanroom, CommandResult, write_empty_solution
from evaluation.cleanroom.settings import AgentSettings
from evaluation.environment import MIB
from evaluation.sandbox.docker import Sandbox
from evaluation.sandbox.errors import LimitExceeded
from evaluation.suites.catalogue import Task

AGENTS: dict[str, Callable[[AgentConfig, str, str, AgentSettings], Agent]] = {MINI_SWE_AGENT: MiniSweAgent}
"""Agents that run on the worker. Each is made from the configuration, the task's id, the key and the
settings. Those that run in the cleanroom are in `clients.CLIENTS`."""

_WATCH_SECONDS = 0.2


@dataclass(frozen=True)
class AgentRun:
    stop: Stop
    reason: str
    solution: Path
    """In the sandbox's scratch folder."""
    trajectory: bytes
    usage: Usage
    agent_version: str = ""
    models: tuple[str, ...] = ()
    """Those that answered, as the provider named them."""


class TaskSupervisor:
    """Counts an agent's calls, cost and time on one task, and stops it at a limit.

    A call's price is known only after it, so the call that crosses a cost limit is the last.
    """

    def __init__(
        self,
        limits: AgentLimits,
        budget: Budget,
        run_command: Callable[[str, float], CommandResult],
        on_watch: Callable[[], None],
        on_wait: Callable[[bool], None] = lambda _: None,
        on_call: Callable[[], None] = lambda: None,
    ) -> None:
        self.usage = Usage()
        self.models: set[str] = set()
        self._limits = limits
        self._budget = budget
        self._run_command = run_command
        self._on_watch = on_watch
        self._on_wait = on_wait
        self._on_call = on_call
        self._deadline: float | None = None

    def before_call(self, cost_usd: float | None = None, tokens: TokenUsage | int | None = None) -> None:
        if self._deadline is None:  # loading the agent is the server's time
            self._deadline = time.monotonic() + self._limits.seconds
        if self.usage.calls >= self._limits.steps:
            raise Stopped(Stop.STEP_LIMIT)
        if self._limits.cost_usd and (self.usage.cost_usd or 0) >= self._limits.cost_usd:
            raise Stopped(Stop.COST_LIMIT)
        if self._budget.is_spent():
            raise Stopped(Stop.BUDGET)
        self._on_call()
        self._budget.record(self.usage.plus(cost_usd, tokens), cost_usd or 0)  # in case the worker is killed

    def after_call(self, cost_usd: float | None, tokens: TokenUsage | int | None, model: str = "") -> None:
        if model:
            self.models.add(model)
        self.charge(cost_usd, tokens, calls=1)
        self._on_wait(False)

    def charge(self, cost_usd: float | None, tokens: TokenUsage | int | None, calls: int = 0) -> None:
        self.usage = self.usage.plus(cost_usd, tokens, calls)
        self._budget.record(self.usage, 0)

    def wait(self, seconds: float) -> None:
        self._on_wait(True)
        until = time.monotonic() + seconds
        while (left := until - time.monotonic()) > 0:
            self.keep_watch()
            time.sleep(min(left, _WATCH_SECONDS))

    def execute(self, command: str) -> CommandResult:
        self.keep_watch()
        return self._run_command(command, min(self._limits.command_seconds, self._seconds_left()))

    def keep_watch(self) -> None:
        self._on_watch()
        if self._seconds_left() <= 0:
            raise Stopped(Stop.TIME_LIMIT)

    def _seconds_left(self) -> float:
        return self._limits.seconds if self._deadline is None else self._deadline - time.monotonic()


class _Progress:
    """Passes on a growing trajectory: every second while it is small, and less often as it grows."""

    def __init__(self, agent: Agent, publish: Callable[[bytes], None]) -> None:
        self._agent = agent
        self._publish = publish
        self._published = b""
        self._due = 0.0

    def report(self) -> None:
        if time.monotonic() >= self._due:
            self.save()

    def save(self) -> None:
        """Pass it on now. If the worker is killed, the work is rebuilt from what was passed on."""
        if (trajectory := self._agent.trajectory()) != self._published:
            self._publish(trajectory)
            self._published = trajectory
        self._due = time.monotonic() + 1 + 5 * len(trajectory) / MIB


def run_agent(
    sandbox: Sandbox,
    task: Task,
    config: AgentConfig,
    key: str,
    budget: Budget,
    on_progress: Callable[[bytes], None] = lambda _: None,
    settings: AgentSettings | None = None,
    interruption: Callable[[], Stop | None] = lambda: None,
    on_wait: Callable[[bool], None] = lambda _: None,
) -> AgentRun:
    """Run an agent on one task, and return its solution and trajectory.

    However the agent stops, the work so far is kept. Our own failures raise, as the sandbox's do.
    `on_wait` is told whether the agent is waiting for a provider that has failed.
    """
    settings = settings or AgentSettings.from_environment()

    def watch() -> None:
        cleanroom.check_limits()
        if stop := interruption():
            raise Stopped(stop)
        progress.report()

    cleanroom = Cleanroom(sandbox, task, settings, config.variables, while_waiting=watch)
    agent: Agent
    if config.agent in AGENTS:
        agent = AGENTS[config.agent](config, task.id, key, settings)
    else:
        agent = InstalledAgent(config, task.id, key, settings, cleanroom)
    progress = _Progress(agent, on_progress)
    supervisor = TaskSupervisor(config.limits, budget, cleanroom.run, watch, on_wait, progress.save)
    solution = sandbox.scratch / "hosted-solution.tar.gz"
    try:
        ending = _work(agent, supervisor)
        progress.save()
        cleanroom.export(solution)
    except LimitExceeded as error:
        ending = Stopped(Stop.DISK_LIMIT, str(error))
        write_empty_solution(solution)
    cleanroom.close()
    return AgentRun(
        stop=ending.stop,
        reason=str(ending),
        solution=solution,
        trajectory=agent.trajectory(ending),
        usage=supervisor.usage,
        agent_version=agent.version,
        models=tuple(sorted(supervisor.models)),
    )


def _work(agent: Agent, supervisor: TaskSupervisor) -> Stopped:
    try:
        agent.work(supervisor)
    except Stopped as ending:
        return ending
    return Stopped(Stop.SUBMITTED)
