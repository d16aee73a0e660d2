"""Plots a board's scores against cost and against time, each with its Pareto frontier.

A point is a system, at the mean of its runs, so that a lucky run never sets the frontier.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import groupby
from typing import Any, NamedTuple

from django.urls import reverse

from leaderboard.boards.filters import Filters
from leaderboard.boards.systems import System
from leaderboard.pages.charts.chart import SHARE_AXIS, Chart, Json, colour_of, short_label
from leaderboard.pages.csv_files import Table
from leaderboard.scoring.display import percent

COST_COLUMNS = ("entry", "model", "mean_cost_usd", "metric", "score", "on_frontier")
TIME_COLUMNS = ("entry", "model", "date", "metric", "score", "on_frontier")


@dataclass(frozen=True)
class Metric:
    key: str
    name: str
    of: Callable[[System], float | None]


METRICS = {
    metric.key: metric
    for metric in (
        Metric("mean_pass_rate", "Mean pass rate", lambda s: s.mean_pass_rate),
        Metric("almost_resolved", "Almost resolved", lambda s: s.almost_resolved / s.task_count),
        Metric("resolved", "Resolved", lambda s: s.resolved / s.task_count),
    )
}


def choose_metric(wanted: str | None, *, has_mean: bool) -> Metric:
    """Choose the measure: by default the mean, unless all entries are cited and so have none."""
    return METRICS.get(wanted or "") or METRICS["mean_pass_rate" if has_mean else "almost_resolved"]


class _Point(NamedTuple):
    slug: str
    name: str
    x: Any
    score: float
    label: str
    x_in_words: str


def _points(
    systems: Sequence[System], x_of: Callable[[System], tuple[Any, str] | None], metric: Metric
) -> list[_Point]:
    points = [
        _Point(system.entry.slug, system.entry.name, x[0], score, short_label(system.label), x[1])
        for system in systems
        if (x := x_of(system)) is not None and (score := metric.of(system)) is not None
    ]
    return sorted(points, key=lambda point: (point.x, -point.score))


def _frontier(points: list[_Point]) -> list[_Point]:
    """Return the points that no earlier one beats. They must be sorted by x, then best first."""
    frontier: list[_Point] = []
    for (_, score), equals in groupby(points, lambda point: (point.x, point.score)):
        if not frontier or score > frontier[-1].score:
            frontier += equals
    return frontier


def score_against_cost(systems: Sequence[System], metric: Metric, filters: Filters) -> Chart:
    points = _points(systems, _cost_of, metric)
    axis: Json = {"title": {"text": "Mean cost of a task"}, "tickprefix": "$", "rangemode": "tozero"}
    if points and points[0].x > 0 and points[-1].x / points[0].x > 20:
        powers = range(math.floor(math.log10(points[0].x)), math.ceil(math.log10(points[-1].x)) + 1)
        ticks = [10.0**power for power in powers[-30:]]
        axis |= {
            "type": "log",
            "tickvals": ticks,
            "tickformat": ",~r",
            "title": {"text": "Mean cost of a task (log scale)"},
        }
    return _chart(points, metric, COST_COLUMNS, axis, filters)


def _cost_of(system: System) -> tuple[float, str] | None:
    cost, estimate = system.mean_cost_usd, " (an estimate)" if system.entry.cost_is_estimate else ""
    return None if cost is None else (cost, f"${cost:,.2f} a task{estimate}")


def best_over_time(systems: Sequence[System], metric: Metric, filters: Filters) -> Chart:
    stated = [system.entry.release_date is not None for system in systems]
    title = "Run date (publication date if unknown)"
    if any(stated):
        title = "The model’s release date" + ("" if all(stated) else ", or else the run’s")  # noqa: RUF001
    axis = {"type": "date", "title": {"text": title}, "nticks": 6}
    points = _points(systems, _date_of, metric)
    if points and (points[-1].x - points[0].x).days < 6:
        axis |= {"dtick": 86_400_000, "tickformat": "%b %-d<br>%Y"}
    return _chart(points, metric, TIME_COLUMNS, axis, filters)


def _date_of(system: System) -> tuple[date, str] | None:
    entry = system.entry
    published = entry.published_at.date() if entry.published_at else None
    dates = {"model released": entry.release_date, "run": entry.run_date, "published": published}
    return next(((day, f"{event} on {day}") for event, day in dates.items() if day), None)


def _chart(
    points: list[_Point], metric: Metric, columns: Sequence[str], axis: Json, filters: Filters
) -> Chart:
    frontier = _frontier(points)
    leading = set(frontier)
    steps = {
        "type": "scatter",
        "mode": "lines",
        "x": [point.x for point in frontier + points[-1:]],
        "y": [point.score for point in frontier + frontier[-1:]],
        "line": {"shape": "hv", "width": 1.5, "color": "var(--line-strong)"},
        "hoverinfo": "skip",
    }
    crowded, query = len(points) > 100, filters.task_query()
    markers = {
        "type": "scatter",
        "mode": "markers",
        "cliponaxis": False,
        "x": [point.x for point in points],
        "y": [point.score for point in points],
        "marker": {
            "color": [colour_of(point.name) for point in points],
            "size": [11 if point in leading else 5 if crowded else 8 for point in points],
            "opacity": [1 if point in leading else 0.4 if crowded else 0.8 for point in points],
            "line": {"width": 0 if crowded else 1, "color": "var(--surface)"},
        },
        "hovertext": [f"{p.label}<br>{percent(p.score)}, {p.x_in_words}" for p in points],
        "customdata": [reverse("entry", args=[point.slug]) + query for point in points],
        # charts.js labels as many of these points as have room, in this order.
        "meta": {"labels": _labels(points, leading)},
    }
    rows = [(p.slug, p.name, p.x, metric.key, p.score, p in leading) for p in points]
    layout = {"xaxis": axis, "yaxis": SHARE_AXIS | {"title": {"text": metric.name}}}
    return Chart(Table.of(columns, rows), [steps, markers] if points else [], layout)


def _labels(points: list[_Point], leading: set[_Point]) -> list[tuple[int, str]]:
    wanted = [at for at, point in enumerate(points) if point in leading or len(points) <= 30]
    wanted.sort(key=lambda at: (points[at] not in leading, -points[at].score))
    return [(at, points[at].label) for at in wanted[:30]]
