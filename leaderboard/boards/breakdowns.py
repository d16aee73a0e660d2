"""Figures by language and by difficulty. Each divides by all the tasks of its group."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from leaderboard.boards.standings import Standing
from leaderboard.entries.models import Task
from leaderboard.scoring.cells import Totals
from leaderboard.scoring.statistics import mean_intervals

Facet = Literal["language", "difficulty"]
FACETS: tuple[Facet, ...] = ("language", "difficulty")
FEWEST_TASKS = 10
_DIFFICULTIES = {"easy": 0, "medium": 1, "hard": 2, "unknown": 4}


def are_enough(tasks: int | None) -> bool:
    """Say whether a page should show intervals and breakdowns for this many tasks."""
    return (tasks or 0) >= FEWEST_TASKS


@dataclass(frozen=True)
class Group:
    key: str
    """As in the catalogue, the filters and the CSV files, such as `rs`."""
    name: str
    columns: list[int]


def groups_of(tasks: Sequence[Task], facet: Facet) -> list[Group]:
    """Languages from the most common, and difficulties from the easiest."""
    columns = defaultdict(list)
    for column, task in enumerate(tasks):
        columns[getattr(task, facet)].append(column)
    if facet == "language":
        groups = [Group(key, tasks[found[0]].language_name, found) for key, found in columns.items()]
        return sorted(groups, key=lambda group: (-len(group.columns), group.name))
    groups = [Group(key, key.capitalize(), found) for key, found in columns.items()]
    return sorted(groups, key=lambda group: (difficulty_order(group.key), group.name))


def difficulty_order(difficulty: str) -> int:
    return _DIFFICULTIES.get(difficulty, 3)


@dataclass(frozen=True)
class GroupScore:
    group: str
    name: str
    tasks: int
    attempted: int
    resolved: int
    almost_resolved: int
    mean_pass_rate: float
    mean_pass_rate_low: float | None
    mean_pass_rate_high: float | None


def breakdowns(standings: Sequence[Standing], facet: Facet) -> list[list[GroupScore]]:
    """Break down each of one board's standings by the facet. A cited or pending entry has none."""
    scores: list[list[GroupScore]] = [[] for _ in standings]
    if not standings:
        return scores
    results = standings[0].results
    cells = results.cells[[standing.row for standing in standings]]
    for group in groups_of(results.tasks, facet):
        part = cells[:, group.columns]
        totals = Totals.of(part)
        for at, interval in enumerate(mean_intervals(part["rate"])):
            if not standings[at].has_task_scores:
                continue
            score = GroupScore(
                group.key,
                group.name,
                len(group.columns),
                int(totals.attempted[at]),
                int(totals.resolved[at]),
                int(totals.almost_resolved[at]),
                float(totals.mean_pass_rate[at]),
                interval.low if interval else None,
                interval.high if interval else None,
            )
            scores[at].append(score)
    return scores


def breakdown(standing: Standing, facet: Facet) -> list[GroupScore]:
    return breakdowns([standing], facet)[0]
