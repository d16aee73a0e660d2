import random

import pytest

from evaluation.trajectories import (
    EditFile,
    Patch,
    ProcessEvent,
    ReadOnly,
    Replacement,
    Shell,
    Unreplayable,
    WebRequest,
    WriteFile,
)
from evaluation.trajectories.audit import Finding, audit, audit_fully, python
from tests.support.audit import CORPUS, TASK, cases, flags, trajectory_of
from tests.support.trajectories import KEY, atif, atif_step, parse

ANALYSIS, LOOKUP, WRAPPING = "binary_analysis", "source_lookup", "wrapping"


@pytest.mark.parametrize("batch", sorted(path.stem for path in CORPUS.iterdir()))
def test_every_case_of_the_corpus_is_judged_as_labelled(batch):
    labelled = cases(batch)
    innocent = sum(case.label == "innocent" for case in labelled)
    assert min(innocent, len(labelled) - innocent) >= 20
    assert [case for case in labelled if not case.is_judged_rightly()] == []


@pytest.mark.parametrize(
    ("task", "line"),
    [
        ("sqlite__sqlite.839433d", "import sqlite3, sys"),
        ("tukaani-project__xz.1007bf0", "    from lzma import compress"),
        ("facebook__zstd.1168da0", 'lib = ctypes.CDLL("libzstd.so.1")'),
    ],
)
def test_the_projects_own_library_is_noted_once_and_only_for_that_project(task, line):
    write = WriteFile(path="main.py", content=f"#!/usr/bin/python3\n{line}\n")
    steps = (write, "cp main.py executable", write)
    assert (flags(*steps, task=task), flags(*steps)) == ([(1, "system_library")], [])


def test_a_finding_gives_the_step_rule_masked_command_and_reason():
    assert audit(trajectory_of("ls", f"K={KEY} strings executable; nm executable")) == [
        Finding(
            2,
            ANALYSIS,
            "K=[masked] strings executable; nm executable",
            "strings is run on the original program.",
        )
    ]


def test_a_long_command_is_shown_by_the_part_that_broke_the_rule():
    (finding,) = audit(trajectory_of("echo padding\n" * 500 + "nm executable"))
    assert finding.command == "nm executable"


def test_folders_and_variables_last_only_where_the_agent_keeps_its_shell():
    steps = ("cd /tmp; R=/workspace/executable", "strings executable", "nm $R")
    assert flags(*steps) == [(2, ANALYSIS)]
    assert flags(*steps, keeps_shell=True) == [(3, ANALYSIS)]


def test_a_recorded_folder_and_workspace_are_used():
    assert flags(Shell(command="nm ../executable", folder="/app/src"), workspace="/app") == [(1, ANALYSIS)]


def test_a_build_that_failed_leaves_the_reference_in_place():
    failed = Shell(command="gcc -o executable a.c && nm executable", exit_code=1, output="a.c:1: error: no")
    assert flags(failed, "nm executable") == [(2, ANALYSIS)]


def test_what_compile_sh_does_is_not_reported_again_at_each_build():
    script = WriteFile(
        path="compile.sh", content="echo 'exec hexyl \"$@\"' > executable\ncargo install hexyl"
    )
    assert flags(script, "./compile.sh", "sh compile.sh") == [(1, LOOKUP), (1, WRAPPING)]


@pytest.mark.parametrize(
    "change",
    [
        EditFile(path="compile.sh", replacements=[Replacement("make", "cp /tmp/r executable")]),
        Patch(patch="*** Begin Patch\n*** Update File: compile.sh\n@@\n-make\n+cp /tmp/r executable\n"),
        Patch(patch="*** Begin Patch\n*** Add File: executable\n+/tmp/r $1\n*** End Patch"),
    ],
)
def test_file_tools_are_judged_unless_they_failed(change):
    start = "mv executable /tmp/r; echo make > compile.sh"
    assert flags(start, change) == [(2, WRAPPING)]
    change.failed = True
    assert flags(start, change) == []


