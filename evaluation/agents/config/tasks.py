"""Turns a choice of tasks into the suite's own."""

import difflib
from fnmatch import fnmatchcase

from evaluation.agents.config.types import ConfigProblem, ConfigRefused, TaskChoice
from evaluation.suites.catalogue import Suite, Task
from evaluation.suites.names import canonical_task_id

_MOST_NAMES = 1000


def choose_tasks(suite: Suite, choice: TaskChoice) -> list[Task]:
    if choice.suite and choice.suite != suite.slug:
        cause = f"The configuration is for {choice.suite[:60]!r}, but the suite is {suite.slug!r}."
        raise ConfigRefused(ConfigProblem("datasets[0].name", cause))
    if len(choice.include) + len(choice.exclude) > _MOST_NAMES:
        raise ConfigRefused(ConfigProblem("tasks", f"Give at most {_MOST_NAMES:,} names or patterns."))
    included = {pattern: _matching(suite, pattern) for pattern in choice.include or ["*"]}
    if unknown := [pattern for pattern, ids in included.items() if not ids]:
        raise ConfigRefused(*(_unknown(suite, pattern) for pattern in unknown[:20]))
    ids = set().union(*included.values()).difference(*(_matching(suite, p) for p in choice.exclude))
    if not (tasks := [task for task in suite.tasks.values() if task.id in ids][: choice.first]):
        raise ConfigRefused(ConfigProblem("tasks", "No task is left to run."))
    return tasks


def _matching(suite: Suite, pattern: str) -> set[str]:
    if task := suite.find_task(pattern):
        return {task.id}
    wanted = canonical_task_id(pattern[:300])
    return {task_id for task_id in suite.tasks if fnmatchcase(task_id.lower(), wanted)}


def _unknown(suite: Suite, pattern: str) -> ConfigProblem:
    nearest = difflib.get_close_matches(canonical_task_id(pattern[:100]), suite.tasks, n=1)
    hint = f" Did you mean {nearest[0]}?" if nearest else ""
    return ConfigProblem("tasks", f"{suite.title} has no task {pattern[:100]!r}.{hint}")
