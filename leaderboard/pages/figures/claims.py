"""Where an entry's claims and the server's results part."""

from collections.abc import Sequence
from dataclasses import dataclass

from evaluation.environment import from_environment
from leaderboard.entries.models import Entry, Task
from leaderboard.entries.rescoring import DisputeSettings
from leaderboard.pages.figures.outcomes import with_evidence
from leaderboard.scoring.rule import TaskScore


@dataclass(frozen=True)
class Rerun:
    task: Task
    claimed: TaskScore
    server: TaskScore
    disputed: bool

    @property
    def gap(self) -> float:
        return self.server.pass_rate - self.claimed.pass_rate


def reruns_of(entry: Entry, tasks: Sequence[Task]) -> list[Rerun]:
    """The tasks that have both a claim and a result of the server's, the widest gap first."""
    is_disputed = from_environment(DisputeSettings).is_disputed
    reruns = []
    for attempt in with_evidence(entry.attempts.filter(server_bits__isnull=False), tasks):
        claimed, server, task = attempt.claimed_score, attempt.server_score, attempt.task
        if claimed and server:
            disputed = not task.unreliable and is_disputed(claimed.pass_rate, server.pass_rate)
            reruns.append(Rerun(task, claimed, server, disputed))
    return sorted(reruns, key=lambda rerun: -abs(rerun.gap))
