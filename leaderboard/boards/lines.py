"""Gives the lines of a board, for entries and for systems, with their uncertainty."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from itertools import islice
from statistics import fmean
from typing import Any, TypeVar

import msgspec
import numpy as np

from evaluation.environment import from_environment
from leaderboard.boards.standings import Board, Results, Standing
from leaderboard.boards.systems import FIGURES, System, resampled_entries
from leaderboard.entries.models import Entry, Finding, WithdrawnRun
from leaderboard.scoring import cells
from leaderboard.scoring.cells import Kind
from leaderboard.scoring.evidence import TrustSettings, leans_on_plain_tests, score_shares
from leaderboard.scoring.statistics import (
    Interval,
    mean_intervals,
    repeated_mean_interval,
    repeated_share_interval,
    wilson_interval,
)
from leaderboard.scoring.trust import Trust

_SUMMED = (
    *("disputed_tasks", "awaiting_result", "resent_tasks", "stopped_tasks", "disqualified_tasks"),
    *("resolved_by_claim", "left_out_tests", "overlap_checked_tasks", "varied_checked_tasks"),
)
_SHARES = ("checked_share", "unguarded_share", "claimed_share")
_AVERAGED = ("mean_input_tokens", "mean_output_tokens", "mean_wall_seconds", "varied_input_agreement")


class Line(msgspec.Struct, frozen=True):
    """One entry on a board. The fields are the board's CSV columns, and snapshots store them.

    So a new field goes last, with a default. A figure that is not known is None.
    """

    rank: int | None
    rank_low: int | None
    rank_high: int | None
    entry: str
    model: str
    agent: str
    provider: str
    team: str
    open_weights: bool | None
    example: bool
    trust: str
    trust_progress: str
    disputed_tasks: int
    tasks: int
    attempted: int | None
    awaiting_result: int
    resolved: int | None
    resolved_share: float | None
    resolved_low: float | None
    resolved_high: float | None
    almost_resolved: int | None
    almost_resolved_share: float | None
    almost_resolved_low: float | None
    almost_resolved_high: float | None
    mean_pass_rate: float | None
    mean_pass_rate_low: float | None
    mean_pass_rate_high: float | None
    mean_cost_usd: float | None
    mean_calls: float | None
    run_date: date | None
    source_url: str
    cited_as_of: str | None
    resent_tasks: int = 0
    stopped_tasks: int = 0
    system: str = ""
    distinction: str = ""
    team_verified: bool | None = None
    departures: str = ""
    own_prompts: bool = False
    cost_is_estimate: bool | None = None
    mean_input_tokens: float | None = None
    mean_output_tokens: float | None = None
    release_date: date | None = None
    system_type: str = ""
    description_url: str = ""
    vouched: bool | None = None
    pending: bool = False

    checked_share: float | None = None
    unguarded_share: float | None = None
    claimed_share: float | None = None
    resolved_by_claim: int | None = None
    """Always 0, since no claim adds to what the server found."""
    private: bool = False
    mean_wall_seconds: float | None = None
    left_out_tests: int = 0
    overlap_checked_tasks: int = 0
    highest_source_overlap: float | None = None
    varied_checked_tasks: int = 0
    varied_input_agreement: float | None = None
    run: int | None = None
    disqualified_tasks: int = 0


_Line = TypeVar("_Line", bound=Line)


def _blank_if_pending(line: _Line) -> _Line:
    """Clear the rank and scores of a line that has no result yet, which would all be 0."""
    if not line.pending:
        return line
    scores = (name for name in line.__struct_fields__ if name.startswith(("rank", *FIGURES)))
    return msgspec.structs.replace(line, **dict.fromkeys(set(scores) - {"resolved_by_claim"}))


def lines_of(standings: Sequence[Standing], *, rank_ranges: bool = True) -> list[Line]:
    """Build a line for each of one board's standings. Pass only one page of them, since each takes time."""
    if not standings:
        return []
    results, rows = standings[0].results, [standing.row for standing in standings]
    grid = results.cells.take(rows, 0)
    means = mean_intervals(grid["rate"])
    resampled = resampled_entries(results) if rank_ranges and standings[0].rank else None
    unknown: Sequence[tuple[int, int] | None] = [None] * len(rows)
    ranges = resampled.ranges(rows) if resampled else unknown
    shares = np.transpose(score_shares(grid)).tolist()
    return [_blank_if_pending(_line(*parts)) for parts in zip(standings, means, ranges, shares, strict=True)]


