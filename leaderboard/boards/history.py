"""Lists what has happened to an entry, and all that the server has found of an attempt."""

from dataclasses import dataclass
from datetime import datetime

from django.template.defaultfilters import pluralize

from leaderboard.entries.models import Attempt, CatalogueChange, Entry, Result, Strike
from leaderboard.scoring.rule import TaskScore


@dataclass(frozen=True)
class Moment:
    at: datetime
    action: str
    reason: str
    is_quoted: bool = False
    """The reason is a person's, and not the server's."""


def history_of(entry: Entry, *, private: bool = False) -> list[Moment]:
    """List it, the latest first. `private` adds the lines that are for the team and staff."""
    events = entry.events.all() if private else entry.events.filter(private=False)
    moments = [
        Moment(event.at, event.action, (private and event.note) or event.reason, bool(event.actor_id))
        for event in events.order_by("-id")
    ]
    if entry.cited is None and entry.state == Entry.State.READY:
        for change in CatalogueChange.objects.filter(suite=entry.suite, at__gt=entry.created_at):
            moments.append(Moment(change.at, "Rescored on a new catalogue", change.summary))
        for strike in Strike.objects.filter(suite=entry.suite):
            tests = f"{strike.test_count:,} test{pluralize(strike.test_count)}"
            if strike.made_at > entry.created_at:
                moments.append(
                    Moment(
                        strike.made_at,
                        f"Rescored with {tests} struck",
                        strike.reason,
                        bool(strike.made_by_id),
                    )
                )
            if strike.undone_at and strike.undone_at > entry.created_at:
                moments.append(
                    Moment(strike.undone_at, f"Rescored with {tests} restored", strike.undo_reason, True)
                )
    return sorted(moments, key=lambda moment: moment.at, reverse=True)


@dataclass(frozen=True)
class ListedResult:
    found_at: datetime | None
    solution_sha256: str
    score: TaskScore | None
    verdict: str
    trust: str
    current: bool
    """Whether it is the server's result for the present work."""
    outdated: bool
    """An earlier protocol found it and may have been wrong, so it is not ranked."""


def results_of(attempt: Attempt) -> list[ListedResult]:
    """List them, the latest first."""
    return [_listed(result, attempt) for result in attempt.results.defer("details").order_by("-pk")]


def _listed(result: Result, attempt: Attempt) -> ListedResult:
    current = result.pk == attempt.result_id
    trust = attempt.server_trust if current else result.trust
    return ListedResult(
        result.found_at,
        result.solution_sha256,
        result.score_on(attempt.task),
        result.verdict,
        trust,
        current,
        result.outdated,
    )
