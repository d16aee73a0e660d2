"""Full-size entries over a suite's real test names, for benchmarks. Their outcomes are random.

They are all named "Synthetic N", and must never be shown as results. The same number gives the same entry.
"""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import yaml

from evaluation.suites.catalogue import Suite
from leaderboard.formats.claims import claim_from_bits
from leaderboard.formats.run import Manifest, Run, TaskRun
from leaderboard.scoring.rule import TestIndex, pack_flags


@dataclass
class Synthetic:
    suite: Suite

    def __post_init__(self) -> None:
        self.indexes = {task.id: TestIndex(task.read_tests().active) for task in self.suite.tasks.values()}

    def run(self, number: int) -> Run:
        """An entry as a reader would give it, in a few milliseconds and with no files."""
        random = np.random.default_rng(number)
        skill = random.uniform(0.15, 0.9)
        tasks = {}
        for task_id, index in self.indexes.items():
            chance = 1.0 if random.random() < skill / 20 else np.clip(random.normal(skill, 0.2), 0, 1)
            bits = pack_flags(random.random(len(index)) < chance)
            cost, calls = round(random.lognormal(1, 1), 4), int(random.integers(5, 500))
            tasks[task_id] = TaskRun(claim_from_bits(bits, index), cost_usd=cost, calls=calls)
        manifest = Manifest(
            submission_id=f"20260101_synthetic-{number:04}",
            model=f"Synthetic {number}",
            agent=f"Synthetic agent {number % 3}",
            provider=f"Synthetic provider {number % 7}",
            submitter="Synthetic",
        )
        return Run(self.suite, "Synthetic", manifest, tasks)

    def write_registry(self, folder: Path, entries: int) -> list[Path]:
        """`submissions/<id>/` for each entry, and an empty `ignored_tests.json`."""
        _write_json(folder / "ignored_tests.json", {})
        return [self.write_entry(folder / "submissions", number) for number in range(entries)]

    def write_entry(self, parent: Path, number: int, *, reports: bool = False) -> Path:
        """A registry entry in a new folder. With `reports`, a run folder with each task's `eval.json`."""
        run = self.run(number)
        said = run.manifest
        folder = parent / said.submission_id
        outcomes = {task_id: self._outcomes(task_id, task) for task_id, task in run.tasks.items()}
        _write_json(folder / "_stats/score.json", outcomes)
        _write_json(folder / "_stats/cost.json", {name: task.cost_usd for name, task in run.tasks.items()})
        _write_json(folder / "_stats/calls.json", {name: task.calls for name, task in run.tasks.items()})
        manifest = {
            "schema_version": 1,
            "submission_id": said.submission_id,
            "submitter": {"name": said.submitter},
            "system": {"model": said.model, "agent": said.agent, "provider": said.provider},
        }
        (folder / "submission.yaml").write_text(yaml.safe_dump(manifest))
        for task_id, tests in outcomes.items() if reports else ():
            _write_json(folder / task_id / f"{task_id}.eval.json", _report(tests))
        return folder

    def _outcomes(self, task_id: str, task: TaskRun) -> dict[str, bool]:
        assert task.claim and task.claim.bits is not None
        index = self.indexes[task_id]
        return dict(zip(index.names, index.flags(task.claim.bits).tolist(), strict=True))


def _report(tests: dict[str, bool]) -> dict[str, Any]:
    records = [
        {"name": name, "branch": branch, "status": "passed" if passed else "failure", "extra": {"time": 0.02}}
        for full_name, passed in tests.items()
        for branch, name in [full_name.split("/", 1)]
    ]
    return {"test_results": records, "error_code": None, "log": []}


def _write_json(path: Path, value: object) -> None:
    """As the official tools write it. Python's own indenting is ten times slower."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(msgspec.json.format(json.dumps(value).encode(), indent=2))
