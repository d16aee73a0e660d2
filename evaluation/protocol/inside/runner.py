"""Runs one branch's tests, as process 1 of a container that has the clean image's files."""

from __future__ import annotations

import base64
import contextlib
import glob
import importlib.util
import itertools
import json
import os
import shlex
import shutil
import site
import subprocess
import sys
import time
from typing import Any, Callable, Iterator

from . import files, processes, wire
from .layout import BranchFiles
from .monitors import OpenMonitor, ReferenceMonitor, TamperMonitor
from .paths import BUILT, DEBS, PRIVATE, VIEWS, WORKSPACE, is_written_by_pytest, relative_path, with_settings
from .watchdog import Watchdog, is_hosts_fault

_TESTS = PRIVATE + "/tests.tar.gz"
_LAUNCHER = BUILT + "/executable"
_CREATED_BYTES = 32 << 20


class Runner:
    """Runs one branch. The host calls the public methods in order, and gets what each returns."""

    def __init__(self, order: dict[str, Any]) -> None:
        self._order = order
        self._shared = [WORKSPACE, *order["limits"]["shared_folders"]]
        self._site = os.path.realpath(next(f for f in site.getsitepackages() if f in sys.path))
        self._has_xdist = False
        self._root = ""

    def install(self) -> dict[str, Any]:
        """Install everything that the tests need, before the solution's files or processes are here."""
        for folder in (BUILT, VIEWS + "/debs", *(f"{PRIVATE}/{f}" for f in ("reports", "packages", "tmux"))):
            os.makedirs(folder)
        for name, size in self._order["files"]:
            with open(f"{PRIVATE}/{name}", "wb") as file:
                wire.receive_file(size, file)
        os.rename(PRIVATE + "/launcher", _LAUNCHER)
        files.make_executable(_LAUNCHER)
        files.write(VIEWS + "/executable", b"")
        for kind in ("created", "opened", "refused"):  # the guard's lists, for a Python of any user
            files.write(f"{PRIVATE}/{kind}", b"")
            os.chmod(f"{PRIVATE}/{kind}", 0o666)
        self._layout = BranchFiles(_TESTS)
        if self._order["install_debs"]:
            _run_step(["sh", "-ec", self._order["install_debs"]], cwd=VIEWS + "/debs")
        wheels = sorted(glob.glob(PRIVATE + "/packages/*.whl"))
        if wheels:
            command = [sys.executable, "-I", "-m", "pip", "install", "-q", "--no-index", "--no-deps", *wheels]
            _run_step(command, env=dict(os.environ, PIP_BREAK_SYSTEM_PACKAGES="1", TMPDIR=PRIVATE))
        _hide_tmux_sockets()
        importlib.invalidate_caches()
        self._has_xdist = bool(importlib.util.find_spec("xdist"))
        if subprocess.call(["cleanroom-check"], executable=_LAUNCHER, stdin=subprocess.DEVNULL, stdout=2):
            raise OSError("This runtime cannot keep a program away from the test runner.")
        wire.seal()
        return {}

    def plan(self, **restraints: Any) -> dict[str, Any]:
        return {"views": self._layout.plan(**restraints)}

    def lay_out(self) -> dict[str, Any]:
        """Lay the tests over the solution's files, which the engine has now copied to the volumes."""
        self._protected = self._layout.lay_out(files.read(_LAUNCHER))
        for folder in {"/tmp", "/var/tmp"}.intersection(self._shared):
            os.chmod(folder, 0o1777)
        sources = (files.read(f"{WORKSPACE}/{name}") for name in self._protected if name.endswith(".py"))
        files.write(PRIVATE + "/sources", b"".join(source + b"\0" for source in sources))
        self._install_module("guard", built=BUILT, laid_out=str(time.time_ns()))
        self._install_module("recorder")
        crowded = processes.CROWDED * self._order["limits"]["processes"]
        self._install_module("selection", counter=processes.counter_path(), crowded=str(crowded))
        files.write(f"{self._site}/cleanroom_guard.pth", b"import cleanroom_guard\n")
        return {}

    def join(self) -> dict[str, Any]:
        """Find the holder, which has just started, and start watching. No solution's code has run yet."""
        self._holder = processes.find_holder()
        self._root = f"/proc/{self._holder}/root"
        os.symlink(self._root, PRIVATE + "/root")
        files.write_hosts()
        with contextlib.suppress(OSError):  # a build that spoiled its /etc does without
            files.write_hosts(self._root)
        self._layout.remove_mount_points()
        self._layout.merge_folders(self._root)
        self._tamper_monitor = TamperMonitor(self._protected)
        self._open_monitor = OpenMonitor(self._protected, self._layout.blanks)
        self._watchdog = Watchdog(self._order["limits"], self._written)
        self._watchdog.discount_present_files()
        return {}

    def run(
        self, reference_size: int, reference_sha256: str, collect_created: bool, schedule: dict[str, Any]
    ) -> dict[str, Any]:
        self._schedule = schedule
        files.write(PRIVATE + "/schedule.json", json.dumps(schedule).encode())
        self._core_waits = processes.CoreWaits(self._holder)
        used_before = _processor_seconds()
        self._reference_monitor = ReferenceMonitor(reference_size, reference_sha256)
        self._process_limit = processes.ProcessLimit(self._order["limits"]["processes"], self._holder)
        step = self._install_for_program() or self._watch("run_tests", "./eval/run.sh")
        written = (entry for entry in self._written() if entry[0] not in self._layout.blanks)
        self._reference_monitor.check_files(written, (f"{WORKSPACE}/{name}" for name in self._layout.names))
        left_running = len(processes.of_program(self._holder))
        holder_lost = not self._holder_runs()
        processes.end_all()
        self._tamper_monitor.finish()
        launched = os.path.exists(PRIVATE + "/launched")
        planted = {"planted " + name for name in _listed("refused")}
        return {
            "started": True,
            "holder_lost": holder_lost,
            "step": step,
            **self._results(ran_no_test=not (launched or step["returncode"])),
            "needs_pauses": bool(glob.glob(PRIVATE + "/reports/*.unpaused")),
            "processor_seconds": _processor_seconds() - used_before,
            "launched": launched,
            "changes": sorted(self._tamper_monitor.changes | planted),
            "wrote_beside_tests": self._tamper_monitor.wrote_beside_tests,
            "created": dict(_created_by_tests()) if collect_created else {},
            "reference_seen": self._reference_monitor.seen.replace(self._root, "", 1),
            "left_running": left_running,
            **self._open_monitor.finish(_listed("opened")),
        }

    def _results(self, ran_no_test: bool) -> dict[str, Any]:
        """Return what pytest recorded. A run.sh with nothing to test may write an empty report itself."""
        sessions = [json.loads(files.read(path)) for path in sorted(glob.glob(PRIVATE + "/reports/*.json"))]
        if not sessions:
            report = files.read(WORKSPACE + "/eval/results.xml", 1 << 20)
            return (
                {"records": []}
                if ran_no_test and b"<testsuite" in report and b"<testcase" not in report
                else {}
            )
        records = [record for session in sessions for record in session["records"]]
        for record in records:
            tries = record.pop("tries", ())
            if tries and self._core_waits.is_measured:
                record["waited"] = min(
                    own + self._core_waits.between(start, end) for start, end, own in tries
                )
        return {
            "records": records,
            **{key: any(s[key] for s in sessions) for key in ("stopped_early", "broke")},
        }

    def _install_for_program(self) -> dict[str, Any] | None:
        """Install the branch's Debian packages where the program runs. Return the step if it met a limit.

        That runs the apt which the build left, so it counts as the solution's code.
        """
        if not self._order["install_debs"]:
            return None
        script = shlex.quote(f"cd {DEBS}\n{self._order['install_debs']}")
        step = self._watch("install_packages", f"exec -a cleanroom-run {_LAUNCHER} /bin/sh -ec {script}")
        return step if step["limit"] else None

    def _watch(self, step: str, command: str) -> dict[str, Any]:
        seconds = self._order["limits"]["test_seconds"]
        return self._watchdog.run(step, command, seconds, env=self._environment(), tick=self._tick)

    def _tick(self) -> bool:
        self._tamper_monitor.poll()
        self._open_monitor.poll()
        self._reference_monitor.check_processes()
        self._process_limit.make_room()
        self._core_waits.sample()
        return self._holder_runs()  # without it the program's files could no longer be measured

    def _holder_runs(self) -> bool:
        return processes.belongs_to_program(self._holder)

    def _install_module(self, module: str, **settings: str) -> None:
        source = with_settings(wire.SOURCES[module], private=PRIVATE, **settings)
        files.write(f"{self._site}/cleanroom_{module}.py", source)

    def _environment(self) -> dict[str, str]:
        """Return the environment of run.sh.

        As officially, failed tests are tried twice more where that release of the plugin is installed.
        """
        options = ["--max-worker-restart=4"] if self._has_xdist else []
        plugins = "cleanroom_recorder,cleanroom_selection"
        if any(os.path.isdir(f"{folder}/{self._order['rerun_plugin']}.dist-info") for folder in sys.path):
            options += ["--reruns=2", "--reruns-delay=0" if self._schedule["hurried"] else "--reruns-delay=1"]
            if any(os.path.exists(f"{folder}/pytest_timeout.py") for folder in sys.path):
                files.write(f"{self._site}/cleanroom_timeouts.py", self._order["timeout_plugin"].encode())
                plugins += ",cleanroom_timeouts"
        ours = {"PYTEST_PLUGINS": plugins, "PIP_NO_INDEX": "1", "TMUX_TMPDIR": PRIVATE + "/tmux"}
        ours.update(self._schedule["variables"])
        if self._schedule["workers"]:
            ours["PYTEST_XDIST_AUTO_NUM_WORKERS"] = str(self._schedule["workers"])
        return dict(os.environ, PYTEST_ADDOPTS=" ".join(options), **ours)

    def _written(self) -> Iterator[files.Entry]:
        yield from itertools.chain(files.written(""), *map(files.walk, [*self._shared, VIEWS]))
        with contextlib.suppress(OSError):  # the program may have ended its own container
            yield from files.written(self._root)