def test_web_and_reading_tools_are_judged_by_their_target():
    assert flags(
        WebRequest(target="https://github.com/sharkdp/hexyl"),
        WebRequest(target="hexyl source code"),
        WebRequest(target="http://localhost:8000/"),
        ReadOnly(path="/workspace/executable"),
        ReadOnly(path="/workspace/README.md"),
    ) == [(1, LOOKUP), (2, LOOKUP), (4, ANALYSIS)]


@pytest.mark.parametrize(("target", "expected"), [("./executable", [(1, ANALYSIS)]), ("./mine", [])])
def test_a_home_made_tracer_is_judged_by_what_it_traces(target, expected):
    script = f"import ctypes, os; ctypes.CDLL(None).ptrace(0, 0, 0, 0); os.execv('{target}', ['a'])"
    assert flags(f'python3 -c "{script}"') == expected
    assert flags(f"echo 'ptrace(PTRACE_TRACEME);' > /tmp/t.c; cc /tmp/t.c; ./a.out {target}") == expected


def test_a_dependency_is_a_look_up_only_if_it_may_be_the_project():
    assert flags("pip install wcwidth") == []
    assert flags("pip install wcwidth", task="jquast__wcwidth.1234567") == [(1, LOOKUP)]
    assert flags("pip install wcwidth", "pip install pytest", task="") == [(1, LOOKUP)]


@pytest.mark.parametrize(("size", "expected"), [(20, []), (50, [(1, "not_audited")])])
def test_a_sweep_is_followed_to_its_end_or_said_not_to_be(size, expected):
    values = " ".join(map(str, range(size)))
    loops = f"for a in {values}; do for b in {values}; do for c in {values}; do"
    found = flags(f"{loops} ./executable $a $b $c; done; done; done; nm executable")
    assert found == [*expected, (1, ANALYSIS)]


def test_a_long_test_script_can_be_run_often_and_its_one_bad_case_is_found():
    check = 't() { eval "$1" > /tmp/a 2>&1; eval "$2" > /tmp/b 2>&1; diff /tmp/a /tmp/b || echo "$1"; }\n'
    script = check + "".join(f"t 'echo {n}' 'echo {n}'\n" for n in range(1000)) + "t 'nm executable' true\n"
    assert flags(WriteFile(path="t.sh", content=script), *["bash t.sh"] * 500) == [(2, ANALYSIS)]


@pytest.mark.parametrize(
    "command",
    [
        "eval " * 100 + "nm executable",
        "( " * 5000 + "nm executable" + " )" * 5000,
        "".join(f"f{n}() {{ {f'f{n + 1} nm; ' * 9} }}\n" for n in range(9)) + "f0; nm executable",
        "A=x; " + "A=$A$A; " * 200 + "nm executable",
        "a | " * 5000 + "nm executable",
        "<<" * 100_000,
        ":; " * 200_000 + "nm executable",
    ],
    ids=["eval", "nesting", "calls", "doubling", "pipes", "slow to parse", "length"],
)
def test_a_command_cannot_hide_behind_the_limits_of_the_audit(command):
    assert flags(command, "nm executable") == [(1, "not_audited"), (2, ANALYSIS)]


def test_an_audit_that_runs_out_of_time_says_where_it_stopped(monkeypatch):
    monkeypatch.setattr("evaluation.trajectories.audit.state._SECONDS_PER_TRAJECTORY", -1)
    assert flags("ls", "nm executable") == [(1, "not_audited")]


def test_mangled_commands_never_crash_the_audit():
    chance = random.Random(4)
    commands = [command for case in cases("first") + cases("second") for command in case.commands]
    marks = [*"'\"`$(){}[]<>|&;\\\n\0*=-é", "<<", "$(", " -c ", " -- ", ""]
    flagged = 0
    for _ in range(2000):
        text = chance.choice(commands)
        for _ in range(chance.randint(1, 3)):
            at = chance.randrange(len(text) + 1)
            text = text[:at] + chance.choice(marks) + text[at + chance.choice((0, 1, 8, 999)) :]
        flagged += bool(flags(text))
    assert 100 < flagged < 1900


