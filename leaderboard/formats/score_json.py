"""`score.json` in both its forms, and the files of cost, calls and tokens beside it."""

from collections.abc import Mapping
from typing import Any

import msgspec
import numpy as np

from evaluation.environment import MIB
from evaluation.suites.catalogue import Task
from evaluation.text import check_json_shape, load_json
from leaderboard.formats.claims import claim_from_bits, claim_from_rate, shown, usage_figure
from leaderboard.formats.documents import json_bytes, read_json
from leaderboard.formats.errors import Unreadable
from leaderboard.formats.reading import Reading
from leaderboard.formats.run import Claim
from leaderboard.formats.tree import Member

Score = dict[str, bool] | float
USAGE_FILES = {"cost.json": "cost_usd", "calls.json": "calls", "tokens.json": "tokens"}

_TASKS = msgspec.json.Decoder(dict[str, msgspec.Raw])
_SCORE = msgspec.json.Decoder(Score)


class ScoreFile:
    """Parses one task at a time: all of a full entry's test names would take 40 MB."""

    def __init__(self, member: Member, reading: Reading) -> None:
        self.path = member.path
        self._reading = reading
        self._entries: dict[str, Any] = reading.by_task(self._split(member), member.path)
        self.task_ids = self._entries.keys()

    def score(self, task: Task) -> Score | None:
        """None where the file gives the task no score."""
        value = self._entries.get(task.id)
        try:
            if isinstance(value, msgspec.Raw):
                try:
                    value = _SCORE.decode(value)
                except ValueError:
                    value = load_json(bytes(value), self._reading.limits)
                else:
                    return value if isinstance(value, dict) else claim_from_rate(value).rate
            if value is None:
                return None
            return _outcomes(value) if isinstance(value, dict) else claim_from_rate(value).rate
        except Unreadable as error:
            raise Unreadable(f"{task.id}: {error}", error.remedy) from error

    def claim(self, task: Task, score: Score) -> Claim:
        if not isinstance(score, dict):
            return claim_from_rate(score)
        index = self._reading.index(task)
        bits = index.bits_from_map(score)
        if len(score) == len(index) and list(score) == index.names:
            return claim_from_bits(bits, index)
        self._reading.check_test_names(task, score, self.path)
        return claim_from_bits(bits, index, score, lambda: self._reading.tests(task))

    def _split(self, member: Member) -> Mapping[str, Any]:
        limits = self._reading.limits
        data = json_bytes(member.content, limits)
        # Only keys can be built from it, so few colons prove it small far sooner than the full check.
        if 2 * _count_colons(data) > limits.json_values:
            check_json_shape(data, limits)
        try:
            return _TASKS.decode(data)
        except (ValueError, RecursionError):
            return _task_map(load_json(data, limits))


def read_usage(member: Member, reading: Reading) -> None:
    """A figure that is wrong costs the task only that figure."""
    figures = reading.by_task(_task_map(read_json(member.content, reading.limits)), member.path)
    for task_id, value in figures.items():
        figure = usage_figure(value)
        if figure is not None and task_id in reading.tasks:
            setattr(reading.tasks[task_id], USAGE_FILES[member.name], figure)
        elif figure is None and value is not None:
            cause = f"{task_id}: {shown(value)} is not a number of zero or more, so it is left blank."
            reading.warn(member.path, cause, "Give a number, or leave the task out.")


def _count_colons(data: bytes) -> int:
    codes = np.frombuffer(data, dtype=np.uint8)
    return sum(int(np.count_nonzero(codes[at : at + MIB] == ord(":"))) for at in range(0, len(data), MIB))


def _task_map(value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise Unreadable("The file is not a JSON object.", "Give one key for each task id.")
    return value


def _outcomes(tests: dict[str, Any]) -> dict[str, bool]:
    for name, outcome in tests.items():
        if outcome not in (True, False):
            raise Unreadable(f"The test {shown(name)} has the value {shown(outcome)}.", "Give true or false.")
    return {name: bool(outcome) for name, outcome in tests.items()}
