"""A shortcut for the usual `score.json`, which spends most of its parsing time on building test names.

Where a task lists just its active tests, laid out as the official tools write them, only the values
differ from one entry to the next. So read those, blank them, and compare the rest in one go.
"""

import json
import re
from collections.abc import Callable
from weakref import WeakKeyDictionary

import numpy as np
from msgspec import Raw

from leaderboard.scoring.rule import TestIndex, pack_flags

_OPENING, _BLANK, _BETWEEN, _CLOSING = "{\n    ", "fals", ",\n    ", "\n  }"
_TRUE_WORD, _BLANK_WORD = np.frombuffer(f"true{_BLANK}".encode(), dtype=np.uint32)
_TASK_KEY = re.compile(rb'[{,]\n  "([\w.-]+)": (?=\{\n)')
_END = re.compile(rb"\n\}\n?")
_MOST_BRACES = 100_000
_blank_forms: WeakKeyDictionary[TestIndex, bytes] = WeakKeyDictionary()


def split_if_official(data: bytes) -> dict[str, Raw] | None:
    """Each task's map, found by its indentation alone. Whoever reads one must check that it is JSON."""
    tasks: dict[str, Raw] = {}
    key, end = _TASK_KEY.match(data) if data.startswith(b"{") else None, 0
    for _ in range(_MOST_BRACES):
        if not key or key[1].decode() in tasks or not (end := data.find(b"}", end) + 1):
            break
        if data.endswith(_CLOSING.encode(), 0, end):
            tasks[key[1].decode()] = Raw(memoryview(data)[key.end() : end])
            if _END.fullmatch(data, end):
                return tasks
            key = _TASK_KEY.match(data, end) if data.startswith(b",", end) else None
    return None


def bits_if_official(tests: Raw, get_index: Callable[[], TestIndex]) -> bytes | None:
    """The bits of one task's map. None if it must be parsed after all."""
    if memoryview(tests)[: len(_OPENING)] != _OPENING.encode():
        return None
    index = get_index()
    blank_form = _blank_form(index)
    if not len(blank_form) <= len(tests) <= len(blank_form) + len(index):
        return None
    text = bytearray(tests)
    codes = np.frombuffer(text, dtype=np.uint8)
    last_letters = np.flatnonzero(codes == ord("\n"))[1:] - 2
    if len(last_letters) != len(index) or 0 in text:
        return None
    last_letters[-1] += 1  # no comma follows the last value
    if not (codes[last_letters] == ord("e")).all():
        return None
    words_from_each_byte = np.ndarray(len(text) - 3, np.uint32, text, strides=1)
    passed = words_from_each_byte[last_letters - 3] == _TRUE_WORD
    words_from_each_byte[last_letters[passed] - 3] = _BLANK_WORD
    codes[last_letters[~passed]] = 0
    return pack_flags(passed) if text.replace(b"\0", b"") == blank_form else None


def _blank_form(index: TestIndex) -> bytes:
    if index not in _blank_forms:
        names = json.dumps(index.names, separators=(f": {_BLANK}{_BETWEEN}", ""))[1:-1]
        _blank_forms[index] = f"{_OPENING}{names}: {_BLANK}{_CLOSING}".encode()
    return _blank_forms[index]
