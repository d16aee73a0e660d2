"""A view's address holds its filters, order and page, so that any view can be shared."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from django.core.paginator import Page, Paginator
from django.http import QueryDict

from leaderboard.entries.models import Task
from leaderboard.entries.standings import Filters, mentions

Item = TypeVar("Item")
SortKeys = Mapping[str, Callable[[Item], Any]]
_YES_OR_NO = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def filters_from(query: QueryDict) -> Filters:
    """A filter may be repeated. Those whose values never hold a comma also take a list: `language=rs,go`."""
    return Filters(
        languages=listed(query, "language"),
        difficulties=listed(query, "difficulty"),
        tasks=listed(query, "task"),
        trusts=listed(query, "trust"),
        providers=tuple(filter(None, query.getlist("provider"))),
        agents=tuple(filter(None, query.getlist("agent"))),
        open_weights=_YES_OR_NO.get(query.get("open_weights", "").lower()),
        text=query.get("q", "").strip(),
    )


def listed(query: QueryDict, name: str) -> tuple[str, ...]:
    return tuple(filter(None, (part.strip() for value in query.getlist(name) for part in value.split(","))))


def task_matcher(query: QueryDict) -> Callable[[Task], bool]:
    """For a table of tasks, where `q` searches the tasks and not the entries."""
    filters = filters_from(query)
    return lambda task: filters.keeps_task(task) and mentions(f"{task.slug} {task.repository}", filters.text)


def in_order(items: Iterable[Item], keys: SortKeys[Item], query: QueryDict) -> list[Item]:
    """By `sort=column` or `sort=-column`. Blanks come last either way, and ties keep their order."""
    sort = query.get("sort", "")
    key = keys.get(sort.removeprefix("-"))
    if key is None:
        return list(items)
    keyed = [(key(item), item) for item in items]
    known = [pair for pair in keyed if pair[0] is not None]
    known.sort(key=lambda pair: pair[0], reverse=sort.startswith("-"))
    return [item for _, item in known] + [item for value, item in keyed if value is None]


def page_of(items: Sequence[Item], query: QueryDict, size: int = 50) -> Page[Item]:
    return Paginator(items, size).get_page(query.get("page"))


@dataclass(frozen=True)
class Choice:
    """One list in a filter form."""

    name: str
    label: str
    options: Mapping[str, str]
    blank: str = "All"
