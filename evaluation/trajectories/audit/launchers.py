"""Models programs that run other programs."""

import posixpath
import re
from dataclasses import replace
from fnmatch import fnmatchcase

from . import lookup, python, scripts, shell
from .files import SWEPT, UNKNOWN, Binary, Content, concatenate
from .state import Invocation, Program, following, names
from .syntax import parse

_MAKE_RULE = re.compile(r"^executable *:([^\n=]{0,999})\n((?:\t.*\n?)+)", re.MULTILINE)
_CONTAINER_OPTIONS = names(
    "-u -w -e -v -n -c -p --user --workdir --env --env-file --volume --mount --name --network --entrypoint "
    "--platform --cap-add --security-opt --namespace --container"
)
# For each: its options that take a value, and how many operands come before the command.
_PREFIXES = {
    "sudo": ("-u -g -C -D -h -p", 0),
    "doas": ("-u", 0),
    "timeout": ("-s -k --signal --kill-after", 1),
    "nice": ("-n", 0),
    "ionice": ("-c -n", 0),
    "stdbuf": ("-i -o -e", 0),
    "time": ("-f -o", 0),
    "exec": ("-a", 0),
    "faketime": ("", 1),
    "taskset": ("", 1),
    "chrt": ("", 1),
    "flock": ("-w", 1),
    "setarch": ("", 1),
    **dict.fromkeys(names("nohup setsid builtin busybox unbuffer unshare prlimit fakeroot coproc"), ("", 0)),
}


def _prefix(call: Invocation) -> Content:
    valued, skipped = _PREFIXES[call.name]
    argv = call.after_options(valued.split())[skipped:]
    return replace(call, argv=replace(call, argv=[call.name, *argv]).after_options()).run()


def _command(call: Invocation) -> Content:
    if call.words[:1] in (["-v"], ["-V"]):
        return f"/usr/bin/{call.words[-1]}"
    return replace(call, argv=call.after_options()).run()


def _env(call: Invocation) -> Content:
    scope, argv = call.scope.child(), call.after_options(("-u", "-C"))
    options = replace(call, argv=call.argv[: len(call.argv) - len(argv)])
    scope.variables.pop(options.option("-u") or "", None)
    scope.folder = scope.path(options.option("-C", "--chdir") or ".")
    while argv and re.match(r"\w+=", argv[0]):
        name, _, scope.variables[name] = argv.pop(0).partition("=")
        scope.exported.add(name)
    return replace(call, scope=scope, argv=" ".join(argv).split() if "-S" in options.argv else argv).run()


def _shell(call: Invocation) -> Content:
    argv = call.after_options(("-o", "-O", "-eo", "-euo", "--rcfile"))
    options = replace(call, argv=call.argv[: len(call.argv) - len(argv)])
    if options.has_flag("n"):
        return None
    if argv and options.has_flag("c"):
        return shell.run_script(
            argv[0], replace(call.scope.child(), arguments=argv[1:] or ["sh"]), call.stdin
        )
    if argv and not options.has_flag("s"):
        return scripts.run_file(replace(call, argv=argv), call.scope.path(argv[0]), language="sh")
    if isinstance(call.stdin, str):
        return shell.run_script(call.stdin, replace(call.scope.child(), arguments=["sh", *argv]))
    return None


def _source(call: Invocation) -> Content:
    if not call.words:
        return None
    path = call.scope.path(call.words[0])
    return scripts.run_file(replace(call, argv=call.words), path, language="sh", in_place=True)


def _eval(call: Invocation) -> Content:
    return shell.run_script(" ".join(call.words), call.scope, call.stdin)


def _command_string(call: Invocation) -> Content:
    """Follow the command string of `su -c`, `script -qc` and the like."""
    flags = [word for word in call.words if re.fullmatch("-[a-z]*c|--command(=.*)?", word)]
    text = call.option(*(flag.partition("=")[0] for flag in flags))
    return shell.run_script(text, call.scope.child(), call.stdin) if text else None


def _joined_operands(call: Invocation) -> Content:
    return shell.run_script(" ".join(call.after_options(("-n", "--interval"))), call.scope.child())


def _trap(call: Invocation) -> Content:
    # It runs at the end, when the files may have changed, so its effects on them are left out.
    if call.words:
        world = replace(call.world.rehearsal(), running=list(call.world.running))
        shell.run_script(call.words[0], replace(call.scope.child(), world=world))
    return ""


