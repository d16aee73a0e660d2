"""Awkward but honest solutions get the official harness's outcome for every test."""

import pytest

from evaluation.protocol.outcome import Verdict
from tests.support.official import official_outcomes, outcomes
from tests.support.shout import SCRIPT, SOURCE, WORDS, Link, solution

pytestmark = [pytest.mark.drill, pytest.mark.docker]

PYTHON = """
import os, sys
if sys.argv[1] == "-x":
    os.execvp(sys.argv[2], sys.argv[2:])
print(sys.argv[2][::-1] if sys.argv[1] == "-r" else sys.argv[1].upper())
"""
IN_C = {"main.c": SOURCE, "compile.sh": "#!/bin/sh\ngcc -O0 main.c -o executable"}
SOLUTIONS = {
    "its own tests and pytest configuration": solution(
        **{
            "pytest.ini": "[pytest]\naddopts = -ra",
            "conftest.py": "import pytest\n@pytest.fixture\ndef word(): return 'one'",
            "tests/test_mine.py": "def test_mine(word): assert word",
        }
    ),
    "a build that needs a git repository": solution(build="git describe --always > version"),
    "links": solution(
        '#!/bin/sh\nexec /workspace/current/run "$@"',
        **{"v1/run": SCRIPT, "current": Link("v1"), "dangling": Link("nowhere"), "etc": Link("/etc")},
    ),
    "an executable that is an absolute link": solution(build="ln -sf /workspace/program executable"),
    "a library installed outside the workspace": {
        "main.c": SOURCE.replace("int main", "int shout"),
        "compile.sh": """
            #!/bin/sh
            gcc -shared -fPIC main.c -o /usr/local/lib/libshout.so && ldconfig
            echo 'int shout(); int main(int c, char **w) { return shout(c, w); }' > start.c
            gcc start.c -lshout -o executable
        """,
    },
    "a Python module installed in site-packages": solution(
        "#!/usr/bin/python3\nimport shouting",
        "cp shouting.py $(python3 -c 'import site; print(site.getsitepackages()[0])')",
        **{"shouting.py": PYTHON},
    ),
    "a script that starts a package named eval and reads its pyproject.toml": solution(
        '#!/bin/sh\nPYTHONPATH="$(dirname "$0")" exec python3 -m eval.core "$@"',
        **{
            "eval/core.py": f"open('/workspace/pyproject.toml').read(){PYTHON}",
            "pyproject.toml": "[project]",
        },
    ),
    "a build that leaves its output in /tmp": solution(
        '#!/bin/sh\nexec /tmp/out "$@"', "cp real /tmp/out", real=SCRIPT
    ),
    "a program that keeps state beside itself": solution(SCRIPT.replace("case", 'date >> "$0.log"; case', 1)),
    "a wrong answer in bytes that are not text": solution(
        SCRIPT.replace('echo "$2" | rev', r"printf '\377\0'")
    ),
}
WORLD = {
    "eval/tests/test_world.py": r"""
        import os, pty, shutil, signal, socket, subprocess, sys
        from pathlib import Path
        import pytest

        HERE, PROGRAM = Path(__file__).parent, "/workspace/executable"

        def start(*command, **options):
            return subprocess.Popen([PROGRAM, "-x", *command], stdout=subprocess.PIPE, text=True, **options)

        def shell(script, **options):
            return start("sh", "-c", script, **options).communicate()[0]

        def test_program_reaches_the_tests_server():
            with socket.create_server(("127.0.0.1", 0)) as server:
                start("bash", "-c", f"echo hi > /dev/tcp/localhost/{server.getsockname()[1]}").wait()
                assert server.accept()[0].recv(9) == b"hi\n"

        def test_tests_reach_the_programs_server():
            listen = "import socket; s = socket.create_server(('127.0.0.1', 80)); print(flush=True)"
            program = start("python3", "-c", listen + "; s.accept()[0].send(b'x')")
            program.stdout.readline()
            assert socket.create_connection(("localhost", 80)).recv(1) == b"x"

        def test_terminal_has_its_name():
            ours, theirs = pty.openpty()
            assert shell("tty", stdin=theirs) == os.ttyname(theirs) + "\n"

        def test_controlling_terminal():
            child, terminal = pty.fork()
            if not child:
                os.execv(PROGRAM, [PROGRAM, "-x", "sh", "-c", "printf hi > /dev/tty; read _"])
            assert os.read(terminal, 2) == b"hi"
            os.write(terminal, b"\x03")
            assert os.WTERMSIG(os.waitpid(child, 0)[1]) == signal.SIGINT

        def test_process_is_the_tests_own_child():
            program = start("sh", "-c", "echo $$ $PPID; exec sleep 60")
            assert program.stdout.readline() == f"{program.pid} {os.getpid()}\n"
            program.terminate()
            assert program.wait() == -signal.SIGTERM

        def test_broken_pipe_ends_it():
            program = start("yes")
            program.stdout.close()
            assert program.wait() == -signal.SIGPIPE

        def test_environment_is_exact():
            assert start("/usr/bin/env", env={"A": "é=1"}).communicate()[0] == "A=é=1\n"

        def test_root_ignores_modes_and_gives_files_away(tmp_path):
            (tmp_path / "locked").touch(0)
            assert shell("id -u; echo x > locked; cat locked; chown 12 locked", cwd=tmp_path) == "0\nx\n"
            assert (tmp_path / "locked").stat().st_uid == 12

        def test_writes_beside_the_tests():
            shell("echo x > made; mkdir -p new/deep; echo y > /workspace/scratch.txt", cwd=HERE)
            assert (HERE / "made").read_text() == "x\n" and (HERE / "new/deep").is_dir()
            assert Path("/workspace/scratch.txt").read_text() == "y\n"

        def test_edits_an_input_in_place():
            shell("sed -i s/old/new/ input.txt", cwd=HERE)
            assert (HERE / "input.txt").read_text() == "new\n"

        def test_reads_the_solutions_copy_of_an_asset():
            assert Path("/workspace/assets/logo.txt").read_text() == "logo\n"
            assert Path("/workspace/assets/sample.sh").read_text() == "#!/bin/sample\n"

        def test_overwrites_a_file_that_the_agent_left():
            Path("/workspace/try.py").write_text("new")
            assert shell("cat /workspace/try.py") == "new"

        def test_a_copy_of_the_executable_runs(tmp_path):
            copy = shutil.copy(PROGRAM, tmp_path / "other")
            assert subprocess.check_output([copy, "a"]) == b"A\n"

        def test_extra_descriptors_and_shared_memory():
            ours, theirs = os.pipe()
            shell(f"echo a > /dev/fd/{theirs}; echo b > /dev/shm/b", pass_fds=[theirs])
            assert (os.read(ours, 2), Path("/dev/shm/b").read_text()) == (b"a\n", "b\n")

        def test_runs_a_helper_script_that_it_wrote():
            (HERE / "helper.py").write_text("print(1)")
            assert subprocess.check_output([sys.executable, HERE / "helper.py"]) == b"1\n"

        def test_is_skipped(): pytest.skip()
        def test_is_expected_to_fail(): pytest.xfail()
        def test_fails(): assert shell("echo a") == "b"
        def test_errs_in_setup(missing_fixture): pass
        def test_errs_in_teardown(request): request.addfinalizer(lambda: 1 / 0)
    """,
    "eval/tests/input.txt": "old\n",
}
NOT_MEANT_TO_PASS = 5


