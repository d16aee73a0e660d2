"""The gateway against a scripted provider. `test_installed` puts the real clients in front of it."""

import json
from types import SimpleNamespace

import pytest

from evaluation.agents.config import Choices, read_config
from evaluation.agents.gateway import Gateway
from evaluation.agents.gateway.anthropic import MESSAGES
from evaluation.agents.gateway.api import CallRefused, Request, allowed_call
from evaluation.agents.gateway.openai import RESPONSES
from evaluation.agents.gateway.transcript import Transcript
from evaluation.agents.hosted import TaskSupervisor
from evaluation.agents.interface import Stop, Stopped
from evaluation.agents.prices import TokenUsage, cost_of, listed_rates
from evaluation.cleanroom.settings import AgentSettings
from evaluation.trajectories import parse_trajectory
from tests.support.agent_api import OPUS, OPUS_CALL_COST, AgentApi
from tests.support.hosted import TASK, Purse
from tests.support.model_api import KEY, SPENDING_CAP, CutOff, Failure

ADDRESS = "http://127.0.0.1:9/answers"
HELLO = {"model": "other", "stream": True, "messages": [{"role": "user", "content": "Hello"}]}


def post(api, fields, path=None, **headers):
    return Request("POST", path or f"/v1{api.path}", headers, json.dumps(fields))


def said(*blocks):
    return {"messages": [{"role": "user", "content": list(blocks)}]}


def given(*parts):
    return {"input": [{"role": "user", "content": list(parts)}]}


def namespaced(tool):
    tools = [{"type": "namespace", "name": "n", "tools": [tool]}]
    return {"input": [{"type": "additional_tools", "role": "developer", "tools": tools}]}


REMOTE_IMAGE = {"type": "image", "source": {"type": "url", "url": ADDRESS}}
FORBIDDEN = [
    (MESSAGES, {"tools": [{"type": "web_search_20250305", "name": "web_search"}]}),
    (MESSAGES, {"tools": [{"Type": "web_search_20250305", "name": "web_search"}]}),
    (MESSAGES, {"tools": [{"type": "a_tool_from_next_year", "name": "x"}]}),
    (MESSAGES, {"tools": [{"name": "advisor", "model": "another"}]}),
    (MESSAGES, {"mcp_servers": [{"url": ADDRESS}]}),
    (MESSAGES, {"speed": "fast"}),
    (MESSAGES, said(REMOTE_IMAGE)),
    (MESSAGES, said({"type": "tool_result", "tool_use_id": "a", "content": [REMOTE_IMAGE]})),
    (MESSAGES, said({"type": "document", "source": {"type": "file", "file_id": "f"}})),
    (MESSAGES, said({"type": "text", "input": REMOTE_IMAGE})),
    (RESPONSES, {"tools": [{"type": "web_search"}]}),
    (RESPONSES, {"tool_choice": {"type": "web_search"}}),
    (RESPONSES, namespaced({"type": "mcp", "server_url": ADDRESS})),
    (RESPONSES, namespaced({"type": ["function"]})),
    (RESPONSES, given({"type": "input_image", "image_url": ADDRESS})),
    (RESPONSES, given({"type": "input_file", "file_url": ADDRESS})),
    (RESPONSES, {"input": [{"id": "msg_stored"}]}),
    (RESPONSES, {"prompt": {"id": "stored"}}),
    (RESPONSES, {"previous_response_id": "resp_1"}),
    (RESPONSES, {"background": True}),
    (RESPONSES, {"service_tier": "priority"}),
    (RESPONSES, []),
    (RESPONSES, {"max_output_tokens": float("nan")}),
]


@pytest.mark.parametrize(("api", "fields"), FORBIDDEN)
def test_nothing_that_the_provider_would_act_on_gets_through(api, fields):
    with pytest.raises(CallRefused):
        allowed_call(post(api, fields), api, "ours")


@pytest.mark.parametrize(
    "path", ["/v1/files", "/v1/messages/batches", "/v1/messages/../files", "/v1/messages?x=1", "?beta=true"]
)
def test_no_other_path_is_reached(path):
    with pytest.raises(CallRefused, match="Only POST /v1/messages"):
        allowed_call(post(MESSAGES, HELLO, path), MESSAGES, "ours")


def test_schemas_arguments_and_inline_images_may_say_anything():
    schema = {"type": "object", "properties": {"url": {"type": "string"}}}
    use = {"type": "tool_use", "id": "a", "name": "t", "input": {"url": ADDRESS, "type": "web_search"}}
    fields = said(use) | {"tools": [{"name": "t", "input_schema": schema}]}
    assert json.loads(allowed_call(post(MESSAGES, fields), MESSAGES, "m").body) == fields | {"model": "m"}
    fields = given({"type": "input_image", "image_url": "data:image/png;base64,AA"})
    assert allowed_call(post(RESPONSES, fields), RESPONSES, "m").fields["input"] == fields["input"]


