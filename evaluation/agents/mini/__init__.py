"""Runs mini-swe-agent behind the `Agent` interface.

It runs in a process of its own, so that none of the server's variables can supply a key, and so that
its memory is given back. That process asks this one for every command, template and model call.
"""

import os
import tempfile
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import msgspec

from evaluation.agents.config import AgentConfig
from evaluation.agents.helper_process import HelperEnded, HelperProcess, Renderer, TemplateRefused
from evaluation.agents.interface import Stop, Stopped, Supervisor
from evaluation.agents.prices import TokenUsage, cost_of, estimated_usage
from evaluation.agents.provider_errors import ProviderError
from evaluation.cleanroom.settings import AgentSettings
from evaluation.sandbox.errors import SandboxUnavailable

_EXIT_STATUSES = {
    Stop.SUBMITTED: "Submitted",
    Stop.STEP_LIMIT: "LimitsExceeded",
    Stop.COST_LIMIT: "LimitsExceeded",
    Stop.BUDGET: "LimitsExceeded",
    Stop.SIZE_LIMIT: "LimitsExceeded",
    Stop.TIME_LIMIT: "TimeExceeded",
    Stop.FORMAT_ERRORS: "RepeatedFormatError",
}


class TrajectoryWriter:
    """Keeps the trajectory outside the agent's process, so that a killed agent loses no step."""

    def __init__(self, task_id: str, most_bytes: int) -> None:
        self.info: dict[str, Any] = {}
        self._task_id = task_id
        self._room = most_bytes
        self._messages: list[msgspec.Raw] = []
        self.cost_usd = 0.0
        self.calls = 0

    def add(self, messages: list[dict[str, Any]]) -> None:
        for message in messages:
            message.get("extra", {}).pop("raw_output", None)  # as the official runs do
            encoded = msgspec.json.encode(message)
            self._room -= len(encoded)
            if self._room < 0:
                raise Stopped(Stop.SIZE_LIMIT)
            self._messages.append(msgspec.Raw(encoded))

    def encode(self, ending: Stopped | None) -> bytes:
        messages: list[object] = [*self._messages]
        outcome = {"exit_status": "", "submission": ""}
        if ending:
            outcome["exit_status"] = _EXIT_STATUSES.get(ending.stop, ending.stop.title().replace("_", ""))
            messages.append({"role": "exit", "content": str(ending), "extra": outcome})
        return msgspec.json.encode(
            {
                "trajectory_format": "mini-swe-agent-1.1",
                "instance_id": self._task_id,
                "info": self.info
                | outcome
                | {"model_stats": {"instance_cost": self.cost_usd, "api_calls": self.calls}},
                "messages": messages,
            }
        )


_PROXY_VARIABLES = ("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy")
_INHERITED = (*_PROXY_VARIABLES, "SSL_CERT_FILE", "SSL_CERT_DIR")


