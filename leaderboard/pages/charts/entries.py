"""Plots an entry's results, and how its solutions were built."""

from dataclasses import astuple, fields

from django.urls import reverse

from leaderboard.boards.analysis.source_code import FIGURES, SolutionFacts, solution_language_name
from leaderboard.boards.breakdowns import Facet, GroupScore, are_enough, breakdown
from leaderboard.boards.comparison import names_of
from leaderboard.boards.filters import Filters, task_labels
from leaderboard.boards.listings import Listing
from leaderboard.boards.standings import Standing
from leaderboard.entries.models import Task
from leaderboard.pages.charts.chart import (
    SHARE_AXIS,
    Chart,
    Json,
    colour_of,
    count_of_tasks,
    plain,
    short_label,
)
from leaderboard.pages.csv_files import Table
from leaderboard.scoring.cells import cell_columns
from leaderboard.scoring.display import percent

BREAKDOWN_COLUMNS = ("entry", "model", *(field.name for field in fields(GroupScore)))
PAIR_COLUMNS = ("task", "language", "difficulty", "entry_a", "entry_b", "pass_rate_a", "pass_rate_b")
AXES = {"language": "Solution’s language", **FIGURES}  # noqa: RUF001


def entry_breakdown(standing: Standing, facet: Facet, filters: Filters) -> Chart:
    entry, scores = standing.entry, breakdown(standing, facet)
    page = reverse("entry", args=[entry.slug])
    reaches = [_reach(score) for score in scores]
    bars = {
        "type": "bar",
        "x": [f"{plain(score.name)}<br>{count_of_tasks(score.tasks)}" for score in scores],
        "y": [score.mean_pass_rate for score in scores],
        "error_y": {
            "array": [above for _, above in reaches],
            "arrayminus": [below for below, _ in reaches],
            "color": "var(--text)",
            "thickness": 1.2,
            "width": 0,
        },
        "width": min(0.55, 0.1 * len(scores)),
        "marker": {"color": colour_of(entry.name), "opacity": 0.85},
        "hovertext": [f"{plain(score.name)}: {percent(score.mean_pass_rate)}" for score in scores],
        "customdata": [
            f"{page}{filters.in_group(facet, score.group).task_query()}#tasks" for score in scores
        ],
    }
    layout = {
        "xaxis": {"type": "category", "showgrid": False, "tickangle": 0},
        "yaxis": SHARE_AXIS | {"range": [0, 1.02]},
    }
    rows = [(entry.slug, entry.name, *astuple(score)) for score in scores]
    return Chart(Table.of(BREAKDOWN_COLUMNS, rows), [bars], layout)


def _reach(score: GroupScore) -> tuple[float, float]:
    """Measure how far a group's interval reaches below and above its mean. A small group shows none."""
    low, high = score.mean_pass_rate_low, score.mean_pass_rate_high
    if low is None or high is None or not are_enough(score.tasks):
        return 0, 0
    return score.mean_pass_rate - low, high - score.mean_pass_rate


def task_by_task(first: Standing, second: Standing, suite: str) -> Chart:
    tasks = first.results.tasks
    labels = task_labels(tasks)
    rates = (cell_columns(side.cells)["pass_rate"].tolist() for side in (first, second))
    pairs = list(zip(tasks, *rates, strict=True))
    points = [pair for pair in pairs if None not in pair]
    ours, theirs = (short_label(name) for name in names_of(first, second))
    sides = [
        ([p for p in points if p[1] > p[2]], f"{ours} ahead", colour_of(first.entry.name), "circle"),
        ([p for p in points if p[1] < p[2]], f"{theirs} ahead", colour_of(second.entry.name), "diamond-open"),
        ([p for p in points if p[1] == p[2]], "Tied", "var(--muted)", "x-thin-open"),
    ]
    traces = [
        {
            "type": "scatter",
            "mode": "markers",
            "cliponaxis": False,
            "name": name,
            "x": [b for _, _, b in side],
            "y": [a for _, a, _ in side],
            "marker": {"color": colour, "symbol": symbol, "size": 7, "opacity": 0.8},
            "hovertext": [
                f"{plain(labels[t.slug])}<br>{ours}: {percent(a)}<br>{theirs}: {percent(b)}"
                for t, a, b in side
            ],
            "customdata": [reverse("task", args=[suite, task.slug]) for task, _, _ in side],
        }
        for side, name, colour, symbol in sides
        if side
    ]
    axis = {"tickformat": "~%", "range": [-0.03, 1.03]}
    diagonal = {"color": "var(--line-strong)", "width": 1, "dash": "dot"}
    layout = {
        "xaxis": axis | {"title": {"text": theirs}},
        "yaxis": axis | {"title": {"text": ours}},
        "shapes": [{"type": "line", "x0": 0, "y0": 0, "x1": 1, "y1": 1, "line": diagonal, "layer": "below"}],
        "showlegend": True,
    }
    slugs = first.entry.slug, second.entry.slug
    rows = [(task.slug, task.language, task.difficulty, *slugs, a, b) for task, a, b in pairs]
    return Chart(Table.of(PAIR_COLUMNS, rows), traces, layout)


def known(facts: list[SolutionFacts], axis: str) -> list[SolutionFacts]:
    """Keep the tasks that have both a result and a value on this axis."""
    field = "solution_language" if axis == "language" else axis
    return [fact for fact in facts if fact.pass_rate is not None and getattr(fact, field) not in (None, "")]


def against_pass_rate(entry: Listing, facts: list[SolutionFacts], axis: str) -> Chart:
    facts = known(facts, axis)
    look: Json
    if axis == "language":
        values = written = [plain(solution_language_name(fact.solution_language)) for fact in facts]
        # A box's points are spread sideways, and the box itself gives the median and the quartiles.
        look = {"type": "box", "boxpoints": "all", "pointpos": 0, "jitter": 0.7, "hoveron": "points"}
        look |= {"fillcolor": "var(--sunken)", "line": {"color": "var(--line-strong)", "width": 1}}
        xaxis: Json = {"type": "category", "showgrid": False}
    else:
        values = [getattr(fact, axis) for fact in facts]
        written = [f"{FIGURES[axis]}: {value:,}" for value in values]
        look, xaxis = {"type": "scatter", "mode": "markers", "cliponaxis": False}, {"rangemode": "tozero"}
        xaxis |= {"dtick": 1} if max(map(int, values), default=0) < 6 else {}
    trace = look | {
        "x": values,
        "y": [fact.pass_rate for fact in facts],
        "marker": {"color": colour_of(entry.name), "size": 7, "opacity": 0.7},
        "hovertext": [
            f"{plain(Task(slug=fact.task).name)}: {percent(fact.pass_rate or 0)}<br>{value}"
            for fact, value in zip(facts, written, strict=True)
        ],
        "customdata": [reverse("attempt", args=[entry.slug, fact.task]) for fact in facts],
    }
    layout = {"xaxis": xaxis, "yaxis": SHARE_AXIS | {"range": [-0.04, 1.04], "title": {"text": "Pass rate"}}}
    return Chart(Table.of(SolutionFacts._fields, facts), [trace] if facts else [], layout)
