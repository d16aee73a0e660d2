"""Takes a task's claim from the team's `eval.json`, and keeps a copy that the site can show."""

from dataclasses import replace
from operator import itemgetter
from pathlib import Path

from evaluation.suites.catalogue import Task
from evaluation.text import check_json_shape
from leaderboard.formats.claims import shown
from leaderboard.formats.documents import SHORTER_TEXTS, json_bytes
from leaderboard.formats.eval_json import STATUSES, claim_from_records, fold_in_log, parse_report
from leaderboard.formats.reading import Reading
from leaderboard.formats.run import one_line
from leaderboard.formats.signatures import read_head
from leaderboard.formats.tree import Member
from leaderboard.scoring.rule import Record


def take_report(member: Member, log: Member | None, task: Task, reading: Reading) -> list[Record]:
    data = json_bytes(member.content, reading.limits, SHORTER_TEXTS)
    run = reading.run_of(task)
    if not reading.request.scores_only:
        run.report = _copy_to_keep(data, member, log, reading)
        if member.size + (log.size if log else 0) > reading.limits.json_bytes:
            run.add_note("The report was too large to keep whole, so its long messages may be cut short.")
    report = parse_report(data, reading.limits)
    records, error_code = report.take_records(), one_line(report.error_code or "")
    del report, data  # their other texts may be huge
    if unknown := set(map(itemgetter(1), records)) - STATUSES:
        cause = f"The status {shown(min(unknown))} is not an official one, so it counts as a failure."
        reading.warn(member.path, cause, "Only `passed` passes.")
    reading.check_test_names(task, map(itemgetter(0), records), member.path)
    run.claim = claim_from_records(records, reading.index(task), lambda: reading.tests(task), error_code)
    return records


def _copy_to_keep(data: bytes, member: Member, log: Member | None, reading: Reading) -> Path:
    limits = reading.limits
    if log:
        with reading.file(log.path, optional=True):
            # The two halves must be within the limits together.
            room = replace(limits, json_bytes=limits.json_bytes - len(data))
            whole = fold_in_log(data, json_bytes(log.content, room, SHORTER_TEXTS), limits)
            check_json_shape(whole, limits)
            data = whole
    elif len(data) == member.size and data.startswith(read_head(member.content)):
        return member.content
    path = reading.new_file("eval.json")
    path.write_bytes(data)
    return path
