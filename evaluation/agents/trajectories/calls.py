"""Joins results to the calls that they answer."""

from collections import defaultdict, deque

from .model import Action


class OpenCalls:
    """Logs repeat and omit ids, so each result goes to the oldest unanswered call with its id."""

    def __init__(self) -> None:
        self._waiting: defaultdict[str, deque[Action]] = defaultdict(deque)

    def add(self, call_id: str, action: Action) -> Action:
        self._waiting[call_id].append(action)
        return action

    def answer(self, call_id: str) -> Action | None:
        waiting = self._waiting.get(call_id)
        return waiting.popleft() if waiting else None
