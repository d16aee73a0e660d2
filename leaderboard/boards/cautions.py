"""Chooses the caution that a row of the board shows beside its trust level."""

from typing import NamedTuple

from django.template.defaultfilters import pluralize

from leaderboard.boards.lines import Line

_MOST_MISSING_SHARE = 0.05
"""A run that lacks results for more of its tasks than this is partial."""


class Caution(NamedTuple):
    label: str
    reason: str
    is_serious: bool = True


def caution_of(line: Line) -> Caution | None:
    return next(iter(cautions_of(line)), None)


def cautions_of(line: Line) -> list[Caution]:
    """List all that apply. Cheating, and what could hide too high a score, come first."""
    cautions, runs = [], getattr(line, "runs", 1)

    def tasks(count: int) -> str:
        return counted(count) if runs == 1 else f"{counted(count, 'attempt')} in its {runs} runs"

    if line.disqualified_tasks:
        reason = f"A moderator found a broken rule on {tasks(line.disqualified_tasks)}."
        cautions.append(Caution("disqualified task", f"{reason} Such a task scores 0."))
    if line.disputed_tasks:
        reason = f"On {tasks(line.disputed_tasks)}, the server's result is far from the team's claim."
        cautions.append(Caution("disputed", f"{reason} The server's result is the one that counts."))
    if line.stopped_tasks:
        reason = f"The team stopped the server from testing {tasks(line.stopped_tasks)}."
        cautions.append(Caution("check stopped", reason))
    if line.vouched is False and not line.pending and not line.example:
        doubt = "the server has not confirmed its score"
        if line.unguarded_share and not line.claimed_share:
            doubt = "some of the passes that the server found could have been faked"
        reason = f"No moderator has confirmed who this team is, and {doubt}."
        cautions.append(Caution("unverified team", reason))
    if line.resent_tasks:
        reason = f"The team replaced its work on {tasks(line.resent_tasks)} after it saw a result."
        cautions.append(Caution("resent", reason))
    if line.departures:
        reason = f"The run departs from the benchmark's standard conditions. {line.departures}."
        cautions.append(Caution("non-standard", reason, is_serious=False))
    missing = tasks_without_result(line)
    if missing > _MOST_MISSING_SHARE * line.tasks and not line.pending:
        subject = "It has no result for" if runs == 1 else "One of its runs has no result for at least"
        reason = f"{subject} {missing} of the {line.tasks} tasks. A task without a result scores 0."
        cautions.append(Caution("partial", reason, is_serious=False))
    return cautions


def tasks_without_result(line: Line) -> int:
    """Count them. For repeated runs, give the least that the worst run lacks."""
    if line.attempted is None:
        return 0
    runs, unattempted = getattr(line, "runs", 1), line.tasks - line.attempted
    # A system's row has its worst run's `attempted`, and the sum of its runs' `awaiting_result`.
    return unattempted + line.awaiting_result if runs == 1 else max(unattempted, line.awaiting_result // runs)


def counted(count: int, noun: str = "task") -> str:
    return f"{count:,} {noun}{pluralize(count)}"