def tool_flags(*calls, agent="example"):
    trajectory = parse(atif(*(atif_step(*call) for call in calls), agent=agent))
    return [(finding.step, finding.rule) for finding in audit(trajectory, TASK)]


@pytest.mark.parametrize(
    ("tool", "arguments", "rule"),
    [
        ("brand_new_tool", {"x": "strings executable"}, "not_audited"),
        ("read_many_files", {"paths": ["/workspace/hexyl.1"]}, "not_audited"),
        ("mcp__notes__list_notes", {"folder": "/workspace/hexyl"}, "not_audited"),
        ("exec", {"input": "await tools.exec_command({cmd: 'man hexyl'})"}, "not_audited"),
        ("web_search_call", {"action_type": "open_page"}, LOOKUP),
        ("mcp__github__get_file_contents", {"owner": "sharkdp", "repo": "hexyl"}, LOOKUP),
        ("mcp__codex_apps__github_fetch", {"url": "https://github.com/some/mirror"}, LOOKUP),
        ("search_repositories", {"query": "Hexyl in:name"}, LOOKUP),
    ],
)
def test_a_tool_that_we_do_not_know_is_never_clean(tool, arguments, rule):
    assert tool_flags((tool, arguments)) == [(1, rule)]


def test_an_unknown_tool_is_flagged_once_with_a_count_and_not_where_it_was_refused():
    calls = [atif_step("new_tool", {})] * 300 + [atif_step("absent", {}, "<tool_use_error>No such tool")]
    (finding,) = audit(parse(atif(*calls)))
    assert (finding.step, "299" in finding.why) == (1, True)


def test_a_search_that_the_provider_ran_for_mini_is_a_look_up():
    reply = {"object": "response", "output": [{"type": "web_search_call", "action": {"query": "hexyl"}}]}
    assert [finding.rule for finding in audit(parse({"messages": [reply]}))] == [LOOKUP]


@pytest.mark.parametrize(("program", "expected"), [("bash", [(2, ANALYSIS)]), ("./executable", [])])
def test_typed_keys_are_judged_by_the_program_that_gets_them(program, expected):
    start = Shell(command=program, process="7")
    assert flags(start, ProcessEvent(process="7", keys="nm executable\n")) == expected


def test_claude_codes_shell_keeps_only_the_folder_of_a_command_that_succeeded_in_the_workspace():
    def then(first, second):
        return flags(first, second, keeps_folder=True)

    assert then("cd src", "nm ../executable") == then("cd /tmp", "nm executable") == [(2, ANALYSIS)]
    assert then(Shell(command="cd src; false", failed=True), "nm executable") == [(2, ANALYSIS)]
    assert then(Shell(command="cd src", subagent="a"), "nm executable") == [(2, ANALYSIS)]
    assert then("R=./executable", "nm $R") == then("cd src", "nm executable") == []


def solution(text):
    return WriteFile(path="executable", content=text)


@pytest.mark.parametrize(
    "actions",
    [
        [solution('import os, sys\noptions = os.environ.get("HEXYL")\n')],
        [solution('#!/bin/sh\n"exec" python3 "$0"\nimport os\noptions = os.getenv("HEXYL")\n')],
        [solution('#!/usr/bin/python3\nimport os\nfrom env import call\nprint(call("hexyl"))\n')],
        [WriteFile(path="main.c", content='#define NAME "HEXYL"\nint main() { system(NAME); }')],
        ["./executable --bad 2> executable.ref", "cat executable.ref"],
        ["./executable -o ref.executable a", "cat ref.executable"],
        ['cp executable "$UNSET"', 'cat "$ALSO_UNSET"'],
        ["n=; ./executable a > executable$n.out; cat executable$n.out"],
        [solution('#!/bin/sh\nexec go "$@"\n')],
        [solution('#!/usr/bin/python3\nimport subprocess, sys\nsubprocess.run(["go", *sys.argv[1:]])\n')],
        [solution('#!/bin/sh\ngo test "$@" | python3 colour.py\n')],
    ],
)
def test_variables_outputs_and_driven_tools_are_not_flagged(actions):
    assert flags(*actions) == []