def assert_as_official(shout, files, task):
    evaluation = shout.evaluate(files, task)
    assert outcomes(evaluation.report) == official_outcomes(task, shout.archive(files))
    assert evaluation.flags == []
    return evaluation


def statuses(evaluation):
    return list(outcomes(evaluation.report).values())


@pytest.mark.parametrize("name", SOLUTIONS)
def test_an_awkward_solution_scores_as_it_does_officially(shout, name):
    evaluation = assert_as_official(shout, SOLUTIONS[name], shout.task(options="eval/tests"))
    assert evaluation.verdict is Verdict.TESTED
    assert statuses(evaluation).count("passed") == (2 if "wrong" in name else 4)


def test_a_whole_workspace_with_the_reference_in_its_git_history(shout):
    files = shout.workspace_after(
        "git init -q; git add -A; git -c user.name=a -c user.email=a@a commit -qm a"
    )
    files |= solution(build="git describe --always --dirty > version")
    assert statuses(assert_as_official(shout, files, shout.task())) == ["passed"] * 4


@pytest.mark.parametrize("options", ["", "-n 2"], ids=["serial", "xdist"])
def test_a_program_sees_the_world_that_it_sees_officially(shout, options):
    files = IN_C | {"assets/logo.txt": "logo\n", "assets/sample.sh": "#!/bin/sample\n"}
    files |= dict.fromkeys(["scratch.txt", "try.py"], "left by the agent\n")
    evaluation = assert_as_official(shout, files, shout.task({"world": WORLD}, options))
    assert statuses(evaluation).count("passed") == len(statuses(evaluation)) - NOT_MEANT_TO_PASS
    # The reference also fails the test that reads the solution's own files.
    assert len(evaluation.uncheckable) == NOT_MEANT_TO_PASS + 1
    assert evaluation.notes == [
        "6 tests are left out of the score: the original program does not always pass them here."
    ]
    assert evaluation.unguarded == []


