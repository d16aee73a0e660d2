"""What the real mini-swe-agent sends to a scripted model, and is charged. No command is run."""

import threading
from types import SimpleNamespace

import pytest

from evaluation.agents.config import Choices, read_config
from evaluation.agents.hosted import TaskSupervisor
from evaluation.agents.interface import Stop, Stopped
from evaluation.agents.mini import MiniSweAgent
from evaluation.cleanroom.container import CommandResult
from evaluation.cleanroom.settings import AgentSettings
from tests.support.agent_api import OPUS, OPUS_CALL_COST
from tests.support.hosted import TASK, Purse
from tests.support.model_api import CALL_COST, KEY, MODEL, SPENDING_CAP, CutOff, Failure, ModelApi

CHAT, RESPONSES = "litellm", "litellm_response"


def run(api, model, model_class=CHAT, usd=100.0, on_watch=lambda: None, **choices):
    """Let the agent make one step."""
    settings = AgentSettings(endpoints=(api.url,), backoff_seconds=0.01)
    data = f"model: {{model_class: {model_class}, model_kwargs: {{drop_params: true}}}}".encode()
    config = read_config(data, Choices(model, api.url, steps=1, **choices), settings)
    waiting = []
    supervisor = TaskSupervisor(
        config.limits, Purse(usd), lambda *_: CommandResult("", 0), on_watch, waiting.append
    )
    with api, pytest.raises(Stopped) as caught:
        MiniSweAgent(config, TASK, KEY, settings).work(supervisor)
    return SimpleNamespace(stop=caught.value.stop, waiting=waiting, **vars(supervisor))


def test_an_anthropic_model_uses_the_endpoint_as_claude_code_does_and_pays_for_each_kind_of_failure():
    api = ModelApi(["true"], [Failure(529), CutOff()])
    done = run(api, OPUS)
    assert (api.paths, done.usage.calls, done.waiting) == (["/v1/messages"] * 3, 1, [True, True, False])
    assert (
        1000 * 75e-6 < done.usage.cost_usd - OPUS_CALL_COST < 0.15
    )  # one estimate, and nothing for the refusal
    estimate, refused, again, cut_off, third, answered = (usage.cost_usd for usage in done._budget.records)
    assert (refused, again, cut_off, third) == (None, estimate, estimate, 2 * estimate)
    assert answered == done.usage.cost_usd


@pytest.mark.drill
@pytest.mark.parametrize("model_class", [CHAT, RESPONSES])
def test_replies_that_keep_being_cut_off_spend_the_budget_at_the_teams_prices(model_class):
    api = ModelApi(failures=[CutOff()] * 9)
    prices = {"input_usd_per_million": 0.001, "output_usd_per_million": 1000}
    done = run(api, "openai/unpriced", model_class, usd=1.5, **prices)
    assert (done.stop, len(api.requests), round(done.usage.cost_usd, 2)) == (Stop.BUDGET, 2, 2)


@pytest.mark.drill
def test_a_call_that_is_given_up_is_charged():
    released = threading.Event()
    api = ModelApi([lambda: released.wait(60) and "true"])

    def cancel_in_mid_call():
        if api.requests:
            raise Stopped(Stop.CANCELLED)

    done = run(api, MODEL, on_watch=cancel_in_mid_call)
    released.set()
    assert (done.stop, done.usage.calls) == (Stop.CANCELLED, 0) and 0 < done.usage.cost_usd < CALL_COST


@pytest.mark.drill
def test_the_spending_cap_ends_the_task_at_the_first_try():
    api = ModelApi(failures=[SPENDING_CAP])
    assert (run(api, OPUS).stop, len(api.requests)) == (Stop.SPENDING_CAP, 1)


@pytest.mark.parametrize(
    ("model", "model_class", "is_sent"),
    [
        ("openai/gpt-5", CHAT, False),
        pytest.param("xai/unknown", CHAT, True, marks=pytest.mark.drill),
        pytest.param("openai/unknown", RESPONSES, True, marks=pytest.mark.drill),
        pytest.param("openai/gpt-4o-mini", RESPONSES, False, marks=pytest.mark.drill),
        pytest.param("anthropic/claude-opus-5-6", CHAT, True, marks=pytest.mark.drill),
        pytest.param("anthropic/unknown", CHAT, False, marks=pytest.mark.drill),
    ],
)
def test_a_reasoning_effort_is_sent_or_else_no_call_is_made(model, model_class, is_sent):
    api = ModelApi(["true"])
    done = run(api, model, model_class, reasoning_effort="xhigh")
    assert done.stop == (Stop.STEP_LIMIT if is_sent else Stop.EFFORT_UNSUPPORTED)
    assert ["xhigh" in str(request) for request in api.requests] == [True] * is_sent
    assert bool(done._budget.records[-1].tokens) == is_sent
