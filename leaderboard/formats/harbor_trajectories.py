"""Picks a trial's trajectory from the logs in its `agent/` folder, and joins one that is in parts."""

import re
from pathlib import Path

from leaderboard.formats import trajectories
from leaderboard.formats.documents import utf8_chunks
from leaderboard.formats.harbor_trials import Trial
from leaderboard.formats.reading import Reading
from leaderboard.formats.signatures import read_head
from leaderboard.formats.tree import Member

_ATIF = re.compile(r"agent/trajectory(?:\.cont-([0-9]{1,6}))?\.json")
# An agent's own log comes first where it records more than Harbor's conversion of it.
_LOGS = (
    re.compile(r"agent/mini-swe-agent\.trajectory\.json"),
    _ATIF,
    re.compile(r"agent/[^/]*\.atif\.jsonl"),
    re.compile(r"agent/sessions/projects/.*\.jsonl"),
    re.compile(r"agent/sessions/.*rollout-[^/]*\.jsonl"),
    re.compile(r"agent/(claude-code|codex)\.txt"),
)


def attach_trajectories(trials: dict[str, Trial], reading: Reading) -> None:
    for task_id, trial in trials.items():
        run = reading.tasks[task_id]
        for log in _LOGS:
            names = sorted(filter(log.fullmatch, trial.files), key=_part_order)
            if names and run.trajectory is None:
                parts = [trial.files[name] for name in names]
                with reading.file(parts[0].path, optional=True):
                    path = _joined(parts, reading, as_array=log is _ATIF)
                    trajectories.attach(path, parts[0].path, reading.suite.tasks[task_id], reading)
    trajectories.name_model(reading)


def _part_order(name: str) -> tuple[int, str]:
    atif = _ATIF.fullmatch(name)
    return int(atif[1] or 0) if atif else name.count("/"), name


def _joined(parts: list[Member], reading: Reading, *, as_array: bool) -> Path:
    if len(parts) == 1:
        return parts[0].content
    path = reading.new_file("trajectory.json" if as_array else "trajectory.jsonl")
    opening, between, closing = (b"[", b",", b"]") if as_array else (b"", b"\n", b"")
    with path.open("wb") as joined:
        for number, part in enumerate(parts):
            read_head(part.content)
            joined.write(between if number else opening)
            with part.content.open("rb") as file:
                joined.writelines(utf8_chunks(file))
        joined.write(closing)
    return path
