"""Groups the repeated runs of each system into one row, ranked by their mean and never by the best."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from leaderboard.boards.filters import Filters
from leaderboard.boards.listings import Listing
from leaderboard.boards.standings import Board, Results, Standing, kept_until_a_change
from leaderboard.scoring import cells
from leaderboard.scoring.cells import Cells, known
from leaderboard.scoring.rule import ranks
from leaderboard.scoring.statistics import Floats, ResampledRanks, run_variance
from leaderboard.scoring.trust import Trust

FIGURES = ("resolved", "almost_resolved", "mean_pass_rate")
"""In the order in which they rank."""

_FINEST_STEPS = 360


def figures_by_task(grid: Cells) -> dict[str, Floats]:
    """Give what each cell adds to each of the `FIGURES`."""
    values = (cells.resolved(grid), cells.almost_resolved(grid), grid["rate"])
    return {figure: value.astype(np.float64) for figure, value in zip(FIGURES, values, strict=True)}


@kept_until_a_change
def resampled_entries(results: Results) -> ResampledRanks | None:
    totals = results.totals
    cited = {
        row: (int(totals.resolved[row]), int(totals.almost_resolved[row]))
        for row, entry in enumerate(results.entries)
        if entry.cited is not None
    }
    if len(results.tasks) < 2 or len(cited) == len(results.entries):
        return None
    grid = results.cells
    return ResampledRanks(cells.resolved(grid), cells.almost_resolved(grid), grid["rate"], cited)


class Systems:
    """The systems of some results. `members` holds each one's rows in `results`."""

    def __init__(self, results: Results) -> None:
        by_system = defaultdict(list)
        for row, entry in enumerate(results.entries):
            by_system[entry.system].append(row)
        self.results, self.members = results, list(by_system.values())
        numbers = {system: number for number, system in enumerate(by_system)}
        self._system_of_row = np.array([numbers[entry.system] for entry in results.entries], dtype=np.intp)
        totals = vars(results.totals)
        self.means = {name: self._mean(totals[name]) for name in (*FIGURES, "mean_cost_usd", "mean_calls")}
        self.ranks: list[int] = ranks(*(self.means[figure] for figure in FIGURES)).tolist()
        slugs = [results.entries[rows[0]].slug for rows in self.members]
        self._order = sorted(range(len(slugs)), key=lambda number: (self.ranks[number], slugs[number]))

    def _mean(self, values: Floats) -> Floats:
        """Average over each system's runs that have the figure. Rounded, so that equal means tie."""
        is_known = ~np.isnan(values)
        sums, counts = (np.bincount(self._system_of_row, of) for of in (np.nan_to_num(values), is_known))
        with np.errstate(invalid="ignore"):
            return np.asarray(np.round(sums / counts, 12))

    @property
    def has_repeats(self) -> bool:
        return len(self.members) < len(self.results.entries)

    @property
    def in_order(self) -> "list[System]":
        # Not cached: systems point back here, and a cycle would keep old results in memory.
        return [System(self, number) for number in self._order]

    def of_row(self, row: int) -> "System":
        return System(self, int(self._system_of_row[row]))

    @cached_property
    def resampled(self) -> ResampledRanks | None:
        """The systems, ranked again on each resample of the tasks. None where that says nothing."""
        if not self.has_repeats or len(self.results.tasks) < 2:
            return resampled_entries(self.results)
        of_runs = list(figures_by_task(self.results.cells).values())
        means = np.empty((len(FIGURES), len(self.members), len(self.results.tasks)))
        run_variances, sizes = np.empty(means.shape[:2]), np.array(list(map(len, self.members)))
        for size in np.unique(sizes):  # systems with as many runs make one array
            numbers = np.flatnonzero(sizes == size)
            rows = np.array([self.members[number] for number in numbers])
            for at, values in enumerate(of_runs):
                means[at, numbers] = values[rows].mean(axis=1)
                run_variances[at, numbers] = run_variance(values[rows])
        firsts = (self.results.entries[rows[0]].cited for rows in self.members)
        cited = {n: (given["resolved"], given["almost_resolved"]) for n, given in enumerate(firsts) if given}
        steps = min(math.lcm(*map(len, self.members)), _FINEST_STEPS)
        return ResampledRanks(means[0], means[1], means[2], cited, steps, run_variances)


@kept_until_a_change
def systems_of(results: Results) -> Systems:
    return Systems(results)


@dataclass(frozen=True)
class System:
    """One system's row. It has a standing's figures, as means over its runs."""

    systems: Systems
    number: int

    @property
    def rows(self) -> list[int]:
        return self.systems.members[self.number]

    @cached_property
    def runs(self) -> list[Standing]:
        return [self.systems.results.standing(row) for row in self.rows]

    @property
    def entry(self) -> Listing:
        """Its first run, which stands for it in links."""
        return self.systems.results.entries[self.rows[0]]

    @property
    def label(self) -> str:
        return self.entry._replace(run=0).label

    @property
    def rank(self) -> int:
        return self.systems.ranks[self.number]

    @property
    def task_count(self) -> int:
        return len(self.systems.results.tasks)

    @property
    def trust(self) -> Trust:
        """That of its least checked run."""
        return min((run.trust for run in self.runs), key=lambda trust: trust.level)

    @property
    def vouched(self) -> bool:
        return all(self.systems.results.entries[row].vouched for row in self.rows)

    @property
    def is_pending(self) -> bool:
        entries = self.systems.results.entries
        return all(entries[row].due_tasks for row in self.rows) and all(run.is_pending for run in self.runs)

    @property
    def attempted(self) -> int | None:
        """By the run that attempted the fewest tasks."""
        return None if self.entry.cited else min(run.attempted or 0 for run in self.runs)

    @property
    def resolved(self) -> float:
        return float(self.systems.means["resolved"][self.number])

    @property
    def almost_resolved(self) -> float:
        return float(self.systems.means["almost_resolved"][self.number])

    @property
    def mean_pass_rate(self) -> float | None:
        return known(self.systems.means["mean_pass_rate"][self.number])

    @property
    def mean_cost_usd(self) -> float | None:
        return known(self.systems.means["mean_cost_usd"][self.number])

    @property
    def mean_calls(self) -> float | None:
        return known(self.systems.means["mean_calls"][self.number])

    @cached_property
    def by_task(self) -> dict[str, Floats]:
        """Each of the `FIGURES`, with a row for each run and a column for each task."""
        return figures_by_task(self.systems.results.cells[self.rows])

    def passes(self, filters: Filters) -> bool:
        """Judge the system whole, so that no filter picks out its better runs."""
        runs = self.runs
        if filters.standard not in (None, all(run.is_standard for run in runs)):
            return False
        return any(filters.keeps_entry(run.entry) for run in runs if run.trust == self.trust)


def system_of(standing: Standing) -> System:
    return systems_of(standing.results).of_row(standing.row)


def systems_on(board: Board) -> Sequence[System]:
    """List the systems that pass the board's filters, in rank order."""
    systems = systems_of(board.results).in_order if board.results.tasks else []
    return [s for s in systems if s.passes(board.filters)] if board.filters.hides_entries else systems
