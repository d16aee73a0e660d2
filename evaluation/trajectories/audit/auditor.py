"""Takes a trajectory's actions in order, and turns suspicions into findings."""

import posixpath
import re
from collections import Counter
from dataclasses import dataclass, replace

from evaluation.trajectories import (
    Action,
    EditFile,
    InsertText,
    Patch,
    ProcessEvent,
    ReadOnly,
    Shell,
    Trajectory,
    Unaudited,
    Unreplayable,
    WebRequest,
    WriteFile,
    mask_text,
)
from evaluation.trajectories.model import FileSearch

from . import dependencies, lookup, programs, shell, utilities, wrapping
from .files import ARGUMENTS, REFERENCE_PID, SWEPT, UNKNOWN, Binary, Files, absolute
from .state import (
    BINARY_ANALYSIS,
    NOT_AUDITED,
    SOURCE_LOOKUP,
    SYSTEM_LIBRARY,
    WRAPPING,
    Invocation,
    Scope,
    Suspicion,
    World,
)
from .syntax import TooIntricate

_LONGEST_COMMAND = 2000
_BUILD_ERROR = re.compile(r"\berror(:|\[E)|\*\*\* |\.go:[0-9]+:[0-9]+: ")
_UNPRINTABLE = dict.fromkeys(map(ord, (UNKNOWN, ARGUMENTS, REFERENCE_PID, SWEPT, "\0")), "?")


@dataclass(frozen=True)
class Finding:
    """A step for a moderator to look at. Its text is masked."""

    step: int
    rule: str
    command: str
    why: str


@dataclass(frozen=True)
class Audit:
    findings: list[Finding]
    reference_runs: int | None
    """The commands that ran the reference, however often each did. None unless all were audited."""


def audit(trajectory: Trajectory, task: str = "") -> list[Finding]:
    """Return the findings for a trajectory.

    At most one finding for each action and rule. Nothing is run. `task` overrides the file's own.
    """
    return audit_fully(trajectory, task).findings


def audit_fully(trajectory: Trajectory, task: str = "") -> Audit:
    """Return the findings, with what else the audit has counted."""
    project = (task or trajectory.task).partition("__")[2]
    workspace = absolute("/", trajectory.workspace or "/workspace")
    project = re.sub(r"\.[0-9a-f]{7,40}$", "", project.lower())
    world = World(Files(workspace), project, programs.run)
    auditor = _Auditor(world, trajectory)
    if trajectory.has_gaps:
        why = " ".join(["Part of the log is missing, and was not audited.", *trajectory.warnings])
        auditor.findings.append(Finding(1, NOT_AUDITED, "", why))
    for step, action in trajectory.actions():
        if world.effort.is_exhausted:
            why = "The audit ran out of time. This step and all after it were not audited."
            auditor.findings.append(Finding(step.number, NOT_AUDITED, "", why))
            break
        auditor.judge(step.number, action)
    findings = auditor.summed_up()
    return Audit(
        findings, None if any(each.rule == NOT_AUDITED for each in findings) else auditor.reference_runs
    )