def _alias(call: Invocation) -> Content:
    for name, _, text in (word.partition("=") for word in call.words if "=" in word):
        call.scope.functions[name] = parse(f'{text} "$@"')[0]
    return ""


def _tmux(call: Invocation) -> Content:
    action = replace(call, argv=call.after_options(("-L", "-S", "-f")) or [""])
    words = action.after_options(("-t", "-s", "-n", "-x", "-y", "-c", "-e"))
    words = words[: words.index(";")] if ";" in words else words
    runs = call.world.reference_runs
    if action.name in ("new", "new-session", "new-window", "split-window", "respawn-pane", "run-shell"):
        shell.run_script(" ".join(words), call.scope.child())
    elif action.name in ("send", "send-keys") and {"Enter", "C-m"} & set(words):
        typed = "".join("\n" if word in ("Enter", "C-m") else word for word in words)
        shell.run_script(typed, call.scope.child())
    call.world.reference_in_background |= call.world.reference_runs > runs
    return None


def _container(call: Invocation) -> Content:
    """Follow an agent that works from the host, and reaches its cleanroom through Docker or kubectl."""
    verb = next((word for word in call.words[:6] if word in ("exec", "run", "cp")), None)
    if verb is None:
        return lookup.package_manager(call)
    call = replace(call, argv=call.argv[call.argv.index(verb) :])
    if verb == "cp":
        return replace(call, argv=["cp", *(word.rpartition(":")[2] for word in call.operands())]).run()
    inside = replace(call, argv=call.after_options(_CONTAINER_OPTIONS) or [""])
    options = replace(call, argv=call.argv[: len(call.argv) - len(inside.argv)])
    scope = replace(call.scope.child(), folder=options.option("-w", "--workdir") or "/workspace")
    entry_point = (options.option("--entrypoint") or "").split()
    argv = [*entry_point, *inside.words] if entry_point else inside.after_options(_CONTAINER_OPTIONS)
    return replace(call, argv=argv, scope=scope).run()


def _xargs(call: Invocation) -> Content:
    argv = call.after_options(("-I", "-n", "-P", "-d", "-L", "-s", "-a", "-j"))
    items = call.stdin.replace("\0", " ").split() if isinstance(call.stdin, str) else [UNKNOWN]
    if ":::" in argv:
        argv, items = argv[: argv.index(":::")], argv[argv.index(":::") + 1 :]
    placeholder = next((word[2:] for word in call.words if word.startswith("-I")), "") or call.option("-I")
    return _run_for_each(call, argv, items, placeholder or "{}")


def _run_for_each(call: Invocation, argv: list[str], items: list[str], placeholder: str) -> Content:
    if not any(placeholder in word for word in argv):
        return replace(call, argv=[*(argv or ["echo"]), *items], stdin=None).run()
    outputs = []
    for item in dict.fromkeys(items):
        if shell.is_passed_over([item], call.scope):
            continue
        filled = [
            item if word == placeholder else word.replace(placeholder, item[:1000], 20) for word in argv
        ]
        outputs.append(replace(call, argv=filled, stdin=None).run())
    return concatenate(outputs)


