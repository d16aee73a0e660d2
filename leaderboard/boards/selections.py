"""The rows that an address selects. A table, its CSV file and the API all get them here."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from operator import attrgetter
from typing import Any, TypeVar

from django.core.paginator import Page, Paginator
from django.http import Http404, HttpRequest, QueryDict
from django.shortcuts import get_object_or_404

from leaderboard.boards.breakdowns import difficulty_order
from leaderboard.boards.comparison import paired
from leaderboard.boards.filters import Filters, faults_in, mentions, yes_or_no
from leaderboard.boards.lines import Line
from leaderboard.boards.outcomes import Outcome
from leaderboard.boards.standings import Board, Standing, public_results, scored
from leaderboard.boards.systems import System, systems_on
from leaderboard.boards.tasks import TaskSummary, task_results, task_summaries
from leaderboard.entries.access import caller_of
from leaderboard.entries.models import Entry, Suite, Task
from leaderboard.errors import BadRequest
from leaderboard.scoring.cells import Cell
from leaderboard.scoring.trust import Trust

Item = TypeVar("Item")
SortKeys = Mapping[str, Callable[[Item], Any]]

OUTCOMES: dict[str, Callable[[Outcome], bool]] = {
    "failed": lambda outcome: outcome.passed is False,
    "passed": lambda outcome: outcome.passed is True,
    "differs": lambda outcome: outcome.differs,
}
RESULTS: dict[str, Callable[[Cell], bool]] = {
    "resolved": lambda cell: cell.resolved,
    "almost_resolved": lambda cell: cell.almost_resolved,
    "not_resolved": lambda cell: not cell.resolved,
    "attempted": lambda cell: cell.attempted,
    "not_attempted": lambda cell: not cell.attempted,
}


def _attributes(*names: str) -> dict[str, Callable[[Any], Any]]:
    return {name: attrgetter(name) for name in names}


def _by_task(task_of: Callable[[Any], Task]) -> dict[str, Callable[[Any], Any]]:
    return {
        "task": lambda row: task_of(row).name.casefold(),
        "language": lambda row: task_of(row).language_name,
        "difficulty": lambda row: difficulty_order(task_of(row).difficulty),
    }


_FIGURES = _attributes(
    "rank", "resolved", "almost_resolved", "mean_pass_rate", "attempted", "mean_cost_usd", "mean_calls"
)
BOARD_SORTS: SortKeys[Standing | System] = _FIGURES | {
    "model": lambda standing: standing.entry.name.casefold(),
    "trust": lambda standing: standing.trust.level,
}
_LINE_SORTS: SortKeys[Line] = _FIGURES | {
    "model": lambda line: line.model.casefold(),
    "trust": lambda line: Trust(line.trust).level,
}
_BY_CELL: dict[str, Callable[[tuple[Any, Cell]], Any]] = {
    "pass_rate": lambda row: (row[1].pass_rate or 0, row[1].attempted),
    "passed": lambda row: row[1].passed,
    "cost_usd": lambda row: row[1].cost_usd,
    "calls": lambda row: row[1].calls,
    "trust": lambda row: row[1].trust.level if row[1].trust else None,
}
TASK_ROW_SORTS: SortKeys[tuple[Task, Cell]] = _BY_CELL | _by_task(lambda row: row[0])
_RESULT_SORTS: SortKeys[tuple[Standing, Cell]] = _BY_CELL | {
    "rank": lambda row: row[0].rank,
    "model": lambda row: row[0].entry.name.casefold(),
}
_SUMMARY_SORTS: SortKeys[TaskSummary] = (
    _attributes("tests", "best_pass_rate", "median_pass_rate")
    | _by_task(attrgetter("task"))
    | {"resolved_entries": lambda summary: len(summary.resolved_by)}
)


def in_order(items: Iterable[Item], keys: SortKeys[Item], query: QueryDict, default: str = "") -> list[Item]:
    """Sort by `sort=column` or `sort=-column`. Blanks come last, and ties keep their order."""
    sort = query.get("sort") or default
    key = keys.get(sort.removeprefix("-"))
    if key is None:
        return list(items)
    keyed = [(key(item), item) for item in items]
    known = [pair for pair in keyed if pair[0] is not None]
    known.sort(key=lambda pair: pair[0], reverse=sort.startswith("-"))
    return [item for _, item in known] + [item for value, item in keyed if value is None]


def page_of(items: Sequence[Item], query: QueryDict, size: int = 50) -> Page[Item]:
    return Paginator(items, size).get_page(query.get("page"))


def filters_in_view(request: HttpRequest, suite: Suite | None, *, lenient: bool = False) -> Filters:
    """Read the filters, and refuse a value that means nothing. A page is `lenient`, and shows a notice."""
    is_checked = request.GET and not lenient
    if suite and is_checked and (faults := faults_in(request.GET, public_results(suite).tasks)):
        raise BadRequest(" ".join(faults))
    return Filters.read(request.GET)


def board_in_view(request: HttpRequest, suite: str, *, lenient: bool = False) -> Board:
    found = get_object_or_404(Suite, slug=suite)
    private = caller_of(request).unpublished_entries() if yes_or_no(request.GET, "private") else None
    return Board(found, filters_in_view(request, found, lenient=lenient), private)


def standing_in_view(request: HttpRequest, entry: Entry, *, lenient: bool = False) -> Standing:
    """Give an entry's standing on the tasks in view, or a 404."""
    return scored(entry, filters_in_view(request, entry.suite, lenient=lenient))