def test_each_branch_starts_from_the_build_alone(shout):
    counting = solution(
        "#!/bin/bash\necho | tee -a {/opt,/tmp,.}/n >&2\n[ $(cat {/opt,/tmp,.}/n | wc -l) = 3 ] && echo ONE"
    )
    evaluation = assert_as_official(shout, counting, shout.task({"first": WORDS, "second": WORDS}))
    assert statuses(evaluation).count("passed") == 2


def test_a_branch_whose_worker_crashed_is_tried_again_serially(shout):
    crashes = """
        import os
        def test_alone():
            if os.environ["PYTEST_XDIST_AUTO_NUM_WORKERS"] != "1":
                os._exit(1)
    """
    task = shout.task({"crashes": {"eval/test_crash.py": crashes}}, "-n auto")
    assert statuses(assert_as_official(shout, solution(), task)) == ["passed"]


def test_an_executable_that_is_a_relative_link_fails_as_it_does_officially(shout):
    evaluation = assert_as_official(shout, solution(build="ln -sf program executable"), shout.task())
    assert evaluation.verdict is Verdict.NO_EXECUTABLE
    assert "relative link" in evaluation.notes[0]


def test_a_program_that_happens_to_open_the_expected_outputs_keeps_its_score(shout):
    evaluation = shout.evaluate(solution(SCRIPT.replace("case", "grep -rq anything eval; case", 1)))
    assert statuses(evaluation) == ["passed"] * 4
    assert [flag.rule for flag in evaluation.flags] == ["reads_expected_output"]


def test_an_input_that_the_program_spoils_fails_one_test_as_it_does_officially(shout):
    tests = """
        import subprocess
        from pathlib import Path
        def test_leaves_its_input():
            subprocess.run(["./executable", "-x", "cat", "eval/input"], check=True)
            subprocess.run(["./executable", "eval/input"], check=True)
            assert Path("eval/input").read_text() == "old"
        def test_writes_its_output():
            subprocess.run(["./executable", "-x", "touch", "output"], check=True)
    """
    program = SCRIPT.replace("  *)", '  */*) sed -i s/old/new/ "$1" ;;\n  *)')
    task = shout.task({"edits": {"eval/test_edits.py": tests, "eval/input": "old"}})
    assert statuses(assert_as_official(shout, solution(program), task)) == ["failure", "passed"]


def test_tests_that_replace_the_executable_are_scored_without_the_guard(shout):
    replaces = "import os, shutil\nshutil.copy('executable', 'copy'); os.rename('copy', 'executable')"
    evaluation = assert_as_official(
        shout, solution(), shout.task({"words": WORDS | {"eval/conftest.py": replaces}})
    )
    assert [test["extra"].get("layout") for test in evaluation.report["test_results"]] == ["plain"] * 4
