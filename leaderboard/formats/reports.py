"""Takes a task's claim from the team's `eval.json`, and keeps a copy that the site can show."""

import io
from operator import itemgetter

from evaluation.suites.catalogue import Task
from evaluation.text import check_json_shape
from leaderboard.formats.claims import shown
from leaderboard.formats.documents import SHORTER_TEXTS, json_bytes, stream_json_bytes
from leaderboard.formats.eval_json import STATUSES, claim_from_records, fold_in_log, parse_report
from leaderboard.formats.reading import Reading
from leaderboard.formats.run import one_line
from leaderboard.formats.signatures import read_head
from leaderboard.formats.tree import Member
from leaderboard.scoring.rule import Record


def take_report(member: Member, log: Member | None, task: Task, reading: Reading) -> list[Record]:
    limits = reading.limits
    data = json_bytes(member.content, limits, SHORTER_TEXTS)
    report = parse_report(data, limits)
    records, error_code = report.take_records(), one_line(report.error_code or "")
    del report  # its other texts may be huge
    if unknown := set(map(itemgetter(1), records)) - STATUSES:
        cause = f"The status {shown(min(unknown))} is not an official one, so it counts as a failure."
        reading.warn(member.path, cause, "Only `passed` passes.")
    reading.check_test_names(task, map(itemgetter(0), records), member.path)
    run = reading.run_of(task)
    run.claim = claim_from_records(records, reading.index(task), lambda: reading.tests(task), error_code)
    if reading.request.scores_only:
        return records
    if member.size > limits.json_bytes:
        run.add_note("The report was too large to keep whole, so its long messages may be cut short.")
    if log:
        with reading.file(log.path, optional=True):
            whole = fold_in_log(data, json_bytes(log.content, limits, SHORTER_TEXTS), limits)
            data = _fitted(whole, reading)
    run.report = member.content
    if log or len(data) != member.size or not data.startswith(read_head(member.content)):
        run.report = reading.new_file("eval.json")
        run.report.write_bytes(data)
    return records


def _fitted(report: bytes, reading: Reading) -> bytes:
    """Two halves that are each within the limits may be past them together."""
    fitted = stream_json_bytes(io.BytesIO(report), reading.limits, SHORTER_TEXTS)
    check_json_shape(fitted, reading.limits)
    return fitted
