"""Filters, totals and ranks entries, for pages, API, charts and CSV."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, Self, TypeVar, cast, overload
from uuid import UUID

import numpy as np
from django.db.models import QuerySet
from django.http import Http404

from evaluation.environment import from_environment
from leaderboard.boards.filters import Filters
from leaderboard.boards.listings import COLUMNS, Listing, listing_of, told_apart
from leaderboard.boards.reference_tests import rescored, with_reference_tests
from leaderboard.entries.bulk import fetch_rows
from leaderboard.entries.models import Entry, Suite, Task
from leaderboard.entries.rescoring import TOKENS
from leaderboard.scoring.cells import (
    CELL,
    Cell,
    Cells,
    Kind,
    Totals,
    attempted,
    empty_cells,
    is_pending,
    known,
    mean_of_known,
)
from leaderboard.scoring.evidence import TrustSettings, leans_on_plain_tests
from leaderboard.scoring.rule import ranks
from leaderboard.scoring.statistics import Floats
from leaderboard.scoring.trust import LEVELS, Trust

_PACKED = ("scorecard__packed_cells", "scorecard__packed_tokens")
_BOARDS_KEPT = 4

Function = TypeVar("Function", bound=Callable[..., Any])
_Packed = tuple[Listing, bytes | memoryview, bytes | memoryview]
"""An entry with the bytes of its cells and tokens, which are copied far faster than their fields."""
_caches: list[Any] = []


def kept_until_a_change(function: Function) -> Function:
    """Cache what is worked out from results. A change empties the cache, so that old results are freed."""
    _caches.append(lru_cache(maxsize=_BOARDS_KEPT)(function))
    return cast(Function, _caches[-1])


@dataclass(frozen=True, eq=False)
class Results:
    """Entries by tasks. A cited entry's row of `cells` is empty."""

    tasks: list[Task]
    entries: list[Listing]
    cells: Cells
    tokens: Floats
    """Input tokens, output tokens and wall time, by entry and task. NaN where they are not known."""

    @classmethod
    def load(cls, suite: Suite, entries: QuerySet[Entry], earlier: "Results | None" = None) -> Self:
        """Load the entries' results. Those that are unchanged since `earlier` are copied from it."""
        tasks = suite.current_tasks()
        scored = entries.filter(suite=suite, scorecard__isnull=False)
        kept: list[_Packed] = []
        if earlier and earlier.tasks == tasks:
            kept, scored = earlier._unchanged(scored)
        for *columns, packed_cells, packed_tokens in fetch_rows(scored.values_list(*COLUMNS, *_PACKED)):
            kept.append((listing_of(columns), packed_cells, packed_tokens))
        return cls._unpacked(tasks, kept)

    @classmethod
    def _unpacked(cls, tasks: list[Task], rows: list[_Packed]) -> Self:
        rows = sorted(rows, key=lambda row: row[0].pk)
        no_cells = empty_cells(1, [task.counted.total for task in tasks]).tobytes()
        no_tokens = np.full((len(tasks), *TOKENS.shape), np.nan).tobytes()
        cells = np.frombuffer(b"".join(packed or no_cells for _, packed, _ in rows), CELL)
        tokens = np.frombuffer(b"".join(packed or no_tokens for _, _, packed in rows), TOKENS.base)
        listings, shape = told_apart([listing for listing, _, _ in rows]), (len(rows), len(tasks))
        return cls(tasks, listings, cells.reshape(shape), tokens.reshape(*shape, *TOKENS.shape))

    def _packed(self) -> list[_Packed]:
        rows = zip(self.entries, self.cells.view(np.uint8), self.tokens, strict=True)
        return [(entry, cells.data, tokens.data) for entry, cells, tokens in rows]

    def _unchanged(self, scored: QuerySet[Entry]) -> tuple[list[_Packed], QuerySet[Entry]]:
        """Find the entries whose scorecards are here. Also return the rest."""
        here = {(row[0].pk, row[0].version): row for row in self._packed() if not row[0].cited}
        kept, changed = [], []
        for entry in map(listing_of, fetch_rows(scored.values_list(*COLUMNS))):
            if row := here.get((entry.pk, entry.version)):
                is_same = row[0][: len(COLUMNS)] == entry[: len(COLUMNS)]
                kept.append(row if is_same else (entry, *row[1:]))
            else:
                changed.append(entry.pk)
        return (kept, scored.filter(pk__in=changed)) if len(changed) <= len(kept) else ([], scored)

    def joined(self, others: "Results") -> "Results":
        """Add entries of the same suite. One that is in both, having just been withdrawn, is there once."""
        rows = {row[0].pk: row for row in (*self._packed(), *others._packed())}
        return self._unpacked(self.tasks, list(rows.values()))

    def narrowed(self, chosen: frozenset[Task], passed_by_reference: bool) -> "Results":
        """Keep the chosen tasks and tests, and the entries that have figures for them.

        A cited entry has none for single tasks, and a bare rate has none for single tests.
        """
        tasks, cells = self.tasks, self.cells
        columns = [column for column, task in enumerate(tasks) if task in chosen]
        is_kept = np.array([entry.cited is None for entry in self.entries], dtype=np.bool_)
        if passed_by_reference:
            tasks = with_reference_tests(tasks)
            columns = [column for column in columns if tasks[column].counted.total]
            is_kept &= ~(cells["kind"][:, columns] == Kind.BARE_RATE).any(axis=1)
            cells = rescored(tasks, self.entries) if columns else cells
        across, down = np.array(columns, dtype=np.intp), np.flatnonzero(is_kept)
        cells, tokens = cells.take(across, 1).take(down, 0), self.tokens.take(across, 1).take(down, 0)
        entries = [self.entries[row] for row in down]
        # An entry's level and its jobs are of all its tasks, and may say too much of these.
        leans = leans_on_plain_tests(cells, from_environment(TrustSettings))
        waiting = np.count_nonzero(cells["kind"] == Kind.WAITING, axis=1).tolist()
        for row, entry in enumerate(entries):
            if leans[row] or entry.due_tasks > waiting[row]:
                trust = Trust.REPORTED.value if leans[row] else entry.trust
                entries[row] = entry._replace(trust=trust, due_tasks=min(entry.due_tasks, waiting[row]))
        return Results([tasks[c] for c in columns], entries, cells, tokens)

    def filtered(self, filters: Filters) -> "Results":
        if not filters.narrows_tasks:
            return self
        return self.narrowed(frozenset(filters.chosen(self.tasks)), filters.passed_by_reference)

    @cached_property
    def totals(self) -> Totals:
        totals = Totals.of(self.cells)
        for row, entry in enumerate(self.entries):
            if entry.cited is not None:
                totals.mean_pass_rate[row] = np.nan
                for figure in ("resolved", "almost_resolved", "mean_cost_usd", "mean_calls"):
                    getattr(totals, figure)[row] = entry.cited[figure]
        return totals

    @cached_property
    def ranks(self) -> list[int]:
        totals = self.totals
        return list(ranks(totals.resolved, totals.almost_resolved, totals.mean_pass_rate).tolist())

    @cached_property
    def order(self) -> list[int]:
        """The rows, from first to last."""
        return sorted(range(len(self.entries)), key=lambda row: (self.ranks[row], self.entries[row].slug))

    @property
    def only_cited(self) -> bool:
        return bool(self.entries) and all(entry.cited is not None for entry in self.entries)

    def row_of(self, pk: int) -> int | None:
        return next((row for row, entry in enumerate(self.entries) if entry.pk == pk), None)

    def standing(self, row: int) -> "Standing":
        return Standing(self, row, self.ranks[row])