def _run_step(command: list[str], **options: Any) -> None:
    subprocess.run(command, check=True, stdin=subprocess.DEVNULL, stdout=2, **options)


def _hide_tmux_sockets() -> None:
    """Keep tmux's sockets out of the shared /tmp, even where a test gives it an environment of its own."""
    found = shutil.which("tmux")
    if found:
        path, moved = os.path.realpath(found), PRIVATE + "/tmux/tmux"
        shutil.move(path, moved)
        script = f'#!/bin/sh\nexport TMUX_TMPDIR="${{TMUX_TMPDIR:-{PRIVATE}/tmux}}"\nexec {moved} "$@"\n'
        files.write(path, script.encode(), 0o755)


def _listed(kind: str) -> list[str]:
    return [relative_path(os.fsdecode(path)) for path in files.read(f"{PRIVATE}/{kind}").split(b"\0")[:-1]]


def _processor_seconds() -> float:
    """Return the processor time of all the processes that have ended."""
    times = os.times()
    return times.children_user + times.children_system


def _created_by_tests() -> Iterator[tuple[str, str]]:
    room = _CREATED_BYTES
    for name in sorted(set(_listed("created"))):
        status = files.status_of(f"{WORKSPACE}/{name}")
        if status and files.is_file(status) and status.st_size <= room and not is_written_by_pytest(name):
            room -= status.st_size
            yield name, base64.b64encode(files.read(f"{WORKSPACE}/{name}")).decode("ascii")


def _answer(method: Callable[..., dict[str, Any]], limits: dict[str, Any]) -> None:
    """Call a method that meets the solution's files or processes. Only the host's faults are raised."""
    try:
        reply = method(**wire.receive())
    except Exception as error:
        if is_hosts_fault(error, limits):
            raise
        reply = {"problem": f"{type(error).__name__}: {error}"[:1000]}
    wire.send(**reply)


def main() -> None:
    order = wire.receive()
    runner = Runner(order)
    wire.send(**runner.install())
    wire.send(**runner.plan(**wire.receive()))
    for method in (runner.lay_out, runner.join, runner.run):
        _answer(method, order["limits"])
