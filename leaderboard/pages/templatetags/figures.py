"""Tags for the tables and charts of the public pages: `{% load figures %}`."""

from collections.abc import Callable, Iterable
from html import escape
from typing import Any

from django import template
from django.http import QueryDict
from django.template.defaultfilters import filesizeformat
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from leaderboard.pages.charts.chart import series_of
from leaderboard.pages.choices import Choice
from leaderboard.pages.templatetags.ui import dollars, trust_badge, whole
from leaderboard.scoring.cells import Cell, Kind
from leaderboard.scoring.display import percent

register = template.Library()
register.filter("series", series_of)

_MOST_LISTS = 10
_IGNORE_REASONS = {
    "dummy_pass": "a dummy program passes it",
    "gold_fail": "the reference fails it",
    "gold_flaky": "the reference passes it only sometimes",
    "slow_or_hang": "it is slow, or hangs",
    "outcome_dependent_presence": "whether it is there depends on other outcomes",
    "dependency_ignored": "it depends on an ignored test",
}
_STATES = {
    Kind.NOT_ATTEMPTED: ("", "not attempted"),
    Kind.WAITING: ("badge-info", "no result yet"),
    Kind.DISQUALIFIED: ("badge-bad", "disqualified"),
}


@register.simple_tag(takes_context=True)
def sort_header(context: template.Context, column: str, label: str, classes: str = "") -> SafeString:
    """A figure (class `num` or `figure`) sorts from the highest first, and text from A."""
    query: QueryDict = context["request"].GET.copy()
    now = str(query.get("sort") or context.get("default_sort", ""))
    first, second = column, f"-{column}"
    if {"num", "figure"} & set(classes.split()):
        first, second = second, first
    query["sort"] = second if now == first else first
    query.pop("page", None)
    direction = {column: "ascending", f"-{column}": "descending"}.get(now)
    return format_html(
        '<th scope="col" class="{}"{}><a href="?{}{}" rel="nofollow">{}</a></th>',
        classes,
        format_html(' aria-sort="{}"', direction) if direction else "",
        query.urlencode(),
        context.get("anchor", ""),
        label,
    )


@register.simple_tag(takes_context=True)
def view_query(context: template.Context) -> str:
    """The filters and order in view, for a link to the same data in another form."""
    query: QueryDict = context["request"].GET.copy()
    query.pop("page", None)
    return f"?{query.urlencode()}" if query else ""


@register.simple_tag(takes_context=True)
def select(context: template.Context, choice: Choice) -> SafeString:
    """One list for each value in the address. A value that the list lacks becomes an option of its own."""
    options = {"": choice.blank, **choice.options}
    values = [value for value in context["request"].GET.getlist(choice.name) if value][:_MOST_LISTS] or [""]
    for value in values:
        options.setdefault(value, ", ".join(options.get(part, part) for part in value.split(",")))
    lists = ((choice.label, choice.name, option_list(options.items(), value)) for value in values)
    return format_html_join("", '<label><span>{}</span><select name="{}">{}</select></label>', lists)


@register.filter
def option_list(options: Iterable[tuple[str, str]], chosen: str) -> SafeString:
    """Escapes for itself, since `format_html` is ten times slower, and there may be a thousand."""
    rows = (
        f'<option value="{escape(value)}"{" selected" if value == chosen else ""}>{escape(label)}</option>'
        for value, label in options
    )
    return SafeString("".join(rows))


@register.simple_tag
def interval(low: float | None, high: float | None) -> str:
    return "" if low is None or high is None else f"{percent(low)[:-1]}–{percent(high)}"  # noqa: RUF001


@register.simple_tag
def whisker(value: float, low: float | None, high: float | None, scale: float = 1) -> SafeString:
    """A figure and its interval, on a track from 0 to `scale`."""
    ends = (value if low is None else low, value if high is None else high, value)
    return format_html(
        '<svg class="whisker" aria-hidden="true"><line x2="100%" y1="6" y2="6"/>'
        '<line x1="{}" x2="{}" y1="6" y2="6"/><circle cx="{}" cy="6" r="3.5"/></svg>',
        *(f"{end / (scale or 1):.1%}" for end in ends),
    )


