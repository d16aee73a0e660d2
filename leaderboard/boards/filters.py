"""Reads the filters in an address, applies them to tasks and entries, and says in words what they keep."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Self
from urllib.parse import urlencode

from django.http import QueryDict

from leaderboard.boards.listings import Listing
from leaderboard.entries.models import Task
from leaderboard.errors import BadRequest
from leaderboard.scoring.trust import Trust
from leaderboard.text import one_line

_YES_OR_NO = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_SWITCHES = ("open_weights", "standard", "private", "passed_by_reference", "finished", "resolved")
_DIFFICULTIES = ("easy", "medium", "hard", "unknown")
# A list may be pasted from a spreadsheet, a paper or a program.
_TASK_NAME = re.compile(r"""[^\s,;"'`\[\]()\ufeff]+""")
_FAULTS_SHOWN = 10


@dataclass(frozen=True)
class Filters:
    """Those on tasks and tests change the figures. The others only hide lines, which keep their ranks."""

    languages: Collection[str] = ()
    difficulties: Collection[str] = ()
    tasks: Collection[str] = ()
    excluded_tasks: Collection[str] = ()
    passed_by_reference: bool = False

    trusts: Collection[str] = ()
    providers: Collection[str] = ()
    agents: Collection[str] = ()
    open_weights: bool | None = None
    text: str = ""
    standard: bool | None = None

    @classmethod
    def read(cls, query: QueryDict) -> Self:
        """A filter may be repeated. Those whose values hold no comma also take a list: `language=rs,go`."""
        return cls(
            languages=_listed(query, "language"),
            difficulties=_listed(query, "difficulty"),
            tasks=_task_names(query, "task") or _task_names(query, "tasks"),
            excluded_tasks=_task_names(query, "exclude_task"),
            passed_by_reference=bool(yes_or_no(query, "passed_by_reference")),
            trusts=_listed(query, "trust"),
            providers=tuple(filter(None, query.getlist("provider"))),
            agents=tuple(filter(None, query.getlist("agent"))),
            open_weights=yes_or_no(query, "open_weights"),
            text=query.get("q", "").strip(),
            standard=yes_or_no(query, "standard"),
        )

    @property
    def of_tasks(self) -> "Filters":
        """Those that change the figures."""
        return Filters(
            self.languages, self.difficulties, self.tasks, self.excluded_tasks, self.passed_by_reference
        )

    def in_group(self, facet: str, group: str) -> Self:
        """Choose one language or one difficulty."""
        return (
            replace(self, languages=(group,)) if facet == "language" else replace(self, difficulties=(group,))
        )

    def on_task(self, task: Task) -> Self:
        """Keep the filters on entries, and put this one task in place of the others."""
        return replace(
            self,
            languages=(),
            difficulties=(),
            tasks=(task.slug,),
            excluded_tasks=(),
            passed_by_reference=False,
        )

    @property
    def narrows_tasks(self) -> bool:
        return self.of_tasks != Filters()

    @property
    def hides_entries(self) -> bool:
        return self != self.of_tasks

    def task_query(self, **more: str) -> str:
        """Write the filters on tasks as a query with its `?`, after any other parameters."""
        lists = {
            "language": self.languages,
            "difficulty": self.difficulties,
            "task": self.tasks,
            "exclude_task": self.excluded_tasks,
            "passed_by_reference": ["true"] if self.passed_by_reference else [],
        }
        query = more | {name: ",".join(values) for name, values in lists.items()}
        written = urlencode({name: value for name, value in query.items() if value}, safe=",")
        return f"?{written}" if written else ""

    def chosen(self, tasks: Sequence[Task]) -> list[Task]:
        """Give the tasks that are kept, in their order."""
        wanted, excluded = named(tasks, self.tasks), named(tasks, self.excluded_tasks)
        return [
            task
            for task in tasks
            if (_among(task.language, self.languages) or _among(task.language_name, self.languages))
            and _among(task.difficulty, self.difficulties)
            and (task.slug in wanted or not self.tasks)
            and task.slug not in excluded
        ]

    def keeps_entry(self, entry: Listing) -> bool:
        """Apply every filter on entries but `standard`, which needs the entry's results."""
        return (
            _among(entry.trust, self.trusts)
            and _among(entry.provider, self.providers)
            and _among(entry.agent, self.agents)
            and self.open_weights in (None, entry.open_weights)
            and (not self.text or mentions(_about(entry), self.text))
        )

    def tasks_in_words(self, tasks: Sequence[Task]) -> str:
        """Describe the filters on tasks. It names those kept or those left out, whichever are fewer."""
        grouped, kept = replace(self, tasks=(), excluded_tasks=()).chosen(tasks), self.chosen(tasks)
        names, left_out = short_names(tasks), set(grouped).difference(kept)
        clauses = []
        if self.languages:
            languages = {task.language_name for task in Filters(self.languages).chosen(tasks)}
            clauses.append(f"language {_either(sorted(languages) or self.languages)}")
        if self.difficulties:
            clauses.append(f"difficulty {_either(self.difficulties)}")
        if left_out and kept:
            word, listed = ("only", kept) if len(kept) < len(left_out) else ("without", left_out)
            clauses.append(f"{word} {', '.join(sorted(names[task.slug] for task in listed))}")
        if self.passed_by_reference:
            clauses.append("only tests that the original program passes on this server")
        return "; ".join(clauses)

    def entries_in_words(self) -> str:
        lists = {"trust": self.trusts, "provider": self.providers, "agent": self.agents}
        clauses = [f"{name} {_either(values)}" for name, values in lists.items() if values]
        if self.open_weights is not None:
            clauses.append("open weights" if self.open_weights else "closed weights")
        if self.standard is not None:
            clauses.append("full, standard runs" if self.standard else "partial or non-standard runs")
        return "; ".join([*clauses, f"matching “{self.text}”"] if self.text else clauses)


