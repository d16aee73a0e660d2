"""Finds why an entry lost: its failed tests, the tasks that it lost whole, and those that it nearly won."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from enum import StrEnum
from functools import cached_property, lru_cache
from typing import Any, NamedTuple, overload

import numpy as np
from numpy.typing import NDArray

from evaluation.suites.names import canonical_test_name
from leaderboard.boards.analysis.messages import Messages
from leaderboard.boards.analysis.pass_counts import PassCounts, passes_by_others
from leaderboard.boards.standings import Standing
from leaderboard.entries.bulk import fetch_rows
from leaderboard.entries.models import Attempt, Suite, Task
from leaderboard.entries.models.attempts import analysed
from leaderboard.entries.rescoring import load_evidence
from leaderboard.scoring.cells import Cell, Kind
from leaderboard.scoring.evidence import ranked_result
from leaderboard.scoring.rule import ALMOST_PERCENT, TestIndex, without

Positions = NDArray[np.intp]
FEWEST_OTHERS = 2
"""With fewer other entries on a task, there is no "most" of them."""


class Cause(StrEnum):
    NO_SOLUTION = "no_solution"
    FAILED_BUILD = "failed_build"
    LIMIT = "limit"
    DISQUALIFIED = "disqualified"
    OTHER_ERROR = "other_error"
    EVERY_TEST_FAILED = "every_test_failed"
    UNKNOWN = "unknown"

    @property
    def label(self) -> str:
        named = {"limit": "Exceeded a limit", "unknown": "Cause not stated"}
        return named.get(self) or self.replace("_", " ").capitalize()


_CAUSES = {
    Cause.NO_SOLUTION: "no_submission bad_archive",
    Cause.FAILED_BUILD: "compile_failed no_executable no_executable_hash copy_executable_failed",
    Cause.LIMIT: "time_limit memory_limit process_limit disk_limit output_limit"
    " AgentTimeoutError VerifierTimeoutError ContextLengthExceededError OutputLengthExceededError",
    Cause.DISQUALIFIED: "reference_copy",
}
"""The server's verdicts, the official harness's error codes, and Harbor's exceptions."""
_CAUSE_OF = {code: cause for cause, codes in _CAUSES.items() for code in codes.split()}


class LostTask(NamedTuple):
    task: str
    cause: Cause
    code: str
    """The server's verdict, or else the error in the team's report. Blank if there is none."""
    attempted: bool


def lost_tasks(standing: Standing) -> list[LostTask]:
    """List them. A task that still waits for its result is not lost."""
    lost = [(t, cell) for t, cell in standing.by_task() if cell.pass_rate == 0]
    attempts = Attempt.objects.filter(entry=standing.entry.pk, task__in=[task.pk for task, _ in lost])
    codes = {
        task: verdict or claimed
        for task, verdict, claimed in attempts.values_list("task", "result__verdict", "claimed_error")
    }
    return [_explained(task.slug, cell, codes.get(task.pk, "")) for task, cell in lost]


def _explained(task: str, cell: Cell, code: str) -> LostTask:
    code = "" if code == "tested" else code
    if not cell.attempted:
        cause = Cause.NO_SOLUTION
    elif cell.kind == Kind.DISQUALIFIED:
        cause, code = Cause.DISQUALIFIED, ""
    elif code:
        cause = _CAUSE_OF.get(code, Cause.OTHER_ERROR)
    else:
        cause = Cause.EVERY_TEST_FAILED if cell.kind == Kind.COUNTED else Cause.UNKNOWN
    return LostTask(task, cause, code, cell.attempted)


class Goal(StrEnum):
    RESOLVED = "resolved"
    ALMOST_RESOLVED = "almost_resolved"


class NearWin(NamedTuple):
    task: str
    goal: Goal
    tests_short: int
    passed: int
    total: int


class FailureGroup(NamedTuple):
    name: str
    """The message's pattern, or the test file as its tests' names spell it."""
    tests: int
    tasks: int
    largest_task: str
    """The task that has most of these failures."""


class FailedTest(NamedTuple):
    task: str
    test: str
    file: str
    message: str


class UnusualFailure(NamedTuple):
    task: str
    test: str
    file: str
    message: str
    passed_by: int
    entries: int
    """The other public entries that have per-test results on the task."""


class _Files(NamedTuple):
    names: list[str]
    codes: NDArray[np.uint32]


def file_of(test: str) -> str:
    """Give `tests.test_cli`, of `<branch>/eval.tests.test_cli.TestFlags.test_help[a.b]`."""
    parts = canonical_test_name(test).partition("/")[2].partition("[")[0].split(".")[:-1]
    while len(parts) > 1 and parts[-1][:1].isupper():
        parts.pop()
    return ".".join(parts) or "No file"


@lru_cache(maxsize=256)
def _files_of(index: TestIndex) -> _Files:
    numbers: dict[str, int] = {}
    codes = [numbers.setdefault(file_of(name), len(numbers)) for name in index.names]
    return _Files(list(numbers), np.array(codes, np.uint32))


class _TaskFailures:
    """One task's failed tests, as positions in its index."""

    def __init__(self, task: Task, failed: bytes, packed_messages: bytes) -> None:
        self.task, self.index, self._packed = task, task.test_index(), packed_messages
        self.positions = np.flatnonzero(self.index.flags(failed))

    @cached_property
    def messages(self) -> Messages:
        return Messages.unpack(self._packed) if self._packed else Messages.none(len(self.index))

    @property
    def files(self) -> _Files:
        return _files_of(self.index)

    def sizes(self, names: list[str], codes: NDArray[np.uint32]) -> Iterator[tuple[str, int]]:
        counts = np.bincount(codes[self.positions]).tolist()
        return ((name, count) for name, count in zip(names, counts, strict=False) if count)

    def matching(self, file: str, message: str) -> Positions:
        positions = self.positions
        for wanted, kind in ((file, "files"), (message, "messages")):
            if wanted:
                names, codes = getattr(self, kind)
                positions = positions[codes[positions] == (names.index(wanted) if wanted in names else -1)]
        return positions

    def test(self, position: int) -> FailedTest:
        name = self.index.names[position]
        return FailedTest(
            self.task.slug, name, file_of(name), self.messages.patterns[self.messages.codes[position]]
        )


