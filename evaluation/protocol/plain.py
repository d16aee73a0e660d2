"""Runs one branch in the plain layout: one container of the build, step for step as the official harness.

The solution owns everything in that container, so the worker enforces the limits from outside, and the
report may be forged. `judge` decides how far to believe it.
"""

import base64
import io
import tarfile
from collections.abc import Collection, Mapping

import msgspec
from programbench.eval import pytest_timeout_retry as timeouts

from evaluation.environment import MIB
from evaluation.protocol.apt_packages import INSTALL_DEBS, prepared_debs
from evaluation.protocol.branch_run import TEST_CAPABILITIES, BranchResult, RecordedTest, Schedule
from evaluation.protocol.build import Build, container_environment
from evaluation.protocol.channel import GRACE_SECONDS, LogEntry, inside_sources
from evaluation.protocol.inside.paths import BUILT, with_settings
from evaluation.protocol.junit import read_junit
from evaluation.protocol.packages import RERUN_PLUGIN, prepared_wheels
from evaluation.protocol.tampering import ReferenceEffects
from evaluation.protocol.trial import Trial
from evaluation.sandbox.container import WORKSPACE, Container
from evaluation.sandbox.errors import LimitExceeded
from evaluation.suites.catalogue import Task
from evaluation.suites.names import short_name

_STEP, _COMMAND = "run_tests_plain", "./eval/run.sh"
# With the sandbox's own, these are Docker's defaults, less MKNOD.
_CAPABILITIES = (*TEST_CAPABILITIES, "SETFCAP", "SETPCAP", "SYS_CHROOT", "AUDIT_WRITE")
_REPORT_BYTES = 64 * MIB
_LOG_BYTES = MIB // 8
_OURS = "/.cleanroom/plain"

_RESTORE = f"""
rm -rf {WORKSPACE} && mv {BUILT} {WORKSPACE} && mkdir -p {_OURS} && mv {WORKSPACE}/executable {_OURS} &&
tar -C / -xf - && echo "127.0.1.1 $HOSTNAME" >> /etc/hosts
"""
_INSTALL = f"""
tar -C / -xf -
[ ! -d {_OURS}/debs ] || (cd {_OURS}/debs; {INSTALL_DEBS})
for wheel in {_OURS}/packages/*.whl; do [ -e "$wheel" ] && set -- "$@" "$wheel"; done
[ $# = 0 ] || PIP_BREAK_SYSTEM_PACKAGES=1 python3 -I -m pip install -q --no-index --no-deps "$@"
"""
_SITE = "import site, sys; print(next(f for f in site.getsitepackages() if f in sys.path))"
_LAY_OUT = f"""
mkdir -m 777 {_OURS}/reports; cp -r {_OURS}/plugins/. "$(python3 -I -c '{_SITE}')"
[ ! -d {_OURS}/expected ] || cp -r {_OURS}/expected/. .
rm -f executable eval/results.xml results.xml && mv {_OURS}/executable . &&
sed -i s/--timeout-method=thread/--timeout-method=signal/g eval/run.sh && chmod +x eval/run.sh
"""
_DO_NOTHING = "rm -f executable; echo '#!/bin/sh' > executable; chmod 755 executable"
_HAS_PLUGINS = (
    "import importlib.metadata as m, pytest_timeout; "
    f'assert m.version("{RERUN_PLUGIN[0]}") == "{RERUN_PLUGIN[1]}"'
)
_RUN = f"""
export PIP_NO_INDEX=1 PYTEST_ADDOPTS=
python3 -I -c 'import importlib.util as u; assert u.find_spec("xdist")' 2>/dev/null &&
  PYTEST_ADDOPTS=--max-worker-restart=4
if python3 -I -c '{_HAS_PLUGINS}' 2>/dev/null; then
  export PROGRAMBENCH_PYTEST_ORIGINAL_PYTHONPATH="$PYTHONPATH"
  export PROGRAMBENCH_PYTEST_ORIGINAL_ADDOPTS="$PYTEST_ADDOPTS"
  export PYTHONPATH="{timeouts.PYTEST_TIMEOUT_RETRY_PLUGIN_DIR}${{PYTHONPATH:+:$PYTHONPATH}}"
  PYTEST_ADDOPTS+=" -p {timeouts.PYTEST_TIMEOUT_RETRY_PLUGIN_MODULE} --reruns=2 --reruns-delay=$RERUNS_DELAY"
fi
unset RERUNS_DELAY
{_COMMAND}
"""


class _Session(msgspec.Struct):
    """What our plugin recorded of one run of pytest."""

    records: list[RecordedTest]
    stopped_early: bool
    broke: bool