def _line(
    standing: Standing, mean: Interval | None, ranks: tuple[int, int] | None, shares: list[float]
) -> Line:
    entry, tasks, rank = standing.entry, standing.task_count, standing.rank
    if entry.cited is not None:
        mean = ranks = None
    resolved = wilson_interval(standing.resolved, tasks)
    almost = wilson_interval(standing.almost_resolved, tasks)
    waiting = standing.count(Kind.WAITING)
    input_tokens, output_tokens, wall_seconds = standing.mean_tokens
    checked, unguarded, claimed = map(cells.known, shares)
    return Line(
        rank=rank,
        rank_low=min(rank, ranks[0]) if rank and ranks else None,
        rank_high=max(rank, ranks[1]) if rank and ranks else None,
        entry=entry.slug,
        model=entry.name,
        agent=entry.agent,
        provider=entry.provider,
        team=entry.team or entry.submitter,
        open_weights=entry.open_weights,
        example=entry.origin == Entry.Origin.EXAMPLE,
        trust=entry.trust,
        trust_progress=standing.trust_progress,
        disputed_tasks=entry.disputed_tasks,
        tasks=tasks,
        attempted=standing.attempted,
        awaiting_result=waiting,
        resolved=standing.resolved,
        resolved_share=standing.resolved / tasks,
        resolved_low=resolved.low,
        resolved_high=resolved.high,
        almost_resolved=standing.almost_resolved,
        almost_resolved_share=standing.almost_resolved / tasks,
        almost_resolved_low=almost.low,
        almost_resolved_high=almost.high,
        mean_pass_rate=standing.mean_pass_rate,
        mean_pass_rate_low=mean.low if mean else None,
        mean_pass_rate_high=mean.high if mean else None,
        mean_cost_usd=standing.mean_cost_usd,
        mean_calls=standing.mean_calls,
        run_date=entry.run_date,
        source_url=entry.source_url,
        cited_as_of=entry.cited["as_of"] if entry.cited else None,
        resent_tasks=entry.resent_tasks,
        stopped_tasks=entry.stopped_tasks,
        disqualified_tasks=standing.count(Kind.DISQUALIFIED),
        system=entry.system,
        distinction=entry.distinction,
        team_verified=entry.team_verified,
        departures="; ".join(map(str, entry.departures)),
        own_prompts=bool(entry.conditions.get("prompts")),
        cost_is_estimate=entry.cost_is_estimate,
        mean_input_tokens=input_tokens,
        mean_output_tokens=output_tokens,
        release_date=entry.release_date,
        system_type=entry.system_type,
        description_url=entry.description_url,
        checked_share=checked,
        unguarded_share=unguarded,
        claimed_share=claimed,
        resolved_by_claim=None if entry.cited else 0,
        left_out_tests=int(standing.cells["left_out"].sum()),
        vouched=entry.vouched,
        pending=standing.is_pending,
        private=entry.private,
        run=entry.run or None,
        mean_wall_seconds=wall_seconds,
        overlap_checked_tasks=entry.overlap_checked_tasks,
        highest_source_overlap=entry.highest_source_overlap,
        varied_checked_tasks=entry.varied_checked_tasks,
        varied_input_agreement=entry.varied_input_agreement,
    )


@dataclass(frozen=True)
class Lead:
    """Who is first among all of a board's entries, whichever lines its filters hide."""

    line: Line
    tied: int
    """How many others share first place."""
    first_share: float | None
    """Of the resamples, those in which it is first. None without per-task data."""
    rivals: list[Standing]
    """Other entries whose range of ranks includes first place."""


def rows_in_doubt(results: Results) -> set[int]:
    """Find the entries that may not be named as the leader, whoever sent them.

    Their solutions have a finding that awaits a moderator, or could have faked part of the score.
    """
    waiting = Finding.objects.filter(
        state=Finding.State.OPEN,
        source=Finding.Source.SANDBOX,
        attempt__task__suite=results.tasks[0].suite_id,
    )
    found = set(waiting.values_list("attempt__entry", flat=True))
    leans = leans_on_plain_tests(results.cells, from_environment(TrustSettings))
    return {row for row, entry in enumerate(results.entries) if leans[row] or entry.pk in found}


def lead_of(board: Board) -> Lead | None:
    results = board.results
    if not results.entries or not results.tasks:
        return None
    doubted = rows_in_doubt(results)
    order = [row for row in results.order if row not in doubted and not results.standing(row).is_pending]
    if not order:
        return None
    first = results.standing(order[0])
    resampled = resampled_entries(results) if first.entry.cited is None else None
    rivals = set(resampled.contenders(order)) if resampled else set()
    return Lead(
        line=lines_of([first])[0],
        tied=sum(results.ranks[row] == first.rank for row in order[1:]),
        first_share=float(resampled.first_shares(order)[0]) if resampled and len(order) > 1 else None,
        rivals=[results.standing(row) for row in order[1:] if row in rivals],
    )