class MiniSweAgent:
    def __init__(self, config: AgentConfig, task_id: str, key: str, settings: AgentSettings) -> None:
        if find_spec("minisweagent") is None:
            raise SandboxUnavailable(
                "This worker lacks mini-swe-agent. Install cleanroom-leaderboard[agents]."
            )
        self.version = version("mini-swe-agent")
        self._assignment = {"config": config, "task_id": task_id, "key": key}
        self._key, self._settings, self._rates = key, settings, config.model.rates
        self._in_flight: TokenUsage | None = None
        """An estimate for the call that is under way."""
        self._record = TrajectoryWriter(task_id, settings.trajectory_bytes)

    def work(self, supervisor: Supervisor) -> None:
        with (
            tempfile.TemporaryDirectory(prefix="cleanroom-agent-") as home,
            HelperProcess("evaluation.agents.mini.process", _environment(home), Path(home)) as process,
            Renderer() as renderer,
        ):
            try:
                process.send(self._assignment)
                while True:
                    supervisor.keep_watch()
                    if (request := process.receive(0.5)) is None:
                        continue
                    if request["ask"] == "submit":
                        return
                    answer = self._answer(_without(self._key, request), supervisor, renderer)
                    process.send({"answer": answer})
            except HelperEnded:
                raise SandboxUnavailable("The agent's process ended unexpectedly.") from None
            finally:
                if self._in_flight:  # a call that is given up is billed too
                    self._charge_unanswered(self._in_flight, supervisor)

    def trajectory(self, ending: Stopped | None = None) -> bytes:
        return self._record.encode(ending)

    def _answer(self, request: dict[str, Any], supervisor: Supervisor, renderer: Renderer) -> object:
        estimate, self._in_flight = self._in_flight, None
        if estimate and request["ask"] != "charge" and not request.get("was_cut_off"):
            supervisor.charge(None, None)  # the call was refused, or never sent
        match request:
            case {"ask": "describe", "info": info}:
                self._record.info = info
            case {"ask": "record", "messages": messages}:
                self._record.add(messages)
            case {"ask": "call", "sent_bytes": sent_bytes}:
                estimate = estimated_usage(sent_bytes)
                supervisor.before_call(cost_of(self._rates, estimate), estimate)
                self._in_flight = estimate
            case {"ask": "charge", "usage": usage, "model": model} if estimate:
                return self._charge(TokenUsage(**usage) if usage else estimate, model, supervisor)
            case {"ask": "retry", "error": error, "tries": tries, "was_cut_off": was_cut_off} if estimate:
                if was_cut_off:
                    self._charge_unanswered(estimate, supervisor)
                self._back_off(ProviderError(**error), tries, supervisor)
            case {"ask": "execute", "command": command}:
                return supervisor.execute(command)
            case {"ask": "render", "template": template, "variables": variables}:
                try:
                    return renderer.render(template, variables)
                except TemplateRefused as error:
                    raise Stopped(Stop.TEMPLATE_FAILED, f"It {error}") from None
            case {"ask": "stop", "stop": stop, "detail": detail}:
                raise Stopped(Stop(stop), detail)
            case {"ask": "crash", "error": error} if self._record.calls:
                raise Stopped(Stop.AGENT_FAILED, error)  # another try would spend the team's money again
            case {"ask": "crash", "error": error}:
                raise SandboxUnavailable("The agent's process failed.", str(error))
        return None

    def _charge(self, usage: TokenUsage, model: str, supervisor: Supervisor) -> float | None:
        cost_usd = cost_of(self._rates, usage)
        self._record.cost_usd += cost_usd or 0
        self._record.calls += 1
        supervisor.after_call(cost_usd, usage, model)
        return cost_usd

    def _charge_unanswered(self, estimate: TokenUsage, supervisor: Supervisor) -> None:
        cost_usd = cost_of(self._rates, estimate)
        self._record.cost_usd += cost_usd or 0
        supervisor.charge(cost_usd, estimate)

    def _back_off(self, error: ProviderError, tries: int, supervisor: Supervisor) -> None:
        if (seconds := error.seconds_before_retry(tries, self._settings)) is None:
            raise Stopped(error.stop, error.detail)
        supervisor.wait(seconds)


def _environment(home: str) -> dict[str, str]:
    return {name: os.environ[name] for name in _INHERITED if name in os.environ} | {
        "HOME": home,
        "TMPDIR": home,
        "MSWEA_GLOBAL_CONFIG_DIR": home,
        "MSWEA_SILENT_STARTUP": "1",
        "MSWEA_MODEL_RETRY_STOP_AFTER_ATTEMPT": "1",  # ours know which failures are worth another try
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
        "LITELLM_MODE": "PRODUCTION",  # otherwise it loads any .env above its own folder
    }


def _without(key: str, value: Any) -> Any:
    """Remove the key, which a provider may quote in an error or even in a reply."""
    if isinstance(value, str):
        return value.replace(key, "[key]")
    if isinstance(value, list):
        return [_without(key, item) for item in value]
    if isinstance(value, dict):
        return {_without(key, name): _without(key, item) for name, item in value.items()}
    return value
