"""Results as arrays, with a row for each entry and a column for each task, and the figures that they give."""

import math
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from leaderboard.scoring import rule
from leaderboard.scoring.trust import LEVELS, Trust

CELL = np.dtype(
    [
        ("kind", "u1"),
        ("trust", "u1"),
        ("passed", "<i4"),
        ("total", "<i4"),
        ("rate", "<f8"),
        ("cost_usd", "<f8"),
        ("calls", "<f8"),
        ("unguarded", "<i4"),
        ("left_out", "<i4"),
    ]
)
"""The stored form of a scorecard, so a change needs a migration. A missing cost or number of calls is NaN.

`unguarded` counts the passes that were found without the guard. `left_out` counts the tests that the
reference does not pass, which are in neither `passed` nor `total`.
"""

Cells = NDArray[np.void]


class Kind(IntEnum):
    NOT_ATTEMPTED = 0
    WAITING = 1
    """Attempted, with no result yet. Scores 0 meanwhile."""
    BARE_RATE = 2
    COUNTED = 3
    DISQUALIFIED = 4


def empty_cells(entries: int, totals: list[int]) -> Cells:
    cells = np.zeros((entries, len(totals)), dtype=CELL)
    cells["total"] = totals
    cells["cost_usd"] = cells["calls"] = np.nan
    return cells


def resolved(cells: Cells) -> NDArray[np.bool_]:
    return rule.is_resolved(cells["passed"], cells["total"], cells["rate"])


def almost_resolved(cells: Cells) -> NDArray[np.bool_]:
    return rule.is_almost_resolved(cells["passed"], cells["total"], cells["rate"])


def by_claim(cells: Cells) -> NDArray[np.int32]:
    """Count the passes that rest on a claim: all of a task's, unless the server has tested it."""
    claimed = (cells["trust"] == Trust.REPORTED.level) & (cells["unguarded"] == 0)
    return np.where(claimed, np.maximum(cells["passed"], 0), 0)


def attempted(cells: Cells) -> NDArray[np.bool_]:
    return np.asarray(cells["kind"] != Kind.NOT_ATTEMPTED)


def is_pending(cells: Cells, due_tasks: int) -> bool:
    """Say whether an entry has no result yet, and some are to come."""
    return bool(due_tasks) and not (cells["kind"] > Kind.WAITING).any()


def lowest_trust(cells: Cells) -> NDArray[np.uint8]:
    """Each entry's trust level: the lowest of its attempted tasks."""
    tried = attempted(cells)
    lowest = np.min(cells["trust"], axis=-1, where=tried, initial=len(LEVELS) - 1)
    return np.where(tried.any(axis=-1), lowest, Trust.REPORTED.level).astype(np.uint8)


def mean_of_known(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """Along the last axis, over the figures that are there. NaN where there is none."""
    known = ~np.isnan(values)
    with np.errstate(invalid="ignore"):
        return np.asarray(np.sum(values, axis=-1, where=known) / known.sum(axis=-1))


def known(value: float) -> float | None:
    return None if math.isnan(value) else float(value)


class Cell(NamedTuple):
    """One entry on one task, in plain values."""

    kind: Kind
    trust: Trust | None
    passed: int | None
    total: int | None
    pass_rate: float | None
    resolved: bool
    almost_resolved: bool
    cost_usd: float | None
    calls: float | None
    passed_checked: int | None = None
    passed_unguarded: int | None = None
    passed_by_claim: int | None = None
    resolved_by_claim: bool = False
    """Always false, since no claim adds to what the server found."""
    left_out: int = 0

    @property
    def attempted(self) -> bool:
        return self.kind != Kind.NOT_ATTEMPTED

    @classmethod
    def each(cls, cells: Cells) -> list[Self]:
        """From one row or one column."""
        columns = cell_columns(cells)
        return list(map(cls._make, zip(*(columns[name].tolist() for name in cls._fields), strict=True)))


_KINDS, _LEVELS = np.array(list(Kind), dtype=object), np.array(LEVELS, dtype=object)


def cell_columns(cells: Cells) -> dict[str, NDArray[Any]]:
    """Give each attribute of `Cell` for many cells at once, with None where it is not known."""
    passed, total, tried = cells["passed"], cells["total"], attempted(cells)
    uncounted, claimed = passed == rule.NO_COUNT, by_claim(cells)
    return {
        "kind": _KINDS[cells["kind"]],
        "attempted": tried,
        "trust": _blank(_LEVELS[cells["trust"]], ~tried),
        "passed": _blank(passed, uncounted),
        "total": _blank(total, total == rule.NO_COUNT),
        "pass_rate": _blank(cells["rate"], cells["kind"] == Kind.WAITING),
        "resolved": resolved(cells),
        "almost_resolved": almost_resolved(cells),
        "cost_usd": _blank(cells["cost_usd"], np.isnan(cells["cost_usd"])),
        "calls": _blank(cells["calls"], np.isnan(cells["calls"])),
        "passed_checked": _blank(passed - cells["unguarded"] - claimed, uncounted),
        "passed_unguarded": _blank(cells["unguarded"], uncounted),
        "passed_by_claim": _blank(claimed, uncounted),
        "resolved_by_claim": np.zeros(cells.shape, dtype=np.bool_),
        "left_out": cells["left_out"],
    }


def _blank(values: NDArray[Any], unknown: NDArray[np.bool_]) -> NDArray[Any]:
    return np.where(unknown, np.array(None), values) if unknown.any() else values


@dataclass(frozen=True)
class Totals:
    """Each entry's figures over some tasks. Every array has one value for each entry."""

    resolved: NDArray[np.int64]
    almost_resolved: NDArray[np.int64]
    mean_pass_rate: NDArray[np.float64]
    attempted: NDArray[np.int64]
    mean_cost_usd: NDArray[np.float64]
    mean_calls: NDArray[np.float64]

    @classmethod
    def of(cls, cells: Cells) -> Self:
        return cls(
            resolved=resolved(cells).sum(axis=-1),
            almost_resolved=almost_resolved(cells).sum(axis=-1),
            mean_pass_rate=rule.mean_pass_rate(cells["rate"], cells.shape[-1]),
            attempted=attempted(cells).sum(axis=-1),
            mean_cost_usd=mean_of_known(cells["cost_usd"]),
            mean_calls=mean_of_known(cells["calls"]),
        )