class SystemLine(Line, frozen=True):
    """One system on a board. The fields are the columns of systems.csv, and `entry` is its first run."""

    resolved: float | None  # type: ignore[assignment]
    almost_resolved: float | None  # type: ignore[assignment]
    entries: list[str] = []
    runs: int = 1
    missing_runs: int = 0
    resolved_in_any_run: int | None = 0
    resolved_in_every_run: int | None = 0
    resolved_sd: float | None = None
    almost_resolved_sd: float | None = None
    mean_pass_rate_sd: float | None = None


def system_lines(systems: Sequence[System], *, ranked: bool = True) -> list[SystemLine]:
    """Build a line for each of one board's systems. Pass only one page of them, since each takes time."""
    return [line for line, _ in lines_with_runs(systems, ranked=ranked)]


def lines_with_runs(systems: Sequence[System], *, ranked: bool = True) -> list[tuple[SystemLine, list[Line]]]:
    """Like `system_lines`, with the line of each run."""
    if not systems:
        return []
    board = systems[0].systems
    of_runs = iter(lines_of([run for system in systems for run in system.runs], rank_ranges=False))
    resampled = board.resampled if ranked else None
    unknown: Sequence[tuple[int, int] | None] = [None] * len(systems)
    ranges = resampled.ranges([system.number for system in systems]) if resampled else unknown
    withdrawn = defaultdict(set)
    recorded = WithdrawnRun.objects.filter(suite=board.results.tasks[0].suite_id)
    for system_id, slug in recorded.values_list("system", "slug") if ranked else ():
        withdrawn[system_id].add(slug)

    lines = []
    for system, ranks in zip(systems, ranges, strict=True):
        runs = list(islice(of_runs, len(system.rows)))
        fields = msgspec.structs.asdict(runs[0]) | _counts(system, withdrawn[system.entry.system])
        fields |= _rank(system.rank if ranked else None, None if system.entry.cited else ranks)
        fields |= _means(system, runs) if len(runs) > 1 else {}
        lines.append((_blank_if_pending(SystemLine(**fields)), runs))
    return lines


def _rank(rank: int | None, ranks: tuple[int, int] | None) -> dict[str, int | None]:
    low, high = (min(rank, ranks[0]), max(rank, ranks[1])) if rank and ranks else (None, None)
    return {"rank": rank, "rank_low": low, "rank_high": high}


def _counts(system: System, withdrawn: set[str]) -> dict[str, Any]:
    """Count its runs. Missing ones once stood on this row, or came in one upload with those that do."""
    entries = [run.entry for run in system.runs]
    slugs = [entry.slug for entry in entries]
    if len(entries) > 1:
        resolved = system.by_task["resolved"]
        in_any, in_every = int(resolved.any(axis=0).sum()), int(resolved.all(axis=0).sum())
    else:
        in_any = in_every = int(system.resolved)
    return {
        "entries": slugs,
        "runs": len(slugs),
        "missing_runs": len(withdrawn.union(*(entry.repeats for entry in entries)).difference(slugs)),
        "resolved_in_any_run": in_any,
        "resolved_in_every_run": in_every,
    }


def _means(system: System, runs: list[Line]) -> dict[str, Any]:
    def given(name: str) -> list[Any]:
        return [value for run in runs if (value := getattr(run, name)) is not None]

    fields: dict[str, Any] = {name: sum(given(name)) for name in _SUMMED}
    fields |= {name: fmean(given(name)) if given(name) else None for name in _AVERAGED}
    fields["highest_source_overlap"] = max(given("highest_source_overlap"), default=None)
    fields |= {
        name: getattr(system, name) for name in ("attempted", "vouched", "mean_cost_usd", "mean_calls")
    }
    for figure in FIGURES:
        is_count = figure != "mean_pass_rate"
        interval = (repeated_share_interval if is_count else repeated_mean_interval)(system.by_task[figure])
        fields[figure], fields[f"{figure}_sd"] = (
            getattr(system, figure),
            round(float(np.std([getattr(run, figure) for run in system.runs], ddof=1)), 12),
        )
        fields[f"{figure}_low"], fields[f"{figure}_high"] = interval or (None, None)
        if is_count:
            fields[f"{figure}_share"] = fields[figure] / system.task_count
    if score := sum(given("mean_pass_rate")):
        for name in _SHARES:
            parts = ((getattr(run, name) or 0) * (run.mean_pass_rate or 0) for run in runs)
            fields[name] = sum(parts) / score
    ahead = [trust for trust in map(Trust, given("trust")) if trust != system.trust]
    next_level = min(ahead, key=lambda trust: trust.level, default=None)
    return fields | {
        "distinction": system.entry.variant,
        "trust": system.trust.value,
        "trust_progress": f"{len(ahead)} of {len(runs)} runs {next_level}" if ahead else "",
        "run": None,
        "private": any(given("private")),
        "pending": system.is_pending,
        "cost_is_estimate": max(given("cost_is_estimate"), default=None),
    }
