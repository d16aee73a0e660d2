"""Rebuilds a solution by repeating a trajectory's commands and file tools in a fresh cleanroom."""

from pathlib import Path, PurePosixPath

import msgspec

from evaluation.cleanroom.container import Cleanroom, CommandResult, UnreadableSolution, submits
from evaluation.cleanroom.settings import DEFAULT_COMMAND_SECONDS, AgentSettings
from evaluation.sandbox.docker import Sandbox
from evaluation.sandbox.errors import LimitExceeded
from evaluation.suites.catalogue import Task
from evaluation.trajectories import mask_text
from evaluation.trajectories.model import (
    Action,
    ProcessEvent,
    ReadOnly,
    Shell,
    Trajectory,
    Unaudited,
    Unreplayable,
)
from evaluation.trajectories.replay.edits import CannotReplay
from evaluation.trajectories.replay.player import TIMED_OUT, Player

_INTERRUPTED = 130
_MOST_LISTED = 100


class Divergence(msgspec.Struct, frozen=True):
    """A command whose exit code is not the recorded one. -1 stands for running out of time."""

    step: int
    command: str
    recorded: int
    replayed: int


class Replay(msgspec.Struct):
    ok: bool = False
    """Every step was repeated, and any uploaded solution's source was rebuilt."""
    problem: str = ""
    step: int | None = None
    """The step that `problem` names."""
    actions: int = 0
    """How many were repeated."""
    divergences: list[Divergence] = []
    """The first hundred."""
    divergence_count: int = 0
    differing_files: list[str] = []
    """The first hundred."""
    notes: list[str] = []
    may_hold_secrets: bool = True
    """The actions have something that is masked in the log, and would be in clear in what they built."""


def replay(
    sandbox: Sandbox,
    task: Task,
    trajectory: Trajectory,
    destination: Path,
    *,
    solution: Path | None = None,
    settings: AgentSettings | None = None,
) -> Replay:
    """Replay a trajectory, and compare what it builds with `solution` if one is given.

    Where the result is `ok`, `destination` holds the rebuilt solution. Our own failures raise.
    """
    settings = settings or AgentSettings.from_environment()
    report = Replay(notes=list(trajectory.warnings))
    actions = [(step.number, action) for step, action in trajectory.actions() if _had_effect(action)]
    if not actions:
        return _failed(report, "The trajectory has no command and writes no file.")
    for number, action in actions:
        if isinstance(action, Unreplayable):
            return _failed(report, f"Step {number} cannot be replayed. {action.reason}", number)
    if skipped := [step.number for step, action in trajectory.actions() if isinstance(action, Unaudited)]:
        report.notes.append(f"Calls that we cannot follow were skipped, the first at step {skipped[0]}.")
    report.may_hold_secrets = any(mask_text(action.text) != action.text for _, action in actions)
    cleanroom = Cleanroom(sandbox, task, settings)
    allowed = trajectory.limits.get("command_seconds") or DEFAULT_COMMAND_SECONDS
    most = settings.max_command_seconds
    player = Player(cleanroom, trajectory, min(allowed, most), settings.max_seconds, most)
    try:
        _play(player, actions, report)
        if not report.problem:
            if running := player.finish():
                report.notes.append(f"Background commands that were still running at the end: {running}.")
            cleanroom.export(destination)
            if solution:
                report.differing_files = cleanroom.differences_from(solution, _MOST_LISTED)
    except LimitExceeded as error:
        _failed(report, f"The rebuilt workspace cannot be kept. {error}")
    except UnreadableSolution:
        _failed(report, "The uploaded solution cannot be unpacked, to compare it with the replay.")
    cleanroom.close()
    if report.differing_files:
        _explain_difference(report, actions)
    report.differing_files = [_shown(name) for name in report.differing_files]
    report.ok = not report.problem
    return report


def _had_effect(action: Action) -> bool:
    if isinstance(action, Shell):
        return not (action.failed and action.was_refused)
    if isinstance(action, ProcessEvent):
        return not action.failed and bool(action.keys or action.stops or action.exit_code is not None)
    return not (action.failed or isinstance(action, ReadOnly))


def _play(player: Player, actions: list[tuple[int, Action]], report: Replay) -> None:
    for number, action in actions:
        try:
            result = player.play(action)
        except (CannotReplay, LimitExceeded) as error:
            _failed(report, f"Step {number} cannot be replayed. {error}", number)
            return
        report.actions += 1
        if result is None:
            continue
        if action.exit_code is not None and _diverges(action.exit_code, result):
            report.divergence_count += 1
            if len(report.divergences) < _MOST_LISTED:
                divergence = Divergence(number, _shown(action.text), action.exit_code, result.exit_code)
                report.divergences.append(divergence)
        if submits(result) and action.output is None:
            return


def _diverges(recorded: int, result: CommandResult) -> bool:
    if result.exit_code == _INTERRUPTED:  # Codex records that as 1
        return recorded == 0
    return recorded not in TIMED_OUT if result.timed_out else recorded != result.exit_code


def _explain_difference(report: Replay, actions: list[tuple[int, Action]]) -> None:
    path, *others = report.differing_files
    problem = f"The replay did not rebuild the uploaded solution's source: {path[:200]} differs or is missing"
    problem += ", among other files." if others else "."
    name = PurePosixPath(path).name
    step = next((number for number, action in reversed(actions) if name in action.text), None)
    problem += f" Step {step} is the last that names it." if step else " No step names it."
    if report.divergences:
        problem += f" The replay first diverged at step {report.divergences[0].step}."
        step = step or report.divergences[0].step
    _failed(report, problem, step)


def _failed(report: Replay, problem: str, step: int | None = None) -> Replay:
    report.problem, report.step = _shown(problem, 1000), step
    return report


def _shown(text: str, length: int = 300) -> str:
    """Mask text and then shorten it, in that order so that half a key is never left."""
    return mask_text(text[: length + 1000]).replace("\0", "")[:length]
