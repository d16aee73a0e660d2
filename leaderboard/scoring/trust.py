"""How far a result was checked."""

from enum import StrEnum


class Trust(StrEnum):
    """From the least checked to the most."""

    CITED = "cited"
    REPORTED = "reported"
    REPRODUCED = "reproduced"
    REPLAYED = "replayed"
    HOSTED = "hosted"

    @property
    def level(self) -> int:
        return LEVELS.index(self)

    @property
    def meaning(self) -> str:
        return _MEANINGS[self]


LEVELS = list(Trust)
"""Stored scorecards hold positions in this list, so a change to it needs a rescoring migration."""

_MEANINGS = {
    Trust.CITED: "This score was published elsewhere. The server checked nothing.",
    Trust.REPORTED: (
        "The server has not confirmed this score, which is usually the team's own figure. "
        "The entry's page says whether any of it was tested."
    ),
    Trust.REPRODUCED: "The server built the team's solution and ran the tests on it.",
    Trust.REPLAYED: "The server repeated the agent's commands offline, and tested the solution they made.",
    Trust.HOSTED: "The server ran the agent itself with no internet access, and tested its solution.",
}
