import io
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evaluation.text import TextLimits
from leaderboard.formats import documents
from leaderboard.formats.eval_json import claim_from_records, read_report
from leaderboard.formats.run import Refusal
from leaderboard.scoring.rule import Counted, TestIndex
from tests.support.entries import ALPHA, SMALL_TESTS, outcomes
from tests.support.uploads import as_bytes, report

INDEX = TestIndex(sorted(SMALL_TESTS))
FIRST = SMALL_TESTS[0]


def with_extra(**extra):
    fields = report(outcomes(19))
    fields["test_results"][19]["extra"] = extra
    return fields


def test_a_report_is_read_from_a_path_a_file_bytes_or_a_dict(tmp_path):
    fields = report(outcomes(3), error_code="compile_failed", log=[{"step": "compile", "output": "no cc"}])
    (tmp_path / "eval.json").write_bytes(as_bytes(fields))
    for source in (tmp_path / "eval.json", io.BytesIO(as_bytes(fields)), as_bytes(fields), fields):
        read = read_report(source)
        assert (read.records[0], read.build_log) == ((FIRST, "passed"), "no cc")
        assert claim_from_records(read.records, INDEX, None, read.error_code).error_code == "compile_failed"


@pytest.mark.parametrize(
    ("records", "passed"),
    [
        ([(FIRST, "failure"), (FIRST, "passed")], 1),
        ([(FIRST, "passed"), (FIRST, "failure")], 0),
        ([(FIRST.replace("eval.", ""), "passed"), (FIRST, "not_run")], 1),
        ([(FIRST, "skipped"), ("b1/unknown", "passed")], 0),
    ],
)
def test_records_are_scored_by_the_one_rule(records, passed):
    claim = claim_from_records(read_report(report(records)).records, INDEX, None, None)
    assert Counted(20).passed(claim.bits) == passed


def test_all_that_python_writes_is_read():
    read = read_report(as_bytes(with_extra(message="byte \udcff in 😀", time=float("nan"))))
    assert read.test_results[19].message == "byte \ufffd in 😀"


@pytest.mark.parametrize("data", [b"", b"[]", b"{}", b'{"test_results": [{"name": 1}]}'])
def test_anything_else_is_refused(data):
    with pytest.raises(Refusal, match=r"eval\.json: "):
        read_report(data)


def test_a_report_too_large_to_load_is_scored_and_kept_with_shorter_messages(read):
    upload = as_bytes(with_extra(message='"é\\' * 100_000))
    run = read(upload, f"{ALPHA}.eval.json", limits={"json_bytes": 20_000})
    task = run.tasks[ALPHA]
    assert read.passed_in(run) == {ALPHA: 19}
    assert task.report.stat().st_size < 20_000
    assert read_report(task.report).test_results[19].message.startswith('"é\\' * 100)
    assert "cut short" in task.note


@settings(derandomize=True, deadline=None, database=None, max_examples=150)
@given(st.text('a"\\/ \né😀u', max_size=60), st.integers(4, 40), st.integers(1, 9), st.booleans())
def test_cutting_a_string_leaves_valid_json_and_whole_names(text, cut, chunk, escaped):
    data = json.dumps({"name": text, "m": text, "long": "x" * 200}, ensure_ascii=escaped).encode()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(documents, "MIB", chunk)
        data = documents.stream_json_bytes(io.BytesIO(data), TextLimits(json_bytes=len(data) - 1), [cut])
    fields = json.loads(data)
    assert fields["name"] == text
    assert fields["m"] == text or (fields["m"][-1] == "…" and text.startswith(fields["m"][:-1]))
