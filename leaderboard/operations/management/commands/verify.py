import sys
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from django.core.management import CommandError, CommandParser
from docker import DockerClient

from evaluation.environment import format_bytes
from evaluation.protocol.outcome import PROTOCOL_VERSION
from evaluation.sandbox.engine_host import SetupError
from evaluation.sandbox.errors import SandboxUnavailable
from evaluation.suites.catalogue import Suite
from evaluation.suites.installed import PRACTICE, find_suite, installed_suites, suites_dir
from evaluation.suites.practice.prepare import prepare
from leaderboard.formats.pointers import PointerError
from leaderboard.formats.registry import with_work
from leaderboard.formats.run import ChoiceNeeded, Refusal, Run, TaskRun, one_line
from leaderboard.formats.upload import read_upload
from leaderboard.operations.sandbox_command import SandboxCommand
from leaderboard.verify import report
from leaderboard.verify.rerun import rerun
from leaderboard.verify.struck import struck_by_registry
from leaderboard.verify.verdict import Concern, RunVerdict, TaskVerdict, add_rerun, start_verdict

_NOT_INSTALLED = "The task is not installed on this host. `cleanroom fetch_tasks` gets it."


class Command(SandboxCommand):
    help = (
        "Scores, audits, replays and tests a run, and writes one report. Run it again to resume. Exits 0 if "
        "nothing is found, 3 if something needs a look, and 4 if nothing is found but not all was checked."
    )

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        add = parser.add_argument
        add("run", type=Path, metavar="RUN", help="a run, or a registry pull request's folder")
        add("--suite", help="a slug or a suite folder; by default, whichever has the tasks")
        add("--system", default="", help="which of several agents or models in the run")
        add("--json", action="store_true", help="write JSON, not Markdown")
        add("--out", type=Path, metavar="FILE", help="write the report here")

    def say(self, message: str) -> None:
        self.stderr.write(one_line(message, 1000), str)

    def handle(self, *args: Any, run: Path, out: Path | None, **options: Any) -> None:
        if out and (out.is_dir() or not out.parent.is_dir()):
            raise CommandError(f"{out} cannot be written. Name a file in a folder that exists.")
        suites = [find_suite(options["suite"])] if options["suite"] else installed_suites()
        with TemporaryDirectory() as scratch:
            runs, verdict = self._read(run, suites, Path(scratch), options["system"])
            self._rerun(list(self._audit(runs, verdict)), verdict)
        text = report.as_json(verdict) if options["json"] else report.as_markdown(verdict)
        if out:
            out.write_text(f"{text}\n", encoding="utf-8")
            self.say(f"The report is in {out}.")
        else:
            self.stdout.write(text)
        if verdict.conclusion:
            sys.exit(verdict.conclusion.value)

    def _read(
        self, path: Path, suites: list[Suite], scratch: Path, system: str
    ) -> tuple[list[Run], RunVerdict]:
        """Read the run, with the work from the repository that its `pointer.yaml` names."""
        read = partial(read_upload, scratch=scratch, system=system)
        try:
            run = read(path, suites)
        except ChoiceNeeded as error:
            raise CommandError(f"{error} Name it with --system.") from error
        except Refusal as error:
            raise CommandError(str(error)) from error
        verdict = RunVerdict(path.resolve().name, run.suite, run.format, 1 + len(run.repeats), [])
        try:
            verdict.struck = struck_by_registry(path, run.suite)
        except Refusal as refusal:
            verdict.not_checked.append(f"The registry's ignored tests were not left out. {refusal}")
        lacks_work = not all(
            (task.solution or task.pointer) and task.trajectory for task in run.tasks.values()
        )
        if run.manifest.source_url and lacks_work and path.is_dir():
            self.say(f"Fetching {run.manifest.source_url}")
            try:
                run = with_work(run, path, scratch / "repository", partial(read, suites=[run.suite]))
            except PointerError as error:
                verdict.not_checked.append(f"pointer.yaml was not followed. {error}")
            except Refusal as refusal:
                verdict.findings += [
                    Concern("repository_refused", str(problem)) for problem in refusal.problems
                ]
        verdict.warnings = list(map(str, run.warnings))
        return [run, *run.repeats], verdict

    def _audit(self, runs: list[Run], verdict: RunVerdict) -> Iterator[tuple[TaskVerdict, TaskRun]]:
        """Add each task to the verdict, and yield those that have work for the sandbox."""
        self.say("Auditing the trajectories")
        for number, run in enumerate(runs, 1):
            for task_id, work in run.tasks.items():
                task = run.suite.tasks[task_id]
                verdict.tasks.append(
                    found := start_verdict(task, number, work, verdict.struck.get(task_id, b""))
                )
                if not (work.solution or work.pointer or work.trajectory):
                    continue
                if task.blobs.is_dir() or _is_practice(run.suite):
                    yield found, work
                else:
                    found.not_checked.append(_NOT_INSTALLED)

    def _rerun(self, waiting: list[tuple[TaskVerdict, TaskRun]], verdict: RunVerdict) -> None:
        if not waiting:
            return
        with ExitStack() as stack:
            try:
                client = stack.enter_context(self.engine())
                verdict.host = _describe_host(client)
                suite = verdict.suite
                if _is_practice(suite):
                    suite = prepare(suites_dir() / PRACTICE, client, self.say)
            except (SetupError, SandboxUnavailable) as error:
                verdict.not_checked.append(f"No solution was tested. {error}")
                return
            for number, (found, work) in enumerate(waiting, 1):
                self.say(f"[{number}/{len(waiting)}] {found.task}")
                task, struck = suite.tasks[found.task], verdict.struck.get(found.task, b"")
                try:
                    result = self.in_sandbox(
                        task.id,
                        partial(rerun, task=task, work=work, run_format=verdict.format, struck=struck),
                    )
                except SandboxUnavailable as error:
                    self.say(f"It could not be run. {error}")
                    found.not_checked.append(f"It could not be run. {error}")
                else:
                    add_rerun(found, result, work.claim, struck)


def _is_practice(suite: Suite) -> bool:
    return suite.tasks_folder.parent == suites_dir() / PRACTICE


def _describe_host(client: DockerClient) -> dict[str, str]:
    engine = client.info()
    security = [option.split(",")[0].removeprefix("name=") for option in engine.get("SecurityOptions") or ()]
    return {
        "system": f"{engine['OperatingSystem']}, kernel {engine['KernelVersion']}, {engine['Architecture']}",
        "size": f"{engine['NCPU']} cores and {format_bytes(engine['MemTotal'])} of memory",
        "docker": ", ".join(
            [engine["ServerVersion"], f"cgroup v{engine.get('CgroupVersion', 1)}", *security]
        ),
        "software": f"Cleanroom Leaderboard {version('cleanroom-leaderboard')}, protocol {PROTOCOL_VERSION}",
    }