def yes_or_no(query: QueryDict, name: str) -> bool | None:
    return _YES_OR_NO.get(query.get(name, "").lower())


def mentions(about: str, text: str) -> bool:
    """Say whether every word of a search is there."""
    return all(word in about.casefold() for word in text.casefold().split())


def named(tasks: Sequence[Task], names: Collection[str]) -> set[str]:
    """Give the ids of the tasks that have these names."""
    ids = _ids_by_name(tasks) if names else {}
    return {ids[name] for name in map(str.casefold, names) if name in ids}


def unknown_names(tasks: Sequence[Task], names: Collection[str]) -> list[str]:
    ids = _ids_by_name(tasks) if names else {}
    return [name for name in names if name.casefold() not in ids]


def short_names(tasks: Sequence[Task]) -> dict[str, str]:
    """Map each task's id to its program's name, or to itself where two programs share a name."""
    ids = _ids_by_name(tasks)
    return {t.slug: t.name if ids.get(t.name.casefold()) == t.slug else t.slug for t in tasks}


def task_labels(tasks: Sequence[Task]) -> dict[str, str]:
    """Map each task's id to the name that pages show: its program's, or its repository if that is shared."""
    names = short_names(tasks)
    return {t.slug: t.name if names[t.slug] == t.name else t.repository or t.slug for t in tasks}


def faults_in(query: QueryDict, tasks: Sequence[Task]) -> list[str]:
    """List the filters' values that mean nothing, and so would give a figure other than the one meant."""
    filters = Filters.read(query)
    languages = {name for task in tasks for name in (task.language, task.language_name)}
    difficulties = {*_DIFFICULTIES, *(task.difficulty for task in tasks)}
    unknown = {
        "No single task is named {}.": unknown_names(tasks, [*filters.tasks, *filters.excluded_tasks]),
        "No task has the language {}.": [name for name in filters.languages if not _among(name, languages)],
        "There is no difficulty {}.": [
            name for name in filters.difficulties if not _among(name, difficulties)
        ],
        "There is no trust level {}.": [name for name in filters.trusts if not _among(name, list(Trust))],
        "{} must be true or false.": [n for n in _SWITCHES if query.get(n) and yes_or_no(query, n) is None],
    }
    return [fault.format(_quoted(names)) for fault, names in unknown.items() if names]


def refuse_unknown(query: QueryDict, known: Collection[str]) -> None:
    """Refuse a parameter that is not known, since to ignore it would give a wrong figure in silence."""
    if unknown := [name for name in query if name not in known]:
        raise BadRequest(
            f"There is no parameter {_quoted(unknown)} here. Choose from: {', '.join(sorted(known))}."
        )


def _quoted(names: Sequence[str]) -> str:
    """Quote the first few of some names that a visitor gave."""
    shown = ", ".join(f"“{one_line(name, 80)}”" for name in names[:_FAULTS_SHOWN])
    return f"{shown} and {len(names) - _FAULTS_SHOWN} more" if len(names) > _FAULTS_SHOWN else shown


def _ids_by_name(tasks: Sequence[Task]) -> dict[str, str]:
    """Map each task's id to itself, and its program and repository to it where those are unique."""
    holders = defaultdict(set)
    for task in tasks:
        for name in (task.name, task.repository, task.slug.rpartition(".")[0]):
            holders[name.casefold()].add(task.slug)
    unique = {name: slugs.pop() for name, slugs in holders.items() if len(slugs) == 1}
    return unique | {task.slug.casefold(): task.slug for task in tasks}


def _listed(query: QueryDict, name: str) -> tuple[str, ...]:
    return tuple(filter(None, (part.strip() for value in query.getlist(name) for part in value.split(","))))


def _task_names(query: QueryDict, name: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(_TASK_NAME.findall(" ".join(query.getlist(name)))))


def _among(value: str, wanted: Collection[str]) -> bool:
    return not wanted or value.casefold() in map(str.casefold, wanted)


def _either(values: Collection[str]) -> str:
    return " or ".join(values)


def _about(entry: Listing) -> str:
    return f"{entry.model} {entry.agent} {entry.provider} {entry.team or entry.submitter} {entry.slug}"