def test_the_provider_gets_only_what_was_checked():
    body = '{"tools": [{"type": "web_search"}], "tools": [], "model": "dearer", "store": true}'
    headers = {"openai-project": "p", "x-codex-exclude": "usage", "originator": "codex_exec"}
    call = allowed_call(Request("POST", "/v1/responses", headers, body), RESPONSES, "ours")
    assert call.body == b'{"tools":[],"model":"ours","store":false}'
    assert call.headers == {"originator": "codex_exec"}


@pytest.fixture
def provider():
    with AgentApi(["echo one", "echo two"]) as api:
        yield api


def open_gateway(provider, key=KEY, usd=100.0, caller_has_gone=lambda: False, **choices):
    settings = AgentSettings(endpoints=(provider.url,), backoff_seconds=0.001, model_attempts=3)
    config = read_config(None, Choices(OPUS, provider.url, agent="claude-code", **choices), settings)
    purse = Purse(usd)
    supervisor = TaskSupervisor(config.limits, purse, None, lambda: None)
    transcript = Transcript(config, "1.0", TASK, settings.trajectory_bytes)
    gateway = Gateway(MESSAGES, config.model, key, settings, supervisor, transcript, caller_has_gone)

    def call(fields=HELLO):
        head, *body = gateway.answer(post(MESSAGES, fields))
        return head.status, b"".join(body).decode()

    return SimpleNamespace(
        call=call, gateway=gateway, supervisor=supervisor, transcript=transcript, purse=purse
    )


def test_a_call_is_metered_and_recorded_with_its_result(provider):
    run = open_gateway(provider)
    run.call()
    result = {"type": "tool_result", "tool_use_id": "call_main_0_1", "content": "one", "is_error": True}
    run.call(said(result))
    assert {request["model"] for request in provider.requests} == {"claude-opus-4-1"}
    assert run.supervisor.models == {"claude-opus-4-1-20260101"}
    trajectory = parse_trajectory(run.transcript.encode(None), "trajectory.json")
    for record in (run.supervisor.usage, trajectory):
        assert (record.calls, record.tokens) == (2, 47_000)
        assert record.cost_usd == pytest.approx(2 * OPUS_CALL_COST)
    first, second = (action for _, action in trajectory.actions())
    assert (first.text, first.output, first.failed, second.text) == ("echo one", "one", True, "echo two")
    assert trajectory.task == TASK


@pytest.mark.parametrize(
    ("limit", "stop"),
    [({"usd": 0.2}, Stop.BUDGET), ({"cost_usd": 0.2}, Stop.COST_LIMIT), ({"steps": 2}, Stop.STEP_LIMIT)],
)
def test_the_call_that_crosses_a_limit_is_the_last(provider, limit, stop):
    run = open_gateway(provider, **limit)
    assert run.call()[0] == run.call()[0] == 200
    with pytest.raises(Stopped) as caught:
        run.call()
    assert (caught.value.stop, len(provider.requests)) == (stop, 2)


def test_passing_errors_are_retried_unseen_and_cost_nothing(provider):
    provider.failures = [Failure(402, headers={"Retry-After": 0}), Failure(400, code="invalid_prompt")]
    run = open_gateway(provider)
    assert (run.call()[0], run.supervisor.usage.calls, len(provider.requests)) == (200, 1, 3)


def test_an_estimate_is_stored_before_each_call_and_corrected_after_it(provider):
    provider.failures = [Failure(529)]
    run = open_gateway(provider)
    run.call()
    estimate = pytest.approx(1000 * 75e-6, abs=0.001)
    costs = [usage.cost_usd for usage in run.purse.records]
    assert costs == [estimate, None, estimate, pytest.approx(OPUS_CALL_COST)]
    assert (run.purse.records[-1].input_tokens, run.purse.records[-1].output_tokens) == (23_000, 500)


def test_a_stream_that_fails_before_its_content_is_retried_unseen(provider):
    provider.failures = [[{"type": "ping"}, {"type": "error", "error": {"type": "overloaded_error"}}]]
    status, body = open_gateway(provider).call()
    assert (status, len(provider.requests)) == (200, 2) and "overloaded" not in body


def test_a_refusal_reaches_the_client_without_the_key_so_that_it_can_compact(provider):
    provider.failures = [Failure(400, f"prompt is too long for {KEY}")]
    run = open_gateway(provider)
    status, body = run.call()
    assert status == 400 and "too long for [key]" in body
    assert run.gateway.last_failure.stop == Stop.CONTEXT_FULL