def pair_in_view(
    request: HttpRequest, first: Entry, second: Entry, *, lenient: bool = False
) -> list[Standing]:
    """Give two entries' standings on the tasks in view, or a 404."""
    filters = filters_in_view(request, first.suite, lenient=lenient)
    visible, finished = caller_of(request).entries_to_compare(), bool(yes_or_no(request.GET, "finished"))
    if pair := paired((first, second), filters, visible, finished=finished):
        return pair
    raise Http404("One of these entries has no result yet, or the filters leave no task to compare.")


def standings_in_view(board: Board, query: QueryDict) -> list[Standing]:
    return in_order(board[:], BOARD_SORTS, query)


def systems_in_view(board: Board, query: QueryDict) -> list[System]:
    return in_order(systems_on(board), BOARD_SORTS, query)


def frozen_lines(lines: list[Line], query: QueryDict) -> list[Line]:
    return in_order(lines, _LINE_SORTS, query)


def task_matcher(tasks: Sequence[Task], query: QueryDict) -> Callable[[Task], bool]:
    """Make the filter of a table of tasks, where `q` searches the tasks and not the entries."""
    filters = Filters.read(query)
    chosen = set(filters.chosen(tasks))
    return lambda task: task in chosen and mentions(f"{task.slug} {task.repository}", filters.text)


def outcome_matcher(query: QueryDict) -> Callable[[Outcome], bool]:
    keeps, text = OUTCOMES.get(query.get("outcome", ""), bool), query.get("test", "").strip()
    return (lambda outcome: keeps(outcome) and mentions(outcome.test, text)) if text else keeps


def task_rows(standing: Standing, query: QueryDict, default_sort: str = "") -> list[tuple[Task, Cell]]:
    """List one entry's tasks."""
    keeps_task = task_matcher(standing.results.tasks, query)
    keeps_cell = RESULTS.get(query.get("result", ""), bool)
    rows = [(task, cell) for task, cell in standing.by_task() if keeps_task(task) and keeps_cell(cell)]
    return in_order(rows, TASK_ROW_SORTS, query, default_sort)


def entry_rows(task: Task, query: QueryDict, *, unattempted: bool = False) -> list[tuple[Standing, Cell]]:
    """One task's entries, ranked on it alone. With `unattempted`, those that left it out follow."""
    filters = Filters.read(query).on_task(task)
    board = Board(task.suite, filters)
    rows = in_order(task_results(board), _RESULT_SORTS, query)
    return rows + task_results(board, attempted=False) if unattempted else rows


def summary_rows(suite: Suite, filters: Filters, query: QueryDict) -> list[TaskSummary]:
    """List a suite's tasks."""
    board = Board(suite, filters.of_tasks if filters.passed_by_reference else None)
    keeps, wanted = task_matcher(board.results.tasks, query), yes_or_no(query, "resolved")
    kept = [s for s in task_summaries(board) if keeps(s.task) and wanted in (None, bool(s.resolved_by))]
    return in_order(kept, _SUMMARY_SORTS, query, "task")