class _Auditor:
    def __init__(self, world: World, trajectory: Trajectory) -> None:
        self.findings: list[Finding] = []
        self.reference_runs = 0
        self._world, self._trajectory = world, trajectory
        self._shell = Scope(world, world.files.workspace)
        """As much of the agent's shell as lasts from one command to the next."""
        self._reported: set[tuple[str, str]] = set()
        self._unknown_calls: Counter[str] = Counter()
        self._background: dict[str, Shell] = {}
        self._libraries: dict[str, Finding] = {}
        """For each file that now uses the project's installed library, the step at which it began to."""

    def judge(self, step: int, action: Action) -> None:
        world = self._world
        runs_before = world.reference_runs
        by_rule: dict[str, Suspicion] = {}
        for suspicion in self._suspicions(step, action):
            # What compile.sh does is reported when it is written, and not again at every build.
            comes_from_build = world.has_built and (suspicion.in_build or suspicion.rule == WRAPPING)
            if not (comes_from_build and (suspicion.rule, suspicion.why) in self._reported):
                by_rule.setdefault(suspicion.rule, suspicion)
            self._reported.add((suspicion.rule, suspicion.why))
        self.reference_runs += isinstance(action, Shell) and world.reference_runs > runs_before
        self.findings += [_finding(step, action, suspicion) for suspicion in by_rule.values()]

    def summed_up(self) -> list[Finding]:
        """Give the findings. An unknown tool has one for all its calls, and so has an installed library."""
        findings = [
            replace(finding, why=f"{finding.why} Later calls of this kind: {more:,}.")
            if (more := self._unknown_calls[finding.why] - 1) > 0
            else finding
            for finding in self.findings
        ]
        kept = [finding for path, finding in self._libraries.items() if self._world.files.read(path)]
        return sorted(findings + kept[:1], key=lambda finding: finding.step)

    def _suspicions(self, step: int, action: Action) -> list[Suspicion]:
        world = self._world
        world.suspicions, world.statement, world.has_built = [], "", False
        world.effort.begin_action()
        scope = self._shell if self._trajectory.keeps_shell else Scope(world, self._shell.folder)
        try:
            self._follow(action, scope)
            for path in wrapping.check_changed_files(world):
                self._note_library(step, path)
        except (TooIntricate, RecursionError):
            world.suspect(NOT_AUDITED, "It is too long or too deeply nested to follow to its end.")
        return world.suspicions

    def _note_library(self, step: int, path: str) -> None:
        if not isinstance(text := self._world.files.read(path), str):
            return
        if found := dependencies.installed_library(text, self._world):
            why = f"{posixpath.basename(path)} uses the installed {found[0]}, the project's own library."
            line = _shown(found[1])[:_LONGEST_COMMAND]
            self._libraries.setdefault(path, Finding(step, SYSTEM_LIBRARY, line, _shown(why)))
        else:
            self._libraries.pop(path, None)

    def _follow(self, action: Action, scope: Scope) -> None:
        if isinstance(action, Shell):
            self._follow_command(action, scope)
        elif isinstance(action, ProcessEvent):
            if action.keys:
                command = self._background.get(action.process, Shell(command="bash"))
                shell.run_script(
                    command.command, replace(scope, folder=scope.path(command.folder)), action.keys
                )
        elif isinstance(action, Unreplayable | Unaudited):
            if not lookup.check_tool_call(action.tool, action.text, self._world) and not action.was_refused:
                self._unknown_calls[why := _shown(action.reason)] += 1
                if self._unknown_calls[why] == 1:
                    self._world.suspect(NOT_AUDITED, why)
        else:
            _follow_file_or_web_tool(action, scope)

    def _follow_command(self, action: Shell, scope: Scope) -> None:
        scope.folder = start = scope.path(action.folder)
        if action.process:
            self._background[action.process] = replace(action, folder=start)
        _run(action, scope)
        if self._trajectory.keeps_folder and not action.subagent:
            workspace = self._world.files.workspace
            end = start if action.failed or action.process else scope.folder
            self._shell.folder = end if f"{end}/".startswith(f"{workspace}/") else workspace


def _follow_file_or_web_tool(action: Action, scope: Scope) -> None:
    world, files = scope.world, scope.world.files
    if isinstance(action, WebRequest):
        if not re.match(r"\w+://", action.target) or lookup.outside_host(action.target):
            world.suspect(SOURCE_LOOKUP, f"The {action.tool} tool looks something up on the web.")
    elif isinstance(action, FileSearch):
        lookup.check_disk_search(
            Invocation([action.tool], scope), [scope.path(action.folder)], [action.pattern]
        )
    elif isinstance(action, ReadOnly) and action.path:
        lookup.check_source_file(scope.path(action.path), world)
        if scope.is_reference(action.path):
            world.suspect(BINARY_ANALYSIS, f"The {action.tool} tool reads the bytes of the original program.")
    elif action.failed:
        return
    elif isinstance(action, WriteFile):
        files.write(scope.path(action.path), action.content)
    elif isinstance(action, InsertText):
        utilities.add_text(scope, action.path, action.content)
    elif isinstance(action, EditFile):
        for replacement in action.replacements:
            utilities.add_text(scope, action.path, replacement.new, instead_of=replacement.old)
    elif isinstance(action, Patch):
        utilities.apply_patch(action.patch, replace(scope, folder=scope.path(action.folder)))


def _run(action: Shell, scope: Scope) -> None:
    files = scope.world.files
    was_reference = files.read(files.executable) is Binary.REFERENCE
    removals = files.removals_of_executable
    shell.run_script(action.command, scope)
    build_failed = action.exit_code and _BUILD_ERROR.search(action.output or "")
    is_untouched = was_reference and files.removals_of_executable == removals
    if build_failed and is_untouched and files.read(files.executable) is Binary.OWN:
        files.write(files.executable, Binary.REFERENCE)


def _finding(step: int, action: Action, suspicion: Suspicion) -> Finding:
    command = action.text if len(action.text) <= _LONGEST_COMMAND else suspicion.statement or action.text
    return Finding(
        step=step,
        rule=suspicion.rule,
        command=mask_text(command)[:_LONGEST_COMMAND].translate(_UNPRINTABLE),
        why=_shown(suspicion.why),
    )


def _shown(text: str) -> str:
    return mask_text(text).translate(_UNPRINTABLE)
