import json
from io import StringIO

import pytest
from django.core.management import CommandError, call_command

from tests.support.audit import TASK
from tests.support.trajectories import mini, saved
from tests.support.uploads import pack, write

RUN = {
    f"run/{TASK}/{TASK}.traj.json": saved(mini("ls", "strings executable")),
    "run/acme--tool.1234567__aB3dE9f/agent/log.json": saved(mini("pip install tool")),
    "run/_stats/score.json": b"{}",
}


def audit(*arguments):
    output = StringIO()
    call_command("audit", *map(str, arguments), stdout=output)
    return output.getvalue()


@pytest.mark.parametrize("packing", ["folder", "zip", "tar.gz"])
def test_every_trajectory_of_a_run_is_audited_under_its_task(packing, tmp_path):
    path = tmp_path / f"run.{packing}"
    write(path, RUN) if packing == "folder" else path.write_bytes(pack(RUN, packing))

    report = json.loads(audit(path, "--json"))

    assert (report["trajectories"], report["commands"]) == (2, 3)
    assert [
        [finding[key] for key in ("task", "step", "rule", "command")] for finding in report["findings"]
    ] == [
        ["acme__tool.1234567", 2, "source_lookup", "pip install tool"],
        [TASK, 3, "binary_analysis", "strings executable"],
    ]


def test_one_file_is_reported_in_words_with_no_terminal_codes(tmp_path):
    (path := tmp_path / "log").write_bytes(saved(mini("nm executable #\x1b[2J")))
    assert audit(path, "--task", TASK).splitlines() == [
        f"{TASK}, step 2: Binary analysis. nm is run on the original program.",
        "    nm executable # [2J",
        "Trajectories: 1. Commands: 1. Findings: 1.",
    ]


def test_the_real_trajectories_are_all_read_and_break_no_rule(shared_data):
    folder = shared_data / "trajectories"
    report = json.loads(audit(folder, "--json"))
    assert report["trajectories"] == len(list(folder.iterdir()))
    # Two start a subagent that is elsewhere, two are halves of a run, and one has unreadable arguments.
    assert [finding["rule"] for finding in report["findings"]] == ["not_audited"] * 5


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({}, "no such file or folder"),
        ({"a.json": b"{}"}, "no trajectory in it"),
        (RUN | {"b.traj.json": b'{"messages": ['}, r"b\.traj\.json: The JSON is cut off"),
    ],
)
def test_what_was_not_audited_never_passes_as_clean(files, cause, tmp_path):
    if files:
        write(tmp_path / "run", files)
    with pytest.raises(CommandError, match=cause):
        audit(tmp_path / "run")
