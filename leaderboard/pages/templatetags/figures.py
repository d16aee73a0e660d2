"""Defines the tags that format figures and results: `{% load figures %}`."""

from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any

from django import template
from django.http import QueryDict
from django.template.defaultfilters import filesizeformat
from django.utils.safestring import SafeString

from evaluation.environment import from_environment
from evaluation.suites.installed import PRACTICE
from leaderboard.boards.analysis.source_code import solution_language_name
from leaderboard.boards.breakdowns import Facet, are_enough
from leaderboard.boards.filters import Filters, faults_in, named, short_names, task_labels, unknown_names
from leaderboard.boards.standings import Results, Standing, kept_until_a_change, public_results
from leaderboard.entries.models import Suite, Task
from leaderboard.pages.caching import meant_filters
from leaderboard.pages.charts.chart import series_of
from leaderboard.pages.choices import Choice
from leaderboard.pages.templatetags.ui import component, dollars, small_component
from leaderboard.scoring.cells import Cell, Kind
from leaderboard.scoring.conditions import duration
from leaderboard.scoring.display import percent
from leaderboard.scoring.evidence import DisputeSettings, TrustSettings
from leaderboard.scoring.statistics import RANK_RESAMPLES

register = template.Library()

_MOST_LISTS = 10
_IGNORE_REASONS = {
    "dummy_pass": "a program that does nothing passes it",
    "gold_fail": "the original program fails it",
    "gold_flaky": "the original program passes it only sometimes",
    "slow_or_hang": "it is slow, or hangs",
    "outcome_dependent_presence": "whether it runs depends on other tests",
    "dependency_ignored": "it depends on an ignored test",
    "ignored_manual": "the benchmark’s authors set it aside",  # noqa: RUF001
}
_STATES = {
    Kind.NOT_ATTEMPTED: ("", "not attempted"),
    Kind.WAITING: ("info", "no result yet"),
    Kind.DISQUALIFIED: ("bad", "disqualified"),
}


register.filter("series", series_of)
register.filter(are_enough)


@register.simple_tag(takes_context=True)
def sort_header(context: template.Context, column: str, label: str, classes: str = "") -> SafeString:
    """Render a header that sorts its column: highest first for class `num` or `figure`, else from A."""
    query: QueryDict = context["request"].GET.copy()
    now = str(query.get("sort") or context.get("default_sort", ""))
    first, second = column, f"-{column}"
    if {"num", "figure"} & set(classes.split()):
        first, second = second, first
    query["sort"] = second if now == first else first
    query.pop("page", None)
    direction = {column: "ascending", f"-{column}": "descending"}.get(now)
    anchor = context.get("anchor", "")
    return component(
        "sort_header",
        label=label,
        classes=classes,
        direction=direction,
        query=query.urlencode(),
        anchor=anchor,
    )


@register.simple_tag(takes_context=True)
def view_query(context: template.Context) -> str:
    """Return the current filters and order, for a link to the same data in another form."""
    query: QueryDict = context["request"].GET.copy()
    query.pop("page", None)
    return f"?{query.urlencode()}" if query else ""


@register.simple_tag(takes_context=True)
def select(context: template.Context, choice: Choice) -> SafeString:
    """Render a list for each value in the query. A value that the list lacks is added as an option."""
    options = {"": choice.blank, **choice.options}
    values = [value for value in context["request"].GET.getlist(choice.name) if value][:_MOST_LISTS] or [""]
    for value in values:
        options.setdefault(value, ", ".join(options.get(part, part) for part in value.split(",")))
    return component("select", choice=choice, options=options.items(), values=values)


@register.simple_tag
def interval(low: float | None, high: float | None) -> str:
    return "" if low is None or high is None else f"{percent(low)[:-1]}–{percent(high)}"  # noqa: RUF001


@register.simple_tag
def whisker(value: float, low: float | None, high: float | None, scale: float = 1) -> SafeString:
    """Draw a figure and its interval, on a track from 0 to `scale`."""
    ends = {"low": value if low is None else low, "high": value if high is None else high, "value": value}
    return small_component("whisker", **{name: f"{end / (scale or 1):.1%}" for name, end in ends.items()})


@register.simple_tag
def gap_whisker(value: float, low: float | None, high: float | None, reach: float) -> SafeString:
    """Draw a difference and its interval, on a track from -`reach` to `reach`."""
    shifted = [None if end is None else end + reach for end in (low, high)]
    return whisker(value + reach, shifted[0], shifted[1], 2 * reach)


@register.filter
def rate_bar(share: float | None) -> SafeString | str:
    return "" if share is None else small_component("rate_bar", width=f"{share:.1%}")


@register.filter
def result_badge(cell: Cell) -> SafeString | str:
    if cell.kind in _STATES:
        tone, label = _STATES[cell.kind]
        return small_component("badge", tone=tone, label=label)
    if cell.resolved:
        return small_component("badge", tone="good", label="resolved")
    return small_component("badge", tone="info", label="almost") if cell.almost_resolved else ""


@register.simple_tag
def most_claimed_share() -> float:
    return from_environment(TrustSettings).most_claimed_share


@register.simple_tag
def disputed_gap() -> str:
    return f"more than {from_environment(DisputeSettings).dispute_tolerance * 100:g} percentage points"


@register.simple_tag
def rank_samples() -> str:
    return f"{RANK_RESAMPLES:,}"


@register.filter
def disqualified_tasks(standing: Standing) -> int:
    return standing.count(Kind.DISQUALIFIED)


