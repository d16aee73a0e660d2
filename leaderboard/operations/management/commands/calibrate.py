from collections.abc import Collection, Iterator
from typing import Any

from django.core.management import CommandError, CommandParser

from evaluation.jobs.calibrate_job import Measured, measure
from evaluation.jobs.evaluate_job import records_of
from evaluation.jobs.inventory import with_remedy
from evaluation.protocol.calibration import DEFAULT_REPEATS, TaskCalibration, UnfitHost, check_fit
from evaluation.protocol.outcome import Verdict
from evaluation.sandbox.errors import TaskUnavailable
from evaluation.suites import catalogue
from evaluation.suites.installed import OFFICIAL, PRACTICE, find_suite, installed_suites, suites_dir
from evaluation.suites.names import short_name
from evaluation.suites.practice.prepare import prepare
from leaderboard.checks.calibration import queue_calibration, record_calibration
from leaderboard.entries.models import Suite, Task
from leaderboard.operations.sandbox_command import SandboxCommand, chosen_tasks
from leaderboard.operations.setup import SiteCommand
from leaderboard.scoring.display import percent
from leaderboard.scoring.rule import TestIndex, pass_rate
from leaderboard.text import one_line

_NAMES_SHOWN = 5


class Command(SiteCommand, SandboxCommand):
    help = "Finds which tests work on this host, by testing the original program and an empty one."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("tasks", nargs="*", metavar="TASK", help="by default, all of the suite's")
        parser.add_argument(
            "--suite", help=f"a slug or a suite folder; by default the one that has the tasks, or {OFFICIAL}"
        )
        parser.add_argument(
            "--repeats", type=int, default=DEFAULT_REPEATS, help="runs of the original program"
        )
        parser.add_argument("--queue", action="store_true", help="leave the work to the sandbox workers")

    def handle(self, *args: Any, tasks: list[str], repeats: int, **options: Any) -> None:
        if repeats < 1:
            raise CommandError("--repeats must be at least 1.")
        source = find_suite(options["suite"] or _suite_with(tasks))
        chosen = sorted({task.id for task in chosen_tasks(source, tasks)})
        suite = _on_site(source)
        stored = {task.slug: task for task in suite.current_tasks() if task.slug in chosen} if suite else {}
        if options["queue"]:
            if suite is None:
                raise CommandError(f"The workers know only the suites in {suites_dir()}. Leave out --queue.")
            queued = queue_calibration(suite, stored.values(), repeats)
            self.say(f"Queued {len(queued)} of {len(stored)} tasks. Any others were already queued.")
            return
        with self.engine() as client:
            if suite and suite.slug == PRACTICE:
                source = prepare(suites_dir() / PRACTICE, client, self.say)
            failed = sum(not self._calibrate(source, task, stored.get(task), repeats) for task in chosen)
        if failed:
            raise CommandError(f"{failed} of {len(chosen)} tasks could not be calibrated.")

    def _calibrate(self, suite: catalogue.Suite, task_id: str, stored: Task | None, repeats: int) -> bool:
        """Calibrate one task, store the figures if the site has it, and say whether it is usable."""
        task = suite.tasks[task_id]
        try:
            measured = self.in_sandbox(task_id, lambda sandbox: measure(sandbox, task, repeats))
        except TaskUnavailable as missing:
            self.stderr.write(f"{task_id}: {with_remedy(str(missing), suite.slug, task_id)}")
            return False
        struck = stored.test_index().names_in(bytes(stored.struck)) if stored else []
        report = _Report(task, measured, struck)
        unreliable = stored and record_calibration(stored, measured).task.unreliable
        self.say(
            "\n  ".join([report.summary() + (", marked unreliable" if unreliable else ""), *report.tests()])
        )
        if problems := list(report.problems()):
            self.stderr.write("\n".join(problems))
        return not problems


def _suite_with(tasks: list[str]) -> str:
    found = Task.objects.filter(slug__in=tasks, retired=False).values_list("suite__slug", flat=True)
    return found.order_by("suite").first() or OFFICIAL


def _on_site(source: catalogue.Suite) -> Suite | None:
    """Find the site's suite. None for a folder that is not installed, whatever its slug."""
    installed = {suite.tasks_folder.resolve() for suite in installed_suites()}
    return Suite.objects.get(slug=source.slug) if source.tasks_folder.resolve() in installed else None


class _Report:
    """Describes a calibration, test by test, to whoever sets up the task."""

    def __init__(self, task: catalogue.Task, measured: Measured, struck: Collection[str]) -> None:
        assert measured.source and measured.nothing
        self._task, self._struck, self._verdict = task.id, struck, measured.reference[0].verdict
        self._calibration: TaskCalibration = measured.source
        index = TestIndex([test for test in task.read_tests().active if test not in struck])
        self._floor = index.names_in(index.bits_from_records(records_of(measured.nothing)))
        self._tests = {
            test: (self._calibration.branches[branch], short_name(name))
            for test in index.names
            for branch, _, name in [test.partition("/")]
        }

    def summary(self) -> str:
        checked = sum(name in found.checked for found, name in self._tests.values())
        unguarded = sum(name in found.unguarded for found, name in self._tests.values())
        parts = [
            f"ceiling {self._share(checked + unguarded)}, floor {self._share(len(self._floor))}",
            f"{checked:,} checked, {unguarded:,} checked without the guard",
            f"{len(self._tests) - checked - unguarded:,} left out",
        ]
        if self._verdict != Verdict.TESTED:
            parts.append(f"the original program's verdict is {self._verdict}")
        return f"{self._task}: {', '.join(parts)}"

    def tests(self) -> Iterator[str]:
        for test, (found, name) in self._tests.items():
            if name in found.unreported:
                yield f"is never reported {test}"
            elif name in found.uncheckable:
                flips = any(found.passed_in(repeat, name) for repeat in range(self._calibration.repeats))
                yield f"{'flips' if flips else 'fails'} {test}"
                if message := found.failures.get(name):
                    yield f"  {one_line(message, 300)}"
            elif name in found.unguarded:
                yield f"needs the plain run {test}"
        yield from (f"passes with a program that does nothing {test}" for test in self._floor)

    def problems(self) -> Iterator[str]:
        """Say why the task cannot be used as it is."""
        for branch, found in self._calibration.branches.items():
            missing = sorted(
                name for of, name in self._tests.values() if of is found and name in found.unreported
            )
            if missing and (found.unlisted or found.unreported == found.scored):
                reported = ", ".join(found.unlisted[:_NAMES_SHOWN]) or "none"
                yield (
                    f"{self._task}: branch {branch} never reported {len(missing):,} of the names in "
                    f"tests.json, such as {missing[0]}. Instead it reported: {reported}."
                )
        try:
            check_fit(self._calibration, self._task, self._struck)
        except UnfitHost as unfit:
            yield f"{unfit} It must pass at least half for solutions to be scored."

    def _share(self, passed: int) -> str:
        return f"{passed:,} of {len(self._tests):,} ({percent(pass_rate(passed, len(self._tests)))})"
