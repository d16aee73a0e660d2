"""Shows a suite's board, with its charts, downloads and snapshots."""

from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from typing import Any

from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.views.decorators.http import require_POST

from evaluation.suites.installed import PRACTICE
from leaderboard.boards.breakdowns import are_enough
from leaderboard.boards.filters import Filters, yes_or_no
from leaderboard.boards.leader import leader_of
from leaderboard.boards.lines import Line, lines_of, lines_with_runs, system_lines
from leaderboard.boards.models import Snapshot
from leaderboard.boards.selections import (
    board_in_view,
    frozen_lines,
    page_of,
    standings_in_view,
    systems_in_view,
)
from leaderboard.boards.standings import Board, Standing, public_results
from leaderboard.boards.systems import System, systems_of
from leaderboard.entries.access import caller_of
from leaderboard.entries.models import Entry, Suite
from leaderboard.moderation.log import freeze_board
from leaderboard.pages import exports, model_cards
from leaderboard.pages.caching import public_page
from leaderboard.pages.charts import frontiers, grids
from leaderboard.pages.charts.chart import Chart
from leaderboard.pages.choices import PRIVATE, entry_choices, task_choices
from leaderboard.pages.citations import snapshot_citation, summary_of
from leaderboard.pages.csv_files import Table, csv_response
from leaderboard.scoring.cells import Kind
from leaderboard.submitting.models import RegistryImport
from leaderboard.submitting.registry_worker import start_import
from leaderboard.text import one_line

_OPTIONAL = ("attempted", "mean_cost_usd", "mean_calls")
_ALWAYS_SHOWN = 6
_FRONTIERS = {"cost": frontiers.score_against_cost, "time": frontiers.best_over_time}
_GRIDS: dict[str, Callable[[Sequence[Standing], grids.Sizes, Filters], Chart]] = {
    "heatmap": lambda runs, sizes, kept: grids.heatmap(runs, sizes.heatmap, kept),
    "pass-rates": lambda runs, sizes, kept: grids.pass_rate_curves(runs, sizes.curves, kept),
    "language": lambda runs, sizes, kept: grids.breakdown_grid(runs, "language", sizes.breakdown, kept),
    "difficulty": lambda runs, sizes, kept: grids.breakdown_grid(runs, "difficulty", sizes.breakdown, kept),
}


def table_context(lines: Sequence[Line], runs: Iterable[Line] = (), sort: str = "") -> dict[str, Any]:
    """Build the context of pages/parts/board_table.html. `runs` are the lines of the systems' entries."""
    by_slug = {run.entry: run for run in runs}
    return {
        "lines": lines,
        "rows": [(line, [by_slug[slug] for slug in getattr(line, "entries", ())]) for line in lines],
        "shown": _columns(lines, sort.removeprefix("-")),
        "default_sort": "rank",
        "almost_scale": max(filter(None, (line.almost_resolved_high for line in lines)), default=1),
        "has_intervals": any(are_enough(line.tasks) for line in lines),
        "any_cited": any(line.cited_as_of for line in lines),
    }


def _columns(lines: Sequence[Line], sort: str) -> dict[str, int]:
    """Say which columns have any figure, and count them."""
    shown = {
        column: any(getattr(line, column) is not None for line in lines)
        for column in ("mean_pass_rate", *_OPTIONAL)
    }
    # The mean has a second column for its picture.
    count = _ALWAYS_SHOWN + sum(shown.values()) + shown["mean_pass_rate"]
    return {**shown, "columns": count, "sorted_by_optional": sort in (*_OPTIONAL, "trust")}


def _charted(systems: list[System]) -> list[Standing]:
    """List the runs in the table's order, so that a chart of the first few never picks the best of each."""
    return [run for system in systems for run in system.runs if run.has_task_scores]


@public_page
def board(request: HttpRequest, suite: str) -> HttpResponse:
    board = board_in_view(request, suite, lenient=True)
    everything, lead = board.unfiltered, leader_of(board)
    in_view = systems_in_view(board, request.GET)
    page, systems = page_of(in_view, request.GET), systems_of(board.results)
    rows = lines_with_runs(list(page))
    lines, runs = [line for line, _ in rows], [run for _, of_system in rows for run in of_system]
    charted = sum(len(system.rows) for system in in_view if not (system.entry.cited or system.is_pending))
    importing = RegistryImport.objects.filter(suite=board.suite).first()
    context = {
        "suite": board.suite,
        "board": board,
        "everything": everything,
        "lead": lead,
        "systems_count": len(systems.members),
        "has_repeats": systems.has_repeats,
        "page": page,
        "choices": task_choices(everything.tasks) + entry_choices(everything.entries),
        "private_choice": PRIVATE,
        "wants_private": yes_or_no(request.GET, "private"),
        "private_count": len(everything.entries) - len(public_results(board.suite).entries),
        "has_tasks": bool(charted),
        "only_cited": everything.only_cited,
        "metric": frontiers.choose_metric(request.GET.get("metric"), has_mean=bool(charted)),
        "metrics": frontiers.METRICS.values(),
        "chart_sizes": grids.Sizes.chosen(request.GET, charted),
        "summary": f"{lead.line.model} leads. {summary_of(lead.line)}" if lead else board.suite.description,
        "importing": importing,
        "import_error": importing.error if importing and caller_of(request).is_staff else "",
        "filling": (importing and importing.is_active) or (suite == PRACTICE and _awaits_examples(board)),
    }
    return render(
        request, "pages/board.html", context | table_context(lines, runs, request.GET.get("sort", ""))
    )


