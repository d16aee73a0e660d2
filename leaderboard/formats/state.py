"""Holds the state that the readers share for one upload: its tasks, problems and warnings so far."""

import difflib
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta
from itertools import filterfalse
from pathlib import Path
from tempfile import mkdtemp
from typing import TypeVar

from evaluation.suites.catalogue import Suite, Task
from evaluation.suites.names import canonical_task_id
from evaluation.text import TextError
from leaderboard.formats.run import (
    BARE_RATES,
    ChoiceNeeded,
    Claim,
    Manifest,
    Problem,
    Refusal,
    Run,
    TaskNeeded,
    TaskRun,
    UploadLimits,
    one_line,
    problem_in,
)
from leaderboard.scoring.conditions import conditions_of
from leaderboard.scoring.rule import TestIndex

MOST_PROBLEMS = 500
MOST_CHOICES = 100
_FIXTURE = "testorg__"
Value = TypeVar("Value")


def bare_rates_warning(count: int) -> Problem:
    cause = (
        f"{count} of the tasks {'has' if count == 1 else 'have'} only a rate. "
        "A rate does not say which tests passed, so it stays the same if a faulty test is later removed."
    )
    return Problem("", cause, "Send per-test results if you have them.", detail=BARE_RATES)


def is_in_future(day: date) -> bool:
    """Say whether the day has yet to begin in every time zone."""
    return day > (datetime.now(UTC) + timedelta(hours=14)).date()


@dataclass(frozen=True)
class ReadRequest:
    """The arguments of `read_upload`."""

    suites: Sequence[Suite]
    scratch: Path
    name: str
    origin: str
    """The upload's name with any folders that are known to be above it. It may name a task."""
    system: str
    task: str
    limits: UploadLimits
    index_of: Callable[[Task], TestIndex] | None
    scores_only: bool


