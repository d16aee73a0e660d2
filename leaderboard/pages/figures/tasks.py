"""Each task, across the public entries."""

from dataclasses import dataclass

import numpy as np

from leaderboard.entries.models import Task
from leaderboard.entries.standings import Board, Listing, Standing
from leaderboard.scoring import cells
from leaderboard.scoring.cells import Cell, Kind


@dataclass(frozen=True)
class TaskSummary:
    """Over the entries that have a result on the task. Best and median are None where there is none."""

    task: Task
    tests: int
    entries: int
    best_pass_rate: float | None
    median_pass_rate: float | None
    almost_resolved: int
    resolved_by: list[Listing]
    """In the board's order."""


def task_summaries(board: Board) -> list[TaskSummary]:
    """For each of the board's tasks, over the entries that it shows."""
    results, rows = board.results, np.array(board.rows, dtype=np.intp)
    has_result = (results.cells["kind"] > Kind.WAITING)[rows].T
    rates = np.sort(np.where(has_result, results.cells["rate"][rows].T, np.inf), axis=1)
    resolved, almost = (
        cells.resolved(results.cells)[rows].T,
        cells.almost_resolved(results.cells)[rows].sum(axis=0),
    )
    return [
        TaskSummary(
            task=task,
            tests=task.counted.total,
            entries=count,
            best_pass_rate=float(rates[at, count - 1]) if count else None,
            median_pass_rate=float(rates[at, (count - 1) // 2] + rates[at, count // 2]) / 2
            if count
            else None,
            almost_resolved=int(almost[at]),
            resolved_by=[results.entries[row] for row in rows[resolved[at]].tolist()],
        )
        for at, (task, count) in enumerate(zip(results.tasks, has_result.sum(axis=1).tolist(), strict=True))
    ]


def task_results(board: Board) -> list[tuple[Standing, Cell]]:
    """For a board filtered to one task: the entries that attempted it, the best first."""
    column = board.results.cells[board.rows, 0]
    tried = np.flatnonzero(cells.attempted(column)).tolist()
    return list(zip([board[at] for at in tried], Cell.each(column[tried]), strict=True))
