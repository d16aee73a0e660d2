"""Checks, meters and records every call of an installed agent. The key never leaves this side."""

import itertools
import json
from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from evaluation.agents import prices
from evaluation.agents.config import Model
from evaluation.agents.gateway.anthropic import MESSAGES
from evaluation.agents.gateway.api import AllowedCall, Api, CallRefused, Reply, Request, allowed_call
from evaluation.agents.gateway.openai import RESPONSES
from evaluation.agents.gateway.transcript import Transcript
from evaluation.agents.gateway.upstream import NO_ANSWER, Upstream
from evaluation.agents.interface import Stop, Stopped, Supervisor
from evaluation.agents.provider_errors import ProviderError
from evaluation.cleanroom.settings import PROVIDER_HOSTS, AgentSettings
from evaluation.trajectories.readers import values

APIS = {"anthropic": MESSAGES, "openai": RESPONSES}
_ENDS_THE_TASK = (Stop.KEY_REJECTED, Stop.SPENDING_CAP, Stop.PROVIDER_DOWN)
_ESTIMATED = "A reply came without its final count of tokens, so the call was charged by an estimate."


class _CallerGone(Exception):
    """Nobody is waiting for the answer any more."""


@dataclass(frozen=True)
class Head:
    status: int
    content_type: str = "application/json"


class Gateway:
    """Takes one request at a time, so that each call is charged before the next can begin."""

    def __init__(
        self,
        api: Api,
        model: Model,
        key: str,
        settings: AgentSettings,
        supervisor: Supervisor,
        transcript: Transcript,
        caller_has_gone: Callable[[], bool] = lambda: False,
    ) -> None:
        self.last_failure: Stopped | None = None
        """Why the latest call failed, if it did. The client may recover, as by compacting its context."""
        self._api, self._model, self._key, self._settings = api, model, key, settings
        self._supervisor, self._transcript, self._caller_has_gone = supervisor, transcript, caller_has_gone
        self._unseen_effort = model.parameters.get("reasoning_effort", "")
        """What the first call must ask for: a client drops an effort that it thinks the model lacks."""
        self._url = (model.endpoint or f"https://{PROVIDER_HOSTS[model.provider]}/v1") + api.path

    def answer(self, request: Request) -> Iterator[Head | bytes]:
        """Yield the head of a response, and then its body in parts. Raises Stopped to end the task."""
        if self._api.count_path and request.path.partition("?")[0] == f"/v1{self._api.count_path}":
            tokens = prices.estimated_usage(len(request.body)).input
            yield from (Head(200), json.dumps({"input_tokens": tokens}).encode())
            return
        try:
            call = allowed_call(request, self._api, self._model.name.partition("/")[2])
        except CallRefused as refusal:
            message = f"The gateway refused a request. {refusal}"
            if request.method == "POST":
                self._transcript.add_notice(message)
                self.last_failure = Stopped(Stop.AGENT_FAILED, message)
            error = {"type": "error", "error": {"type": "invalid_request_error", "message": message}}
            yield from (Head(400), json.dumps(error).encode())
            return
        if self._unseen_effort and values.string(call.fields, *self._api.effort) != self._unseen_effort:
            raise Stopped(Stop.EFFORT_UNSUPPORTED)
        self._unseen_effort = ""
        subagent = self._api.subagent(request.headers)[:100]
        self._transcript.add_inputs(self._api.inputs(call.fields), subagent)
        with suppress(_CallerGone):
            yield from self._call_with_retries(call, subagent)

    def _call_with_retries(self, call: AllowedCall, subagent: str) -> Iterator[Head | bytes]:
        headers = call.headers | self._api.key_header(self._key)
        estimate = prices.estimated_usage(len(call.body))
        for tries in itertools.count(1):
            self._supervisor.before_call(prices.cost_of(self._model.rates, estimate), estimate)
            self.last_failure = None
            with Upstream(self._url + call.query, headers, call.body, self._key) as upstream:
                error, held = yield from self._stream(upstream, len(call.body), subagent)
            self.last_failure = Stopped(error.stop, error.detail) if error else None
            if held is None:  # the client has seen a part of the reply, so any retry is its own
                return
            if error and (seconds := error.seconds_before_retry(tries, self._settings)) is not None:
                self._supervisor.wait(seconds)
                self._check_caller()
            elif error and error.stop in _ENDS_THE_TASK:
                raise Stopped(error.stop, error.detail)
            elif error and not held:
                yield from (Head(max(error.status, 400)), error.text.encode())
                return
            else:
                yield from (Head(200, upstream.content_type), held)
                return

    def _stream(
        self, upstream: Upstream, sent_bytes: int, subagent: str
    ) -> Generator[Head | bytes, None, tuple[ProviderError | None, bytes | None]]:
        """Pass on a reply from its first content, since an error before that can still be retried unseen.

        Returns any error, and the reply if it had no such content and so was held back.
        """
        began, has_content = datetime.now(UTC), False
        lines: list[bytes] = []
        try:
            for line in upstream.lines(self._supervisor.keep_watch, self._check_caller):
                lines.append(line)
                if has_content:
                    yield line
                elif has_content := self._api.first_content in line:
                    yield from (Head(200, upstream.content_type), b"".join(lines))
        finally:  # a call that is cut short is billed too
            reply = self._api.read_reply(_events(lines))
            was_turned_down = not upstream.may_be_billed or (reply.error and not has_content)
            if not was_turned_down and not (reply.is_whole and reply.usage):
                self._charge_estimate(reply, sent_bytes, subagent, began)
            elif not reply.is_empty:
                self._charge(reply, subagent, began)
            else:
                self._supervisor.charge(None, None)
        cut_off = None if reply.is_whole else ProviderError(NO_ANSWER, "The reply was cut off.")
        return reply.error or upstream.error or cut_off, None if has_content else b"".join(lines)

    def _charge(self, reply: Reply, subagent: str, began: datetime) -> None:
        usage = reply.usage or prices.TokenUsage()
        cost_usd = prices.cost_of(self._model.rates, usage)
        self._supervisor.after_call(cost_usd, usage, reply.model)
        self._transcript.add_reply(reply, cost_usd, subagent, began)

    def _charge_estimate(self, reply: Reply, sent_bytes: int, subagent: str, began: datetime) -> None:
        usage = prices.estimated_usage(sent_bytes, reply.streamed_bytes, reply.usage)
        if reply.is_empty:
            self._supervisor.charge(prices.cost_of(self._model.rates, usage), usage)
        else:
            self._charge(replace(reply, usage=usage), subagent, began)
        self._transcript.add_notice(_ESTIMATED)

    def _check_caller(self) -> None:
        if self._caller_has_gone():
            raise _CallerGone


def _events(lines: list[bytes]) -> list[values.Record]:
    """Parse a stream of server-sent events, or else one JSON document."""
    texts = [line.removeprefix(b"data:") for line in lines if line.startswith(b"data:")] or [b"".join(lines)]
    return [event for text in texts if (event := values.embedded(text.decode(errors="replace")))]
