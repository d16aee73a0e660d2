"""The interface between an agent and the server."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Protocol, TypeVar

from evaluation.agents.prices import TokenUsage
from evaluation.cleanroom.container import CommandResult

_Figure = TypeVar("_Figure", int, float)


class Stop(StrEnum):
    """Why an agent's work on a task ended."""

    SUBMITTED = "submitted"
    STEP_LIMIT = "step_limit"
    TIME_LIMIT = "time_limit"
    COST_LIMIT = "cost_limit"
    BUDGET = "budget"
    SIZE_LIMIT = "size_limit"
    DISK_LIMIT = "disk_limit"
    CONTEXT_FULL = "context_full"
    FORMAT_ERRORS = "format_errors"
    TEMPLATE_FAILED = "template_failed"
    AGENT_FAILED = "agent_failed"
    KEY_REJECTED = "key_rejected"
    CALL_REFUSED = "call_refused"
    CONTENT_FLAGGED = "content_flagged"
    PROVIDER_DOWN = "provider_down"
    SPENDING_CAP = "spending_cap"
    EFFORT_UNSUPPORTED = "effort_unsupported"
    CANCELLED = "cancelled"
    WORKER_STOPPED = "worker_stopped"
    WORKSPACE_LOST = "workspace_lost"

    @property
    def sentence(self) -> str:
        return _SENTENCES[self]


_SENTENCES = {
    Stop.SUBMITTED: "The agent submitted its work.",
    Stop.STEP_LIMIT: "The agent reached the step limit.",
    Stop.TIME_LIMIT: "The agent reached the time limit.",
    Stop.COST_LIMIT: "The agent reached the task's cost limit.",
    Stop.BUDGET: "The entry's budget was spent.",
    Stop.SIZE_LIMIT: "The trajectory reached this site's size limit.",
    Stop.DISK_LIMIT: "The agent wrote too much, and its workspace was lost.",
    Stop.CONTEXT_FULL: "The conversation outgrew the model's context window.",
    Stop.FORMAT_ERRORS: "The model gave too many replies in a row with no usable command.",
    Stop.TEMPLATE_FAILED: "A template failed.",
    Stop.AGENT_FAILED: "The agent failed with an error.",
    Stop.KEY_REJECTED: "The model provider rejected the API key. Check that it is valid and has credit.",
    Stop.CALL_REFUSED: "The model provider refused the call.",
    Stop.CONTENT_FLAGGED: "The model provider's content filter kept refusing a call.",
    Stop.PROVIDER_DOWN: "The model provider kept failing or limiting the rate of calls.",
    Stop.SPENDING_CAP: "The API key's account has reached its spending cap at the model provider.",
    Stop.EFFORT_UNSUPPORTED: "The agent cannot send this reasoning effort to this model. Choose another.",
    Stop.CANCELLED: "The agent was cancelled.",
    Stop.WORKER_STOPPED: "The server was stopped while the agent was working. The work so far was kept.",
    Stop.WORKSPACE_LOST: "The server failed while the agent was working. Only the agent's steps were kept.",
}


class Stopped(Exception):
    """Ends an agent's work, from wherever the reason is found."""

    def __init__(self, stop: Stop, detail: str = "") -> None:
        super().__init__(f"{stop.sentence} {detail}".strip())
        self.stop = stop


@dataclass(frozen=True)
class Usage:
    """What an agent has spent on a task. A figure is None until a call has given it."""

    cost_usd: float | None = None
    calls: int = 0
    """Those that were answered."""
    tokens: int | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None

    def plus(self, cost_usd: float | None, tokens: TokenUsage | int | None, calls: int = 0) -> "Usage":
        read, written = (tokens.input, tokens.output) if isinstance(tokens, TokenUsage) else (None, None)
        return Usage(
            _sum(self.cost_usd, cost_usd),
            self.calls + calls,
            _sum(self.tokens, tokens.total if isinstance(tokens, TokenUsage) else tokens),
            _sum(self.input_tokens, read),
            _sum(self.output_tokens, written),
        )


def _sum(known: _Figure | None, more: _Figure | None) -> _Figure | None:
    return known if more is None else (known or 0) + more


class Budget(Protocol):
    """The entry's money, shared by all its tasks."""

    def is_spent(self) -> bool: ...

    def record(self, usage: Usage, in_flight_usd: float) -> None:
        """Store the task's totals. `in_flight_usd` of them is an estimate, which a reply will correct."""


class Supervisor(Protocol):
    """The server's side. Each method may raise Stopped."""

    def before_call(self, cost_usd: float | None = None, tokens: TokenUsage | int | None = None) -> None:
        """Ask to make a call. Its estimated cost and tokens stand until `after_call` or `charge`."""

    def after_call(self, cost_usd: float | None, tokens: TokenUsage | int | None, model: str = "") -> None:
        """Count a call. `model` is the one that the reply names."""

    def charge(self, cost_usd: float | None, tokens: TokenUsage | int | None) -> None:
        """Charge for a call that got no answer, and so is not a step. One that was refused costs None."""

    def wait(self, seconds: float) -> None:
        """Wait before trying a failed call again. The team is shown that the agent is waiting."""

    def execute(self, command: str) -> CommandResult: ...

    def keep_watch(self) -> None:
        """Check for cancellation and the time limit. Call this at least once a second while waiting."""


class Agent(Protocol):
    version: str

    def work(self, supervisor: Supervisor) -> None:
        """Work on the task, and return once it is submitted. Any other end raises Stopped."""

    def trajectory(self, ending: Stopped | None = None) -> bytes:
        """Return the steps so far, in a format that `read_trajectory` knows, and without the key."""
