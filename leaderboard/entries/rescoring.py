"""Turns attempts into scorecards. Whatever can change a ranked figure ends here."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from evaluation.environment import from_environment
from leaderboard.entries.bulk import fetch_rows
from leaderboard.entries.models import Attempt, Entry, Scorecard, Suite, Task
from leaderboard.entries.models.attempts import server_is_ranked
from leaderboard.scoring import rule
from leaderboard.scoring.cells import CELL, Cells, Kind, empty_cells, lowest_trust
from leaderboard.scoring.trust import LEVELS, Trust

_ENTRIES_A_BATCH = 50
_TRUST_LEVELS = {trust.value: trust.level for trust in Trust}
_EVIDENCE = (
    "entry_id",
    "task_id",
    "claimed_index_id",
    "claimed_bits",
    "claimed_rate",
    "server_index_id",
    "server_bits",
    "server_trust",
    "disqualified_for",
    "cost_usd",
    "calls",
)


@dataclass(frozen=True)
class DisputeSettings:
    dispute_tolerance: float = 0.05
    """How far a task's claimed pass rate may be from the server's."""

    def is_disputed(self, claimed_rate: float, server_rate: float) -> bool:
        return round(abs(claimed_rate - server_rate), 12) > self.dispute_tolerance


def rescore_entry(entry: Entry, tasks: list[Task] | None = None) -> None:
    """Pass `tasks` only if they are `current_tasks()`, read under the suite's lock that is still held."""
    assert entry.suite is not None
    with entry.suite.locked():
        _rescore(tasks or entry.suite.current_tasks(), [entry.pk])
        entry.touch()


def rescore_suite(suite: Suite) -> int:
    """Returns the number of entries rescored."""
    with suite.locked():
        tasks = suite.current_tasks()
        scored = suite.entries.filter(state=Entry.State.READY).exclude(origin=Entry.Origin.CITED)
        entry_ids = list(scored.values_list("pk", flat=True))
        for start in range(0, len(entry_ids), _ENTRIES_A_BATCH):
            _rescore(tasks, entry_ids[start : start + _ENTRIES_A_BATCH])
        suite.touch()
    return len(entry_ids)


def _rescore(tasks: list[Task], entry_ids: list[int]) -> None:
    evidence = Attempt.objects.filter(entry_id__in=entry_ids).values_list(*_EVIDENCE)
    cells, disputed = _work_out(tasks, entry_ids, fetch_rows(evidence))
    scorecards = [
        Scorecard(entry_id=pk, trust=LEVELS[level], disputed_tasks=disputes, packed_cells=row.tobytes())
        for pk, level, disputes, row in zip(entry_ids, lowest_trust(cells), disputed, cells, strict=True)
    ]
    Scorecard.objects.bulk_create(
        scorecards,
        update_conflicts=True,
        unique_fields=["entry"],
        update_fields=["trust", "disputed_tasks", "packed_cells"],
    )


def _work_out(tasks: list[Task], entry_ids: list[int], evidence: Collection[Any]) -> tuple[Cells, list[int]]:
    """The entries' cells, and each one's number of disputed tasks.

    Works on plain tuples, since a strike brings 200,000 attempts through this loop. For the same
    reason it skips `current_bits` and `server_is_ranked` where they have nothing to decide.
    """
    disputes = from_environment(DisputeSettings)
    columns = {task.pk: (column, task, task.index_id, task.counted) for column, task in enumerate(tasks)}
    rows = {pk: row for row, pk in enumerate(entry_ids)}
    disputed = [0] * len(entry_ids)
    reported, counts = Trust.REPORTED.level, Kind.COUNTED.value
    places, values = [], []
    for entry, task_id, index, bits, rate, server_index, server_bits, trust, banned, cost, calls in evidence:
        if task_id not in columns:
            continue
        column, task, present_index, counted = columns[task_id]
        level, total = reported, counted.total
        if bits is not None:
            kind = counts
            passed = counted.passed(bits if index == present_index else task.current_bits(bits, index))
            rate = rule.pass_rate(passed, total)
        else:
            kind = Kind.WAITING if rate is None else Kind.BARE_RATE
            passed = total = rule.NO_COUNT
        if server_bits is not None and server_is_ranked(True, rate is not None, task.unreliable):
            kind, level, total = counts, _TRUST_LEVELS[trust], counted.total
            passed = counted.passed(task.current_bits(server_bits, server_index))
            claimed_rate, rate = rate, rule.pass_rate(passed, total)
            disputed[rows[entry]] += claimed_rate is not None and disputes.is_disputed(claimed_rate, rate)
        if banned:
            kind, passed, total, rate = Kind.DISQUALIFIED, 0, counted.total, 0.0
        places.append(rows[entry] * len(tasks) + column)
        values.append((kind, level, passed, total, rate or 0.0, cost, calls))

    cells = empty_cells(len(entry_ids), [counted.total for *_, counted in columns.values()])
    cells.reshape(-1)[places] = np.array(values, dtype=CELL)
    return cells, disputed