@dataclass(frozen=True)
class Standing:
    """One entry's line: row `row` of `results`. A figure that is not known is None."""

    results: Results
    row: int
    rank: int | None

    @property
    def entry(self) -> Listing:
        return self.results.entries[self.row]

    @property
    def cells(self) -> Cells:
        return np.asarray(self.results.cells[self.row])

    @property
    def trust(self) -> Trust:
        return Trust(self.entry.trust)

    @property
    def task_count(self) -> int:
        return len(self.results.tasks)

    @property
    def resolved(self) -> int:
        return int(self.results.totals.resolved[self.row])

    @property
    def almost_resolved(self) -> int:
        return int(self.results.totals.almost_resolved[self.row])

    @property
    def mean_pass_rate(self) -> float | None:
        return known(self.results.totals.mean_pass_rate[self.row])

    @property
    def attempted(self) -> int | None:
        return None if self.entry.cited else int(self.results.totals.attempted[self.row])

    @property
    def mean_cost_usd(self) -> float | None:
        return known(self.results.totals.mean_cost_usd[self.row])

    @property
    def mean_calls(self) -> float | None:
        return known(self.results.totals.mean_calls[self.row])

    @property
    def mean_tokens(self) -> list[float | None]:
        """Input tokens, output tokens and the agent's wall time, for one task."""
        return list(map(known, mean_of_known(self.results.tokens[self.row].T)))

    @property
    def is_partial(self) -> bool:
        return self.attempted is not None and self.attempted < self.task_count

    @property
    def is_standard(self) -> bool:
        """Whether it attempted every task, with no known departure from the standard conditions."""
        return not (self.is_partial or self.entry.departures)

    @property
    def trust_progress(self) -> str:
        """Such as "187 of 200 reproduced". Blank where no task is ahead of the entry's trust."""
        levels = self.cells["trust"][attempted(self.cells)]
        ahead = levels[levels > self.trust.level]
        return f"{len(ahead)} of {len(levels)} {LEVELS[ahead.min()]}" if len(ahead) else ""

    @property
    def awaiting_result(self) -> int:
        return self.count(Kind.WAITING)

    @property
    def is_pending(self) -> bool:
        return is_pending(self.cells, self.entry.due_tasks)

    @property
    def has_task_scores(self) -> bool:
        return self.entry.cited is None and not self.is_pending

    def count(self, kind: Kind) -> int:
        return int(np.count_nonzero(self.cells["kind"] == kind))

    def cell(self, column: int) -> Cell:
        return Cell.each(self.cells[column : column + 1])[0]

    def by_task(self) -> list[tuple[Task, Cell]]:
        return list(zip(self.results.tasks, Cell.each(self.cells), strict=True))


