"""Stores what a job found as a result of its attempt."""

from dataclasses import asdict
from typing import Any

import msgspec

from evaluation.jobs.database import storable_json
from evaluation.jobs.evaluate_job import Tested, records_of
from evaluation.jobs.models import Job
from evaluation.jobs.replay_job import Replayed
from evaluation.originality.report import NOT_EXAMINED
from evaluation.protocol.outcome import Evaluation
from evaluation.sandbox.errors import TaskUnavailable
from leaderboard import files
from leaderboard.checks.jobs import attempt_of
from leaderboard.entries.models import Attempt, Entry, Finding, Task
from leaderboard.entries.originality import find_same_code
from leaderboard.entries.results import REBUILT_SOLUTION, record_server_result
from leaderboard.scoring.rule import Record
from leaderboard.scoring.trust import Trust


def store_tested(job: Job, tested: Tested) -> None:
    if attempt := attempt_of(job):
        hosted = attempt.entry.origin == Entry.Origin.HOSTED
        _record(attempt, tested, Trust.HOSTED if hosted else Trust.REPRODUCED, {})


def store_replayed(job: Job, replayed: Replayed) -> None:
    attempt = attempt_of(job)
    if attempt is None:
        files.discard_on_commit([replayed.rebuilt_solution])
        return
    details = {"replay": msgspec.to_builtins(replayed.replay)}
    if replayed.rebuilt_solution:
        details[REBUILT_SOLUTION] = replayed.rebuilt_solution
    if replayed.tested:
        _record(attempt, replayed.tested, Trust.REPLAYED if replayed.replay.ok else Trust.REPRODUCED, details)
    else:
        record_server_result(
            attempt, attempt.revision, None, trust=None, verdict="", report="", details=storable_json(details)
        )


def complete_records(task: Task, evaluation: Evaluation) -> list[Record]:
    """Give its records, or raise if any is missing: a test that never ran must not be scored as failed."""
    records, index = records_of(evaluation), task.test_index()
    if len(index.deciding_records(records)) < len(index):
        raise TaskUnavailable(f"The worker's tests.json for {task.slug} lacks tests that the site scores.")
    return records


def _record(attempt: Attempt, tested: Tested, trust: Trust, details: dict[str, Any]) -> None:
    evaluation = tested.evaluation
    about = {"notes": evaluation.notes, "provenance": asdict(evaluation.provenance), "reused": tested.reused}
    record_server_result(
        attempt,
        attempt.revision,
        complete_records(attempt.task, evaluation),
        trust=trust,
        verdict=evaluation.verdict,
        report=tested.report,
        details=storable_json(about | details),
        tested_sha256=tested.sha256,
        unguarded=evaluation.unguarded,
        uncheckable=evaluation.uncheckable,
        variable_dependent=evaluation.variable_dependent,
        originality=tested.originality,
    )
    exhibits = msgspec.to_builtins(tested.originality.exhibits) if tested.originality else {}
    findings = [
        Finding(rule=flag.rule, evidence=flag.evidence, exhibits=exhibits.get(flag.rule, []))
        for flag in evaluation.flags
    ]
    if tested.originality and (unfinished := tested.originality.unfinished()):
        findings.append(Finding(rule=NOT_EXAMINED, evidence=" ".join(unfinished)))
    attempt.add_findings(Finding.Source.SANDBOX, findings)
    if tested.originality:
        find_same_code(attempt, tested.originality.sketch)
