"""What a file asks for, before the form's choices and the operator's limits are applied."""

from dataclasses import dataclass, field
from typing import Any

from evaluation.agents.config.types import TaskChoice


@dataclass
class Draft:
    model: str = ""
    model_key: str = "model"
    """Where the model was named, for messages."""
    endpoint: str = ""
    endpoint_key: str = "endpoint"
    api: str = "litellm"
    parameters: dict[str, Any] = field(default_factory=dict)
    options: dict[str, Any] = field(default_factory=dict)
    steps: int | None = None
    seconds: int | None = None
    command_seconds: int | None = None
    cost_usd: float | None = None
    format_errors: int | None = None
    templates: dict[str, str] = field(default_factory=dict)
    variables: dict[str, str] = field(default_factory=dict)
    tasks: TaskChoice = field(default_factory=TaskChoice)