@dataclass
class ReadingState:
    request: ReadRequest
    suite: Suite
    manifest: Manifest = field(default_factory=Manifest)
    tasks: dict[str, TaskRun] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)
    warnings: list[Problem] = field(default_factory=list)
    named: set[str] = field(default_factory=set)
    """Every task name that the upload gave, known or not."""
    models: dict[str, str] = field(default_factory=dict)
    """The models that trajectories name, each with the first file to do so."""
    needs_task: bool = False
    checked_bytes: int = 0
    """How much of the solutions has been unpacked, to see that they are whole."""
    _index: tuple[str, TestIndex] | None = None
    _runs: list[tuple[Manifest, dict[str, TaskRun]]] = field(default_factory=list)

    @property
    def limits(self) -> UploadLimits:
        return self.request.limits

    def refuse(self, file: str, cause: str, remedy: str) -> None:
        """Note a problem and read on, so that the team hears of them all at once."""
        self.problems.append(Problem(file, cause, remedy))
        if len(self.problems) >= MOST_PROBLEMS:
            raise Refusal(*self.problems, Problem("", "Reading stopped here.", "Fix these first."))

    def warn(self, file: str, cause: str, remedy: str = "", *, task: str = "", detail: str = "") -> None:
        if len(self.warnings) < MOST_PROBLEMS:
            self.warnings.append(Problem(file, cause, remedy, task, detail))

    @contextmanager
    def file(self, path: str, *, optional: bool = False) -> Iterator[None]:
        """Report any fault in the block as a problem of this file, or as a warning if it is `optional`."""
        try:
            yield
        except TextError as error:
            problem = problem_in(path, error)
            if optional:
                self.warn(path, f"{problem.cause} The file is left out.", problem.remedy)
            else:
                self.refuse(path, problem.cause, problem.remedy)

    def new_file(self, name: str) -> Path:
        return Path(mkdtemp(dir=self.request.scratch)) / name

    def task(self, name: str, file: str, place: str = "") -> Task | None:
        """Find the task of this name. An unknown name is a problem, reported once."""
        name = name[:300]
        task = self.suite.find_task(name)
        if task is None and name not in self.named and canonical_task_id(name).startswith(_FIXTURE):
            self.warn(file, f"{one_line(name, 120)} is the harness's own test fixture, so it is left out.")
        elif task is None and name not in self.named:
            cause = f"{place}{one_line(name, 120)!r} is not a task of {self.suite.title}."
            self.named.add(name)
            self.refuse(file, cause, self._suggestion(name))
        self.named.add(name)
        return task

    def is_task(self, name: str) -> bool:
        return bool(self.known_id(name))

    def known_id(self, name: str) -> str:
        """Return the id of the task of this name in any candidate suite, or ""."""
        tasks = (suite.find_task(name) for suite in (self.suite, *self.request.suites))
        return next((task.id for task in tasks if task), "")

    def by_task(self, values: Mapping[str, Value], file: str) -> dict[str, Value]:
        """Return the same values under the catalogue's ids."""
        found: dict[str, Value] = {}
        for name, value in values.items():
            if task := self.task(name, file):
                if task.id in found:
                    self.refuse(file, f"{task.id} is given twice, in two spellings.", "Keep one.")
                found[task.id] = value
        return found

    def run_of(self, task: Task) -> TaskRun:
        return self.tasks.setdefault(task.id, TaskRun())

    def index(self, task: Task) -> TestIndex:
        """Give a task's index. Only the latest task's is cached, so read a task's files together."""
        if self.request.index_of:
            return self.request.index_of(task)
        if self._index is None or self._index[0] != task.id:
            self._index = (task.id, TestIndex(task.active_tests()))
        return self._index[1]

    def warn_of_unread(self, solutions: Sequence[str], logs: Sequence[str]) -> None:
        """Say which of the upload's files look like work, and are in a form that is not read."""
        for paths, cause, remedy in (
            (
                solutions,
                "may be a solution, but it is not read or tested",
                "Send it as <task>/submission.tar.gz.",
            ),
            (logs, "may be an agent's log, but it cannot be read, so it is not audited", "Send it as ATIF."),
        ):
            if paths:
                more = f" The same holds for {len(paths) - 1:,} more." if paths[1:] else ""
                self.warn(paths[0], f"This {cause}.{more}", remedy)

    def check_decoding(self, text: str, file: str) -> None:
        """Warn if a byte of the file could not be decoded."""
        if (place := text.find("\ufffd")) >= 0:
            line = text.count("\n", 0, place) + 1
            cause = f"Line {line} has a character that is not valid Unicode, which is read as \ufffd."
            self.warn(file, cause, "Save the file as UTF-8. In Excel, choose CSV UTF-8.")

    def check_test_names(self, task: Task, names: Iterable[str], file: str) -> None:
        """Refuse a name that lost a character in decoding, and warn if no listed test counts."""
        index, names = self.index(task), list(names)
        unusual = filterfalse(str.isascii, names)
        damaged = [name for name in unusual if "\ufffd" in name and index.position(name) is None]
        if damaged and not all(map(str.isascii, index.names)):
            cause = f"The name of the test {one_line(damaged[0])!r} is not valid Unicode."
            self.refuse(file, cause, "Save the file as UTF-8.")
        if names and names[0] not in index.names and all(index.position(name) is None for name in names):
            cause = f"None of the tests listed for {task.id} is one of its active tests, so it scores 0."
            self.warn(
                file, cause, "Check that the results are this task's, named `<branch>/<test>`.", task=task.id
            )

    def check_for_passes(self, task: Task, names: Iterable[str], claim: Claim, file: str) -> None:
        """Warn of a file that seems to list only the failures, which scores 0."""
        if any(claim.bits or b"") or claim.error_code:
            return
        index = self.index(task)
        listed = len({index.position(name) for name in names} - {None})
        if 0 < listed < len(index):
            cause = f"For {task.id}, the file lists {listed:,} of {len(index):,} tests and no pass."
            self.warn(
                file, cause, "A test that is not listed fails, so list those that pass too.", task=task.id
            )

    def choose(self, systems: Collection[str], file: str, what: str) -> str:
        """Return the one system to read, or raise `ChoiceNeeded` if there are several."""
        labels = {one_line(system, 300): system for system in sorted(systems)}
        wanted = self.request.system
        if wanted in labels:
            return labels[wanted]
        if len(systems) == 1:
            return next(iter(systems))
        choices = list(labels)[:MOST_CHOICES]
        cause = f"The upload holds {len(systems):,} {what}, and an entry is one system's run."
        raise ChoiceNeeded(Problem(file, cause, f"Choose one: {'; '.join(choices)}."), choices)

    def end_run(self) -> None:
        """Set the run that has been read aside, so that another may follow."""
        tasks = {
            task_id: task
            for task_id, task in sorted(self.tasks.items())
            if task.claim or task.solution or task.pointer or task.trajectory
        }
        if tasks:
            self._runs.append((self.manifest, tasks))
        self.tasks = {}

    def finish(self, format: str) -> Run:
        self.end_run()
        if self.problems:
            raise (TaskNeeded if self.needs_task else Refusal)(*self.problems)
        if not self._runs:
            remedy = (
                "Send a run folder, a Harbor job, a score.json, an eval.json, trajectories, a solution with "
                "its compile.sh, or a CSV with `task` and `pass_rate` columns."
            )
            nothing = Problem(self.request.name, "There is no result, solution or trajectory in it.", remedy)
            raise Refusal(nothing, *self.warnings)
        runs = [Run(self.suite, format, manifest, tasks, self.warnings) for manifest, tasks in self._runs]
        self._warn_of_departures(runs)
        claims = ((task_id, task.claim) for run in runs for task_id, task in run.tasks.items())
        if bare := len({task_id for task_id, claim in claims if claim and claim.bits is None}):
            self.warn(**vars(bare_rates_warning(bare)))
        if self.manifest.run_date and is_in_future(self.manifest.run_date):
            self.warn(
                "",
                f"`run_date` is {self.manifest.run_date}, in the future, so it is left blank.",
                detail="run_date",
            )
            self.manifest.run_date = None
        runs[0].repeats = runs[1:]
        return runs[0]

    def _warn_of_departures(self, runs: list[Run]) -> None:
        known = (
            found for run in runs for found in conditions_of(run.manifest.limits, run.manifest.conditions, {})
        )
        if departures := dict.fromkeys(f"{found}." for found in known if found.departs):
            remedy = "This departs from the standard conditions, and the board marks it."
            self.warn("", " ".join(departures), remedy)

    def _suggestion(self, name: str) -> str:
        for suite in self.request.suites:
            if suite.find_task(name):
                return f"It belongs to {suite.title}: send each suite's tasks as an entry of their own."
        wanted = canonical_task_id(name)[:100]
        ids = list(self.suite.tasks)
        nearest = [task_id for task_id in ids if wanted in re.split(r"__|\.", task_id)]
        nearest = nearest or difflib.get_close_matches(wanted, ids, n=1)
        return f"Did you mean {nearest[0]}?" if nearest else "Remove it, or choose the suite that has it."
