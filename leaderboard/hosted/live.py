"""An agent's steps while it works. They pass through the database, as the worker may be on another host."""

import zstandard

from leaderboard.entries.models import Attempt
from leaderboard.hosted.models import OpenTask


def live_trajectory(attempt: Attempt) -> bytes | None:
    """Empty until the first step, and None once the agent has ended."""
    for packed in OpenTask.objects.filter(attempt=attempt).values_list("packed_trajectory", flat=True):
        return zstandard.decompress(packed) if packed else b""
    return None


def publish(task: OpenTask, trajectory: bytes) -> None:
    OpenTask.objects.filter(pk=task.pk).update(packed_trajectory=zstandard.compress(trajectory))
