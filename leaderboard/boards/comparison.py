"""Two entries, task by task."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from django.db.models import QuerySet
from numpy.typing import NDArray

from leaderboard.boards.breakdowns import Facet, groups_of
from leaderboard.boards.filters import Filters
from leaderboard.boards.standings import Standing, standing_of
from leaderboard.boards.systems import FIGURES, System, system_of
from leaderboard.entries.models import Entry
from leaderboard.scoring import cells
from leaderboard.scoring.cells import Cells, Kind
from leaderboard.scoring.rule import mean_pass_rate
from leaderboard.scoring.statistics import (
    Floats,
    PairedDifference,
    is_significant,
    mcnemar_p_value,
    paired_difference,
)


@dataclass(frozen=True)
class Contest:
    """Pass rates on some tasks. Wins and the difference are the first entry's."""

    group: str
    name: str
    tasks: int
    wins: int
    ties: int
    losses: int
    first_mean: float
    second_mean: float
    difference: float
    difference_low: float | None
    difference_high: float | None
    p_value: float | None
    significant: bool


@dataclass(frozen=True)
class Threshold:
    """Tasks that each entry resolves, or almost resolves."""

    first: int
    second: int
    only_first: int
    only_second: int
    p_value: float
    significant: bool


@dataclass(frozen=True)
class Spending:
    """Each entry's mean for one task, over as many tasks as have the figure."""

    first: float | None
    second: float | None
    first_tasks: int
    second_tasks: int


@dataclass(frozen=True)
class Gap:
    """How far one system is ahead of another in one of the `FIGURES`, as a share of the tasks."""

    figure: str
    first: float
    second: float
    difference: float
    low: float | None
    high: float | None
    p_value: float | None

    @property
    def significant(self) -> bool:
        return is_significant(self.p_value)


@dataclass(frozen=True)
class OverAllRuns:
    """The two entries' systems, compared by the means that the board ranks."""

    first_runs: int
    second_runs: int
    gaps: list[Gap]
    sentence: str


@dataclass(frozen=True)
class Comparison:
    overall: Contest
    by_language: list[Contest]
    by_difficulty: list[Contest]
    resolved: Threshold
    almost_resolved: Threshold
    sentence: str
    finished_tasks: int
    """Those on which both entries have a result."""
    mean_cost_usd: Spending
    mean_input_tokens: Spending
    mean_output_tokens: Spending
    mean_wall_seconds: Spending
    over_all_runs: OverAllRuns | None
    """None unless the entries are of two systems, and either has repeated runs."""


def paired(
    entries: Sequence[Entry], filters: Filters, visible: QuerySet[Entry], *, finished: bool
) -> list[Standing]:
    """Give two standings on the chosen tasks, or on those that both have `finished`.

    The list is empty if no task is left, or if either entry has no result yet.
    """
    ours, theirs = (standing_of(entry, filters, visible) for entry in entries)
    if not ours or not theirs or not ours.task_count or ours.is_pending or theirs.is_pending:
        return []
    done = tuple(ours.results.tasks[column].slug for column in _finished(ours, theirs))
    if finished and len(done) < ours.task_count:
        return paired(entries, replace(filters, tasks=done), visible, finished=False) if done else []
    return [ours, theirs]


def compare(first: Standing, second: Standing) -> Comparison:
    """Over all the standings' tasks, so one not attempted scores 0. Neither entry may be cited."""
    ours, theirs = first.cells, second.cells

    def by(facet: Facet) -> list[Contest]:
        groups = groups_of(first.results.tasks, facet)
        return [_contest(g.key, g.name, ours[g.columns], theirs[g.columns]) for g in groups]

    overall = _contest("", "All tasks", ours, theirs)
    inputs, outputs, seconds = map(_spending, *(side.results.tokens[side.row].T for side in (first, second)))
    return Comparison(
        overall,
        by("language"),
        by("difficulty"),
        _threshold(cells.resolved(ours), cells.resolved(theirs)),
        _threshold(cells.almost_resolved(ours), cells.almost_resolved(theirs)),
        _sentence(overall, *names_of(first, second)),
        len(_finished(first, second)),
        _spending(ours["cost_usd"], theirs["cost_usd"]),
        inputs,
        outputs,
        seconds,
        _over_all_runs(system_of(first), system_of(second)),
    )


def gap_between(first: System, second: System, figure: str) -> Gap:
    """Test the gap task by task, over all the runs of both. Neither may be cited."""
    ours, theirs = first.by_task[figure], second.by_task[figure]
    tested = paired_difference(ours, theirs)
    p_value, (low, high) = tested.p_value, _ends(tested)
    if figure != "mean_pass_rate" and len(ours) == len(theirs) == 1:
        p_value = mcnemar_p_value(int((ours > theirs).sum()), int((theirs > ours).sum()))
        low = high = None
    return Gap(figure, float(ours.mean()), float(theirs.mean()), tested.mean, low, high, p_value)


