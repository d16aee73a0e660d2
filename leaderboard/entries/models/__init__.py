from leaderboard.entries.models.attempts import Attempt, Finding
from leaderboard.entries.models.entries import Entry, Event, Scorecard
from leaderboard.entries.models.suites import IndexVersion, Strike, Suite, Task
from leaderboard.entries.models.uploads import Upload

__all__ = [
    "Attempt",
    "Entry",
    "Event",
    "Finding",
    "IndexVersion",
    "Scorecard",
    "Strike",
    "Suite",
    "Task",
    "Upload",
]