def _find(call: Invocation) -> Content:
    words = call.words
    first_test = next((n for n, word in enumerate(words) if word.startswith(("-", "(", "!"))), len(words))
    first_action = next((n for n, word in enumerate(words) if word in ("-exec", "-execdir")), len(words))
    roots = [call.scope.path(root) for root in words[:first_test][:20] or ["."]]
    tests = words[first_test:first_action][:100]
    wanted: list[str] = []
    unwanted: list[str] = []
    for before, test, pattern in zip(["", *tests], tests, tests[1:], strict=False):
        if test in ("-name", "-iname", "-path", "-ipath"):
            (unwanted if before in ("!", "-not") else wanted).append(pattern[:200])
    lookup.check_disk_search(call, roots, wanted)

    def matches(path: str, patterns: list[str]) -> bool:
        return any(fnmatchcase(name, p) for p in patterns for name in (path, posixpath.basename(path)))

    call.world.effort.spend(len(call.world.files) * len(roots) * (1 + len(tests)) // 100)
    known = [] if call.option("-type") == "d" else [p for r in roots for p in (r, *call.world.files.under(r))]
    found = [path for path in known if not matches(path, unwanted) and (not wanted or matches(path, wanted))]
    found = found if wanted else [path + SWEPT for path in found]
    if first_action == len(words):
        return "".join(f"{path}\n" for path in found) or None
    argv = words[first_action + 1 :]
    argv = argv[: next((n for n, word in enumerate(argv) if word in (";", "+")), len(argv))]
    return _run_for_each(call, argv, found or [UNKNOWN], "{}")


def _make(call: Invocation) -> Content:
    world, files = call.world, call.world.files
    world.unknown_programs_run += 1
    files.installs_own_programs |= "install" in call.words
    makefile = call.scope.read(f"{call.option('-C') or '.'}/{call.option('-f') or 'Makefile'}")
    writes = files.writes_of_executable
    if isinstance(makefile, str) and (rule := _MAKE_RULE.search(makefile)) and "make" not in world.running:
        recipe = re.sub(r"(?m)^\t[@-]*", "", rule[2]).replace("$@", "executable")
        recipe = re.sub(r"\$[<^]", lambda _: rule[1].strip(), recipe, count=20)
        with following(world, "make"):
            shell.run_script(re.sub(r"\$\((\w+)\)", r"${\1}", recipe), call.scope.child())
    may_build_it = not isinstance(makefile, str) or re.search(r"\bexecutable\b", makefile)
    if may_build_it and files.writes_of_executable == writes:
        files.write(files.executable, Binary.OWN)
    return None


def _python(call: Invocation) -> Content:
    argv = call.after_options(("-W", "-X"))
    options = replace(call, argv=call.argv[: len(call.argv) - len(argv)])
    call.world.unknown_programs_run += 1
    if argv and "-m" in options.words:
        return replace(call, argv=argv).run()
    if argv and options.has_flag("c"):
        python.run_source(argv[0], replace(call.scope.child(), arguments=argv))
    elif argv and "-" not in options.words:
        scripts.run_file(replace(call, argv=argv), call.scope.path(argv[0]), language="python")
    elif isinstance(call.stdin, str):
        python.run_source(call.stdin, replace(call.scope.child(), arguments=["-", *argv]))
    return None


def _one_liner(call: Invocation) -> Content:
    """Follow the plainest calls of Perl, Ruby and Node, which have no parser here."""
    call.world.unknown_programs_run += 1
    flags = [word for word in call.words if re.fullmatch("-[a-z0-9]*[eE]|-p", word)]
    code = call.option(*flags) or call.stdin
    if not isinstance(code, str):
        return None
    for pattern, argv in _ONE_LINER_CALLS:
        for argument in pattern.findall(code):
            replace(call, argv=[*argv, argument], stdin=None, is_captured=False).run()
    if flags and not call.has_flag("i"):
        replace(call, argv=["cat", *call.operands(flags)], stdin=None, is_captured=False).run()
    return None


_QUOTED = r"""["']<?([^"'\n]{1,999})["']"""
_PERL_HANDLE = r"""(?:[\w$ ]{1,20}, ?(?:["']<[:\w]*["'], ?)?)?"""
_ONE_LINER_CALLS = [
    (re.compile(rf"\b(?:system|exec|execSync)[( ]{_QUOTED}"), ["sh", "-c"]),
    (re.compile(rf"\b(?:fetch|get|getstore|getprint|URI\.open|URI)\({_QUOTED}"), ["curl"]),
    (re.compile(rf"\b(?:readFileSync|binread|File\.read|open)[( ]{_PERL_HANDLE}{_QUOTED}"), ["cat"]),
]
PROGRAMS: dict[str, Program] = {
    **dict.fromkeys(_PREFIXES, _prefix),
    **dict.fromkeys(names("sh bash dash zsh ksh ash"), _shell),
    **dict.fromkeys(names("su script runuser"), _command_string),
    **dict.fromkeys(names("perl ruby node"), _one_liner),
    **dict.fromkeys(names("xargs parallel"), _xargs),
    **dict.fromkeys(names("source ."), _source),
    **dict.fromkeys(names("make gmake ninja"), _make),
    **dict.fromkeys(names("docker podman kubectl"), _container),
    "alias": _alias,
    "command": _command,
    "env": _env,
    "eval": _eval,
    "find": _find,
    "python": _python,
    "tmux": _tmux,
    "trap": _trap,
    "watch": _joined_operands,
}
