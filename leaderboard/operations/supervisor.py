"""Starts the processes of a site on one machine, and keeps them running."""

import logging
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

from evaluation.sandbox.engine_host import signal_group

logger = logging.getLogger(__name__)

_GRACE_SECONDS = 30
_SAVING_SECONDS = 1200
"""What a sandbox worker gets to stop. Packing an agent's work may take ten minutes, and storing it more."""
_STEADY_SECONDS = 60
_LONGEST_PAUSE_SECONDS = 60
# -P keeps the current folder off the import path, where it could hide a package.
_PYTHON = [sys.executable, "-P", "-m"]
_WORKER = [*_PYTHON, "leaderboard", "worker"]


@dataclass(frozen=True)
class Service:
    name: str
    command: list[str]
    sockets: tuple[int, ...] = ()
    saves_work: bool = False


class _Child:
    def __init__(self, service: Service) -> None:
        self.service = service
        self._pause = 0.0
        self._restart_at: float | None = None
        self._start()

    def _start(self) -> None:
        # On Linux a child ends even if `serve` is killed outright.
        setpriv = shutil.which("setpriv")
        self.process = subprocess.Popen(
            [*([setpriv, "--pdeathsig=TERM"] if setpriv else []), *self.service.command],
            stdin=subprocess.DEVNULL,
            pass_fds=self.service.sockets,
            start_new_session=True,
        )
        self._started_at = time.monotonic()

    def keep_running(self) -> None:
        now = time.monotonic()
        if self._restart_at is not None:
            if now >= self._restart_at:
                self._restart_at = None
                self._start()
        elif (status := self.process.poll()) is not None:
            signal_group(self.process.pid, signal.SIGKILL)
            was_steady = now - self._started_at > _STEADY_SECONDS
            self._pause = 1 if was_steady else min(2 * self._pause + 1, _LONGEST_PAUSE_SECONDS)
            self._restart_at = now + self._pause
            logger.warning(
                "The %s ended with status %s, and starts again in %d s.",
                self.service.name,
                status,
                self._pause,
            )

    def stop_by(self, deadline: float) -> None:
        if self._restart_at is None:
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(max(0, deadline - time.monotonic()))
            if self.service.saves_work and self.process.poll() is None:
                logger.warning("Waiting for the %s, which may be saving an agent's work.", self.service.name)
                with suppress(subprocess.TimeoutExpired):
                    self.process.wait(_SAVING_SECONDS)
            signal_group(self.process.pid, signal.SIGKILL)
            self.process.wait()


class ProcessGroup:
    """It watches from a thread, so that the main thread is free for work that Ctrl-C must interrupt."""

    def __init__(self) -> None:
        self._children: list[_Child] = []
        self._stopping = threading.Event()
        self._watcher = threading.Thread(target=self._watch, name="supervisor", daemon=True)

    def __enter__(self) -> Self:
        self._watcher.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self, *services: Service) -> None:
        for service in services:
            self._children.append(_Child(service))

    def stop(self) -> None:
        self._stopping.set()
        self._watcher.join()
        for child in self._children:
            child.process.terminate()
        deadline = time.monotonic() + _GRACE_SECONDS
        while self._children:
            self._children.pop().stop_by(deadline)

    def _watch(self) -> None:
        while not self._stopping.wait(0.5):
            for child in self._children:
                child.keep_running()


def web(listener: socket.socket, workers: int) -> Service:
    command = [
        *_PYTHON,
        "gunicorn",
        "leaderboard.config.wsgi",
        "--config=python:leaderboard.operations",  # so that no stray gunicorn.conf.py is read
        f"--bind=fd://{listener.fileno()}",
        f"--workers={workers}",
        "--worker-class=leaderboard.operations.web_server.WaitressWorker",
        "--threads=8",
        "--timeout=120",
        "--graceful-timeout=3",
        "--no-control-socket",
        "--log-level=warning",
    ]
    return Service("web server", command, sockets=(listener.fileno(),))


def scheduler() -> Service:
    return Service("scheduler", [*_WORKER, "scheduler"])


def worker(role: str, slots: int) -> Service:
    return Service(f"{role} worker", [*_WORKER, role, f"--slots={slots}"], saves_work=role == "sandbox")
