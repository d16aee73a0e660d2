"""Finds the system that the lead card names, and what can be said of its lead."""

from dataclasses import dataclass
from enum import StrEnum

from leaderboard.boards.breakdowns import FEWEST_TASKS
from leaderboard.boards.comparison import Gap, deciding_gap
from leaderboard.boards.lines import SystemLine, rows_in_doubt, system_lines
from leaderboard.boards.standings import Board, Results, kept_until_a_change
from leaderboard.boards.systems import System, systems_of
from leaderboard.scoring.display import tally


class LeadVerdict(StrEnum):
    PENDING = "pending"
    CITED = "cited"
    ALONE = "alone"
    TOO_FEW_TASKS = "too_few_tasks"
    NOT_SETTLED = "not_settled"
    FIRM = "firm"


@dataclass(frozen=True)
class Leader:
    """The first of the systems that the server checked, or that come from the registry or a verified team.

    A system with a run in `rows_in_doubt` is left out.
    """

    line: SystemLine
    verdict: LeadVerdict
    among: int
    """How many such systems there are."""
    left_out: int
    """How many other systems there are. It is not weighed against them."""
    passed_over: int
    """How many of those rank above it."""
    in_doubt: int
    """How many of those left out have a run in `rows_in_doubt`."""
    tied: int
    first_share: float | None
    """Of the resamples, those in which it is first. None where no verdict can be given."""
    rivals: list[System]
    """Others that could be first."""
    runner_up: System | None
    margin: str


def leader_of(board: Board) -> Leader | None:
    """Find it whichever rows the filters hide. None if no system may be named."""
    return _leader_in(board.results)


@kept_until_a_change
def _leader_in(results: Results) -> Leader | None:
    everyone = systems_of(results).in_order if results.tasks else []
    vouched = [system for system in everyone if system.vouched]
    doubted = rows_in_doubt(results) if vouched else set()
    eligible = [system for system in vouched if doubted.isdisjoint(system.rows)]
    field = [system for system in eligible if not system.is_pending]
    if not field:
        return None
    first, others = field[0], field[1:]
    runner_up, resampled = others[0] if others else None, first.systems.resampled
    tied = [system for system in others if system.rank == first.rank]
    first_share, rivals, gap = None, [], None
    if _could_change(first, eligible):
        verdict = LeadVerdict.PENDING
    elif first.entry.cited:
        verdict = LeadVerdict.CITED
    elif runner_up is None:
        verdict = LeadVerdict.ALONE
    elif resampled is None:
        verdict = LeadVerdict.TOO_FEW_TASKS
    else:
        numbers = [system.number for system in field]
        first_share = float(resampled.first_shares(numbers)[0])
        contenders = set(resampled.contenders(numbers))
        rivals = [system for system in others if system.number in contenders or system.rank == first.rank]
        gap = deciding_gap(first, runner_up)
        if not rivals and first.task_count < FEWEST_TASKS:
            verdict = LeadVerdict.TOO_FEW_TASKS
        elif rivals or (gap and gap.p_value is not None and not gap.significant):
            verdict = LeadVerdict.NOT_SETTLED
        else:
            verdict = LeadVerdict.FIRM
    return Leader(
        line=system_lines([first])[0],
        verdict=verdict,
        among=len(eligible),
        left_out=len(everyone) - len(eligible),
        passed_over=first.rank - 1,
        in_doubt=len(vouched) - len(eligible),
        tied=len(tied),
        first_share=first_share,
        rivals=rivals,
        runner_up=runner_up,
        margin=_margin(gap, runner_up, verdict) if gap and runner_up else "",
    )


def _could_change(first: System, field: list[System]) -> bool:
    """Say whether the leader awaits results, or a system that it is weighed against awaits enough."""
    results = first.systems.results
    for system in field:
        due = sum(results.entries[row].due_tasks for row in system.rows)
        if due and system.resolved + due / len(system.rows) >= first.resolved:
            return True
    return False


def _margin(gap: Gap, runner_up: System, verdict: LeadVerdict) -> str:
    tasks = tally(round(gap.difference * runner_up.task_count, 9))
    more = f"{tasks} more task{'' if tasks == '1' else 's'}"
    points = "less than 0.1" if gap.difference < 0.0005 else f"{gap.difference * 100:.1f}"
    ours, theirs = (tally(round(share * runner_up.task_count, 9)) for share in (gap.first, gap.second))
    margin = {
        "resolved": f"It resolves {more} than {runner_up.label}.",
        "almost_resolved": (
            f"It resolves as many tasks as {runner_up.label}, and almost resolves {ours} against {theirs}."
        ),
        "mean_pass_rate": f"It leads {runner_up.label} in mean pass rate alone, by {points} points.",
    }[gap.figure]
    if gap.p_value is not None and not gap.significant:
        return f"{margin} That is not significant: another choice of tasks could reverse it."
    if gap.significant and verdict == LeadVerdict.FIRM:
        return f"{margin} Compared task by task, that gap is statistically significant."
    return margin