def test_a_redirect_is_not_followed(provider):
    provider.failures = [Failure(307, headers={"Location": f"{provider.url}/elsewhere"})]
    assert (open_gateway(provider).call()[0], provider.paths) == (400, ["/v1/messages"])


def test_a_rejected_key_ends_the_task_and_is_not_quoted(provider):
    with pytest.raises(Stopped) as caught:
        open_gateway(provider, key="sk-wrong-12345").call()
    assert str(caught.value) == Stop.KEY_REJECTED.sentence


def test_a_reply_that_is_given_up_is_charged_by_an_estimate(provider):
    run = open_gateway(provider)
    parts = run.gateway.answer(post(MESSAGES, HELLO))
    next(parts)
    parts.close()
    assert run.supervisor.usage.cost_usd == pytest.approx(OPUS_CALL_COST + 500 * 75e-6)
    assert b"by an estimate" in run.transcript.encode(None)


def test_a_long_reply_that_is_cut_off_is_charged_for_all_that_arrived(provider):
    text = {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": "four" * 5000}}
    start = {"type": "message_start", "message": {"usage": {"input_tokens": 100, "output_tokens": 1}}}
    provider.failures = [[start, {"type": "content_block_start", "index": 0}, text]]
    run = open_gateway(provider)
    run.call()
    assert (run.supervisor.usage.tokens, run.gateway.last_failure.stop) == (5100, Stop.PROVIDER_DOWN)


def test_replies_that_keep_being_cut_off_spend_the_budget(provider):
    provider.failures = [CutOff()] * 9
    run = open_gateway(provider, usd=0.2)
    with pytest.raises(Stopped) as caught:
        for _ in range(9):
            run.call()
    assert (caught.value.stop, len(provider.requests)) == (Stop.BUDGET, 2)


def test_a_provider_that_cannot_be_reached_costs_nothing():
    with AgentApi() as gone:
        run = open_gateway(gone)
    with pytest.raises(Stopped) as caught:
        run.call()
    assert (caught.value.stop, run.supervisor.usage.cost_usd) == (Stop.PROVIDER_DOWN, None)


def test_the_spending_cap_ends_the_task_at_the_first_try(provider):
    provider.failures = [SPENDING_CAP]
    with pytest.raises(Stopped) as caught:
        open_gateway(provider).call()
    assert (caught.value.stop, len(provider.requests)) == (Stop.SPENDING_CAP, 1)


def test_a_call_is_not_tried_again_for_a_caller_that_has_gone(provider):
    provider.failures = [Failure(529)]
    run = open_gateway(provider, caller_has_gone=lambda: bool(provider.requests) and not provider.failures)
    assert (list(run.gateway.answer(post(MESSAGES, HELLO))), len(provider.requests)) == ([], 1)


def test_tokens_are_counted_without_a_call(provider):
    run = open_gateway(provider)
    request = post(
        MESSAGES, said({"type": "text", "text": "four" * 9000}), "/v1/messages/count_tokens?beta=true"
    )
    head, body = run.gateway.answer(request)
    assert (head.status, json.loads(body)["input_tokens"] // 100, provider.requests) == (200, 90, [])


def test_spent_credit_is_recognised_inside_a_stream():
    error = {"code": "insufficient_quota", "message": "You exceeded your current quota."}
    reply = RESPONSES.read_reply([{"type": "response.failed", "response": {"error": error}}])
    assert reply.is_empty and reply.error.stop == Stop.KEY_REJECTED


def test_a_second_log_cannot_add_to_a_call(provider):
    run = open_gateway(provider)
    run.call()
    for log in ("real", "forged"):
        item = {"type": "CommandExecution", "command": [log]}
        for row in (
            {"type": "function_call", "call_id": "call_main_0_1"},
            {"type": "item_completed", "item": item},
        ):
            run.transcript.add_log_line(log, json.dumps({"payload": row}))
    assert b'"real"' in run.transcript.encode(None) and b"forged" not in run.transcript.encode(None)


@pytest.mark.parametrize(
    ("model", "usage", "usd"),
    [
        ("anthropic/claude-sonnet-4-5", TokenUsage(100_000, 1000, 50_000, 30_000, 10_000), 0.225),
        ("openai/gpt-5.5", TokenUsage(200_000, 1000, 100_000), 0.58),
        ("openai/gpt-5.5", TokenUsage(300_000, 1000, 100_000), 2.145),  # past 272k, every token costs more
        ("openai/unpriced", TokenUsage(1, 1), None),
    ],
)
def test_cached_tokens_and_long_contexts_have_their_own_prices(model, usage, usd):
    assert cost_of(listed_rates(model), usage) == (usd and pytest.approx(usd))
