"""Finds the tests that the registry has taken out of scoring, for a run that lies in a checkout of it."""

from pathlib import Path

from evaluation.suites.catalogue import Suite
from evaluation.suites.names import canonical_task_id
from leaderboard.formats.registry import read_struck_tests, struck_tests_file
from leaderboard.formats.run import Problem, Refusal
from leaderboard.scoring.rule import Counted, TestIndex, either


def struck_by_registry(run: Path, suite: Suite) -> dict[str, bytes]:
    """Return the bits of the struck tests, by task. Raise a Refusal for a list that a site would refuse."""
    folder = run.resolve().parent
    if folder.name != "submissions" or not (path := struck_tests_file(folder.parent)):
        return {}
    tasks = {canonical_task_id(task.id): task for task in suite.tasks.values()}
    struck: dict[str, bytes] = {}
    for name, tests in read_struck_tests(path).items():
        if tests and (task := tasks.get(canonical_task_id(name))):
            index = TestIndex(task.active_tests())
            struck[task.id] = either(struck.get(task.id, b""), index.bits_from_names(tests))
            if not Counted(len(index), struck[task.id]).total:
                raise Refusal(Problem(path.name, f"This would leave no test in {task.id}."))
    return struck