@register.simple_tag
def gap_whisker(value: float, low: float | None, high: float | None, reach: float) -> SafeString:
    """A difference and its interval, on a track from -`reach` to `reach`."""
    shifted = [None if end is None else end + reach for end in (low, high)]
    return whisker(value + reach, shifted[0], shifted[1], 2 * reach)


@register.filter
def rate_bar(share: float | None) -> SafeString | str:
    if share is None:
        return ""
    return format_html(
        '<svg class="bar" aria-hidden="true"><rect width="{}" height="6"/></svg>', f"{share:.1%}"
    )


@register.filter
def result_badge(cell: Cell) -> SafeString | str:
    if cell.kind in _STATES:
        return format_html('<span class="badge {}">{}</span>', *_STATES[cell.kind])
    if cell.resolved:
        return SafeString('<span class="badge badge-good">resolved</span>')
    return SafeString('<span class="badge badge-info">almost</span>') if cell.almost_resolved else ""


@register.filter
def has_result(cell: Cell) -> bool:
    return cell.kind > Kind.WAITING


@register.filter
def result_cells(cell: Cell) -> SafeString:
    """The cells under parts/cell_headers.html. Made here, since a page may have hundreds of rows."""
    rate = cell.pass_rate if has_result(cell) else None
    return format_html(
        '<td class="num">{}</td><td class="track">{}</td><td>{}</td><td class="num optional">{}</td>'
        '<td class="num optional">{}</td><td class="num optional">{}</td><td class="optional">{}</td>',
        "" if rate is None else percent(rate),
        rate_bar(rate),
        result_badge(cell),
        f"{cell.passed:,} of {cell.total:,}" if rate is not None and cell.total else "",
        dollars(cell.cost_usd),
        whole(cell.calls),
        trust_badge(None if rate is None else cell.trust),
    )


@register.filter
def pass_badge(passed: bool) -> SafeString:
    return format_html(
        '<span class="badge badge-{}">{}</span>', *(("good", "passed") if passed else ("bad", "failed"))
    )


@register.filter
def test_name(name: str) -> SafeString:
    """With its branch and module played down."""
    before, dot, _ = name.partition("[")[0].rpartition(".")
    path = before + dot
    return format_html('<code><span class="muted">{}</span><wbr>{}</code>', path, name.removeprefix(path))


@register.filter
def points(difference: float | None) -> str:
    """A difference of shares, in percentage points."""
    if not difference:
        return "" if difference is None else "0.0"
    return f"{difference * 100:+.1f}".replace("-", "−")  # noqa: RUF001


@register.filter
def p_value(p: float | None) -> str:
    if p is None:
        return ""
    return "< 0.001" if p < 0.001 else f"{p:.3f}" if p < 0.1 else f"{p:.2f}"


@register.filter
def ignore_reason(reasons: str) -> str:
    return ", ".join(_IGNORE_REASONS.get(reason, reason) for reason in reasons.split(", "))


@register.filter
def words(code: Any) -> str:
    return str(code).replace("_", " ")


@register.filter
def limits_in_words(limits: dict[str, float]) -> str:
    """An entry's limits."""
    writers: dict[str, Callable[[float], str]] = {
        "steps": lambda steps: f"{steps:,.0f} steps",
        "seconds": _duration,
        "command_seconds": lambda seconds: f"{_duration(seconds)} a command",
        "cost_usd": dollars,
    }
    return ", ".join(write(limits[key]) for key, write in writers.items() if limits.get(key))


@register.filter
def sandbox_limits(limits: dict[str, Any]) -> str:
    def write(name: str, value: Any) -> str:
        if name.endswith("_bytes"):
            return f"{words(name.removesuffix('_bytes'))} {filesizeformat(value)}"
        if name.endswith("_seconds"):
            return f"{words(name.removesuffix('_seconds'))} {_duration(value)}"
        return f"{words(name)} {value}"

    return ", ".join(
        write(name, value) for name, value in limits.items() if value and not isinstance(value, list)
    )


def _duration(seconds: float) -> str:
    if seconds >= 3600:
        return f"{seconds / 3600:.3g} h"
    return f"{seconds / 60:.3g} min" if seconds >= 600 else f"{seconds:g} s"
