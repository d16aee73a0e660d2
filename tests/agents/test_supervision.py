import time

import pytest

from evaluation.agents.config import AgentLimits
from evaluation.agents.hosted import TaskSupervisor
from evaluation.agents.interface import Stop, Stopped
from evaluation.cleanroom.container import CommandResult
from tests.support.hosted import Purse


def supervisor(limits, purse=None):
    return TaskSupervisor(
        limits, purse or Purse(), lambda _, seconds: CommandResult(str(seconds), 0), lambda: None
    )


def call_until_stopped(supervisor, cost):
    with pytest.raises(Stopped) as caught:
        for _ in range(50):
            supervisor.before_call()
            supervisor.after_call(cost, 10)
    return caught.value.stop, supervisor.usage.calls


def test_the_step_limit_counts_calls():
    assert call_until_stopped(supervisor(AgentLimits(steps=3)), 1) == (Stop.STEP_LIMIT, 3)


def test_the_call_that_crosses_the_cost_limit_is_the_last():
    assert call_until_stopped(supervisor(AgentLimits(cost_usd=2.5)), 1) == (Stop.COST_LIMIT, 3)


def test_the_call_that_crosses_the_budget_is_the_last():
    assert call_until_stopped(supervisor(AgentLimits(), Purse(1.5)), 1) == (Stop.BUDGET, 2)


def test_an_unknown_price_is_blank_and_not_zero():
    unpriced = supervisor(AgentLimits(steps=2, cost_usd=0.01))
    assert call_until_stopped(unpriced, None) == (Stop.STEP_LIMIT, 2)
    assert (unpriced.usage.cost_usd, unpriced.usage.tokens) == (None, 20)


def test_a_command_gets_no_more_time_than_the_task_has_left(monkeypatch):
    timed = supervisor(AgentLimits(seconds=1000, command_seconds=180))
    monkeypatch.setattr(time, "monotonic", lambda: 0)
    timed.before_call()
    assert timed.execute("x").output == "180"
    monkeypatch.setattr(time, "monotonic", lambda: 990)
    assert timed.execute("x").output == "10"
    monkeypatch.setattr(time, "monotonic", lambda: 1000)
    with pytest.raises(Stopped, match="time limit"):
        timed.execute("x")