class TestList(Sequence[Any]):
    """Failed tests, whose rows are made only when asked for: an entry may have 200,000."""

    __test__ = False

    def __init__(
        self, parts: list[tuple[_TaskFailures, Positions]], others: Sequence[PassCounts] = ()
    ) -> None:
        """With each part's `others`, the rows are `UnusualFailure`s, the most widely passed first."""
        self._tasks, self._others = [task for task, _ in parts], others
        self._owners = np.repeat(np.arange(len(parts)), [len(positions) for _, positions in parts])
        self._positions = np.concatenate([np.empty(0, np.intp), *(positions for _, positions in parts)])
        if others:
            shares = [of.passed_by[at] / of.entries for (_, at), of in zip(parts, others, strict=True)]
            order = np.argsort(-np.concatenate(shares), kind="stable")
            self._owners, self._positions = self._owners[order], self._positions[order]

    def __len__(self) -> int:
        return len(self._positions)

    @overload
    def __getitem__(self, at: int) -> Any: ...
    @overload
    def __getitem__(self, at: slice) -> list[Any]: ...
    def __getitem__(self, at: int | slice) -> Any:
        if isinstance(at, slice):
            return [self[number] for number in range(len(self))[at]]
        owner, position = self._owners[at], self._positions[at]
        test = self._tasks[owner].test(position)
        if not self._others:
            return test
        of = self._others[int(owner)]
        return UnusualFailure(**test._asdict(), passed_by=int(of.passed_by[position]), entries=of.entries)


class Failures:
    """The counted tests that an entry fails. Tasks that were lost before any test ran are left out."""

    def __init__(self, standing: Standing) -> None:
        self.standing = standing

    @cached_property
    def lost(self) -> list[LostTask]:
        return lost_tasks(self.standing)

    @cached_property
    def _by_task(self) -> dict[str, _TaskFailures]:
        untested = {lost.task for lost in self.lost if lost.cause != Cause.EVERY_TEST_FAILED}
        tasks = [task for task in self.standing.results.tasks if task.slug not in untested]
        attempts = Attempt.objects.filter(entry=self.standing.entry.pk)
        packed = dict(fetch_rows(analysed(attempts).values_list("task", "analysis__packed_messages")))
        found = {}
        for row in sorted(load_evidence(attempts, tasks), key=lambda row: row.column):
            ranked, task = ranked_result(row.evidence), tasks[row.column]
            if ranked.kind == Kind.COUNTED and ranked.bits is not None:
                messages = bytes(packed.get(task.pk, b""))
                found[task.slug] = _TaskFailures(task, without(ranked.counted.bits, ranked.bits), messages)
        return found

    @property
    def total(self) -> int:
        return sum(len(task.positions) for task in self._by_task.values())

    def nearest_wins(self) -> list[NearWin]:
        """List unresolved tasks that pass half of their tests, the closest to its next goal first."""
        wins = []
        for task, cell in self.standing.by_task():
            if cell.passed and cell.total and not cell.resolved and 2 * cell.passed >= cell.total:
                needed = cell.total if cell.almost_resolved else -(-cell.total * ALMOST_PERCENT // 100)
                goal = Goal.RESOLVED if needed == cell.total else Goal.ALMOST_RESOLVED
                wins.append(NearWin(task.slug, goal, needed - cell.passed, cell.passed, cell.total))
        return sorted(wins, key=lambda win: (win.tests_short, win.goal != Goal.RESOLVED))

    def by_message(self) -> list[FailureGroup]:
        """Group them across tasks, the largest group first."""
        tests, tasks = Counter[str](), Counter[str]()
        largest: dict[str, tuple[int, str]] = {}
        for slug, task in self._by_task.items():
            for pattern, count in task.sizes(*task.messages):
                tests[pattern] += count
                tasks[pattern] += 1
                if count > largest.get(pattern, (0,))[0]:
                    largest[pattern] = count, slug
        return [
            FailureGroup(name, count, tasks[name], largest[name][1]) for name, count in tests.most_common()
        ]

    def by_file(self) -> list[FailureGroup]:
        """Group them within each task, across its branches, the largest group first."""
        groups = (
            FailureGroup(file, count, 1, slug)
            for slug, task in self._by_task.items()
            for file, count in task.sizes(*task.files)
        )
        return sorted(groups, key=lambda group: -group.tests)

    def tests(self, tasks: Collection[str], file: str = "", message: str = "") -> TestList:
        chosen = [self._by_task[slug] for slug in tasks if slug in self._by_task]
        return TestList([(task, task.matching(file, message)) for task in chosen])

    def unusual(self, suite: Suite) -> TestList:
        """List the tests that it fails while more than half of the other public entries pass them."""
        counts = passes_by_others(suite, self.standing.entry.pk)
        parts, others = [], []
        for failed in self._by_task.values():
            of = counts.get((failed.task.pk, failed.task.index_digest))
            if of and of.entries >= FEWEST_OTHERS:
                parts.append((failed, failed.positions[2 * of.passed_by[failed.positions] > of.entries]))
                others.append(of)
        return TestList(parts, others)