@register.simple_tag
def practice_has_results() -> bool:
    practice = Suite.objects.filter(slug=PRACTICE).first()
    return practice is not None and bool((public_results(practice).cells["kind"] > Kind.WAITING).any())


@register.filter
def has_result(cell: Cell) -> bool:
    return cell.kind > Kind.WAITING


@register.filter
def has_counts(cell: Cell) -> bool:
    """A disqualified task's count of 0 is a penalty, and not what the tests gave."""
    return has_result(cell) and bool(cell.total) and cell.kind != Kind.DISQUALIFIED


@register.filter
def pass_badge(passed: bool) -> SafeString:
    return small_component("badge", tone="good" if passed else "bad", label="passed" if passed else "failed")


@register.filter
def test_name(name: str) -> SafeString:
    """Render a test's name, with its branch and module muted."""
    before, dot, _ = name.partition("[")[0].rpartition(".")
    path = before + dot
    return component("test_name", path=path, name=name.removeprefix(path))


@register.filter
def points(difference: float | None) -> str:
    """Format a difference of shares in percentage points."""
    if difference is None:
        return ""
    if round(difference * 100, 1) == 0:
        return "0.0"
    return f"{difference * 100:+.1f}".replace("-", "−")  # noqa: RUF001


@register.filter
def p_value(p: float | None) -> str:
    if p is None:
        return ""
    return "< 0.001" if p < 0.001 else f"{p:.3f}" if p < 0.1 else f"{p:.2f}"


@register.filter
def ignore_reason(reasons: str) -> str:
    return ", and ".join(
        _IGNORE_REASONS.get(reason) or (words(reason) if reason.isidentifier() else reason)
        for reason in reasons.split(", ")
    )


@register.filter
def words(code: Any) -> str:
    return str(code).replace("_", " ")


@register.filter
def limits_in_words(limits: dict[str, float]) -> str:
    """Describe an entry's limits."""
    writers: dict[str, Callable[[float], str]] = {
        "steps": lambda steps: f"{steps:,.0f} steps",
        "seconds": duration,
        "command_seconds": lambda seconds: f"{duration(seconds)} a command",
        "cost_usd": dollars,
    }
    return ", ".join(write(limits[key]) for key, write in writers.items() if limits.get(key))


@register.filter
def sandbox_limits(limits: dict[str, Any]) -> str:
    def write(name: str, value: Any) -> str:
        if name.endswith("_bytes"):
            return f"{words(name.removesuffix('_bytes'))} {filesizeformat(value)}"
        if name.endswith("_seconds"):
            return f"{words(name.removesuffix('_seconds'))} {duration(value)}"
        return f"{words(name)} {value}"

    return ", ".join(
        write(name, value) for name, value in limits.items() if value and not isinstance(value, list)
    )


@register.simple_tag(takes_context=True)
def task_query(context: template.Context, **more: str) -> str:
    """Give the query of a link that keeps the page's filters on tasks."""
    return Filters.read(context["request"].GET).task_query(**more)


@register.simple_tag(takes_context=True)
def group_query(context: template.Context, facet: Facet, group: str) -> str:
    return Filters.read(context["request"].GET).in_group(facet, group).task_query()


@register.filter
def wall_time(seconds: float | None) -> str:
    return "" if seconds is None else duration(round(seconds))


@register.inclusion_tag("pages/parts/task_picker.html", takes_context=True)
def task_picker(context: template.Context) -> dict[str, Any]:
    """Offer to leave out tasks and tests, inside a filter form."""
    filters, tasks = Filters.read(context["request"].GET), public_results(context["suite"]).tasks
    excluded = named(tasks, filters.excluded_tasks)
    boxes = tuple(sorted((name, slug in excluded) for slug, name in short_names(tasks).items()))
    return {
        "filters": filters,
        "excluded": len(excluded),
        "unknown": unknown_names(tasks, filters.excluded_tasks),
        "boxes": _task_boxes(boxes),
    }


@lru_cache(maxsize=8)
def _task_boxes(boxes: tuple[tuple[str, bool], ...]) -> SafeString:
    return component("task_boxes", boxes=boxes)


@register.inclusion_tag("pages/parts/filter_faults.html", takes_context=True)
def filter_faults(context: template.Context) -> dict[str, Any]:
    """Warn of whatever in the address was meant as a filter, and is none."""
    request = context["request"]
    faults = faults_in(request.GET, public_results(context["suite"]).tasks) if request.GET else []
    return {"faults": faults, "meant": meant_filters(request)}


@register.simple_tag(takes_context=True)
def tasks_in_words(context: template.Context) -> str:
    return Filters.read(context["request"].GET).tasks_in_words(public_results(context["suite"]).tasks)


@register.simple_tag
def filled_columns(rows: Iterable[tuple[Any, Cell]]) -> dict[str, bool]:
    """Say which columns of parts/result_cells.html have anything in them."""
    cells = [cell for _, cell in rows]
    scored = [cell for cell in cells if cell.kind > Kind.WAITING]
    return {
        "passed": any(cell.total for cell in scored),
        "cost_usd": any(cell.cost_usd is not None for cell in cells),
        "calls": any(cell.calls is not None for cell in cells),
        "trust": bool(scored),
    }


register.filter("language_in_words", solution_language_name)


@register.filter
def task_name(slug: str, suite: Suite) -> str:
    """Name a task by its program, or by its repository where two programs share a name."""
    return _task_labels(public_results(suite)).get(slug) or Task(slug=slug).name


@kept_until_a_change
def _task_labels(results: Results) -> dict[str, str]:
    return task_labels(results.tasks)
