"""A shortcut for the usual `score.json`, which spends most of its parsing time on building test names.

Where a task lists just its active tests, laid out as the official tools write them, only the values
differ from one entry to the next. So read those, blank them, and compare the rest in one go.
"""

import json
from collections.abc import Callable
from weakref import WeakKeyDictionary

import numpy as np
from msgspec import Raw

from leaderboard.scoring.rule import TestIndex, pack_flags

_OPENING, _BLANK, _BETWEEN, _CLOSING = "{\n    ", "fals", ",\n    ", "\n  }"
_BLANK_WORD = np.frombuffer(_BLANK.encode(), dtype=np.uint32)
_blank_forms: WeakKeyDictionary[TestIndex, bytes] = WeakKeyDictionary()


def bits_if_official(tests: Raw, get_index: Callable[[], TestIndex]) -> bytes | None:
    """The bits of one task's map, which is known to be valid JSON. None if it must be parsed after all."""
    if memoryview(tests)[: len(_OPENING)] != _OPENING.encode():
        return None
    index = get_index()
    blank_form = _blank_form(index)
    if not len(blank_form) <= len(tests) <= len(blank_form) + len(index):
        return None
    text = bytearray(tests)
    codes = np.frombuffer(text, dtype=np.uint8)
    last_letters = np.flatnonzero(codes == ord("\n"))[1:] - 2
    if len(last_letters) != len(index):
        return None
    last_letters[-1] += 1  # no comma follows the last value
    if not (codes[last_letters] == ord("e")).all():
        return None
    # The only JSON values that end in `e` are true and false.
    passed = codes[last_letters - 1] == ord("u")
    words_from_each_byte = np.ndarray(len(text) - 3, _BLANK_WORD.dtype, text, strides=1)
    words_from_each_byte[last_letters[passed] - 3] = _BLANK_WORD
    codes[last_letters[~passed]] = 0
    return pack_flags(passed) if text.replace(b"\0", b"") == blank_form else None


def _blank_form(index: TestIndex) -> bytes:
    if index not in _blank_forms:
        names = json.dumps(index.names, separators=(f": {_BLANK}{_BETWEEN}", ""))[1:-1]
        _blank_forms[index] = f"{_OPENING}{names}: {_BLANK}{_CLOSING}".encode()
    return _blank_forms[index]
