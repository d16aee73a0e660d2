"""Makes strangers' text fit to store."""

import re

from leaderboard.entries.models.entries import NAME_LENGTH
from leaderboard.formats import run

# PostgreSQL refuses NUL, and a lone surrogate cannot be written as UTF-8.
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


def storable(text: str, length: int = 4000) -> str:
    return _UNSTORABLE.sub("\ufffd", text[:length])


def one_line(text: str, length: int = NAME_LENGTH) -> str:
    return run.one_line(" ".join(text.split()), length)
