"""Finds a Docker engine, or sets up a private one for as long as it is needed.

`python -m evaluation.sandbox.engine -- COMMAND...` runs a command with `DOCKER_HOST` set to it.
"""

import fcntl
import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from docker import DockerClient
from docker.context import ContextAPI
from docker.errors import DockerException
from filelock import FileLock

from evaluation.environment import BadSetting, from_environment
from evaluation.sandbox.connection import engine_errors
from evaluation.sandbox.engine_host import (
    HostSettings,
    Progress,
    SetupError,
    cache_dir,
    is_apt_root,
    no_progress,
    require_program,
)
from evaluation.sandbox.engine_private import PrivateEngine, answers, client_for


class NoEngine(SetupError):
    """No engine answers, and none may be started. The message holds nothing private."""


def configured_host() -> str | None:
    """Return the address that the `docker` command would use: `DOCKER_HOST`, else the current context."""
    if host := os.environ.get("DOCKER_HOST"):
        return host
    try:
        context = ContextAPI.get_context(os.environ.get("DOCKER_CONTEXT") or None)
    except (DockerException, OSError, ValueError):
        return None
    return context.Host if context else None


@contextmanager
def docker_engine(progress: Progress = no_progress, *, private: bool = True) -> Iterator[str]:
    """Yield the address of an engine, which is also `DOCKER_HOST` meanwhile."""
    with ExitStack() as stack:
        host = _answering_host()
        if host is None:
            _check_may_start(private)
            _require_dockerd(progress)
            # Where systemd runs, installing the package has started the machine's engine.
            host = _answering_host() or stack.enter_context(_shared_private_engine(progress))
        stack.enter_context(_exported(host))
        yield host


@contextmanager
def engine_client(progress: Progress, *, private: bool) -> Iterator[DockerClient]:
    with (
        docker_engine(progress, private=private) as host,
        engine_errors(),
        closing(client_for(host)) as client,
    ):
        yield client


def _answering_host() -> str | None:
    host = configured_host()
    return host if host and answers(host) else None


def _check_may_start(private: bool) -> None:
    if os.environ.get("DOCKER_HOST"):
        raise NoEngine(
            "The Docker engine named by DOCKER_HOST does not answer. Start it, or unset DOCKER_HOST."
        )
    if not is_apt_root():
        raise NoEngine(
            "No Docker engine answers. Install and start Docker Engine (the package docker.io on Debian "
            "and Ubuntu) or Docker Desktop, and check that `docker info` works for the same user."
        )
    if not (private and from_environment(HostSettings).private_engine):
        raise NoEngine(
            "No Docker engine answers, and a private one was declined. "
            "Install the package docker.io, and start its engine."
        )


def _require_dockerd(progress: Progress) -> None:
    # Under a kernel with AppArmor, no container starts without its tools.
    apparmor = ["apparmor"] if Path("/sys/kernel/security/apparmor").exists() else []
    require_program("dockerd", "docker.io", progress, extras=["docker-cli", *apparmor])


@contextmanager
def _shared_private_engine(progress: Progress) -> Iterator[str]:
    """Start or join the private engine, and yield its address.

    Each user holds a shared lock, which even a crash gives up. The last to leave stops the engine.
    """
    folder = cache_dir()
    engine = PrivateEngine(folder / "engine", can_pull=True)
    control = FileLock(folder / "engine-control.lock")
    with (folder / "engine-users.lock").open("a") as users:
        try:
            with control:
                fcntl.flock(users, fcntl.LOCK_SH)
                progress(f"{'Using the' if engine.is_running() else 'Starting a'} private Docker engine")
                engine.start()
            yield engine.host
        finally:
            with control:
                try:
                    fcntl.flock(users, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    pass
                else:
                    engine.stop()
                fcntl.flock(users, fcntl.LOCK_UN)


@contextmanager
def _exported(host: str) -> Iterator[None]:
    before = os.environ.get("DOCKER_HOST")
    os.environ["DOCKER_HOST"] = host
    try:
        yield
    finally:
        if before is None:
            del os.environ["DOCKER_HOST"]
        else:
            os.environ["DOCKER_HOST"] = before


@contextmanager
def orderly_interruption() -> Iterator[None]:
    """Make SIGTERM and SIGHUP unwind as Ctrl-C does, and keep a second signal from cutting that short."""
    numbers = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as it is under nohup
        numbers.append(signal.SIGHUP)
    interrupted = False

    def interrupt(number: int, frame: object) -> None:
        nonlocal interrupted
        if not interrupted:
            interrupted = True
            with suppress(OSError):  # after SIGHUP there is no terminal
                os.write(2, b"\nStopping. Running jobs get time to save their work.\n")
            raise KeyboardInterrupt

    before = {number: signal.signal(number, interrupt) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def main(arguments: list[str]) -> int:
    command = arguments[1:] if arguments[:1] == ["--"] else arguments
    if not command:
        _say("Usage: python -m evaluation.sandbox.engine -- COMMAND...")
        return 2
    try:
        with orderly_interruption(), ExitStack() as stack:
            try:
                stack.enter_context(docker_engine(_say))
            except SetupError as error:
                _say(f"{error}\nGoing on without Docker.")
            return _run_to_the_end(command)
    except (BadSetting, OSError) as error:
        _say(str(error))
        return 2
    except KeyboardInterrupt:
        return 130


def _run_to_the_end(command: list[str]) -> int:
    process = subprocess.Popen(command)
    try:
        status = process.wait()
    except KeyboardInterrupt:
        try:
            process.wait(timeout=10)  # Ctrl-C has reached it too, and it may be cleaning up
        except subprocess.TimeoutExpired:
            process.terminate()
            process.wait()
        raise
    return status if status >= 0 else 128 - status


def _say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
