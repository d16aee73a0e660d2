import io
import tarfile

import pytest

from evaluation.sandbox.docker import Sandbox
from evaluation.trajectories.model import (
    EditFile,
    InsertText,
    Patch,
    ReadOnly,
    Replacement,
    Shell,
    Step,
    Trajectory,
    Unreplayable,
    WriteFile,
)
from evaluation.trajectories.replay import Divergence, replay
from tests.support.hosted import TASK, members
from tests.support.model_api import SUBMIT

pytestmark = pytest.mark.docker

BUILD = Shell(command="echo 'print(1)' > main.py; echo 'cp main.py executable' > compile.sh", exit_code=0)
BUILT = {"main.py": b"print(1)\n", "compile.sh": b"cp main.py executable\n"}


@pytest.fixture
def play(practice_suite, tmp_path):
    def play(*actions, solution=None, **fields):
        steps = [Step("agent", actions=[action], number=n) for n, action in enumerate(actions, 1)]
        rebuilt, uploaded = tmp_path / "rebuilt.tar.gz", solution and pack(tmp_path / "up.tar.gz", solution)
        with Sandbox() as sandbox:
            trajectory = Trajectory("test", steps, **fields)
            report = replay(sandbox, practice_suite.tasks[TASK], trajectory, rebuilt, solution=uploaded)
        return report, members(rebuilt) if report.ok else None

    return play


def pack(path, files):
    with tarfile.open(path, "w:gz") as tar:
        for name, content in files.items():
            member = tarfile.TarInfo(f"./{name}")
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    return path


def patch(body):
    return f"*** Begin Patch\n{body}\n*** End Patch"


def test_file_tools_and_a_lasting_shell_are_repeated_in_order_from_another_folder(play):
    report, files = play(
        WriteFile(path="/home/me/app/src/a.txt", content="one\ntwo\n"),
        ReadOnly(),
        EditFile(path="src/a.txt", replacements=[Replacement("two", "zwei")]),
        EditFile(path="src/a.txt", replacements=[Replacement("absent", "x")], failed=True),
        Shell(
            command="rm -r src", failed=True, output="The user doesn't want to proceed with this tool use."
        ),
        InsertText(path="src/a.txt", after_line=1, content="half"),
        Patch(patch=patch("*** Update File: a.txt\n*** Move to: b.txt\n@@\n half\n-zwei\n+2"), folder="src"),
        Shell(command=f"apply_patch <<'EOF'\n{patch('*** Add File: c.txt' + chr(10) + '+new')}\nEOF"),
        Shell(command="cd /home/me/app/src; word=kept; say() { echo $word; }; exit 4", exit_code=4),
        Shell(command="say > d.txt", exit_code=0),
        workspace="/home/me/app",
        keeps_shell=True,
    )
    assert (report.ok, report.actions, report.divergences) == (True, 7, [])
    assert (files["src/b.txt"], files["c.txt"], files["src/d.txt"]) == (
        b"one\nhalf\n2\n",
        b"new\n",
        b"kept\n",
    )
    assert "src/a.txt" not in files


def test_a_solution_is_rebuilt_despite_its_build_outputs_and_a_divergence(play):
    litter = {"executable": b"#!/bin/sh\n", "a.o": b"\0", ".git/HEAD": b"x", "target/x.json": b"{}"}
    report, files = play(
        Shell(command="test -e /only/on/their/machine", exit_code=0),
        BUILD,
        Shell(command=SUBMIT),
        Shell(command="rm main.py"),
        solution=BUILT | litter,
    )
    assert report.ok and files["main.py"] == BUILT["main.py"]
    assert report.divergences == [Divergence(1, "test -e /only/on/their/machine", 0, 1)]


@pytest.mark.parametrize(("content", "holds"), [("PASSWORD=hunter2", True), ("PAGER=cat", False)])
def test_a_replay_says_whether_it_wrote_what_the_log_masks(play, content, holds):
    report, files = play(BUILD, WriteFile(path="/workspace/.env", content=content))
    assert files[".env"] == content.encode() and report.may_hold_secrets is holds


def test_a_command_that_ran_out_of_time_then_and_now_has_not_diverged(play):
    report, _ = play(Shell(command="sleep 600", exit_code=124), limits={"command_seconds": 1})
    assert report.ok and not report.divergences


def test_source_that_the_trajectory_did_not_write_is_named_with_the_step(play):
    solution = BUILT | {"main.py": b"print(2)\n", "table.json": b"[]"}
    report, _ = play(Shell(command="ls"), BUILD, Shell(command="ls"), solution=solution)
    assert (report.ok, report.step, report.differing_files) == (False, 2, ["main.py", "table.json"])
    assert "main.py" in report.problem and "Step 2" in report.problem


@pytest.mark.parametrize(
    ("action", "reason"),
    [
        (Unreplayable(reason="It types into a program."), "It types into a program."),
        (EditFile(path="main.py", replacements=[Replacement("absent", "x")]), "is not in the file"),
        (EditFile(path="executable", replacements=[Replacement("ELF", "x")]), "cannot be read"),
        (WriteFile(path="/etc/profile", content="x"), "`agent` cannot"),
    ],
)
def test_a_step_that_cannot_be_replayed_is_named(play, action, reason):
    report, _ = play(BUILD, action)
    assert (report.ok, report.step) == (False, 2)
    assert report.problem.startswith("Step 2 cannot be replayed.") and reason in report.problem


def test_a_trajectory_that_does_nothing_is_not_a_replay(play):
    assert not play(ReadOnly())[0].ok