# A filtered page, its charts and its next page then share their totals and resamples.
_narrowed = kept_until_a_change(Results.narrowed)


@kept_until_a_change
def _with_private(public: Results, suite: Suite, pks: tuple[int, ...], details: str) -> Results:
    """Add private entries. Their `details` are in the cache's key, since no revision tracks them."""
    return public.joined(Results.load(suite, Entry.objects.filter(pk__in=pks)))


class Board(Sequence[Standing]):
    """The entries that pass the filters, in rank order. `rows` are their rows in `results`.

    Any `private` entries are ranked among the public ones, as if they were all published.
    """

    def __init__(
        self, suite: Suite, filters: Filters | None = None, private: QuerySet[Entry] | None = None
    ) -> None:
        filters, results = filters or Filters(), public_results(suite)
        if private is not None and (
            own := list(private.filter(suite=suite).order_by("pk").values_list(*COLUMNS))
        ):
            results = _with_private(results, suite, tuple(columns[0] for columns in own), repr(own))
        self.suite, self.filters, self.unfiltered = suite, filters, results
        if filters.narrows_tasks:
            results = _narrowed(
                results, frozenset(filters.chosen(results.tasks)), filters.passed_by_reference
            )
        self.results, self.rows = results, list(results.order) if results.tasks else []
        if filters.hides_entries:
            self.rows = [standing.row for standing in self[:] if self._keeps(standing)]

    def _keeps(self, standing: Standing) -> bool:
        standard = self.filters.standard
        return self.filters.keeps_entry(standing.entry) and (
            standard is None or standard == standing.is_standard
        )

    def __len__(self) -> int:
        return len(self.rows)

    @overload
    def __getitem__(self, at: int) -> Standing: ...
    @overload
    def __getitem__(self, at: slice) -> list[Standing]: ...
    def __getitem__(self, at: int | slice) -> Standing | list[Standing]:
        if isinstance(at, slice):
            return [self.results.standing(row) for row in self.rows[at]]
        return self.results.standing(self.rows[at])


_latest_results: dict[int, tuple[UUID, Results]] = {}


def public_results(suite: Suite) -> Results:
    """Kept in this process until the suite's revision changes, so pass a suite that was just read."""
    kept = _latest_results.get(suite.pk)
    if kept is None or kept[0] != suite.revision:
        for cache in _caches:
            cache.cache_clear()
        results = Results.load(suite, Entry.objects.public(), kept[1] if kept else None)
        kept = _latest_results[suite.pk] = (suite.revision, results)
    return kept[1]


def standing_of(
    entry: Entry, filters: Filters | None = None, visible: QuerySet[Entry] | None = None
) -> Standing | None:
    """Return the entry's standing, or None if it is not scored yet or the filters leave it out.

    Only a public entry has a rank. Any other is loaded with those of its repeated runs that are `visible`.
    """
    if entry.suite_id is None:
        return None
    suite, filters = Suite.objects.get(pk=entry.suite_id), filters.of_tasks if filters else Filters()
    if entry.is_public and (board := Board(suite, filters)).unfiltered.row_of(entry.pk) is not None:
        row = board.results.row_of(entry.pk)
        return None if row is None else board.results.standing(row)
    runs = Entry.objects.filter(pk=entry.pk)
    if visible is not None and entry.repeats:
        runs |= Entry.objects.filter(pk__in=visible.filter(slug__in=entry.repeats))
    results = Results.load(suite, runs).filtered(filters)
    row = results.row_of(entry.pk)
    return None if row is None else Standing(results, row, None)


def scored(entry: Entry, filters: Filters | None = None) -> Standing:
    """Give the entry's standing, or a 404."""
    if standing := standing_of(entry, filters):
        return standing
    if entry.state == Entry.State.READY:
        raise Http404("This entry has no results for single tasks or tests, which these filters need.")
    raise Http404("This entry has not been scored.")