def _awaits_examples(board: Board) -> bool:
    examples = [standing for standing in Board(board.suite) if standing.entry.origin == Entry.Origin.EXAMPLE]
    return not examples or any(standing.count(Kind.WAITING) for standing in examples)


@require_POST
def import_registry(request: HttpRequest) -> HttpResponse:
    caller_of(request).require_staff()
    return redirect("board", suite=start_import().suite.slug)


@public_page
def board_csv(request: HttpRequest, suite: str) -> HttpResponseBase:
    standings = standings_in_view(board_in_view(request, suite), request.GET)
    return csv_response(exports.board_table(lines_of(standings)), f"{suite}-board")


@public_page
def systems_csv(request: HttpRequest, suite: str) -> HttpResponseBase:
    board = board_in_view(request, suite)
    return csv_response(
        exports.systems_table(system_lines(systems_in_view(board, request.GET))), f"{suite}-systems"
    )


@public_page
def board_table(request: HttpRequest, suite: str, form: str) -> HttpResponse:
    board = board_in_view(request, suite)
    lines = system_lines(systems_in_view(board, request.GET))
    return _table(form, lines, model_cards.board_caption(board), timezone.now())


def _table(form: str, lines: Sequence[Line], about: str, at: datetime) -> HttpResponse:
    write = model_cards.latex_table if form == "tex" else model_cards.markdown_table
    caption = f"{about} From {model_cards.SITE}, {at:%Y-%m-%d}."
    return HttpResponse(write(lines, caption), "text/plain; charset=utf-8")


@public_page
def results_csv(request: HttpRequest, suite: str) -> HttpResponseBase:
    board = board_in_view(request, suite)
    standings = standings_in_view(board, request.GET)
    table = exports.all_results_table([s for s in standings if s.entry.cited is None], board.results.tasks)
    return csv_response(table, f"{suite}-results")


@public_page
def chart(request: HttpRequest, suite: str, name: str, form: str) -> HttpResponseBase:
    board = board_in_view(request, suite, lenient=form == "json")
    systems = systems_in_view(board, request.GET)
    if name in _FRONTIERS:
        metric = frontiers.choose_metric(request.GET.get("metric"), has_mean=bool(_charted(systems)))
        scored = [system for system in systems if not system.is_pending]
        drawn = _FRONTIERS[name](scored, metric, board.filters)
    elif name not in _GRIDS:
        raise Http404("There is no such chart.")
    elif shown := _charted(systems):
        drawn = _GRIDS[name](shown, grids.Sizes.chosen(request.GET, len(shown)), board.filters)
    else:
        drawn = Chart(Table.of(grids.COLUMNS[name], []), [], {})
    return drawn.respond(form, f"{suite}-{name}")


@public_page
def snapshots(request: HttpRequest, suite: str) -> HttpResponse:
    found = get_object_or_404(Suite, slug=suite)
    page = page_of(list(found.snapshots.defer("lines_json")), request.GET)
    return render(request, "pages/snapshots.html", {"suite": found, "page": page})


@require_POST
def freeze(request: HttpRequest, suite: str) -> HttpResponse:
    moderator = caller_of(request).require_staff()
    note = one_line(request.POST.get("note", ""))
    return redirect(freeze_board(get_object_or_404(Suite, slug=suite), note, moderator))


@public_page
def snapshot(request: HttpRequest, slug: str) -> HttpResponse:
    found = get_object_or_404(Snapshot.objects.select_related("suite"), slug=slug)
    page = page_of(frozen_lines(found.rows, request.GET), request.GET)
    context = {
        "snapshot": found,
        "suite": found.suite,
        "page": page,
        "gone": {line.entry for line in found.lines}
        - set(Entry.objects.public().values_list("slug", flat=True)),
        "citation": snapshot_citation(request, found),
    }
    return render(
        request,
        "pages/snapshot.html",
        context | table_context(list(page), found.lines, request.GET.get("sort", "")),
    )


@public_page
def snapshot_csv(request: HttpRequest, slug: str) -> HttpResponseBase:
    rows = get_object_or_404(Snapshot, slug=slug).rows
    return csv_response(exports.board_table(frozen_lines(rows, request.GET)), slug)


@public_page
def snapshot_table(request: HttpRequest, slug: str, form: str) -> HttpResponse:
    found = get_object_or_404(Snapshot, slug=slug)
    about = f"{found.suite}, on all its tasks, as frozen in the snapshot {found.slug}."
    return _table(form, frozen_lines(found.rows, request.GET), about, found.taken_at)