def deciding_gap(first: System, second: System) -> Gap | None:
    """Test the figure that ranks one above the other. Any other might point the opposite way."""
    differing = [figure for figure in FIGURES if getattr(first, figure) != getattr(second, figure)]
    return gap_between(first, second, differing[0]) if differing and not second.entry.cited else None


def _over_all_runs(first: System, second: System) -> OverAllRuns | None:
    if first.entry.system == second.entry.system or len(first.rows) == len(second.rows) == 1:
        return None
    names = (first.label, second.label) if first.label != second.label else ("A", "B")
    if gap := deciding_gap(first, second):
        share = f"the share of tasks {gap.figure.replace('_', ' ')}"
        measure = "mean pass rate" if gap.figure == "mean_pass_rate" else share
        verdict = _verdict(gap.difference, gap.p_value, measure, *names)
    else:
        verdict = f"{names[0]} and {names[1]} are tied on every figure that ranks."
    gaps = [gap_between(first, second, figure) for figure in FIGURES]
    return OverAllRuns(len(first.rows), len(second.rows), gaps, f"Over all their runs, {verdict}")


def _ends(tested: PairedDifference) -> tuple[float | None, float | None]:
    """Cut the interval off where a difference of shares ends."""
    return (
        (max(-1.0, tested.interval.low), min(1.0, tested.interval.high)) if tested.interval else (None, None)
    )


def names_of(first: Standing, second: Standing) -> tuple[str, str]:
    """Names that tell the two apart."""
    if first.entry.label == second.entry.label:  # one that is not public has no place among its namesakes
        return f"{first.entry.name} · {first.entry.slug}", f"{second.entry.name} · {second.entry.slug}"
    return first.entry.label, second.entry.label


def _finished(first: Standing, second: Standing) -> list[int]:
    """List the columns in which both have a result, in each of their runs."""
    kinds = np.concatenate([side.results.cells["kind"][system_of(side).rows] for side in (first, second)])
    return list(np.flatnonzero((kinds > Kind.WAITING).all(axis=0)))


def _spending(ours: Floats, theirs: Floats) -> Spending:
    first, second = map(cells.known, cells.mean_of_known(np.array([ours, theirs])))
    return Spending(first, second, int(np.isfinite(ours).sum()), int(np.isfinite(theirs).sum()))


def _contest(group: str, name: str, ours: Cells, theirs: Cells) -> Contest:
    first, second, tasks = ours["rate"], theirs["rate"], len(ours)
    tested = paired_difference(first, second)
    low, high = _ends(tested)
    return Contest(
        group=group,
        name=name,
        tasks=tasks,
        wins=int((first > second).sum()),
        ties=int((first == second).sum()),
        losses=int((first < second).sum()),
        first_mean=float(mean_pass_rate(first, tasks)),
        second_mean=float(mean_pass_rate(second, tasks)),
        difference=tested.mean,
        difference_low=low,
        difference_high=high,
        p_value=tested.p_value,
        significant=tested.significant,
    )


def _threshold(ours: NDArray[np.bool_], theirs: NDArray[np.bool_]) -> Threshold:
    only_first, only_second = int((ours & ~theirs).sum()), int((theirs & ~ours).sum())
    p = mcnemar_p_value(only_first, only_second)
    return Threshold(int(ours.sum()), int(theirs.sum()), only_first, only_second, p, is_significant(p))


def _sentence(contest: Contest, first: str, second: str) -> str:
    if contest.ties == contest.tasks:
        return f"{first} and {second} have the same pass rate on every task."
    if contest.difference == 0:
        return f"{first} and {second} have the same mean pass rate, though they differ task by task."
    return _verdict(contest.difference, contest.p_value, "mean pass rate", first, second)


def _verdict(difference: float, p_value: float | None, measure: str, first: str, second: str) -> str:
    ahead, behind = (first, second) if difference > 0 else (second, first)
    points = abs(difference) * 100
    size = "less than 0.1" if points < 0.05 else f"{points:.1f}"
    gap = f"{ahead} is {size} points ahead of {behind} in {measure}."
    if p_value is None:
        return f"{gap} The gap is the same on every task, so there is no spread to test it against."
    if is_significant(p_value):
        return f"{gap} That is significant: the choice of tasks is unlikely to explain it."
    return f"{gap} That is not significant: another choice of tasks could reverse it."