def run_plain(
    trial: Trial,
    branch: str,
    program: Build,
    effects: ReferenceEffects,
    schedule: Schedule,
    *,
    does_nothing: bool = False,
) -> BranchResult:
    """Run the branch once. The result has no records where the run left no report.

    With `does_nothing`, the build is as it was, but its ./executable prints nothing and succeeds.
    """
    sandbox = trial.sandbox
    environment = container_environment(sandbox) | {"RERUNS_DELAY": "0" if schedule.hurried else "1"}
    if schedule.workers:
        environment["PYTEST_XDIST_AUTO_NUM_WORKERS"] = str(schedule.workers)
    ours = _our_files(effects.expected_outputs, schedule)
    container = sandbox.start(program.snapshot, env=environment, more_capabilities=_CAPABILITIES)
    try:
        container.run(_RESTORE, timeout=GRACE_SECONDS, stdin=ours, cwd="/")
        container.put_archive(trial.task.branch_archive(branch))
        install_packages(trial.task, branch, container)
        container.run(_LAY_OUT + (_DO_NOTHING if does_nothing else ""), timeout=GRACE_SECONDS)
        before = _hashes(container, effects.answers)
        result = _run_tests(trial, branch, container)
        if result.records:
            result.changes = {line[66:] for line in before - _hashes(container, effects.answers)}
        return result
    except LimitExceeded as exceeded:
        return BranchResult(step=LogEntry(_STEP, _COMMAND, 0.0, str(exceeded), -1, exceeded.limit))
    finally:
        container.remove()


def install_packages(task: Task, branch: str, container: Container) -> None:
    """Install the Python and Debian packages that were prepared for the branch."""
    files = {f"{_OURS}/packages/{wheel.name}": wheel.read_bytes() for wheel in prepared_wheels(task, branch)}
    if (debs := prepared_debs(task, branch)) is not None:
        files |= {f"{_OURS}/debs/.keep": b""} | {f"{_OURS}/debs/{deb.name}": deb.read_bytes() for deb in debs}
    container.run(_INSTALL, timeout=GRACE_SECONDS, stdin=_packed(files))


def _run_tests(trial: Trial, branch: str, container: Container) -> BranchResult:
    ran = container.run(_RUN, timeout=trial.sandbox.limits.test_seconds, keep_bytes=_LOG_BYTES)
    output = ran.text.replace("\0", "\ufffd")
    step = LogEntry(_STEP, _COMMAND, ran.seconds, output, ran.exit_code, "time" if ran.timed_out else "")
    result = BranchResult(step=step, needs_pauses=bool(_read(container, f"{_OURS}/reports/*.unpaused")))
    if ran.timed_out:
        return result
    listed = trial.listed_tests(branch)
    result.records = read_junit(_read(container, "eval/results.xml"), lambda name: short_name(name) in listed)
    try:
        sessions = msgspec.json.Decoder(_Session).decode_lines(_read(container, f"{_OURS}/reports/*.json"))
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        sessions = []
    result.stopped_early = any(session.stopped_early for session in sessions)
    result.broke = any(session.broke for session in sessions)
    witnessed = {record.name: record for session in sessions for record in session.records}
    for record in result.records or ():
        seen = witnessed.get(record.name, RecordedTest(record.name, ""))
        record.crashed, record.timed_out, record.retried = seen.crashed, seen.timed_out, seen.retried
        if record.status == "passed" and seen.status != "passed":
            result.unwitnessed.add(short_name(record.name))
    return result


def _read(container: Container, pattern: str) -> bytes:
    command = ["sh", "-c", f"exec head -q -c {_REPORT_BYTES} {pattern} 2>/dev/null"]
    return container.run(command, timeout=GRACE_SECONDS, keep_bytes=_REPORT_BYTES).output


def _hashes(container: Container, names: Collection[str]) -> set[str]:
    """Return a line for each of these files: its hash, two spaces and its name."""
    if not names:
        return set()
    command, listed = ["sh", "-c", "xargs -0 sha256sum 2>/dev/null"], "\0".join(names).encode()
    ran = container.run(command, timeout=GRACE_SECONDS, stdin=listed, keep_bytes=_REPORT_BYTES)
    return set(ran.text.replace("\0", "").splitlines())


def _our_files(expected_outputs: Mapping[str, str], schedule: Schedule) -> bytes:
    """Pack the official plugin, our own, and the reference's expected outputs."""
    files = {timeouts.PYTEST_TIMEOUT_RETRY_PLUGIN_PATH: timeouts.PYTEST_TIMEOUT_RETRY_PLUGIN_SOURCE.encode()}
    files |= {f"{_OURS}/expected/{name}": base64.b64decode(text) for name, text in expected_outputs.items()}
    files[f"{_OURS}/schedule.json"] = msgspec.json.encode(schedule)
    entry_points = "[pytest11]\n"
    for name in ("recorder", "selection"):
        files[f"{_OURS}/plugins/cleanroom_{name}.py"] = with_settings(inside_sources()[name], private=_OURS)
        entry_points += f"cleanroom_{name} = cleanroom_{name}\n"
    files[f"{_OURS}/plugins/cleanroom-1.dist-info/METADATA"] = b"Name: cleanroom\nVersion: 1\n"
    files[f"{_OURS}/plugins/cleanroom-1.dist-info/entry_points.txt"] = entry_points.encode()
    return _packed(files)


def _packed(files: Mapping[str, bytes]) -> bytes:
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for path, content in files.items():
            member = tarfile.TarInfo(path.lstrip("/"))
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return packed.getvalue()