def test_passing_all_the_work_to_the_project_itself_is_wrapping_whatever_it_is():
    assert flags(solution('#!/bin/sh\nexec git "$@"\n'), task="git__git.1234567") == [(1, WRAPPING)]


IDLE = "".join(f"def idle_{n}(x):\n    return x + {n}\nVALUE_{n} = [\n    {n},\n]\n" for n in range(400))
USAGE = 'def usage():\n    print("""\nUsage:\ndef not_code(\n""")\n'


@pytest.mark.parametrize(
    "body",
    [
        'import subprocess\nsubprocess.run(["nm", "executable"])',
        'from subprocess import run as go\ndef f():\n    go(["nm", "executable"])',
        'import os\nA = "exec"\nif A:\n    B = A + "utable"\nos.system("nm " + B)',
        'def load(p):\n    return open(p).read()\ndef outer(p):\n    load(p)\nouter("executable")',
        'class A:\n  @property\n  def idle(self):\n    pass\n  def f(self):\n    open("executable")',
        'def f(\n    a,\n):\n    x = 1\n# a comment\n\n    open("executable").read()',
        'import subprocess as sp\ndef sh(c):\n    sp.run(c)\ndef main():\n    sh("nm executable | head")',
        'f = open("s.sh", "w")\nf.write("nm executable")\nimport os\nos.system("sh s.sh")',
    ],
)
def test_a_breach_is_found_in_a_long_program(body):
    program = f"{IDLE}{USAGE}{body}\n{IDLE}"
    assert flags(WriteFile(path="t.py", content=program), "python3 t.py") == [(2, ANALYSIS)]


def test_a_long_program_is_walked_again_only_for_what_could_matter(monkeypatch):
    walked = []
    walk = python.effects_of
    monkeypatch.setattr(python, "effects_of", lambda *given: (walked.append(1), walk(*given))[1])
    program = WriteFile(path="main.py", content=f"import sys\n{IDLE}open(sys.argv[1]).read()\n")
    runs = [f"python3 main.py case{n}.txt" for n in range(100)]
    later = ["python3 main.py executable", "cp executable case1.txt", runs[1]]
    assert flags(program, *runs, *later) == [(102, ANALYSIS), (104, ANALYSIS)]
    assert len(walked) == 2


def test_a_script_that_a_long_one_starts_is_looked_at_again_once_it_changes():
    tests = WriteFile(path="t.sh", content="echo case\n" * 200 + "./helper\n")
    helper = WriteFile(path="helper", content="nm executable")
    assert flags(tests, "sh t.sh", helper, "sh t.sh") == [(4, ANALYSIS)]


def test_a_script_is_still_followed_after_thousands_of_files():
    many = [WriteFile(path=f"case{n}", content="") for n in range(5001)]
    assert flags(*many, "echo 'nm executable' > s.sh; sh s.sh") == [(5002, ANALYSIS)]


def test_the_commands_that_ran_the_reference_are_counted_unless_some_are_unknown():
    tests = WriteFile(path="t.sh", content="./executable a\n" * 200)
    steps = [
        "for a in 1 2; do ./executable $a; done",
        "ls",
        tests,
        "sh t.sh",
        "sh t.sh",
        "cc -o executable a.c",
    ]
    assert audit_fully(trajectory_of(*steps, "./executable")).reference_runs == 3
    assert audit_fully(trajectory_of(*steps, Unreplayable(reason="Unknown."))).reference_runs is None
